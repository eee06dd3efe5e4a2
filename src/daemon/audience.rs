//! Whom the leader tells what it does.

use crate::{
    model::{Fault, GroupName, SignedDuration},
    money::ledger::figures::Figures,
    reconcile::{Memory, Report},
};

pub trait Audience {
    /// The loop is turning.
    fn alive(&self) {}

    /// Returns once an operator has asked for something since it last did. It may be dropped at any point.
    fn request(&self) -> impl Future<Output = ()> {
        std::future::pending()
    }

    /// Something has happened, in a pass or beside one.
    fn tell(&self, report: &Report);

    /// What each tagged group has spent since the pass before.
    fn spent(&self, _: &[(GroupName, Figures)]) {}

    /// A pass has ended, after so long or with this fault, and has left this view of the fleet.
    fn show(&self, memory: &Memory, outcome: Result<(&Report, SignedDuration), &Fault>);
}

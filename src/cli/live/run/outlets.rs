//! Where what the leader does ends up: the log, the metrics, Kubernetes Events and the bulletin.

use std::{cell::RefCell, rc::Rc};

use crate::{
    cli::live::control::liaison::Liaison,
    daemon::Audience,
    model::{Fault, GroupName, SignedDuration, Timestamp},
    money::ledger::figures::Figures,
    reconcile::{Extent, Memory, Report, overview},
    telemetry::{Events, Telemetry},
};

pub struct Outlets {
    pub telemetry: Telemetry,
    pub events: RefCell<Events>,
    pub liaison: Rc<Liaison>,
    /// No Events are sent but the recommendations.
    pub events_only: bool,
}

impl Audience for Outlets {
    fn alive(&self) {
        self.telemetry.alive();
    }

    async fn request(&self) {
        self.liaison.bell.rung().await;
    }

    fn tell(&self, report: &Report) {
        self.telemetry.tell(report);
        if !self.events_only {
            self.events.borrow().tell(report);
        }
    }

    fn spent(&self, spent: &[(GroupName, Figures)]) {
        self.telemetry.spent(spent);
    }

    fn show(&self, memory: &Memory, outcome: Result<(&Report, SignedDuration), &Fault>) {
        self.liaison.pass_ended(memory, outcome.map(|(report, _)| report.full));
        // After a failure, every group's reasons have changed.
        let is_partial = outcome.is_ok_and(|(report, _)| !report.full) && !self.telemetry.is_failing();
        let extent = if is_partial { Extent::LastPass } else { Extent::Fleet };
        let (overview, now) = (overview(memory, extent), Timestamp::now());
        match outcome {
            Ok((report, took)) => self.telemetry.pass_ended(report.full, took.unsigned_abs(), now),
            Err(fault) => self.telemetry.pass_failed(fault),
        }
        if outcome.is_ok() && !is_partial {
            self.events.borrow_mut().recommend(&overview.recommendations, &overview.groups, now);
        }
        if is_partial {
            self.telemetry.publish_groups(&overview.groups, now);
        } else {
            self.telemetry.publish(&overview, now);
        }
        self.telemetry.publish_waits(&overview.groups, memory);
    }
}

//! What is remembered of a group from one pass to the next.

use crate::model::{
    Fault, News, Operation, Reason, Recommendation, SignedDuration, Streak, Timestamp, Wait, Why, minutes,
};

/// A wait that comes back within this time is not told again, or one that comes and goes would be told at every pass.
pub(super) const QUIET_TIME: SignedDuration = minutes(5);

/// Why a group waits, and since when.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Waiting {
    pub why: Why,
    /// When this leader first saw it.
    pub since: Timestamp,
    /// When it ends by itself, or is given up.
    pub until: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct Standing {
    pub waits: Vec<Waiting>,
    /// The waits of the last few minutes that are over, and when each ended.
    ended: Vec<(Why, Timestamp)>,
    /// None while the next full pass is soon enough.
    pub due: Option<Timestamp>,
    pub control_plane: bool,
    pub drains_interrupted: bool,
    pub recommendation: Option<Recommendation>,
    pub earlier: EarlierWrites,
    /// What the last plan had to tell.
    pub told: Vec<News>,
    /// The last pass could not store its record.
    pub unrecorded: bool,
    /// A pass has begun its writes, and has not seen how they ended.
    pub in_doubt: bool,
    /// Its last writes hung, so the other groups' go first.
    pub slow: bool,
    /// When a read for it alone last began that outlasted its round.
    pub read_hung: Option<Timestamp>,
    /// When the queue last said that something had happened to it.
    pub announced: Option<Timestamp>,
}

/// How the writes ended that the plan has asked for pass after pass.
#[derive(Clone, Default)]
pub(super) struct EarlierWrites {
    pub done: Vec<Operation>,
    pub refused: Vec<Refusal>,
}

#[derive(Clone)]
pub(super) struct Refusal {
    pub operation: Operation,
    pub fault: Fault,
    pub streak: Streak,
}

impl Standing {
    /// Replaces its waits, and returns those that are worth telling.
    pub fn set_waits(&mut self, waits: Vec<Wait>, now: Timestamp) -> Vec<Why> {
        let mut before = std::mem::take(&mut self.waits);
        self.ended.retain(|(_, at)| now.duration_since(*at) < QUIET_TIME);
        let mut news = Vec::new();
        for Wait { why, until } in waits {
            let since = before.iter().find(|old| is_same(&old.why, &why)).map(|old| old.since);
            if since.is_none() && !why.is_routine() && !self.ended.iter().any(|(old, _)| is_same(old, &why)) {
                news.push(why.clone());
            }
            self.ended.retain(|(old, _)| !is_same(old, &why));
            self.waits.push(Waiting { why, since: since.unwrap_or(now), until });
        }
        before.retain(|old| !old.why.is_routine() && !self.waits.iter().any(|wait| is_same(&wait.why, &old.why)));
        self.ended.extend(before.into_iter().map(|old| (old.why, now)));
        news
    }

    pub fn is_put_off(&self) -> bool {
        self.waits.iter().any(|wait| wait.why == Why::AwaitingTurn)
    }

    /// Leaves it for a later pass, without costing it its place in the line.
    pub fn put_off(&mut self, now: Timestamp) {
        self.due = Some(self.due.map_or(now, |due| due.min(now)));
        if !self.is_put_off() {
            self.waits.push(Waiting { why: Why::AwaitingTurn, since: now, until: None });
        }
    }
}

fn is_same(one: &Why, other: &Why) -> bool {
    match one {
        // Its figure moves with every price.
        Why::Core(Reason::SpotTooDear(_)) => one.label() == other.label(),
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::later;

    fn at(minute: i64) -> Timestamp {
        later(Timestamp::UNIX_EPOCH, minutes(minute))
    }

    #[test]
    fn a_wait_keeps_its_start_while_its_figure_moves() {
        let mut standing = Standing::default();
        assert_eq!(standing.set_waits(vec![Reason::SpotTooDear(91).into()], at(1)).len(), 1);
        let news = standing.set_waits(vec![Reason::SpotTooDear(95).into(), Reason::Soaking.into()], at(2));
        assert_eq!(news, [Reason::Soaking.into()]);
        assert_eq!(standing.waits.iter().map(|wait| wait.since).collect::<Vec<_>>(), [at(1), at(2)]);
    }

    #[test]
    fn a_wait_that_comes_and_goes_is_told_again_only_after_a_quiet_time() {
        let mut standing = Standing::default();
        let mut told = |minute, waits: bool| {
            standing.set_waits(waits.then(|| Reason::Resizing.into()).into_iter().collect(), at(minute)).len()
        };
        assert_eq!((0..20).map(|minute| told(minute, minute % 2 == 0)).sum::<usize>(), 1);
        assert_eq!(told(25, true), 1);
    }
}

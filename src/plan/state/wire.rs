//! The [`State`] to and from format 1's [`Record`], and the [`Notes`] that hold what that format has no field for.

use super::{
    job::{Discard, Job, Lower, Removal, Retry, Sent, Stage, Standby, Surge, Undo},
    jobs::Jobs,
    memory::{Launches, State},
};
use crate::model::{JobNotes, Launch, Method, Notes, Phase, Record, Replacement, UnreadableRecord};

pub fn load(record: &Record, notes: Option<&Notes>) -> Result<State, UnreadableRecord> {
    let jobs = load_jobs(record, notes)?;
    let mut notes = notes.cloned().unwrap_or_default();
    notes.jobs.clear();
    Ok(assemble(record.clone(), jobs, notes))
}

/// The state of a group that we have never touched.
pub fn blank(launch: &Launch) -> State {
    assemble(Record::new(launch.clone()), Jobs::default(), Notes::default())
}

fn assemble(record: Record, jobs: Jobs, notes: Notes) -> State {
    State {
        launches: Launches {
            original: record.original,
            expected: record.expected,
            sent: record.sent,
            reverts: record.reverts,
        },
        control_plane: record.control_plane,
        hook: record.hook,
        aim: record.aim,
        spot: record.spot,
        trial: record.proof,
        jobs,
        earlier_members: record.veterans,
        protected: record.protected,
        raised_max: record.raised_max,
        failures: record.failures,
        passed_over: record.passed_over,
        evicted: record.evicted,
        overshoot: record.overshoot,
        warned: record.warned,
        notes,
    }
}

pub fn load_jobs(record: &Record, notes: Option<&Notes>) -> Result<Jobs, UnreadableRecord> {
    let noted = |stored: &Replacement| notes.and_then(|notes| notes.jobs.get(&stored.victim)).cloned();
    record.replacements.iter().map(|stored| load_job(stored, noted(stored).unwrap_or_default())).collect()
}

pub fn store(state: State) -> (Record, Notes) {
    let State { launches: Launches { original, expected, sent, reverts }, jobs, mut notes, .. } = state;
    notes.jobs = jobs.iter().map(|job| (job.old.clone(), note_job(job))).collect();
    let record = Record {
        original,
        expected,
        sent,
        control_plane: state.control_plane,
        reverts,
        hook: state.hook,
        aim: state.aim,
        spot: state.spot,
        proof: state.trial,
        replacements: jobs.iter().map(store_job).collect(),
        veterans: if jobs.is_empty() { Default::default() } else { state.earlier_members },
        protected: state.protected,
        raised_max: state.raised_max,
        failures: state.failures,
        passed_over: state.passed_over,
        evicted: state.evicted,
        overshoot: state.overshoot,
        warned: state.warned,
    };
    (record, notes)
}

fn load_job(stored: &Replacement, notes: JobNotes) -> Result<Job, UnreadableRecord> {
    let Replacement { victim: old, node, newcomers: new, excused: already_unusable, .. } = stored.clone();
    let Replacement { weight, market, aim, desired, started, since, failed_drains, .. } = *stored;
    let stage = load_stage(stored, &notes).ok_or_else(|| {
        let phase: &str = stored.phase.into();
        UnreadableRecord::Damaged(format!("a replacement has the phase {phase}, which its method never has"))
    })?;
    let (cause, entered) = (notes.cause, notes.entered.unwrap_or(since));
    Ok(Job {
        old,
        node,
        weight,
        new,
        cause,
        market,
        aim,
        desired,
        already_unusable,
        failed_drains,
        slot_unasked: notes.slot_unasked,
        started,
        entered,
        stage,
    })
}

fn load_stage(stored: &Replacement, notes: &JobNotes) -> Option<Stage> {
    let sent = stored.since;
    let removal = match stored.phase {
        Phase::Draining => Some(Removal::Draining),
        Phase::Terminating { at } => {
            Some(Removal::Terminating(Sent { first: notes.first_termination.unwrap_or(at), last: at }))
        }
        _ => None,
    };
    let undo = match stored.phase {
        Phase::Returning { desired: None } => Some(Undo::Preparing),
        Phase::Returning { desired: Some(desired_before) } => Some(Undo::ExitingStandby { desired_before, sent }),
        Phase::Withdrawing { from, to, sent } => Some(Undo::LoweringDesired(Lower { from, to, sent })),
        _ => None,
    };
    Some(match (stored.method, stored.phase) {
        (Method::TerminateFirst, _) => Stage::TerminateFirst(removal?),
        (Method::Standby, phase) => Stage::Standby(match phase {
            Phase::Starting => Standby::Entering { sent },
            Phase::Awaiting => Standby::AwaitingNew,
            Phase::Parked { until, aside } => Standby::Deferred(Retry { at: until, has_slot: !aside }),
            _ => removal.map(Standby::Removing).or(undo.map(Standby::Undoing))?,
        }),
        (Method::Discard, phase) => Stage::Discard(match phase {
            Phase::Starting => Discard::Entering { sent },
            Phase::Awaiting => Discard::Deferred(Retry { at: sent, has_slot: true }),
            Phase::Parked { until, aside } => Discard::Deferred(Retry { at: until, has_slot: !aside }),
            _ => removal.map(Discard::Removing).or(undo.map(Discard::Undoing))?,
        }),
        (Method::Surge, phase) => Stage::Surge(match phase {
            Phase::Starting => Surge::RaisingDesired { sent },
            Phase::Awaiting => Surge::AwaitingNew,
            Phase::SteppingAside => Surge::LeavingBalancer { sent, lowering_from: notes.lowering_from },
            Phase::Withdrawing { from, to, sent } => Surge::LoweringDesired(Lower { from, to, sent }),
            _ => return None,
        }),
    })
}

impl From<Stage> for Method {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Standby(_) => Self::Standby,
            Stage::Surge(_) => Self::Surge,
            Stage::TerminateFirst(_) => Self::TerminateFirst,
            Stage::Discard(_) => Self::Discard,
        }
    }
}

impl From<Stage> for Phase {
    fn from(stage: Stage) -> Self {
        let lowering = |Lower { from, to, sent }| Self::Withdrawing { from, to, sent };
        match stage {
            Stage::Standby(Standby::Entering { .. })
            | Stage::Surge(Surge::RaisingDesired { .. })
            | Stage::Discard(Discard::Entering { .. }) => Self::Starting,
            Stage::Standby(Standby::AwaitingNew) | Stage::Surge(Surge::AwaitingNew) => Self::Awaiting,
            Stage::Surge(Surge::LeavingBalancer { .. }) => Self::SteppingAside,
            Stage::Surge(Surge::LoweringDesired(lower)) => lowering(lower),
            Stage::Standby(Standby::Deferred(retry)) | Stage::Discard(Discard::Deferred(retry)) => {
                Self::Parked { until: retry.at, aside: !retry.has_slot }
            }
            Stage::Standby(Standby::Removing(removal))
            | Stage::Discard(Discard::Removing(removal))
            | Stage::TerminateFirst(removal) => match removal {
                Removal::Draining => Self::Draining,
                Removal::Terminating(sent) => Self::Terminating { at: sent.last },
            },
            Stage::Standby(Standby::Undoing(undo)) | Stage::Discard(Discard::Undoing(undo)) => match undo {
                Undo::Preparing => Self::Returning { desired: None },
                Undo::ExitingStandby { desired_before, .. } => Self::Returning { desired: Some(desired_before) },
                Undo::LoweringDesired(lower) => lowering(lower),
            },
        }
    }
}

fn store_job(job: &Job) -> Replacement {
    let Job { old: victim, node, new: newcomers, already_unusable: excused, .. } = job.clone();
    let Job { weight, market, aim, desired, started, failed_drains, stage, .. } = *job;
    let (method, phase, since) = (stage.into(), stage.into(), job.last_sent());
    Replacement {
        victim,
        node,
        weight,
        method,
        market,
        aim,
        desired,
        started,
        phase,
        since,
        newcomers,
        excused,
        failed_drains,
    }
}

fn note_job(job: &Job) -> JobNotes {
    JobNotes {
        cause: job.cause,
        slot_unasked: job.slot_unasked,
        entered: (job.entered != job.last_sent()).then_some(job.entered),
        first_termination: match job.stage.removal() {
            Some(Removal::Terminating(sent)) => Some(sent.first),
            _ => None,
        },
        lowering_from: match job.stage {
            Stage::Surge(Surge::LeavingBalancer { lowering_from, .. }) => lowering_from,
            _ => None,
        },
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::plan::fixture::{at, job};

    fn sample() -> Record {
        Record::from_json(include_str!("../../../tests/fixtures/record-format-1.json")).unwrap()
    }

    #[test]
    fn a_record_of_format_1_comes_back_unchanged() {
        assert_eq!(store(load(&sample(), None).unwrap()).0, sample());
    }

    #[test]
    fn the_twelve_meaningless_pairs_of_method_and_phase_are_damage() {
        let methods = [Method::Standby, Method::Surge, Method::TerminateFirst, Method::Discard];
        let stored = sample().replacements;
        let loads = |(method, other): (Method, &Replacement)| {
            load_job(&Replacement { method, ..other.clone() }, JobNotes::default()).is_ok()
        };
        assert_eq!(iproduct!(methods, &stored).filter(|pair| !loads(*pair)).count(), 12);
    }

    #[test]
    fn the_notes_keep_what_the_record_cannot_and_losing_them_only_moves_a_deadline_later() {
        let terminating = Removal::Terminating(Sent { first: at(20), last: at(30) });
        for stage in [
            Stage::Standby(Standby::Removing(terminating)),
            Stage::Surge(Surge::LeavingBalancer { sent: at(30), lowering_from: Some(4) }),
            Stage::Discard(Discard::Undoing(Undo::ExitingStandby { desired_before: 3, sent: at(30) })),
        ] {
            let (job, settings) = (Job { entered: at(10), ..job("i-1", stage) }, crate::model::Settings::DEFAULT);
            assert_eq!(load_job(&store_job(&job), note_job(&job)).as_ref(), Ok(&job));
            let without_notes = load_job(&store_job(&job), JobNotes::default()).unwrap();
            assert!(without_notes.deadline(&settings) > job.deadline(&settings), "{stage:?}");
        }
    }
}

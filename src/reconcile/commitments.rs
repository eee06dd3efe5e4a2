//! Reads commitments beside the passes, which never wait for them, and tells when spot leaves any idle.

use futures_util::{FutureExt, future::LocalBoxFuture};

use super::{memory::Memory, ports::Cloud, reads::Finding};
use crate::{
    model::{CommitmentMode, News, Timestamp},
    plan::commitments,
};

/// None unless a reading is due.
pub(super) fn read<'a>(cloud: &'a impl Cloud, memory: &Memory, now: Timestamp) -> Option<LocalBoxFuture<'a, Finding>> {
    let is_wanted = memory.options.commitments.mode != CommitmentMode::Off && memory.snapshot.releasing.is_empty();
    let types = is_wanted.then(|| commitments::types(&memory.inputs(now, false)))??;
    if !memory.survey.commitments.is_due(&types, now) {
        return None;
    }
    let read = async move {
        let reading = cloud.commitments(&Vec::from_iter(types.iter().cloned())).await;
        Box::new(move |memory: &mut Memory| {
            let readings = &mut memory.survey.commitments;
            if let (Err(fault), None) = (&reading, readings.fault()) {
                tracing::info!("Reserved Instances and Savings Plans cannot be read: {fault}");
            }
            readings.learn(reading, types, now, &memory.options.commitments);
        }) as Finding
    };
    Some(read.boxed_local())
}

/// After a pass over all groups.
pub(super) fn review(memory: &mut Memory, now: Timestamp) {
    let idle = commitments::idle(&memory.inputs(now, false));
    let was_idle = |group| memory.idle_commitments.as_ref().is_some_and(|before| before.contains_key(group));
    let new = idle.iter().flatten().filter(|(group, _)| !was_idle(*group));
    memory.report.news.extend(new.map(|(group, idle)| (group.clone(), News::CommitmentsIdle(idle.to_string()))));
    memory.idle_commitments = idle;
}

//! Whether commitments can be read, and whether spot leaves any idle.

use super::findings::{Findings, Verdict};
use crate::{
    cli::live::commitments::{CommitmentsView, unread},
    model::CommitmentMode,
    reconcile::{Cloud, Memory},
};

const SUBJECT: &str = "commitments";

/// After a preview. Only `--commitments use` depends on the rights.
pub async fn check(memory: &Memory, cloud: &impl Cloud, findings: &mut Findings) {
    let (mode, readings) = (memory.options.commitments.mode, &memory.survey.commitments);
    let fault = match readings.fault() {
        _ if mode == CommitmentMode::Off => return,
        // A preview reads them only for a use-spot group.
        None if readings.good().is_empty() => cloud.commitments(&[]).await.err(),
        fault => fault.cloned(),
    };
    match (fault, CommitmentsView::of(memory).note) {
        (Some(fault), _) if mode == CommitmentMode::Use => {
            findings.add(
                Verdict::Failure,
                SUBJECT,
                format_args!("nothing moves to spot until they can be read: {fault}"),
            );
        }
        (Some(fault), _) => findings.add(Verdict::Note, SUBJECT, unread(&fault)),
        (None, Some(idle)) => findings.add(Verdict::Warning, SUBJECT, idle),
        (None, None) => findings.add(Verdict::Ok, SUBJECT, "they can be read, and spot takes no node from them"),
    }
}

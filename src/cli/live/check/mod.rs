//! `check`: whether everything that the daemon needs is in place. It goes on past a failure wherever it can.

mod account;
mod commitments;
mod daemon;
mod findings;
mod owners;

use anyhow::ensure;
use clap::Args;

use self::findings::{Findings, Verdict};
use super::{
    control::view::{DaemonView, Viewpoint},
    target::{self, Access},
};
use crate::{
    cli::output::{Output, counted},
    model::Reason,
    plan::{Decision, GroupDecision},
};

const EXAMPLES: &str = "\
Examples:
  minion-manager check --cluster-name prod --region us-west-2      Before the daemon is installed
  kubectl -n kube-system exec deploy/minion-manager -- minion-manager check

It writes nothing, and exits with 1 on a failure. It takes its flags from the daemon, unless given
others. It tests the AWS permissions of whoever runs it: the second example tests the daemon's.";

/// Check credentials, permissions, tags, the queue and the daemon, and say what to fix
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The daemon's SQS queue, to check it too
    #[arg(long, env = "MINION_MANAGER_INTERRUPTION_QUEUE", value_name = "URL", value_parser = target::parse_queue_url)]
    interruption_queue: Option<String>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    viewpoint: Viewpoint,
}

impl Check {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut findings = Findings::default();
        findings.unless_failed("flags", self.viewpoint.validate());
        let aws = match findings.unless_failed("AWS", self.viewpoint.target.visit_aws(Access::Read).await) {
            Some(aws) => account::check(&self.viewpoint, self.interruption_queue.as_deref(), &aws, &mut findings)
                .await
                .then_some(aws),
            None => None,
        };
        if let Some(kube) = findings.unless_failed("Kubernetes", self.viewpoint.target.visit_kube(Access::Read).await) {
            daemon::check(&kube, aws.as_ref(), &mut findings).await;
            if self.viewpoint.options.workloads.restart_single_replicas {
                daemon::restart_right(&kube, &mut findings).await;
            }
            let daemon = findings.unless_failed("daemon", self.viewpoint.daemon(&kube).await).unwrap_or_default();
            daemon::published(&daemon, &mut findings);
            // After a failure, a preview would only repeat it for every group.
            if let Some(aws) = aws.filter(|_| findings.count(Verdict::Failure) == 0) {
                let mut reconciler = self.viewpoint.reconciler(&aws, &kube);
                let preview = reconciler.forecast().await;
                findings.unless_failed("groups", preview).inspect(|plan| troubled_groups(plan, &daemon, &mut findings));
                commitments::check(&reconciler.memory, &aws, &mut findings).await;
            }
        }
        self.output.show(&findings)?;
        let failures = findings.count(Verdict::Failure);
        ensure!(failures == 0, "the check found {}", counted(failures, "failure"));
        Ok(())
    }
}

fn troubled_groups(plan: &Decision, daemon: &DaemonView, findings: &mut Findings) {
    let has_no_nodes =
        |group: &GroupDecision| group.waits.iter().any(|wait| wait.why.core() == Some(&Reason::NotNodes));
    if !plan.groups.is_empty() && plan.groups.iter().all(has_no_nodes) {
        let failure = "no instance of a tagged group is a node of this cluster; check the kubeconfig's context";
        return findings.add(Verdict::Failure, "groups", failure);
    }
    for group in &plan.groups {
        for wait in daemon.waits(&group.name, &group.waits) {
            let verdict = match wait.told.reason.as_str() {
                "unreadable_record" | "unreadable_requests" | "unusable_type" | "source_missing" => Verdict::Failure,
                reason if wait.told.warning || reason == "not_nodes" => Verdict::Warning,
                _ => continue,
            };
            findings.add(verdict, "groups", format_args!("{}: {wait}", group.name));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::live::scene,
        sim::{Shape, Simulation},
    };

    #[test]
    fn groups_of_which_none_has_a_node_here_are_a_failure() {
        let world = scene::world(&[("web", Shape::Template)]);
        let lines = || {
            let mut findings = Findings::default();
            let decision = Simulation::finish(scene::reconciler(&world).forecast()).unwrap();
            troubled_groups(&decision, &DaemonView::default(), &mut findings);
            findings.lines()
        };
        assert!(lines().is_empty());
        world.change().cluster.nodes = Default::default();
        let [line] = lines().try_into().unwrap();
        assert!(line.starts_with("failure") && line.ends_with("context"), "{line}");
    }
}

//! `check`: whether everything that the daemon needs is in place. It goes on past a failure wherever it can.

mod account;
mod daemon;
mod findings;
mod owners;

use anyhow::ensure;
use clap::Args;

use self::findings::{Findings, Verdict};
use super::target::{self, Access, Target};
use crate::{
    cli::output::{Output, counted},
    model::{Reason, Settings},
    plan::Plan,
};

const EXAMPLES: &str = "\
Examples:
  minion-manager check --cluster-name prod --region us-west-2
  kubectl -n kube-system exec deploy/minion-manager -- minion-manager check --cluster-name prod

It writes nothing, and exits with 1 on a failure. The AWS rights that it tries are those of whoever runs it: the second
example tries the daemon's.";

/// Check credentials, rights, tags, the queue and the daemon, and say what to mend
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The daemon's SQS queue, to check it too
    #[arg(long, env = "MINION_MANAGER_INTERRUPTION_QUEUE", value_name = "URL", value_parser = target::parse_queue_url)]
    interruption_queue: Option<String>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    settings: Settings,
}

impl Check {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut findings = Findings::default();
        findings.unless_failed("flags", self.settings.validate());
        let aws = match findings.unless_failed("AWS", self.target.visit_aws(Access::Read).await) {
            Some(aws) => account::check(&self, &aws, &mut findings).await.then_some(aws),
            None => None,
        };
        if let Some(kube) = findings.unless_failed("Kubernetes", self.target.visit_kube(Access::Read).await) {
            daemon::check(&kube, aws.as_ref(), &mut findings).await;
            // After a failure, a preview would only repeat it for every group.
            if let Some(aws) = aws.filter(|_| findings.count(Verdict::Failure) == 0) {
                let preview = self.target.reconciler(&aws, &kube, self.settings).preview().await;
                findings.unless_failed("groups", preview).inspect(|plan| troubled_groups(plan, &mut findings));
            }
        }
        self.output.show(&findings)?;
        let failures = findings.count(Verdict::Failure);
        ensure!(failures == 0, "the check found {}", counted(failures, "failure"));
        Ok(())
    }
}

fn troubled_groups(plan: &Plan, findings: &mut Findings) {
    if !plan.groups.is_empty() && plan.groups.iter().all(|group| group.reasons.contains(&Reason::NotNodes)) {
        let failure = "no instance of a tagged group is a node of this cluster; check the kubeconfig's context";
        return findings.add(Verdict::Failure, "groups", failure);
    }
    for group in &plan.groups {
        for reason in group.reasons.iter().filter(|reason| reason.is_warning() || **reason == Reason::NotNodes) {
            let verdict = match reason {
                Reason::UnreadableRecord(_) | Reason::UnusableType(..) | Reason::SourceMissing(_) => Verdict::Failure,
                _ => Verdict::Warning,
            };
            findings.add(verdict, "groups", format_args!("{}: {reason}", group.name));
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
            troubled_groups(&Simulation::finish(scene::reconciler(&world).preview()).unwrap(), &mut findings);
            findings.lines()
        };
        assert!(lines().is_empty());
        world.change().cluster.nodes = Default::default();
        let [line] = lines().try_into().unwrap();
        assert!(line.starts_with("failure") && line.ends_with("context"), "{line}");
    }
}

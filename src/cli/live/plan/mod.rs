//! `plan`: what the daemon would do, with nothing written.

mod forecast;
mod supposition;
mod upstream;

use clap::Args;

use self::{forecast::Forecast, supposition::Supposition};
use super::{
    commitments::CommitmentsView,
    control::view::{JUDGED_AS_THE_DAEMON, Viewpoint},
    names,
    target::Access,
};
use crate::cli::output::Output;

const EXAMPLES: &str = "\
Examples:
  minion-manager plan
  minion-manager plan --cluster-name prod --as-if nodes.prod=use-spot
  minion-manager plan --as-if '*=use-spot' --as-if nodes.prod/on-demand-base=2
  minion-manager plan --enter-spot-at 50 --output json";

/// Show what the daemon would change, which nodes it would replace, and the saving
#[derive(Args)]
#[command(after_help = format!("{EXAMPLES}\n\n{JUDGED_AS_THE_DAEMON}"))]
pub struct Plan {
    /// Plan as if a tag were set: GROUP=use-spot, GROUP=no-spot or GROUP/TAG=VALUE, with * for all groups; may be repeated
    #[arg(long, env = "MINION_MANAGER_AS_IF", value_name = "GROUP[/TAG]=VALUE", value_parser = supposition::parse)]
    as_if: Vec<Supposition>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    viewpoint: Viewpoint,
}

impl Plan {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { as_if, output, viewpoint } = self;
        viewpoint.validate().map_err(anyhow::Error::msg)?;
        let (aws, kube) = viewpoint.target.visit(Access::Read).await?;
        let (mut reconciler, cluster) = (viewpoint.reconciler(&aws, &kube), &viewpoint.target.cluster_name);
        let supposed = supposition::resolve(&aws, cluster, &as_if).await?;
        reconciler.memory.pretended.clone_from(&supposed);
        let (decision, mut daemon) = tokio::try_join!(reconciler.forecast(), viewpoint.daemon(&kube))?;
        supposed.keys().for_each(|group| daemon.leave_out(group));
        let snapshot = reconciler.snapshot();
        let mut forecast = Forecast::new(snapshot, &decision, daemon);
        let really_tagged = decision.groups.iter().filter(|plan| !supposed.contains_key(&plan.name));
        let is_installed = !kube.upstream_leftovers().await.is_empty();
        forecast.from_upstream = upstream::differences(snapshot, really_tagged, &viewpoint.settings, is_installed);
        forecast.commitments = CommitmentsView::of(&reconciler.memory);
        if decision.groups.is_empty() {
            forecast.advice = Some(names::why_no_groups(&aws, cluster).await?);
        }
        output.show(&forecast)
    }
}

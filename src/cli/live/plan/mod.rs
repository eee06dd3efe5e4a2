//! `plan`: what the daemon would do, with nothing written.

mod forecast;
mod upstream;

use clap::Args;

use self::forecast::Forecast;
use super::{
    names,
    target::{self, Access, Target},
};
use crate::{
    cli::output::Output,
    model::{GroupName, Market, Settings, parse_wish},
};

const EXAMPLES: &str = "\
Examples:
  minion-manager plan --cluster-name prod
  minion-manager plan --cluster-name prod --as-if nodes.prod=use-spot
  minion-manager plan --cluster-name prod --enter-spot-at 50 --output json

It writes nothing. Give it the policy flags that the daemon has, or it judges by the defaults.";

/// Show what the daemon would change, which nodes it would replace, and the saving
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Plan {
    /// Plan as if the group's tag were use-spot or no-spot; may be repeated
    #[arg(long, env = "MINION_MANAGER_AS_IF", value_name = "GROUP=WISH", value_parser = parse_supposition)]
    as_if: Vec<(GroupName, Market)>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    settings: Settings,
}

impl Plan {
    pub async fn run(self) -> anyhow::Result<()> {
        self.settings.validate().map_err(anyhow::Error::msg)?;
        let (aws, kube) = self.target.visit(Access::Read).await?;
        let mut reconciler = self.target.reconciler(&aws, &kube, self.settings.clone());
        for (group, wish) in &self.as_if {
            names::require_group(&aws, &self.target.cluster_name, group, []).await?;
            reconciler.pretend(group.clone(), *wish);
        }
        let plan = reconciler.preview().await?;
        let snapshot = reconciler.snapshot();
        let replicas = kube.replicas(&forecast::namespaces(snapshot, &plan)).await?;
        let mut forecast = Forecast::new(snapshot, &plan, &replicas);
        let really_tagged = plan.groups.iter().filter(|plan| self.as_if.iter().all(|(group, _)| *group != plan.name));
        forecast.from_upstream = upstream::differences(snapshot, really_tagged, &self.settings);
        self.output.show(&forecast)
    }
}

/// A group's name may itself hold `=`.
fn parse_supposition(text: &str) -> Result<(GroupName, Market), &'static str> {
    let (group, wish) = text.rsplit_once('=').ok_or("expected GROUP=use-spot or GROUP=no-spot")?;
    Ok((target::parse_group(group)?, parse_wish(wish)?))
}

//! Tries the IAM rights that can be tried without writing.

use futures_util::{FutureExt, future::join_all};

use super::{
    Aws,
    calls::Call,
    copies, ec2, group_state, groups, on_demand, sources, spot,
    types::{DESCRIBE_OFFERINGS, DESCRIBE_TYPES},
    update, writes,
};
use crate::{
    model::{CopyKind, Fault, FaultKind, GroupName, Platform, Product, Timestamp},
    reconcile::Selection,
};

/// The rights to write. Auto Scaling has no dry run, so only using them shows whether they are granted.
pub const UNTESTABLE_RIGHTS: &[&str] = &[
    update::UPDATE_GROUP.0,
    writes::ENTER_STANDBY.0,
    writes::EXIT_STANDBY.0,
    writes::PROTECT.0,
    writes::TERMINATE.0,
    writes::PUT_HOOK.0,
    writes::DELETE_HOOK.0,
    writes::HEARTBEAT.0,
    writes::COMPLETE_HOOK.0,
    copies::CREATE_CONFIGURATION.0,
    copies::DELETE_CONFIGURATION.0,
    copies::CREATE_TEMPLATE.0,
    copies::DELETE_TEMPLATE.0,
    "ec2:CreateTags",
    "ec2:RunInstances",
    "iam:PassRole",
];

/// Asked for where a call needs a name. That nothing has it keeps the reply small.
const NOBODY: &str = "minion-manager-probe";

impl Aws {
    /// Each IAM action that reads, with how one small call to it went.
    pub async fn probe_rights(&self) -> Vec<(&'static str, Result<(), Fault>)> {
        let groups = [GroupName::from(NOBODY)];
        let [group] = &groups;
        let product = Product { instance_type: "m5.large".into(), platform: Platform::Linux };
        let (configuration, template) = (CopyKind::Configuration.source(NOBODY), CopyKind::Template.source(NOBODY));
        let instances = ["i-00000000000000000".into()];
        let client = &self.clients.ec2;
        let templates = client.describe_launch_templates().max_results(5);
        let images = client.describe_images().filters(ec2::one_of("image-id", ["ami-00000000000000000"]));
        let types = client.describe_instance_types().max_results(5);
        let offerings = client.describe_instance_type_offerings().max_results(5);
        let now = Timestamp::now();
        let mut results = join_all([
            probe(groups::DESCRIBE_GROUPS, groups::read(self, Selection::Named(&groups))).boxed_local(),
            probe(sources::DESCRIBE_CONFIGURATIONS, sources::definition(self, &configuration)).boxed_local(),
            probe(group_state::DESCRIBE_ACTIVITIES, group_state::launch_failures(self, group, now)).boxed_local(),
            probe(group_state::DESCRIBE_REFRESHES, group_state::refreshing(self, group)).boxed_local(),
            probe(group_state::DESCRIBE_HOOKS, group_state::hooks(self, group)).boxed_local(),
            probe(ec2::DESCRIBE_INSTANCES, ec2::machines(self, &instances)).boxed_local(),
            probe(sources::DESCRIBE_TEMPLATES, self.calls.send(sources::DESCRIBE_TEMPLATES, templates.send()))
                .boxed_local(),
            probe(sources::DESCRIBE_VERSIONS, sources::definition(self, &template)).boxed_local(),
            probe(spot::DESCRIBE_SPOT_PRICES, self.spot_history(&product, now)).boxed_local(),
            probe(DESCRIBE_TYPES, self.calls.send(DESCRIBE_TYPES, types.send())).boxed_local(),
            probe(DESCRIBE_OFFERINGS, self.calls.send(DESCRIBE_OFFERINGS, offerings.send())).boxed_local(),
            probe(ec2::DESCRIBE_IMAGES, self.calls.send(ec2::DESCRIBE_IMAGES, images.send())).boxed_local(),
        ])
        .await;
        results.push(match on_demand::endpoint(self) {
            Ok(_) => probe(on_demand::GET_PRODUCTS, on_demand::price(self, &product)).await,
            Err(fault) => (on_demand::GET_PRODUCTS.right(), Err(fault)),
        });
        results
    }
}

/// AWS checks rights before anything else, so any other refusal shows that the right is granted.
async fn probe<T>(call: Call, reply: impl Future<Output = Result<T, Fault>>) -> (&'static str, Result<(), Fault>) {
    let fault = reply.await.err().filter(|fault| !matches!(fault.kind, FaultKind::Outdated | FaultKind::Refused));
    (call.right(), fault.map_or(Ok(()), Err))
}

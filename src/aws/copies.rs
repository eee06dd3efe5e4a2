//! Makes, lists and deletes our copies. Nothing here writes to a launch configuration or template of the owner's.

use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};
use itertools::Itertools;

use super::{
    Aws,
    calls::Call,
    faults::Harmless,
    fields::{Dialect, Fields},
    interceptors::appending,
    sources,
};
use crate::model::{COPY_PREFIX, CopyKind, CopyName, CopySpec, Fault, FaultKind, GroupName, Source, TAG};

pub const CREATE_CONFIGURATION: Call = Call("autoscaling:CreateLaunchConfiguration");
pub const DELETE_CONFIGURATION: Call = Call("autoscaling:DeleteLaunchConfiguration");
pub const CREATE_TEMPLATE: Call = Call("ec2:CreateLaunchTemplate");
pub const DELETE_TEMPLATE: Call = Call("ec2:DeleteLaunchTemplate");

/// Enough to show where a copy went wrong.
const MOST_FIELDS_NAMED: usize = 8;

pub async fn list(aws: &Aws) -> Result<Vec<Source>, Fault> {
    let named_like_ours = Filter::builder().name("launch-template-name").values(format!("{COPY_PREFIX}*")).build();
    let templates = sources::templates(aws, Some(named_like_ours)).await?;
    let mut copies = templates.iter().map(|template| CopyKind::Template.source(&template.name)).collect_vec();
    sources::each_configuration(aws, None, |configuration| copies.push(configuration.source)).await?;
    copies.retain(|copy| CopyName::parse(copy.name()).is_some());
    Ok(copies)
}

pub async fn ensure(aws: &Aws, group: &GroupName, spec: &CopySpec) -> Result<(), Fault> {
    let CopySpec { copy, from, .. } = spec;
    require_ours(copy)?;
    let original = sources::definition(aws, from).await?.filter(|read| read.blueprint().exact == spec.exact);
    let outdated = || Fault::new(FaultKind::Outdated, format!("{from} has changed or gone since it was read"));
    let wanted = original.ok_or_else(outdated)?.copied(spec)?;
    let made = match sources::definition(aws, copy).await? {
        Some(made) => made,
        None => {
            create(aws, group, spec, &wanted).await?;
            let lagging = || Fault::new(FaultKind::Transient, format!("the copy of {from} cannot be read back yet"));
            sources::definition(aws, copy).await?.ok_or_else(lagging)?
        }
    };
    let differences = wanted.differences(made.fields);
    if differences.is_empty() {
        return Ok(());
    }
    let fields = differences.iter().take(MOST_FIELDS_NAMED).join(", ");
    let text = format!("the copy {} differs from {from} in {fields}, so it is not used", copy.name());
    Err(Fault::new(FaultKind::Refused, text))
}

async fn create(aws: &Aws, group: &GroupName, spec: &CopySpec, fields: &Fields) -> Result<(), Fault> {
    match &spec.copy {
        Source::Configuration(name) => {
            let request = aws.clients.scaling_writes.create_launch_configuration().launch_configuration_name(&**name);
            let request = request.customize().mutate_request(appending(fields.parameters("", Dialect::AutoScaling)));
            aws.calls.send_expecting(CREATE_CONFIGURATION, Harmless::Exists, request.send()).await.map(drop)
        }
        // The client token is the SDK's own, new for each call. For one derived from the request, EC2 would replay its
        // first reply and make nothing, when a copy that we have deleted is needed again.
        Source::Template(template) => {
            let request = (aws.clients.ec2_writes.create_launch_template())
                .launch_template_name(&*template.name)
                .set_version_description(spec.description())
                .tag_specifications(template_tags(&aws.cluster, group, &spec.origin))
                .customize()
                .mutate_request(appending(fields.parameters("LaunchTemplateData.", Dialect::Ec2)));
            aws.calls.send_expecting(CREATE_TEMPLATE, Harmless::Exists, request.send()).await.map(drop)
        }
    }
}

/// The IAM policy asks for `owned-by`. With a `Name`, kOps would take the template for a stale one of its own.
fn template_tags(cluster: &str, group: &GroupName, origin: &Source) -> TagSpecification {
    let tags = [
        (format!("{TAG}/owned-by"), cluster),
        (format!("{TAG}/group"), group.as_str()),
        (format!("{TAG}/source"), origin.name()),
        (format!("kubernetes.io/cluster/{cluster}"), "owned"),
    ];
    let tags = tags.map(|(key, value)| Tag::builder().key(key).value(value).build());
    TagSpecification::builder().resource_type(ResourceType::LaunchTemplate).set_tags(Some(tags.into())).build()
}

pub async fn delete(aws: &Aws, copy: &Source) -> Result<(), Fault> {
    require_ours(copy)?;
    match copy {
        Source::Configuration(name) => {
            let request = aws.clients.scaling_writes.delete_launch_configuration().launch_configuration_name(&**name);
            aws.calls.send_expecting(DELETE_CONFIGURATION, Harmless::Absent, request.send()).await.map(drop)
        }
        Source::Template(template) => {
            let request = aws.clients.ec2_writes.delete_launch_template().launch_template_name(&*template.name);
            aws.calls.send_expecting(DELETE_TEMPLATE, Harmless::Absent, request.send()).await.map(drop)
        }
    }
}

fn require_ours(copy: &Source) -> Result<(), Fault> {
    let foreign =
        || Fault::new(FaultKind::Refused, format!("{copy} was not made by the daemon, so it is left as it is"));
    CopyName::parse(copy.name()).map(drop).ok_or_else(foreign)
}

//! The calls that read launch configurations and launch templates.

use std::collections::BTreeSet;

use aws_sdk_ec2::{
    operation::describe_launch_template_versions::builders::DescribeLaunchTemplateVersionsFluentBuilder as VersionsRequest,
    types::Filter,
};
use smol_str::SmolStr;

use super::{
    Aws,
    calls::{Call, each_page},
    definition::Definition,
    faults::{self, Harmless},
    fields,
    interceptors::RawReply,
};
use crate::model::{Answer, Fault, Source, TemplateRef, Version};

pub const DESCRIBE_CONFIGURATIONS: Call = Call("autoscaling:DescribeLaunchConfigurations");
pub const DESCRIBE_TEMPLATES: Call = Call("ec2:DescribeLaunchTemplates");
pub const DESCRIBE_VERSIONS: Call = Call("ec2:DescribeLaunchTemplateVersions");

/// A template as it is listed, without its settings.
pub struct Listed {
    pub id: SmolStr,
    pub name: SmolStr,
    pub latest: u64,
    pub default: u64,
}

/// Always a fresh read.
pub async fn definition(aws: &Aws, source: &Source) -> Answer<Definition> {
    let mut found = None;
    match source {
        Source::Configuration(name) => {
            each_configuration(aws, Some(vec![name.to_string()]), |definition| found = Some(definition)).await?;
        }
        Source::Template(template) => {
            let (id, name) = id_or_name(template);
            let request = aws.clients.ec2.describe_launch_template_versions().versions(template.version.to_string());
            let request = request.set_launch_template_id(id).set_launch_template_name(name);
            each_version(aws, request, |definition| found = Some(definition)).await?;
        }
    }
    Ok(found)
}

/// A request may hold only one of the two.
pub fn id_or_name(template: &TemplateRef) -> (Option<String>, Option<String>) {
    match &template.id {
        Some(id) => (Some(id.to_string()), None),
        None => (None, Some(template.name.to_string())),
    }
}

/// Those named, up to 50, or with None all of the region's.
pub async fn each_configuration(
    aws: &Aws,
    names: Option<Vec<String>>,
    mut take: impl FnMut(Definition),
) -> Result<(), Fault> {
    let request = aws.clients.scaling.describe_launch_configurations().set_launch_configuration_names(names);
    each_page(async |token| {
        let raw = RawReply::default();
        let request = request.clone().max_records(100).set_next_token(token).customize().interceptor(raw.clone());
        let next = aws.calls.send(DESCRIBE_CONFIGURATIONS, request.send()).await?.next_token;
        let reply = raw.take();
        for element in fields::items(fields::parse(DESCRIBE_CONFIGURATIONS, &reply)?.root(), "LaunchConfigurations") {
            take(Definition::of_configuration(element).ok_or_else(|| faults::unreadable(DESCRIBE_CONFIGURATIONS))?);
        }
        Ok(next)
    })
    .await
}

pub async fn templates(aws: &Aws, filter: Option<Filter>) -> Result<Vec<Listed>, Fault> {
    let request = aws.clients.ec2.describe_launch_templates().set_filters(filter.map(|filter| vec![filter]));
    let mut listed = Vec::new();
    each_page(async |token| {
        let request = request.clone().max_results(200).set_next_token(token);
        let page = aws.calls.send(DESCRIBE_TEMPLATES, request.send()).await?;
        listed.extend(page.launch_templates().iter().filter_map(|template| {
            Some(Listed {
                id: template.launch_template_id()?.into(),
                name: template.launch_template_name()?.into(),
                latest: template.latest_version_number()?.try_into().ok()?,
                default: template.default_version_number()?.try_into().ok()?,
            })
        }));
        Ok(page.next_token)
    })
    .await?;
    Ok(listed)
}

/// What `aliases` stand for, in every template of the region.
pub async fn sweep(aws: &Aws, aliases: BTreeSet<Version>, take: impl FnMut(Definition)) -> Result<(), Fault> {
    let aliases = aliases.iter().map(Version::to_string).collect();
    let request = aws.clients.ec2.describe_launch_template_versions().set_versions(Some(aliases)).max_results(200);
    each_version(aws, request, take).await
}

async fn each_version(aws: &Aws, request: VersionsRequest, mut take: impl FnMut(Definition)) -> Result<(), Fault> {
    each_page(async |token| {
        let raw = RawReply::default();
        let request = request.clone().set_next_token(token).customize().interceptor(raw.clone());
        let page = aws.calls.send_expecting(DESCRIBE_VERSIONS, Harmless::Absent, request.send()).await?;
        let Some(next) = page.map(|page| page.next_token) else { return Ok(None) };
        let reply = raw.take();
        for element in fields::items(fields::parse(DESCRIBE_VERSIONS, &reply)?.root(), "launchTemplateVersionSet") {
            take(Definition::of_template_version(element).ok_or_else(|| faults::unreadable(DESCRIBE_VERSIONS))?);
        }
        Ok(next)
    })
    .await
}

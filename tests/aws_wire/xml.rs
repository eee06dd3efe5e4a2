//! Pieces of replies and of the model that several tests need.

use minion_manager::model::{Source, TemplateRef, Version};

use crate::server::{Reply, Request};

/// The owner's template of this name, whose id is `lt-<name>`.
pub fn template(name: &str, version: Version) -> TemplateRef {
    TemplateRef::new(Some(&format!("lt-{name}")), name, version)
}

pub fn latest(name: &str) -> Source {
    Source::Template(template(name, Version::Latest))
}

/// An Auto Scaling list.
pub fn members(list: &str, members: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    wrap(list, "member", members)
}

/// An EC2 list.
pub fn items(list: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    wrap(list, "item", items)
}

fn wrap(list: &str, tag: &str, entries: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let entries: String = entries.into_iter().map(|entry| format!("\n  <{tag}>{}</{tag}>", entry.as_ref())).collect();
    format!("<{list}>{entries}\n</{list}>")
}

/// The page of 200 that an EC2 request asks for. The last has an empty token.
pub fn page(request: &Request, list: &str, all: &[String]) -> Reply {
    let start = request.get("NextToken").map_or(0, |token| token.parse().unwrap());
    let next = if start + 200 < all.len() { (start + 200).to_string() } else { String::new() };
    Reply::Xml(format!("{}<nextToken>{next}</nextToken>", items(list, all.iter().skip(start).take(200))))
}

pub fn version(name: &str, number: u64, data: &str) -> String {
    format!(
        "<launchTemplateId>lt-{name}</launchTemplateId><launchTemplateName>{name}</launchTemplateName>
         <versionNumber>{number}</versionNumber><launchTemplateData>{data}</launchTemplateData>"
    )
}

pub fn versions(versions: impl IntoIterator<Item = String>) -> Reply {
    Reply::Xml(items("launchTemplateVersionSet", versions))
}

pub fn listed(name: &str, latest: u64) -> String {
    format!(
        "<launchTemplateId>lt-{name}</launchTemplateId><launchTemplateName>{name}</launchTemplateName>
         <defaultVersionNumber>1</defaultVersionNumber><latestVersionNumber>{latest}</latestVersionNumber>"
    )
}

pub fn configuration(name: &str, fields: &str) -> String {
    format!(
        "<LaunchConfigurationName>{name}</LaunchConfigurationName><CreatedTime>2026-01-02T03:04:05Z</CreatedTime>
         <LaunchConfigurationARN>arn:{name}</LaunchConfigurationARN>{fields}"
    )
}

pub fn configurations(configurations: impl IntoIterator<Item = String>) -> Reply {
    Reply::Xml(members("LaunchConfigurations", configurations))
}

pub fn no_such_template() -> Reply {
    Reply::refusal("InvalidLaunchTemplateName.NotFoundException", "There is no such launch template.")
}

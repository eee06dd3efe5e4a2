//! Everything that a launch configuration or a template version holds, and what a copy of it must hold.

use roxmltree::Node;

use super::{
    demands,
    fields::{Dialect, Fields, Value, child, child_text},
};
use crate::model::{
    Blueprint, CopyName, CopySpec, Fault, FaultKind, LaunchDemands, Price, Purchase, Source, TemplateRef, Version,
    described_origin, is_our_tag,
};

const SPOT_PRICE: &[&str] = &["SpotPrice"];
const MARKET_OPTIONS: &[&str] = &["InstanceMarketOptions"];
const MARKET_TYPE: &[&str] = &["InstanceMarketOptions", "MarketType"];
const MAX_PRICE: &[&str] = &["InstanceMarketOptions", "SpotOptions", "MaxPrice"];
const TENANCY: &[&str] = &["PlacementTenancy"];
const TAG_SPECIFICATIONS: &str = "TagSpecification";
/// A launch fails if its template tags a kind of resource that it does not create.
const SPOT_REQUESTS: &str = "spot-instances-request";
/// Switches of a template that a spot instance of a group cannot have on.
const NOT_FOR_SPOT: [&[&str]; 3] =
    [&["DisableApiTermination"], &["DisableApiStop"], &["HibernationOptions", "Configured"]];

/// Where a template keeps what a launch configuration has, for the fields that need no other change.
const TEMPLATE_PLACES: [(&[&str], &[&str]); 10] = [
    (&["ImageId"], &["ImageId"]),
    (&["InstanceType"], &["InstanceType"]),
    (&["KeyName"], &["KeyName"]),
    (&["UserData"], &["UserData"]),
    (&["KernelId"], &["KernelId"]),
    (&["RamdiskId"], &["RamDiskId"]),
    (&["EbsOptimized"], &["EbsOptimized"]),
    (&["MetadataOptions"], &["MetadataOptions"]),
    (&["InstanceMonitoring"], &["Monitoring"]),
    (TENANCY, &["Placement", "Tenancy"]),
];

pub struct Definition {
    /// An exact version, never an alias.
    pub source: Source,
    origin: Option<Source>,
    pub fields: Fields,
}

/// All that leaves the adapter of a definition.
#[derive(Clone)]
pub struct Summary {
    pub blueprint: Blueprint,
    pub demands: LaunchDemands,
}

impl Definition {
    pub fn of_configuration(element: Node<'_, '_>) -> Option<Self> {
        let name = child_text(element, "LaunchConfigurationName")?;
        let mut fields = Fields::read(element, Dialect::AutoScaling);
        for identity in ["LaunchConfigurationName", "LaunchConfigurationARN", "CreatedTime"] {
            fields.set(&[identity], None);
        }
        respell_price(&mut fields, SPOT_PRICE);
        let origin = CopyName::parse(name).and_then(|copy| copy.configuration_origin());
        Some(Self { source: Source::Configuration(name.into()), origin, fields })
    }

    pub fn of_template_version(element: Node<'_, '_>) -> Option<Self> {
        let name = child_text(element, "launchTemplateName")?;
        let version = Version::Number(child_text(element, "versionNumber")?.parse().ok()?);
        let template = TemplateRef::new(child_text(element, "launchTemplateId"), name, version);
        let data = child(element, "launchTemplateData");
        let mut fields = data.map(|data| Fields::read(data, Dialect::Ec2)).unwrap_or_default();
        respell_price(&mut fields, MAX_PRICE);
        // Tags on the template itself are no launch setting, even where a reply lists them among those.
        drop_tags_for(&mut fields, "launch-template");
        // An owner's template that was cloned from our copy inherits the description, and is still the owner's.
        let origin = CopyName::parse(name).and(child_text(element, "versionDescription")).and_then(described_origin);
        Some(Self { source: Source::Template(template), origin, fields })
    }

    pub fn summary(&self) -> Summary {
        Summary { blueprint: self.blueprint(), demands: demands::of(&self.fields) }
    }

    pub fn blueprint(&self) -> Blueprint {
        let fields = &self.fields;
        let market = fields.text(MARKET_TYPE);
        let cap = fields.text(SPOT_PRICE).or(fields.text(MAX_PRICE));
        let is_spot = market == Some("spot") || fields.get(SPOT_PRICE).is_some();
        let reservation = |field| ["CapacityReservationSpecification", field];
        Blueprint {
            source: self.source.clone(),
            instance_type: fields.text(&["InstanceType"]).map(Into::into),
            image: fields.text(&["ImageId"]).filter(|image| !image.starts_with("resolve:ssm:")).map(Into::into),
            purchase: if is_spot {
                Purchase::Spot { max_price: cap.and_then(|cap| cap.parse().ok()) }
            } else {
                Purchase::OnDemand
            },
            reserved: market.is_some_and(|market| !matches!(market, "spot" | "on-demand"))
                || fields.get(&reservation("CapacityReservationTarget")).is_some()
                || fields.text(&reservation("CapacityReservationPreference")) == Some("capacity-reservations-only"),
            content: self.content().digest(),
            exact: self.exact().digest(),
            origin: self.origin.clone(),
        }
    }

    // Both digests are in the names of our copies. `content` must never change, or their nodes would count as outdated.
    fn content(&self) -> Fields {
        let mut content = self.fields.clone();
        content.set(SPOT_PRICE, None);
        content.set(MARKET_OPTIONS, None);
        edit_tags(&mut content, |tag| {
            let is_ours = tag.text(&["Key"]).is_some_and(is_our_tag);
            (!is_ours).then(|| without_value_if(tag, |value| value.trim().is_empty()))
        });
        let has_tags = |specification: &&Value| specification.fields().is_some_and(|it| it.get(&["Tag"]).is_some());
        let specifications = content.list(TAG_SPECIFICATIONS).iter().filter(has_tags).cloned().collect();
        content.set(&[TAG_SPECIFICATIONS], Some(Value::List(specifications)));
        content
    }

    /// A copy is never edited, so where version 0.1 copied a field that we leave out, ours needs another name.
    fn exact(&self) -> Fields {
        let mut exact = self.fields.clone();
        edit_tags(&mut exact, |tag| Some(without_value_if(tag, str::is_empty)));
        let is_left_out = NOT_FOR_SPOT.iter().any(|switch| exact.text(switch) == Some("true"))
            || exact.text(TENANCY).is_some()
            || exact.list(TAG_SPECIFICATIONS).iter().any(|tags| is_for(tags, SPOT_REQUESTS));
        exact.set(&["CopyRevision"], is_left_out.then(|| Value::text(2)));
        exact
    }

    /// What the copy that `spec` describes must hold, if this is what it is copied from.
    pub fn copied(self, spec: &CopySpec) -> Result<Fields, Fault> {
        let refused = |why: &str| Err(Fault::new(FaultKind::Refused, format!("cannot copy {}: {why}", spec.from)));
        let cap = spec.purchase.max_price().map(Value::text);
        let mut fields = match (&self.source, &spec.copy) {
            (Source::Template(_), Source::Configuration(_)) => {
                return refused("a launch configuration cannot hold all that a template does");
            }
            (Source::Configuration(_), Source::Configuration(_)) => {
                if spec.purchase == (Purchase::Spot { max_price: None }) {
                    return refused("a spot launch configuration needs a price; set the max-price tag");
                }
                let mut fields = self.fields;
                // AWS takes no tenancy beside a spot price, not even the default.
                match fields.text(TENANCY).filter(|_| cap.is_some()) {
                    None => {}
                    Some("default") => fields.set(TENANCY, None),
                    Some(_) => {
                        return refused("a spot launch configuration cannot keep its tenancy; use a launch template");
                    }
                }
                fields.set(SPOT_PRICE, cap);
                return Ok(fields);
            }
            (Source::Configuration(_), Source::Template(_)) => as_template(&self.fields),
            (Source::Template(_), Source::Template(_)) => self.fields,
        };
        match spec.purchase {
            Purchase::OnDemand => {
                fields.set(MARKET_OPTIONS, None);
                drop_tags_for(&mut fields, SPOT_REQUESTS);
            }
            Purchase::Spot { .. } => {
                fields.set(MARKET_TYPE, Some(Value::text("spot")));
                fields.set(MAX_PRICE, cap);
                for switch in NOT_FOR_SPOT {
                    if fields.text(switch) == Some("true") {
                        fields.set(switch, None);
                    }
                }
            }
        }
        Ok(fields)
    }
}

/// AWS may give 0.1 back as 0.100000.
fn respell_price(fields: &mut Fields, path: &[&str]) {
    if let Some(price) = fields.text(path).and_then(|text| text.parse::<Price>().ok()) {
        fields.set(path, Some(Value::text(price)));
    }
}

fn is_for(specification: &Value, resource_type: &str) -> bool {
    specification.fields().and_then(|tags| tags.text(&["ResourceType"])) == Some(resource_type)
}

fn drop_tags_for(fields: &mut Fields, resource_type: &str) {
    let others = fields.list(TAG_SPECIFICATIONS).iter().filter(|tags| !is_for(tags, resource_type));
    fields.set(&[TAG_SPECIFICATIONS], Some(Value::List(others.cloned().collect())));
}

/// Replaces each tag by what `edit` makes of it.
fn edit_tags(fields: &mut Fields, edit: impl Fn(&Fields) -> Option<Fields>) {
    let specifications = fields.list(TAG_SPECIFICATIONS).iter().filter_map(Value::fields).map(|specification| {
        let tags = specification.list("Tag").iter().filter_map(Value::fields).filter_map(&edit);
        let mut specification = specification.clone();
        specification.set(&["Tag"], Some(Value::List(tags.map(Value::Fields).collect())));
        Value::Fields(specification)
    });
    fields.set(&[TAG_SPECIFICATIONS], Some(Value::List(specifications.collect())));
}

fn without_value_if(tag: &Fields, says_nothing: fn(&str) -> bool) -> Fields {
    let mut tag = tag.clone();
    if tag.text(&["Value"]).is_some_and(says_nothing) {
        tag.set(&["Value"], None);
    }
    tag
}

/// Only the price and ClassicLink, which AWS has retired, are left behind.
fn as_template(configuration: &Fields) -> Fields {
    let mut template = Fields::default();
    for (from, to) in TEMPLATE_PLACES {
        template.set(to, configuration.get(from).cloned());
    }
    if let Some(profile) = configuration.text(&["IamInstanceProfile"]) {
        let by = if profile.starts_with("arn:") { "Arn" } else { "Name" };
        template.set(&["IamInstanceProfile", by], Some(Value::text(profile)));
    }
    let devices = configuration.list("BlockDeviceMappings").iter().filter_map(Value::fields).map(|device| {
        let (mut device, left_out) = (device.clone(), device.text(&["NoDevice"]) == Some("true"));
        device.set(&["NoDevice"], left_out.then(|| Value::text("")));
        Value::Fields(device)
    });
    template.set(&["BlockDeviceMapping"], Some(Value::List(devices.collect())));

    let is_id = |group: &Value| matches!(group, Value::Text(text) if text.starts_with("sg-"));
    let (ids, names) = configuration.list("SecurityGroups").iter().cloned().partition(is_id);
    template.set(&["SecurityGroup"], Some(Value::List(names)));
    // A template asks for a public address through an interface, which must then hold the security groups too.
    match configuration.get(&["AssociatePublicIpAddress"]) {
        None => template.set(&["SecurityGroupId"], Some(Value::List(ids))),
        Some(public) => {
            let mut interface = Fields::default();
            interface.set(&["DeviceIndex"], Some(Value::text(0)));
            interface.set(&["DeleteOnTermination"], Some(Value::text(true)));
            interface.set(&["AssociatePublicIpAddress"], Some(public.clone()));
            interface.set(&["SecurityGroupId"], Some(Value::List(ids)));
            template.set(&["NetworkInterface"], Some(Value::List(vec![Value::Fields(interface)])));
        }
    }
    template
}

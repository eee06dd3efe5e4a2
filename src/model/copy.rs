//! Our copies of an owner's launch configuration or template.
//!
//! A copy is never edited. Its name is derived from its group and its content, so making it twice is harmless, and the
//! name alone tells whose it is and which of the owner's versions it stands for. Names are stored data.

use smol_str::{SmolStr, format_smolstr};

use super::{Blueprint, COPY_PREFIX, Digest, GroupName, Purchase, Source, TemplateRef, Version};

/// AWS's limit on a launch configuration's name and on a template version's description.
const LONGEST_TEXT: usize = 255;
const TEMPLATE_ORIGIN: &str = "minion-manager copy of template ";
const CONFIGURATION_ORIGIN: &str = "minion-manager copy of configuration ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyKind {
    Configuration,
    Template,
}

impl CopyKind {
    /// How a group refers to the copy of this name.
    pub fn source(self, name: &str) -> Source {
        match self {
            Self::Configuration => Source::Configuration(name.into()),
            Self::Template => Source::Template(TemplateRef::new(None, name, Version::Number(1))),
        }
    }
}

/// What `minion-manager-<group>-<content>-<variant>[-<rest>]` says.
#[derive(Debug, PartialEq)]
pub struct CopyName<'a> {
    pub group: &'a str,
    /// The owner's [`Blueprint::content`].
    pub content: &'a str,
    rest: Option<&'a str>,
}

impl<'a> CopyName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let mut parts = name.strip_prefix(COPY_PREFIX)?.splitn(4, '-');
        let is_digest = |part: &&str| part.len() == Digest::LENGTH && part.bytes().all(|b| b.is_ascii_hexdigit());
        let mut digest = || parts.next().filter(is_digest);
        let (group, content, _variant) = (digest()?, digest()?, digest()?);
        Some(Self { group, content, rest: parts.next() })
    }

    /// A launch configuration has no description, so its copy names the original in its own name.
    pub fn configuration_origin(&self) -> Option<Source> {
        self.rest.map(|name| Source::Configuration(name.into()))
    }
}

/// A copy to make: everything in `from`, bought in another way.
#[derive(Clone, Debug, PartialEq)]
pub struct CopySpec {
    pub copy: Source,
    /// An exact version, never an alias.
    pub from: Source,
    /// The [`Blueprint::exact`] that `from` must still have.
    pub exact: Digest,
    /// What the owner pointed the group at.
    pub origin: Source,
    pub purchase: Purchase,
}

impl CopySpec {
    pub fn new(
        cluster: &str,
        group: &GroupName,
        kind: CopyKind,
        origin: &Source,
        from: &Blueprint,
        purchase: Purchase,
    ) -> Self {
        let bought = match purchase {
            Purchase::Spot { max_price: Some(price) } => format_smolstr!("spot {price}"),
            Purchase::Spot { max_price: None } => SmolStr::new_static("spot"),
            Purchase::OnDemand => SmolStr::new_static("on-demand"),
        };
        let content = CopyName::parse(from.source.name()).map_or(from.content.as_str(), |copy| copy.content);
        let variant = Digest::of([from.exact.as_str(), &bought, &describe(origin)]);
        let stem = format!("{COPY_PREFIX}{}-{content}-{variant}", group.digest(cluster));
        let rest = match kind {
            CopyKind::Configuration => origin.name().to_string(),
            CopyKind::Template => group.slug(),
        };
        let fits = !rest.is_empty() && stem.len() + 1 + rest.chars().count() <= LONGEST_TEXT;
        let name = if fits { format!("{stem}-{rest}") } else { stem };
        Self {
            copy: kind.source(&name),
            from: from.source.clone(),
            exact: from.exact.clone(),
            origin: origin.clone(),
            purchase,
        }
    }

    /// The version description of a template copy. None if the origin's name is too long to fit.
    pub fn description(&self) -> Option<String> {
        Some(describe(&self.origin)).filter(|text| text.chars().count() <= LONGEST_TEXT)
    }
}

fn describe(origin: &Source) -> String {
    match origin {
        Source::Configuration(name) => format!("{CONFIGURATION_ORIGIN}{name}"),
        Source::Template(TemplateRef { id, name, version }) => {
            format!("{TEMPLATE_ORIGIN}{} {version} {name}", id.as_deref().unwrap_or("-"))
        }
    }
}

/// Reads back what [`CopySpec::description`] wrote.
pub fn described_origin(description: &str) -> Option<Source> {
    if let Some(name) = description.strip_prefix(CONFIGURATION_ORIGIN) {
        return Some(Source::Configuration(name.into()));
    }
    let mut words = description.strip_prefix(TEMPLATE_ORIGIN)?.splitn(3, ' ');
    let (id, version, name) = (words.next()?, words.next()?.parse().ok()?, words.next()?);
    Some(Source::Template(TemplateRef::new(Some(id).filter(|id| *id != "-"), name, version)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy_of(origin: &Source, kind: CopyKind) -> CopySpec {
        let from = Blueprint {
            source: origin.clone(),
            instance_type: None,
            image: None,
            purchase: Purchase::OnDemand,
            reserved: false,
            content: Digest::of(["content"]),
            exact: Digest::of(["exact"]),
            origin: None,
        };
        CopySpec::new("prod", &"Nodes EU".into(), kind, origin, &from, Purchase::Spot { max_price: None })
    }

    #[test]
    fn a_template_copy_names_its_group_content_and_origin() {
        let origin = Source::Template(TemplateRef::new(Some("lt-1"), "nodes", Version::Latest));
        let spec = copy_of(&origin, CopyKind::Template);
        let name = CopyName::parse(spec.copy.name()).unwrap();
        assert_eq!(name.group, GroupName::from("Nodes EU").digest("prod").as_str());
        assert_eq!(name.content, Digest::of(["content"]).as_str());
        assert_eq!(spec.description().unwrap(), "minion-manager copy of template lt-1 $Latest nodes");
        assert_eq!(described_origin(&spec.description().unwrap()), Some(origin));
    }

    #[test]
    fn a_configuration_copy_names_its_origin_when_that_fits() {
        for (length, fits) in [(10, true), (201, true), (202, false)] {
            let origin = Source::Configuration("-".repeat(length).into());
            let spec = copy_of(&origin, CopyKind::Configuration);
            assert!(spec.copy.name().len() <= 255);
            assert_eq!(CopyName::parse(spec.copy.name()).unwrap().configuration_origin(), fits.then_some(origin));
        }
    }

    #[test]
    fn an_owners_name_is_no_copy() {
        assert_eq!(CopyName::parse("minion-manager-nodes-2024"), None);
    }
}

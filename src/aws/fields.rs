//! Part of an XML reply under the names that a request uses, so that it can be sent back whole, fields that neither we
//! nor the SDK know included. Nothing here is `Debug`, because it may hold user data.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use roxmltree::{Document, Node};

use super::{calls::Call, faults};
use crate::model::{Digest, Fault};

/// Of a launch template, what EC2 reports but does not accept, each after its parent.
const REPORTED_ONLY: [(&str, &str); 4] =
    [("metadataOptions", "state"), ("item", "isPrimaryIpv6"), ("operator", "managed"), ("operator", "hiddenByDefault")];

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    AutoScaling,
    Ec2,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fields(BTreeMap<String, Value>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Text(String),
    List(Vec<Value>),
    Fields(Fields),
}

impl Value {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn fields(&self) -> Option<&Fields> {
        if let Self::Fields(fields) = self { Some(fields) } else { None }
    }

    /// None for an element that says nothing: requests may not hold those.
    fn read(element: Node<'_, '_>, dialect: Dialect) -> Option<Self> {
        let value = match element.first_element_child().map(name) {
            Some(first) if matches!(first, "item" | "member") || name(element) == "groupSet" => {
                Self::List(elements(element).filter_map(|item| Self::read(item, dialect)).collect())
            }
            Some(_) => Self::Fields(Fields::read(element, dialect)),
            None => Self::text(element.text().unwrap_or_default()),
        };
        // An empty `noDevice` is how a template leaves out one of its image's devices.
        (!value.is_empty() || name(element) == "noDevice").then_some(value)
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.trim().is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Fields(fields) => fields.0.is_empty(),
        }
    }

    fn sort(&mut self) {
        match self {
            Self::Text(_) => {}
            Self::List(items) => {
                items.iter_mut().for_each(Self::sort);
                items.sort();
            }
            Self::Fields(fields) => fields.0.values_mut().for_each(Self::sort),
        }
    }

    fn flatten(&self, key: String, dialect: Dialect, into: &mut Vec<(String, String)>) {
        match self {
            Self::Text(text) => into.push((key, text.clone())),
            Self::List(items) => {
                let infix = match dialect {
                    Dialect::Ec2 => "",
                    Dialect::AutoScaling if key.ends_with(".Reference") => ".item",
                    Dialect::AutoScaling => ".member",
                };
                (1..).zip(items).for_each(|(n, item)| item.flatten(format!("{key}{infix}.{n}"), dialect, into));
            }
            Self::Fields(fields) => into.extend(fields.parameters(&format!("{key}."), dialect)),
        }
    }
}

impl Fields {
    pub fn read(parent: Node<'_, '_>, dialect: Dialect) -> Self {
        let accepted = elements(parent).filter(|child| !REPORTED_ONLY.contains(&(name(parent), name(*child))));
        let read = |child| Some((request_name(child, dialect), Value::read(child, dialect)?));
        let mut fields = Self(accepted.filter_map(read).collect());
        // EC2 wants a tag's value even if it is empty.
        if parent.parent_element().is_some_and(|list| name(list) == "tagSet") && !fields.0.is_empty() {
            fields.set(&["Value"], Some(Value::text(child_text(parent, "value").unwrap_or_default())));
        }
        fields
    }

    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |fields, parent| fields.0.get(*parent)?.fields())?.0.get(*last)
    }

    pub fn text(&self, path: &[&str]) -> Option<&str> {
        if let Value::Text(text) = self.get(path)? { Some(text) } else { None }
    }

    pub fn list(&self, name: &str) -> &[Value] {
        if let Some(Value::List(items)) = self.0.get(name) { items } else { &[] }
    }

    /// None, or an empty list, removes the field, and any parent that this leaves empty.
    pub fn set(&mut self, path: &[&str], value: Option<Value>) {
        let Some((first, rest)) = path.split_first() else { return };
        let old = self.0.remove(*first);
        let value = if rest.is_empty() {
            value
        } else {
            let mut inner = if let Some(Value::Fields(inner)) = old { inner } else { Self::default() };
            inner.set(rest, value);
            Some(Value::Fields(inner))
        };
        let value = value.filter(|value| matches!(value, Value::Text(_)) || !value.is_empty());
        self.0.extend(value.map(|value| (first.to_string(), value)));
    }

    pub fn parameters(&self, prefix: &str, dialect: Dialect) -> Vec<(String, String)> {
        let mut parameters = Vec::new();
        self.0.iter().for_each(|(name, value)| value.flatten(format!("{prefix}{name}"), dialect, &mut parameters));
        parameters
    }

    /// No list in launch settings has an order that matters, and AWS does not promise to keep one.
    fn canonical(mut self) -> Vec<(String, String)> {
        self.0.values_mut().for_each(Value::sort);
        self.parameters("", Dialect::Ec2)
    }

    pub fn digest(self) -> Digest {
        Digest::of(self.canonical().into_iter().flat_map(|(key, value)| [key, value]))
    }

    /// The names, never the values, of the fields that differ.
    pub fn differences(self, other: Self) -> BTreeSet<String> {
        let [ours, theirs] = [self, other].map(|fields| BTreeSet::from_iter(fields.canonical()));
        let unnumbered = |key: &str| key.split('.').filter(|part| part.parse::<u32>().is_err()).join(".");
        ours.symmetric_difference(&theirs).map(|(key, _)| unnumbered(key)).collect()
    }
}

fn request_name(element: Node<'_, '_>, dialect: Dialect) -> String {
    let in_secondary_interface = || element.ancestors().any(|above| name(above) == "secondaryInterfaceSet");
    match name(element) {
        name if dialect == Dialect::AutoScaling => name.into(),
        "licenseSet" => "LicenseSpecification".into(),
        "groupSet" => "SecurityGroupId".into(),
        "privateIpAddressesSet" if in_secondary_interface() => "PrivateIpAddress".into(),
        name => {
            let mut letters = name.strip_suffix("Set").unwrap_or(name).chars();
            letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
        }
    }
}

pub fn parse(call: Call, reply: &str) -> Result<Document<'_>, Fault> {
    Document::parse(reply).map_err(|_| faults::unreadable(call))
}

/// The items of the first list of this name at or below `node`.
pub fn items<'a, 'x>(node: Node<'a, 'x>, list: &str) -> impl Iterator<Item = Node<'a, 'x>> + use<'a, 'x> {
    node.descendants().find(|element| name(*element) == list).into_iter().flat_map(elements)
}

pub fn child<'a, 'x>(parent: Node<'a, 'x>, wanted: &str) -> Option<Node<'a, 'x>> {
    elements(parent).find(|child| name(*child) == wanted)
}

pub fn child_text<'a>(parent: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    child(parent, wanted)?.text()
}

fn elements<'a, 'x>(parent: Node<'a, 'x>) -> impl Iterator<Item = Node<'a, 'x>> {
    parent.children().filter(Node::is_element)
}

fn name<'x>(element: Node<'_, 'x>) -> &'x str {
    element.tag_name().name()
}

//! The instance types that an operator does not want as stand-ins.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use smol_str::SmolStr;
use wildmatch::WildMatch;

use super::{Expected, InstanceType, list_items};

/// Types, families and patterns, such as `m5a.large m6a m7*`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exclusions(Vec<SmolStr>);

impl Exclusions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, instance_type: &InstanceType) -> bool {
        let name = instance_type.as_str();
        let family = name.split('.').next().unwrap_or(name);
        self.0.iter().any(|pattern| WildMatch::new(pattern).matches(if pattern.contains('.') { name } else { family }))
    }
}

impl FromStr for Exclusions {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        let text = text.to_ascii_lowercase();
        let words = list_items(&text);
        // Every family's name begins with a letter and has a number in it.
        let is_pattern = |word: &str| {
            word.chars().all(|c| c.is_ascii_alphanumeric() || ".-*?".contains(c))
                && word.contains(|c: char| c.is_ascii_digit() || "*?".contains(c))
                && !word.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        };
        let patterns = words.map(|word| word.trim_end_matches('.')).unique();
        let patterns = patterns.map(|word| is_pattern(word).then(|| word.into())).collect::<Option<_>>();
        patterns.map(Self).ok_or("expected instance types, families or patterns, such as m5a.large m6a m7*")
    }
}

impl fmt::Display for Exclusions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(" ").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_families_and_patterns_are_read_as_typed() {
        let all = ["m5.large", "m5a.large", "m5a.xlarge", "m5ad.large", "m7i.large", "m7i-flex.large"];
        for (text, expected) in [
            ("", ""),
            ("M5A.Large", "m5a.large"),
            ("m5a", "m5a.large m5a.xlarge"),
            ("m5a.*", "m5a.large m5a.xlarge"),
            (r#"["m5.", "m7*"]"#, "m5.large m7i.large m7i-flex.large"),
            ("*d; *.xlarge,", "m5a.xlarge m5ad.large"),
        ] {
            let exclusions: Exclusions = text.parse().unwrap();
            assert_eq!(all.iter().filter(|name| exclusions.covers(&(**name).into())).join(" "), expected, "{text}");
        }
    }

    #[test]
    fn what_could_match_no_type_is_refused() {
        for text in ["m5a large", "2xlarge", "m5a/large", "flex"] {
            assert!(text.parse::<Exclusions>().is_err(), "{text}");
        }
    }
}

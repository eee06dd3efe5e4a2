//! Zones and regions, told by the form of their names so that new ones need no list.

use smol_str::{SmolStr, StrExt};

/// Where a row's price holds. Either part is empty if the row does not say.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// A name such as us-east-1, or the start of a zone ID such as use1.
    pub region: SmolStr,
    pub zone: SmolStr,
}

impl Place {
    pub fn of(zone: &str, region: &str) -> Self {
        // Exports put either kind of name under either heading.
        let (zone, region) = match zone {
            "" if is_zone(region) => (region, ""),
            _ if is_region(zone) => ("", zone),
            _ => (zone, region),
        };
        let (lowered, region) = (zone.to_ascii_lowercase_smolstr(), region.to_ascii_lowercase_smolstr());
        match region_of(&lowered) {
            Some(code) if !code.contains('-') && same_region(code, &region) => Self { region, zone: lowered },
            Some(region) => Self { region: region.into(), zone: lowered },
            None => Self { region, zone: zone.into() },
        }
    }
}

pub fn is_zone(cell: &str) -> bool {
    region_of(&cell.to_ascii_lowercase_smolstr()).is_some()
}

pub fn is_region(cell: &str) -> bool {
    split_region(&cell.to_ascii_lowercase_smolstr())
        .is_some_and(|(region, rest)| region.contains('-') && rest.is_empty())
}

pub fn same_region(one: &str, other: &str) -> bool {
    one == other || code(one) == code(other)
}

/// Takes us-east-1a, us-east-1-bos-1a, use1-az4 and use1-bos1-az1.
fn region_of(zone: &str) -> Option<&str> {
    let (region, rest) = split_region(zone)?;
    let plain = !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (plain && (region.contains('-') || rest.contains("-az"))).then_some(region)
}

/// Splits after the first number, if it follows us-east- or use.
fn split_region(name: &str) -> Option<(&str, &str)> {
    let from_number = name.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '-');
    let words = name.strip_suffix(from_number)?;
    let rest = from_number.trim_start_matches(|c: char| c.is_ascii_digit());
    let shaped = matches!((words.matches('-').count(), words.ends_with('-')), (0, _) | (2.., true));
    (shaped && words.len() >= 3 && rest != from_number).then_some((name.strip_suffix(rest)?, rest))
}

/// A region as its zone IDs spell it: apse2 for ap-southeast-2.
fn code(region: &str) -> SmolStr {
    let mut words = region.split('-');
    let area = words.next();
    let initials = words.map(|word| match word {
        "northeast" => "ne",
        "northwest" => "nw",
        "southeast" => "se",
        "southwest" => "sw",
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => word,
        _ => word.get(..1).unwrap_or(word),
    });
    area.into_iter().chain(initials).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_tells_its_region() {
        for (zone, region, expected) in [
            ("US-EAST-1A", "", ("us-east-1a", "us-east-1")),
            ("us-gov-west-1b", "GovCloud", ("us-gov-west-1b", "us-gov-west-1")),
            ("us-west-2-lax-1a", "", ("us-west-2-lax-1a", "us-west-2")),
            ("apse2-az1", "", ("apse2-az1", "apse2")),
            ("apse2-az1", "ap-southeast-2", ("apse2-az1", "ap-southeast-2")),
            ("", "eu-west-1c", ("eu-west-1c", "eu-west-1")),
            ("eu-west-1", "", ("", "eu-west-1")),
            ("Rack-1a", "eu-west-1", ("Rack-1a", "eu-west-1")),
        ] {
            let place = Place::of(zone, region);
            assert_eq!((&*place.zone, &*place.region), expected);
        }
    }

    #[test]
    fn a_zone_id_belongs_to_its_region_alone() {
        assert!(same_region("usgw1", "us-gov-west-1") && same_region("aps1", "ap-south-1"));
        assert!(!same_region("aps1", "ap-southeast-1") && !same_region("use1", "us-east-2"));
    }
}

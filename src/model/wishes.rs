//! All that a group's tags ask for, read so that a mistake in one tag does not hide the others.

use itertools::Itertools;
use smol_str::SmolStr;

use super::policy::{option_name, parse_cap, parse_types};
use super::tag_keys::{OptionalTag, near_misses, no_such_tag};
use super::{
    Exclusions, Expected, Market, Policy, SignedDuration, TAG, Tags, UnreadableTag, Window, parse_duration,
    parse_percent, parse_switch, parse_wish, wish_name,
};

/// A new tag needs a variant of [`OptionalTag`], a field here, its default in `without_options` and an arm in `set`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wishes {
    pub policy: Policy,
    /// `instance-types` is `auto`. The policy then lists no types.
    pub auto_types: bool,
    pub excluded_types: Exclusions,
    /// A disruption budget at zero does not keep a replacement from starting.
    pub cordon_first: bool,
    /// Nor does scale-in protection.
    pub replace_protected: bool,
    pub window: Option<Window>,
    pub max_age: Option<SignedDuration>,
    /// Optional tags that are unreadable, unknown, there twice or misspelt. Their fields keep the default, which may
    /// not be what the owner meant, so voluntary work stops.
    pub unreadable: Vec<UnreadableTag>,
}

impl Wishes {
    /// None without the main tag, and an error only when that tag's own value is unreadable.
    pub fn from_tags(tags: &Tags) -> Option<Result<Self, UnreadableTag>> {
        Some(Self::read(tags.get(TAG)?, tags).map(|mut wishes| {
            wishes.unreadable.extend(near_misses(tags));
            wishes
        }))
    }

    /// Takes a group without the main tag as `use-spot`, and overlooks misspelt keys.
    pub fn once_tagged(tags: &Tags) -> Result<Self, UnreadableTag> {
        Self::read(tags.get(TAG).unwrap_or(&wish_name(Market::Spot).into()), tags)
    }

    fn without_options(wish: Market) -> Self {
        let policy = Policy {
            wish,
            not_terminate: false,
            on_demand_base: None,
            on_demand_percent: None,
            max_price: None,
            instance_types: Vec::new(),
            roll_outdated: false,
            max_surge: None,
            fallback_after: None,
        };
        Self {
            policy,
            window: None,
            max_age: None,
            auto_types: false,
            excluded_types: Exclusions::default(),
            cordon_first: false,
            replace_protected: false,
            unreadable: Vec::new(),
        }
    }

    fn read(wish: &SmolStr, tags: &Tags) -> Result<Self, UnreadableTag> {
        let unreadable =
            |key: &str, value: &SmolStr, expected| UnreadableTag { key: key.into(), value: value.clone(), expected };
        let market = parse_wish(wish).map_err(|expected| unreadable(TAG, wish, expected))?;
        let mut wishes = Self::without_options(market);
        let options = tags.iter().filter_map(|(key, value)| Some((option_name(key)?, key, value))).collect_vec();
        for (place, (name, key, value)) in options.iter().enumerate() {
            let is_among = |others: &[(String, _, _)]| others.iter().any(|(other, ..)| other == name);
            let outcome = match name.parse() {
                _ if is_among(&options[..place]) => Err("the same tag is there in another spelling: remove one"),
                // Neither spelling counts, but a bad value is still named.
                Ok(tag) if is_among(&options[place + 1..]) => wishes.clone().set(tag, value.trim()),
                Ok(tag) => wishes.set(tag, value.trim()),
                Err(_) => Err(no_such_tag(name)),
            };
            wishes.unreadable.extend(outcome.err().map(|expected| unreadable(key, value, expected)));
        }
        Ok(wishes)
    }

    fn set(&mut self, tag: OptionalTag, value: &str) -> Result<(), Expected> {
        let given = Some(value).filter(|value| !value.is_empty());
        let policy = &mut self.policy;
        match tag {
            OptionalTag::NotTerminate => policy.not_terminate = parse_switch(value)?,
            OptionalTag::RollOutdated => policy.roll_outdated = parse_switch(value)?,
            OptionalTag::OnDemandBase => {
                policy.on_demand_base =
                    given.map(str::parse).transpose().or(Err("expected a whole number, such as 2"))?;
            }
            OptionalTag::OnDemandPercent => policy.on_demand_percent = given.map(parse_percent).transpose()?,
            OptionalTag::CordonFirst => self.cordon_first = parse_switch(value)?,
            OptionalTag::ReplaceProtected => self.replace_protected = parse_switch(value)?,
            OptionalTag::MaxPrice => policy.max_price = given.map(parse_cap).transpose()?,
            OptionalTag::InstanceTypes if value.trim_matches(['"', '\'', '[', ']']).eq_ignore_ascii_case("auto") => {
                self.auto_types = true
            }
            OptionalTag::ExcludeTypes => self.excluded_types = value.parse()?,
            OptionalTag::InstanceTypes => policy.instance_types = parse_types(value)?,
            OptionalTag::Window => self.window = given.map(str::parse).transpose()?,
            OptionalTag::MaxAge => self.max_age = given.map(parse_max_age).transpose()?,
            OptionalTag::MaxSurge => policy.max_surge = given.map(str::parse).transpose()?,
            OptionalTag::FallbackAfter => policy.fallback_after = given.map(str::parse).transpose()?,
        }
        Ok(())
    }
}

/// With less, a group would do little but replace its nodes.
fn parse_max_age(text: &str) -> Result<SignedDuration, Expected> {
    let age = parse_duration(text).ok().filter(|age| *age >= SignedDuration::from_hours(1));
    age.ok_or("expected an age from an hour to a year, in h, d or w, such as 30d")
}

impl Policy {
    /// None without the wish tag, and an error for the first of our tags that cannot be read.
    pub fn from_tags(tags: &Tags) -> Option<Result<Self, UnreadableTag>> {
        let wishes = Wishes::read(tags.get(TAG)?, tags);
        Some(wishes.and_then(|wishes| wishes.unreadable.into_iter().next().map_or(Ok(wishes.policy), Err)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(others: &[(&str, &str)]) -> Wishes {
        let tags = others.iter().chain(&[(TAG, "use-spot")]).map(|(key, value)| ((*key).into(), (*value).into()));
        Wishes::from_tags(&tags.collect()).unwrap().unwrap()
    }

    #[test]
    fn a_mistake_leaves_its_own_field_at_the_default_and_no_other() {
        let good = ("k8s-minion-manager/on-demand-base", "2");
        for mistake in [
            &[("k8s-minion-manager/max-surge", "a few")][..],
            &[("k8s-minion-manager/max-serge", "2")],
            &[("k8s-minion-manger/not-terminate", "true")],
            &[("k8s-minion-manager/max_surge", "3"), ("k8s-minion-manager/max-surge", "2")],
        ] {
            let wishes = read(&[mistake, &[good]].concat());
            assert_eq!(wishes.policy, read(&[good]).policy);
            assert_eq!(wishes.unreadable.iter().map(|tag| tag.key.as_str()).collect_vec(), [mistake[0].0]);
        }
    }

    #[test]
    fn options_that_wait_for_the_main_tag_can_be_read() {
        let tags = Tags::from([("k8s-minion-manager/on-demand-base".into(), "2".into())]);
        let Policy { wish, on_demand_base, .. } = Wishes::once_tagged(&tags).unwrap().policy;
        assert_eq!((wish, on_demand_base, Wishes::from_tags(&tags)), (Market::Spot, Some(2), None));
    }

    #[test]
    fn an_unknown_tag_is_told_the_nearest_or_else_all() {
        let said_of = |key| read(&[(key, "2")]).unreadable[0].expected;
        assert!(said_of("k8s-minion-manager/max-serge").ends_with("did you mean k8s-minion-manager/max-surge?"));
        assert!(said_of("k8s-minion-manager/favourite-colour").contains("not-terminate, on-demand-base"));
    }
}

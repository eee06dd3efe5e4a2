//! What an operator asks of a group, and the tags that say it.

use minion_manager::model::Market;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wish {
    /// None: untagged.
    pub market: Option<Market>,
    pub misspelt: bool,
    pub not_terminate: bool,
    pub base: Option<u32>,
    pub percent: Option<u32>,
    pub types: Vec<&'static str>,
    /// `instance-types=auto`, unless types are listed.
    pub auto: bool,
    pub roll_outdated: bool,
    pub surge: Option<u32>,
    pub fallback_after: Option<&'static str>,
}

impl Wish {
    pub fn of(market: Market) -> Self {
        Self { market: Some(market), ..Self::default() }
    }

    pub fn asks_for_stand_ins(&self) -> bool {
        self.auto && self.types.is_empty() && self.market == Some(Market::Spot)
    }

    pub fn stops_replacements(&self) -> bool {
        self.market.is_none() || self.not_terminate
    }

    pub fn forbids_disruption(&self) -> bool {
        self.stops_replacements() || self.misspelt
    }

    pub fn tags(&self) -> [(&'static str, Option<String>); 8] {
        let wish = self.market.map(|market| match market {
            _ if self.misspelt => "use-sopt",
            Market::Spot => "use-spot",
            Market::OnDemand => "no-spot",
        });
        [
            ("", wish.map(String::from)),
            ("/not-terminate", self.not_terminate.then(|| "true".into())),
            ("/on-demand-base", self.base.map(|base| base.to_string())),
            ("/on-demand-percent", self.percent.map(|percent| format!("{percent}%"))),
            (
                "/instance-types",
                (!self.types.is_empty()).then(|| self.types.join(", ")).or(self.auto.then(|| "auto".into())),
            ),
            ("/roll-outdated", self.roll_outdated.then(|| "yes".into())),
            ("/max-surge", self.surge.map(|surge| surge.to_string())),
            ("/fallback-after", self.fallback_after.map(String::from)),
        ]
    }
}

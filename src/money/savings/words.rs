//! A statement in words and numbers, as the terminal, the CSV, the JSON and the page all give it.

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::statement::{By, Key, Statement};
use crate::{
    model::some_of,
    money::{
        LIST_PRICES,
        ledger::figures::{self, Figures, hours},
    },
    page::numbers::{self, grouped},
};

/// Less than this would show as 0.0.
const LEAST_HOURS_TOLD: f64 = 0.05;
const PRICES: &str = "list prices, not billed";

/// Dollars are None where nodes ran and none had a price.
#[derive(Serialize)]
pub(crate) struct Amounts {
    pub spot_hours: f64,
    pub on_demand_hours: f64,
    pub cost: Option<f64>,
    pub list_cost: Option<f64>,
    pub saving: Option<f64>,
    pub unpriced_hours: f64,
}

impl From<Figures> for Amounts {
    fn from(figures: Figures) -> Self {
        let Figures { cost_nanos: cost, list_cost_nanos: list_cost, .. } = figures;
        let known = |dollars| (!figures.is_unpriced()).then_some(dollars);
        let difference = figures::dollars(list_cost.abs_diff(cost));
        Self {
            spot_hours: hours(figures.spot_millis),
            on_demand_hours: hours(figures.on_demand_millis),
            cost: known(figures::dollars(cost)),
            list_cost: known(figures::dollars(list_cost)),
            saving: known(if cost > list_cost { -difference } else { difference }),
            unpriced_hours: hours(figures.unpriced_millis),
        }
    }
}

impl Amounts {
    pub fn saved_percent(&self) -> Option<String> {
        numbers::percent_of(self.saving?, self.list_cost?)
    }

    /// What goes under the headings.
    pub fn cells(&self, name: impl ToString) -> [String; 7] {
        let [cost, list_cost, saving] = [self.cost, self.list_cost, self.saving].map(numbers::dollars_if_known);
        let [spot, on_demand] = [self.spot_hours, self.on_demand_hours].map(|hours| grouped(hours, 1));
        [name.to_string(), spot, on_demand, cost, list_cost, saving, self.saved_percent().unwrap_or_default()]
    }
}

#[derive(Serialize)]
struct Row {
    key: String,
    #[serde(flatten)]
    amounts: Amounts,
}

#[derive(Serialize)]
struct Json<'a> {
    since: String,
    until: String,
    by: String,
    rows: Vec<Row>,
    #[serde(flatten)]
    total: Amounts,
    unobserved_hours: f64,
    unreadable_parts: &'a [String],
    prices: &'static str,
}

impl Serialize for Statement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = Json {
            since: self.first.to_string(),
            until: self.last.to_string(),
            by: self.by.to_string(),
            rows: self.sorted_rows().into_iter().map(|(key, amounts)| Row { key: key.to_string(), amounts }).collect(),
            total: self.total().into(),
            unobserved_hours: hours(self.unobserved_millis(None)),
            unreadable_parts: &self.unreadable,
            prices: PRICES,
        };
        json.serialize(serializer)
    }
}

impl Statement {
    /// Days and months in order, and anything else from the largest saving.
    pub(crate) fn sorted_rows(&self) -> Vec<(&Key, Amounts)> {
        let mut rows: Vec<_> = self.rows.iter().map(|(key, figures)| (key, Amounts::from(*figures))).collect();
        if matches!(self.by, By::Group | By::Tag(_)) {
            let saving = |amounts: &Amounts| amounts.saving.unwrap_or(f64::MIN);
            rows.sort_by(|(_, one), (_, other)| saving(other).total_cmp(&saving(one)));
        }
        rows
    }

    pub(crate) fn headings(&self) -> [&str; 7] {
        let key = match &self.by {
            By::Group => "Group",
            By::Day => "Day",
            By::Month => "Month",
            By::Tag(key) => key,
        };
        [key, "Spot hours", "On-demand hours", "Cost", "All on-demand", "Saving", "Share"]
    }

    pub(crate) fn headline(&self) -> String {
        let total = Amounts::from(self.total());
        let share = total.saved_percent().map(|percent| format!(" ({percent})")).unwrap_or_default();
        match total.saving {
            _ if self.rows.is_empty() => "The ledger has no nodes for this period".into(),
            None => "The saving is unknown, as no node had a price".into(),
            Some(saving) if saving < 0.0 => {
                format!("The groups cost {} more than on-demand", numbers::dollars(-saving))
            }
            Some(saving) => format!("Spot saved {}{share} against on-demand list prices", numbers::dollars(saving)),
        }
    }

    pub(crate) fn subject(&self, cluster: &str) -> String {
        let [first, last] = [self.first, self.last].map(|day| day.strftime("%-d %B %Y"));
        format!("The cluster {cluster}, from {first} to {last}, in UTC.")
    }

    /// What the ledger has of the period.
    pub(crate) fn coverage(&self) -> String {
        match self.recorded {
            None if self.begun.is_none() => {
                "There is no ledger for a cluster of this name. The daemon that leads keeps one, except with \
                 --events-only, and first writes it one --ledger-interval after it starts."
                    .into()
            }
            None if !self.unreadable.is_empty() => "Nothing can be read of this period.".into(),
            None => "Nobody observed this period.".into(),
            Some((from, until)) => {
                let [from, until] = [from, until].map(|time| time.strftime("%-d %B %Y %H:%M"));
                let unobserved = grouped(hours(self.unobserved_millis(None)), 1);
                format!(
                    "The ledger covers {from} to {until}. {unobserved} hours of the period are unobserved, and nothing \
                     is counted or guessed for them."
                )
            }
        }
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let (mut notes, unpriced) = (vec![self.coverage()], hours(self.total().unpriced_millis));
        if self.recorded.is_some() && self.gaps().next().is_some() {
            notes.push(format!("The ledger has nothing for {}.", some_of(self.gaps())));
        }
        if unpriced >= LEAST_HOURS_TOLD {
            notes
                .push(format!("{} node-hours had no known price, and are in no sum of dollars.", grouped(unpriced, 1)));
        }
        if let (By::Tag(key), true) = (&self.by, self.rows.keys().eq([&Key::Untagged])) {
            notes.push(format!("No group had the tag {key} in this period."));
        }
        notes.push("The saving takes no account of Reserved Instances or Savings Plans.".into());
        notes.push(LIST_PRICES.into());
        notes
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        self.unreadable.iter().map(|trouble| format!("{trouble}; the figures leave it out"))
    }

    pub(crate) fn csv(&self) -> anyhow::Result<String> {
        let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        let amounts = ["spot_hours", "on_demand_hours", "cost", "list_cost", "saving", "unpriced_hours"];
        csv.serialize(("key", amounts, "unobserved_hours", "prices"))?;
        // Without a row of its own, a day or a month that nobody observed would be overlooked.
        let gaps = self.gaps().filter_map(|day| self.key_of(day)).dedup().filter(|key| !self.rows.contains_key(key));
        let rows = self.sorted_rows().into_iter().map(|(key, amounts)| (key.clone(), Some(amounts)));
        for (key, figures) in rows.merge_by(gaps.map(|key| (key, None)), |one, other| one.0 <= other.0) {
            let (name, unobserved) = (as_text(&key.to_string()), hours(self.unobserved_millis(Some(&key))));
            match figures {
                Some(figures) => csv.serialize((name, figures, unobserved, PRICES))?,
                None => csv.serialize((name, amounts.map(|_| ""), unobserved, PRICES))?,
            }
        }
        Ok(String::from_utf8(csv.into_inner()?)?)
    }
}

/// A spreadsheet would run a cell that begins like a formula, and a terminal would obey a control character.
fn as_text(cell: &str) -> String {
    let cell = cell.replace(char::is_control, " ");
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

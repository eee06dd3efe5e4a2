//! The meter and the writer against a simulated store, and what `savings` then makes of it.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Meter, Writer, part::day_of};
use crate::{
    model::{Purchase, Settings, Snapshot, seconds},
    money::savings::{Period, Statement},
    reconcile::{Ports, Reconciler},
    sim::{CLUSTER, GroupSpec, Seconds, Shape, Simulation, State, World},
};

const HOUR: Seconds = 3600;
const DAY: Seconds = 24 * HOUR;

/// Groups of one spot node each, at $0.0336 an hour against $0.096.
struct Books {
    world: World,
    snapshot: Snapshot,
}

impl Books {
    fn of(groups: &[(&str, &str)]) -> Self {
        let world = World::default();
        world.change().stock_usual_types();
        for (name, team) in groups {
            let mut spec = GroupSpec::new(name, Shape::Template, 1).tagged("", "use-spot");
            spec.purchase = Purchase::Spot { max_price: None };
            spec.tags.push(("Team".into(), team.to_string()));
            world.change().add_group(spec);
        }
        Simulation::new(world.clone(), None).run_for(10);
        let ports = Ports { cloud: world.clone(), cluster: world.clone(), clock: world.clone() };
        let mut reconciler = Reconciler::new(ports, CLUSTER, Settings::DEFAULT);
        Simulation::finish(reconciler.preview()).unwrap();
        Self { world, snapshot: reconciler.snapshot().clone() }
    }

    /// A leader that sees the groups at these times.
    fn observe(&self, keeper: &mut Keeper, times: impl IntoIterator<Item = Seconds>) {
        times.into_iter().for_each(|at| _ = keeper.meter.observe(&self.snapshot, State::timestamp(at)));
    }

    fn write(&self, keeper: &mut Keeper, at: Seconds) -> bool {
        keeper.writer.add(keeper.meter.take());
        Simulation::finish(keeper.writer.write(&self.world)).is_ok()
            && Simulation::finish(keeper.writer.prune(&self.world, day_of(State::timestamp(at)))).is_ok()
    }

    /// One term, of whole hours.
    fn term(&self, from: Seconds, until: Seconds) -> Keeper {
        let mut keeper = keeper();
        self.observe(&mut keeper, (from..=until).step_by(HOUR as usize));
        assert!(self.write(&mut keeper, until));
        keeper
    }

    fn statement(&self, by: &str, now: Seconds) -> Statement {
        let now = State::timestamp(now);
        let period = Period::new(None, Some(day_of(now)), day_of(now)).unwrap();
        Simulation::finish(Statement::read(&self.world, period, by.parse().unwrap(), now)).unwrap()
    }

    /// Each row's spot hours, then the hours unobserved.
    fn hours(&self, by: &str, now: Seconds) -> String {
        let whole = json!(self.statement(by, now));
        let rows = whole["rows"].as_array().unwrap().iter();
        let rows = rows.map(|row| format!("{} {}", row["key"].as_str().unwrap(), row["spot_hours"])).join(", ");
        format!("{rows}; {}", whole["unobserved_hours"])
    }

    fn put(&self, name: &str, text: &str) {
        self.world.change().ledger.insert(name.into(), ("by hand".into(), text.into()));
    }

    fn names(&self) -> String {
        self.world.look().ledger.keys().join(" ")
    }
}

/// One leader.
struct Keeper {
    meter: Meter,
    writer: Writer,
}

fn keeper() -> Keeper {
    Keeper { meter: Meter::new(seconds(HOUR)), writer: Writer::default() }
}

#[test]
fn a_ledger_of_format_1_opens_whole() {
    let books = Books::of(&[]);
    books.put("2026-01-01-1", include_str!("samples/day-format-1.json"));
    books.put("2026-01-tags-1", include_str!("samples/tags-format-1.json"));
    assert_eq!(books.hours("tag:team", 12 * HOUR), "(no such tag) 12.0, search 8.0; 2.0");
    let whole = json!(books.statement("group", 12 * HOUR));
    let figures = ["on_demand_hours", "unpriced_hours", "cost", "list_cost", "saving"].map(|key| whole[key].clone());
    assert_eq!(figures, [10.1, 1.0, 1.5456, 2.784, 1.2384].map(Value::from));
}

#[test]
fn time_is_split_at_midnight_and_gaps_are_unobserved() {
    let (books, mut keeper) = (Books::of(&[("web", "a")]), keeper());
    books.observe(&mut keeper, [DAY - HOUR / 2, DAY + HOUR / 2, DAY + 3 * HOUR, DAY + 4 * HOUR]);
    assert!(books.write(&mut keeper, DAY + 4 * HOUR));
    assert_eq!(books.hours("day", DAY + 5 * HOUR), "2026-01-01 0.5, 2026-01-02 1.5; 27.0");
    assert_eq!(json!(books.statement("month", 2 * DAY))["rows"][0]["saving"], 0.1248);
}

#[test]
fn no_time_counts_twice_whoever_writes_and_whatever_is_lost() {
    let (books, mut first) = (Books::of(&[("web", "a")]), keeper());
    for hour in 0..=8 {
        books.observe(&mut first, [hour * HOUR]);
        books.world.change().faults.lose_reply = if hour % 3 == 0 { 0.0 } else { 1.0 };
        books.write(&mut first, hour * HOUR);
    }
    books.world.change().faults.lose_reply = 0.0;
    assert_eq!(books.hours("group", 8 * HOUR), "web 8.0; 0.0");
    // The next leader's clock is two hours behind, and the first one writes once more.
    books.term(6 * HOUR, 11 * HOUR);
    books.observe(&mut first, [9 * HOUR, 8 * HOUR, 9 * HOUR]);
    assert!(books.write(&mut first, 9 * HOUR));
    assert_eq!(books.hours("group", 11 * HOUR), "web 11.0; 0.0");
}

#[test]
fn a_part_that_cannot_be_read_is_reported_and_kept_and_the_rest_adds_up() {
    for (text, cause) in [("{\"version\": 1, \"fr", "is damaged"), ("", "is damaged"), ("{\"version\": 2}", "format 2")]
    {
        let books = Books::of(&[("web", "a")]);
        books.term(DAY - HOUR, DAY + HOUR);
        ["2026-01-02-1", "2026-01-tags-1"].iter().for_each(|name| books.put(name, text));
        assert_eq!(books.hours("tag:team", DAY + HOUR), "(tags unknown) 1.0; 24.0");
        let troubles = books.term(DAY + HOUR, DAY + 3 * HOUR).writer.troubles;
        assert!(troubles.len() == 2 && troubles.iter().all(|trouble| trouble.contains(cause)), "{troubles:?}");
        assert_eq!(books.world.look().ledger["2026-01-02-1"].1, text);
        assert_eq!(books.hours("tag:team", DAY + 3 * HOUR), "a 3.0; 24.0");
        assert!(books.statement("group", DAY).warnings().exactly_one().ok().unwrap().contains("2026-01-02-1"));
    }
}

#[test]
fn a_ledger_that_is_removed_under_its_leader_gets_its_tags_again() {
    let books = Books::of(&[("web", "a")]);
    let mut keeper = books.term(0, HOUR);
    for hour in 2..=4 {
        if hour == 3 {
            books.world.change().ledger.clear();
        }
        books.observe(&mut keeper, [hour * HOUR]);
        assert!(books.write(&mut keeper, hour * HOUR));
    }
    assert_eq!(books.hours("tag:team", 4 * HOUR), "a 2.0; 2.0");
}

#[test]
fn a_day_that_nobody_observed_is_named_and_has_a_row_without_figures_in_the_csv() {
    let books = Books::of(&[("web", "a")]);
    books.term(0, HOUR);
    books.term(2 * DAY, 2 * DAY + HOUR);
    let statement = books.statement("day", 2 * DAY + HOUR);
    assert_eq!(statement.csv().unwrap().lines().nth(2), Some("2026-01-02,,,,,,,24.0,\"list prices, not billed\""));
    assert!(statement.notes().contains(&"The ledger has nothing for 2026-01-02.".into()));
    assert_eq!(books.statement("month", 2 * DAY + HOUR).csv().unwrap().lines().count(), 2);
    let since_the_leader_died = books.statement("day", 3 * DAY + HOUR).csv().unwrap();
    assert_eq!(since_the_leader_died.lines().last(), Some("2026-01-04,,,,,,,1.0,\"list prices, not billed\""));
}

#[test]
fn an_empty_statement_says_why() {
    let books = Books::of(&[]);
    assert!(books.statement("group", HOUR).coverage().starts_with("There is no ledger"));
    books.put("2026-01-02-1", "");
    assert_eq!(books.statement("group", HOUR).coverage(), "Nobody observed this period.");
    assert_eq!(books.statement("group", DAY + HOUR).coverage(), "Nothing can be read of this period.");
}

#[test]
fn a_copy_of_a_part_under_another_name_adds_nothing() {
    let books = Books::of(&[("web", "a")]);
    books.term(0, HOUR);
    let text = books.world.look().ledger["2026-01-01-1"].1.clone();
    ["2026-01-01-1-backup", "2026-01-01-01", "2026-01-02-1"].iter().for_each(|name| books.put(name, &text));
    assert_eq!(books.hours("group", 2 * DAY), "web 1.0; 47.0");
}

#[test]
fn a_group_counts_under_the_tags_that_it_had_at_the_time_also_once_it_is_gone() {
    let (mut books, mut keeper) = (Books::of(&[("web", "a")]), keeper());
    books.observe(&mut keeper, [0]);
    let group = &mut books.snapshot.groups.values_mut().next().unwrap().group;
    Arc::make_mut(&mut group.tags).insert("Team".into(), "b".into());
    books.observe(&mut keeper, [HOUR, 2 * HOUR]);
    books.snapshot.groups.clear();
    books.observe(&mut keeper, [3 * HOUR, 4 * HOUR]);
    assert!(books.write(&mut keeper, 4 * HOUR));
    assert_eq!(books.hours("tag:team", 4 * HOUR), "b 2.0, a 1.0; 0.0");
}

#[test]
fn an_unknown_price_is_not_a_zero() {
    let mut books = Books::of(&[("web", "a")]);
    books.snapshot.catalog.spot_prices = Default::default();
    books.term(0, HOUR);
    let whole = json!(books.statement("group", HOUR));
    assert!(whole["cost"].is_null() && whole["rows"][0]["saving"].is_null(), "{whole}");
    assert_eq!((&whole["spot_hours"], &whole["unpriced_hours"]), (&json!(1.0), &json!(1.0)));
}

#[test]
fn a_month_goes_once_all_of_it_is_400_days_old() {
    let books = Books::of(&[("web", "a")]);
    books.term(31 * DAY - HOUR, 31 * DAY + HOUR);
    assert!(books.write(&mut keeper(), 430 * DAY));
    assert_eq!(books.names(), "2026-01-31-1 2026-01-tags-1 2026-02-01-1 2026-02-tags-1");
    assert!(books.write(&mut keeper(), 431 * DAY));
    assert_eq!(books.names(), "2026-02-01-1 2026-02-tags-1");
}

#[test]
fn five_hundred_groups_with_long_names_and_tags_fit_and_a_write_touches_one_part() {
    let texts = (0..500).map(|number| (format!("{number:0255}"), format!("{number:04000}"))).collect_vec();
    let books = Books::of(&texts.iter().map(|(name, team)| (name.as_str(), team.as_str())).collect_vec());
    let mut keeper = books.term(0, HOUR);
    assert_eq!(books.names(), "2026-01-01-1 2026-01-tags-1 2026-01-tags-2 2026-01-tags-3");
    let writes = books.world.look().faults.writes;
    books.observe(&mut keeper, [2 * HOUR]);
    assert!(books.write(&mut keeper, 2 * HOUR));
    books.term(2 * HOUR, 3 * HOUR);
    assert_eq!(books.world.look().faults.writes - writes, 2);
    assert_eq!(books.statement("tag:Team", 3 * HOUR).rows.len(), 500);
}

#[test]
fn names_and_tags_stay_text_in_a_spreadsheet_and_on_the_page() {
    let books = Books::of(&[("<img src=x>", "=1+2"), ("web", "a,\"b\"")]);
    books.term(0, HOUR);
    let figures = "1.0,0.0,0.0336,0.096,0.0624,0.0,0.0,\"list prices, not billed\"";
    let csv = books.statement("tag:team", HOUR).csv().unwrap();
    assert_eq!(csv.lines().skip(1).collect_vec(), [format!("'=1+2,{figures}"), format!("\"a,\"\"b\"\"\",{figures}")]);
    let page = books.statement("group", HOUR).page(CLUSTER);
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img") && !page.contains("NaN"));
    assert!(page.contains("Spot saved $0.1248 (65.0%)") && page.contains("<svg") && page.contains("list prices"));
}

use proptest::{prelude::*, sample::select};

use super::*;
use crate::model::minutes;

const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

fn window(text: &str) -> Window {
    text.parse().unwrap_or_else(|cause| panic!("{text}: {cause}"))
}

fn meaning(text: &str) -> (Vec<Range<u32>>, TimeZone) {
    let Window { spans, zone, .. } = window(text);
    (spans, zone)
}

fn opening(text: &str, now: &str) -> String {
    window(text).next_opening(now.parse().unwrap()).unwrap().strftime("%a %F %H:%M %Z").to_string()
}

#[test]
fn a_span_belongs_to_the_day_on_which_it_starts() {
    let nights = window("Mon-Fri 22:00-06:00 Europe/Berlin");
    let is_open = |time: &str| nights.is_open(format!("2026-01-{time}+01:00").parse().unwrap());
    // The 5th is a Monday.
    let times = ["05T05:00", "05T21:59", "05T22:00", "10T05:59", "10T06:00", "10T23:00"];
    assert_eq!(times.map(is_open), [false, false, true, true, false, false]);
}

#[test]
fn other_ways_to_say_the_same() {
    for (plain, typed) in [
        ("Fri Sat Sun Mon", "Fri-Mon"),
        ("Mon-Sun", "24/7"),
        ("always", "Mon-Fri Sat/Sun"),
        (
            "Mon-Fri 22:00-06:00 Sat Sun America/New_York",
            "weekdays from 10 p.m. to 6 a.m.; weekends (america/new_york)",
        ),
        ("Mon-Fri 22:00-06:00 Sat Sun", "Mon-Fri 22:00-06:00, weekends 24/7"),
        ("Mon-Fri 22:00-06:00 Sat Sun", "Sat-Sun all day, Mon-Fri 22:00-06:00"),
        ("Mon-Fri 22:00-06:00 Sat Sun", "weekdays 22:00-06:00; all day on weekends"),
        ("Mon-Fri 22:00-06:00", "Mon-Fri 22:00-06:00 nightly"),
        ("Mon-Fri 22:00-06:00", "Mon-Fri daily 22:00-06:00"),
        ("Mon-Sun 22:00-06:00 Sat Sun", "every night 22:00-06:00, Sat Sun"),
        ("02:00-04:00 Europe/Berlin", "02:00-04:00 each day, Europe/Berlin"),
        ("Mon-Sun", "all day, every day"),
        ("22:00-24:00", "10 to midnight"),
        ("12:00-18:00", "noon-6"),
        ("00:00-06:00", "midnight-6"),
        ("09:00-17:00", "9-5pm"),
        ("22:00-06:00", "every day 10pm-6"),
        ("22:00-24:00", "10pm until midnight UTC"),
        ("Tue Thu 02:00-04:00 Tue Thu 14:00-15:00", "Tues & Thurs: 2-4, 14-15"),
        ("Fri 22:00-24:00 Mon 00:00-06:00 Sat Sun", "fri:22:00-mon:06:00"),
        ("02:00-04:00 UTC+05:30", "'02:00:00-04:00:00 gmt+5:30'"),
    ] {
        assert_eq!(meaning(typed), meaning(plain), "{typed}");
    }
    assert_eq!(meaning("always"), (Window::default().spans, TimeZone::UTC));
    assert_eq!(window("never").next_opening(Timestamp::UNIX_EPOCH), None);
    assert_eq!(opening("02:00-04:00 UTC-3:30", "2026-01-05T00:00Z"), "Mon 2026-01-05 02:00 -03:30");
}

#[test]
fn what_cannot_be_read_is_told_why() {
    for (text, cause) in [
        ("22:00-26:00", "out of range"),
        ("22:60-23:00", "out of range"),
        ("13pm-2am", "out of range"),
        ("Mon-Sun Europe/Berlim", "time zone is unknown"),
        ("02:00-04:00 EST", "neither a day nor a time zone"),
        ("Mno 02:00-04:00", "neither a day nor a time zone"),
        ("02:00-04:00 UTC Europe/Berlin", "two time zones"),
        ("22:00-06:00 Mon-Fri", "put days before"),
        ("nightly", "need hours"),
        ("Mon-Fri nightly", "need hours"),
        ("Mon-Fri 22:00-06:00 always", "which days are whole"),
        ("all day Sat Sun Mon-Fri 22:00-06:00", "which days are whole"),
        ("9-5", "past midnight"),
        ("02:00-02:00", "end when they start"),
        ("Mon 22:00", "a start and an end"),
        ("Mon-", "a start and an end"),
        ("Europe/Berlin", "a start and an end"),
        ("Mon ".repeat(100).as_str(), "at most 256"),
    ] {
        assert!(text.parse::<Window>().is_err_and(|said| said.contains(cause)), "{text}: {:?}", text.parse::<Window>());
    }
}

#[test]
fn an_hour_that_the_clock_skips_is_lost_and_one_that_it_repeats_counts_twice() {
    assert_eq!(opening("02:30-04:00 Europe/Berlin", "2026-03-29T00:00Z"), "Sun 2026-03-29 03:00 CEST");
    assert_eq!(opening("02:00-03:00 Europe/Berlin", "2026-03-29T00:00Z"), "Mon 2026-03-30 02:00 CEST");
    assert_eq!(opening("02:00-02:30 Europe/Berlin", "2026-10-25T00:45Z"), "Sun 2026-10-25 02:00 CET");
}

fn spell_day(day: usize, style: usize) -> String {
    let name = DAYS[day];
    [name[..3].into(), name.to_lowercase(), name[..2].to_uppercase(), format!("{name}s")][style].clone()
}

fn spell_time(minute: u32, style: usize) -> String {
    let (hour, minute) = (minute / 60, minute % 60);
    let (twelve, half) = ((hour + 11) % 12 + 1, if hour < 12 { "am" } else { "pm" });
    match style {
        6 if minute == 0 && hour % 12 == 0 => if hour == 0 { "midnight" } else { "noon" }.into(),
        6 => format!("{twelve}.{minute:02} {}", half.replace('m', ".m.")),
        7 => format!("{hour:02}:{minute:02}:00"),
        0 if minute == 0 => format!("{twelve}{half}"),
        0 | 1 => format!("{twelve}:{minute:02} {}", half.to_uppercase()),
        2 => format!("{hour:02}{minute:02}"),
        3 => format!("{hour:02}.{minute:02}"),
        4 if minute == 0 => format!("{hour:02}"),
        4 => format!("{hour:02}h{minute:02}"),
        _ => format!("{hour:02}:{minute:02}"),
    }
}

/// The first and last day, and the first and last quarter of an hour.
fn clauses() -> impl Strategy<Value = Vec<(usize, usize, u32, u32)>> {
    let clause = (0..7_usize, 0..7_usize, 0..96_u32, 1..96_u32);
    prop::collection::vec(clause.prop_map(|(a, b, start, length)| (a, b, start * 15, (start + length) % 96 * 15)), 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(300) })]

    #[test]
    fn every_spelling_gives_the_same_spans(
        clauses in clauses(),
        (days, times) in (0..4_usize, 0..8_usize),
        zone in select(&["", "UTC", "europe/berlin", "(America/New_York)"][..]),
        dash in select(&["-", " - ", "–", " — ", " to "][..]),
        comma in select(&[" ", ", ", ";", " and "][..]),
    ) {
        let spell = |&(first, last, start, end): &(usize, usize, u32, u32)| {
            let hours = [start, end].map(|time| spell_time(time, times)).join(dash);
            format!("{}{comma}{hours}", [first, last].map(|day| spell_day(day, days)).join(dash))
        };
        let mut expected = vec![false; WEEK as usize];
        for &(first, last, start, end) in &clauses {
            for day in first..=first + (last + 7 - first) % 7 {
                for minute in start..start + (end + 1440 - start) % 1440 {
                    expected[(day * 1440 + minute as usize) % WEEK as usize] = true;
                }
            }
        }
        let read = window(&format!("{} {zone}", clauses.iter().map(spell).join(comma)));
        prop_assert_eq!(&read.zone, &TimeZone::get(zone.trim_matches(['(', ')'])).unwrap_or(TimeZone::UTC));
        prop_assert!((0..WEEK).map(|minute| read.spans.iter().any(|span| span.contains(&minute))).eq(expected), "{read}");
    }

    #[test]
    fn bare_hours_are_those_of_the_24_hour_clock_or_are_refused(start in 0..24_u32, length in 1..24_u32) {
        let end = (start + length) % 24;
        for typed in [format!("{start}-{end}"), format!("{start}:00 to {end}:00")] {
            match typed.parse::<Window>() {
                Ok(read) => prop_assert_eq!(read.spans, window(&format!("{start:02}:00-{end:02}:00")).spans),
                Err(_) => prop_assert!(start <= 12 && end < start, "{typed}"),
            }
        }
    }

    #[test]
    fn the_next_opening_is_the_first_open_minute_across_both_changes_of_the_clock(
        zone in select(&["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"][..]),
        change in 0..2_usize,
        (day, start, length) in (select(&["daily", "Sat", "Sun", "Mon"][..]), 0..20_u32, 1..8_u32),
        minutes_before in -120..1500_i64,
    ) {
        let [start, end] = [start, start + length].map(|quarter| spell_time((quarter + 92) % 96 * 15, 5));
        let window = window(&format!("{day} {start}-{end} {zone}"));
        let change = window.zone.following("2026-01-01T00:00Z".parse().unwrap()).nth(change).unwrap().timestamp();
        let now = change - minutes(minutes_before);
        let first_open = (0..).map(|minute| now + minutes(minute)).find(|time| window.is_open(*time));
        prop_assert_eq!(window.next_opening(now).map(|opening| opening.timestamp()), first_open);
    }

    #[test]
    fn any_text_is_read_or_refused(text in "\\PC{0,30}|([0-9]{1,5}|[-:.h/+ ]|am|pm|Mon|sun|utc|never|é| daily | always ){0,12}") {
        if let Ok(window) = text.parse::<Window>() {
            let opening = window.next_opening(Timestamp::UNIX_EPOCH);
            prop_assert!(opening.is_none_or(|opening| window.is_open(opening.timestamp())));
        }
    }
}

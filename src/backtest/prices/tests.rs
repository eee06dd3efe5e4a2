use std::collections::BTreeMap;

use super::*;
use crate::{
    backtest::input::Scratch,
    model::{Platform, Price, Timestamp, Zone},
};

const HEADER: &str = "Timestamp,AvailabilityZone,InstanceType,ProductDescription,SpotPrice";
const ROWS: [(&str, &str, &str); 3] = [
    ("2025-03-02T10:00:00Z", "eu-west-1a", "0.04"),
    ("2025-03-13T15:30:00Z", "eu-west-1a", "1.125"),
    ("2025-03-02T11:00:00Z", "eu-west-1b", "0.05"),
];

fn filter() -> Filter {
    Filter { instance_type: "m5.large".into(), platform: Platform::Linux, region: None, date_order: None }
}

fn in_region(region: &str) -> Filter {
    Filter { region: Some(region.into()), ..filter() }
}

fn read(content: impl AsRef<[u8]>, filter: &Filter) -> Result<PriceHistory, String> {
    let file = Scratch::holding(content);
    load(&[file.0.to_path_buf()], filter).map_err(|error| file.message(error))
}

/// `ROWS`, each written by putting its values for TIME, ZONE and PRICE.
fn rows(pattern: &str, between: &str) -> String {
    ROWS.map(|(time, zone, price)| pattern.replace("TIME", time).replace("ZONE", zone).replace("PRICE", price))
        .join(between)
}

fn clean() -> String {
    format!("{HEADER}\n{}\n", rows("TIME,ZONE,m5.large,Linux/UNIX,PRICE", "\n"))
}

fn point(time: &str, price: &str) -> (Timestamp, Price) {
    (time.parse().unwrap(), price.parse().unwrap())
}

#[track_caller]
fn assert_same_prices(text: &str) -> PriceHistory {
    let [a, later_a, b] = ROWS.map(|(time, _, price)| point(time, price));
    let history = read(text, &filter()).unwrap_or_else(|message| panic!("{message}\n{text}"));
    let expected = BTreeMap::from([("eu-west-1a".into(), vec![a, later_a]), ("eu-west-1b".into(), vec![b])]);
    assert_eq!((&history.zones, history.rows_used), (&expected, 3), "{text}");
    history
}

#[track_caller]
fn assert_refused(text: &str, expected: &str) {
    let message = read(text, &filter()).unwrap_err();
    assert!(message.starts_with(expected) && !message.contains('\n'), "{message}");
}

#[test]
fn a_clean_file_needs_no_notes() {
    let history = assert_same_prices(&clean());
    assert_eq!((history.rows_read, history.on_demand, history.notes), (3, None, vec![]));
}

#[test]
fn a_history_from_aws_begins_with_its_period_and_has_a_length() {
    let within = |rows: &[(Timestamp, Price)]| {
        let history = PriceHistory::from_rows(rows.iter().map(|&(time, price)| (time, "a".into(), price)));
        let history = history.within("2025-03-01T00:00Z".parse().unwrap(), "2025-04-01T00:00Z".parse().unwrap());
        history.zones.into_values().flatten().collect_vec()
    };
    let [older, old, recent] =
        [("2024-01-01T00:00Z", "3"), ("2025-01-01T00:00Z", "1"), ("2025-03-09T00:00Z", "2")].map(|(t, p)| point(t, p));
    assert_eq!(within(&[older, old, recent]), [point("2025-03-01T00:00Z", "1"), recent]);
    assert_eq!(within(&[old]), [point("2025-03-01T00:00Z", "1"), point("2025-04-01T00:00Z", "1")]);
}

#[test]
fn another_system_or_region_is_never_taken_for_ours() {
    let table = |column, others: &str| {
        format!("Timestamp,AZ,{column},Price\n2025-03-02T10:00:00Z,eu-west-1a,{others}\n")
            + &rows("TIME,ZONE,Linux,PRICE", "\n")
    };
    assert_same_prices(&table("Image", "Red Hat Enterprise Linux with HA,9"));
    assert_same_prices(&table("Platform", ",0.04\n2025-03-02T12:00:00Z,eu-west-1a,Windows,9"));
    let places = "Timestamp,Location,Price\n2025-03-02,US East (Ohio),1\n2025-03-03,US West (Oregon),2";
    assert_refused(places, "FILE, line 3: the prices are of several regions");
}

#[test]
fn a_short_year_is_last_and_a_note_says_so() {
    let history = read("Timestamp,AZ,Type,Price\n25/01/13 00:00,eu-west-1a,m5.large,1", &filter()).unwrap();
    assert_eq!(history.span().unwrap().0.to_string(), "2013-01-25T00:00:00Z");
    assert!(history.notes.concat().contains("A year of two digits"), "{:?}", history.notes);
}

#[test]
fn json_is_read_in_every_wrapping() {
    let object =
        r#"{"AvailabilityZone": "ZONE", "InstanceType": "m5.large", "SpotPrice": "PRICE", "Timestamp": "TIME"}"#;
    let page = |rows: &str| format!("{{\n\"NextToken\": null, \"SpotPriceHistory\": [\n{rows}\n]}}");
    assert_same_prices(&page(&rows(object, ",\n")));
    assert_same_prices(&(rows(&page(object), "") + &page("")));
    assert_same_prices(&format!("\u{feff}[{}]", rows(object, ",")));
    assert_same_prices(&format!("$ aws ec2 describe-spot-price-history\r\n{}", rows(object, "\r\n\r\n")));
    assert_same_prices(&rows(r#"{"price": PRICE, "tags": {"a": [1]}, "where": "ZONE", "time": "TIME"}"#, "\n"));
    let metadata = r#""ResponseMetadata": {"HTTPHeaders": {"date": "Tue, 04 Mar 2025 14:05:00 GMT"}}"#;
    assert_same_prices(&format!(r#"{{"SpotPriceHistory": [{}], {metadata}}}"#, rows(object, ",")));
}

#[test]
fn the_cli_text_output_is_read_with_any_columns() {
    assert_same_prices(&rows("SPOTPRICEHISTORY\tZONE\tm5.large\tLinux/UNIX\tPRICE\tTIME\nNEXTTOKEN\tab1", "\n"));
    assert_same_prices(&rows("SPOTPRICEHISTORY\tZONE\teuw1-az1\tm5.large\tLinux/UNIX\tPRICE\tTIME", "\n"));
    assert_same_prices(&rows("SPOTPRICEHISTORY    ZONE  m5.large  Linux/UNIX   PRICE  TIME", "\n"));
    assert_same_prices(&rows("TIME\tPRICE\tZONE", "\n"));
}

#[test]
fn the_cli_table_output_is_read_over_several_pages() {
    let page = "------\n| DescribeSpotPriceHistory |\n+----+\n|| SpotPriceHistory ||\n|+--+--+|\n\
        || AvailabilityZone | SpotPrice | Timestamp ||\n|+--+--+|\n||  ZONE |  PRICE |  TIME ||\n|+--+--+|";
    assert_same_prices(&rows(page, "\n"));
}

#[test]
fn the_way_a_table_is_saved_changes_nothing() {
    let clean = clean();
    for text in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(',', "\t"),
        clean.replace(',', " , "),
        clean.replace(',', " "),
        clean.replace('\n', ",\n,,,\n  \n\n"),
        clean.to_uppercase(),
        format!("sep=~\n{}", clean.replace(',', "~")),
        format!("[Spot price by zone and date]\nExported,2025-04-01\n,,\n{clean}Total,,,,1.215\n"),
        format!("```csv\n{}```\n", clean.replacen('\n', "\n,,,,USD\n", 1)),
        clean.lines().rev().join("\n"),
        clean.replace(HEADER, "Zeit,Ort,Typ,System,Preis"),
        clean.replace(HEADER, "Time (UTC),Location,instance_type,OS,Spot price ($/hr)"),
        rows("Report 7\n\u{feff}price;zone;time;instance type\n\"$PRICE\";ZONE;TIME;m5.large", "\n"),
        format!("Remark,{HEADER}\n{}", rows("\"a,\nb\",TIME,ZONE,m5.large,Linux,PRICE", "\n")),
    ] {
        assert_eq!(assert_same_prices(&text), assert_same_prices(&clean), "{text}");
    }
}

#[test]
fn utf_16_gives_what_utf_8_does() {
    let text = format!("\u{feff}Zürich\r\n{}", clean().replace(',', "\t"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes = text.encode_utf16().flat_map(order).collect_vec();
        assert_eq!(read(bytes, &filter()), read(clean(), &filter()));
    }
}

#[test]
fn a_table_aligned_with_spaces_gives_what_tabs_do() {
    let times =
        ["2025-03-02 10:00:00", "13 Mar 2025 3:30 PM", "Sun Mar  2 11:00:00 UTC 2025", "2025-03-02 12:00 +0100"];
    let rows = [
        ["0.04", "eu-west-1a", "m5.large", "Linux/UNIX", times[0]],
        ["$ 1.125", "eu-west-1a", "m5.large", "Linux/UNIX (Amazon VPC)", times[1]],
        ["0.05", "eu-west-1b", "m5.large", "Linux/UNIX", times[2]],
        ["0.9", "eu-west-1b", "m5.large", "Red Hat Enterprise Linux", times[3]],
    ];
    let header = ["Spot Price", "Availability Zone", "Instance Type", "Product Description", "Time (UTC)"];
    let widths = [10, 17, 13, 24, 28];
    for (order, with_header) in (0..5).permutations(5).step_by(7).cartesian_product([true, false]) {
        let lines = with_header.then_some(&header).into_iter().chain(&rows);
        let tabs = lines.clone().map(|cells| order.iter().map(|&at| cells[at]).join("\t")).join("\n");
        for gap in [" ", "   ", " │ "] {
            let aligned = |cells: &[&str; 5]| order.iter().map(|&at| format!("{:1$}", cells[at], widths[at])).join(gap);
            let text = format!(" ─────\n {}\n ─────\n", lines.clone().map(aligned).join("\n "));
            assert_eq!(assert_same_prices(&text), assert_same_prices(&tabs), "{text}");
        }
    }
}

#[test]
fn an_aligned_table_may_have_its_date_apart_and_words_that_mean_nothing_to_us() {
    assert_same_prices(
        "Date        Time      Where in the world  AZ          Price\n\
         2025-03-02  10:00:00  Europe (Ireland)    eu-west-1a  0.04\n\
         2025-03-13 15:30:00   Dublin              eu-west-1a  1.125\n\
         2025-03-02  11:00:00  at home, of course  eu-west-1b  0.05",
    );
}

#[test]
fn the_row_numbers_and_the_row_count_of_a_printed_table_change_nothing() {
    assert_same_prices(
        "             Timestamp          AZ  Price\n\
         0  2025-03-02 10:00:00  eu-west-1a  0.040\n\
         1  2025-03-13 15:30:00  eu-west-1a  1.125\n\
         2  2025-03-02 11:00:00  eu-west-1b  0.050\n\n[3 rows x 3 columns]",
    );
    assert_same_prices(&format!("Price AZ Time\n{}", rows("12 PRICE ZONE TIME", "\n")));
    assert_same_prices(&format!("time | az | price\n--+--+--\n{}\n(3 rows)", rows("TIME | ZONE | PRICE", "\n")));
    let shortened = format!("Time AZ Price\n{}", rows("1 TIME ZONE PRICE", "\n...  ...  ...  ...\n"));
    assert!(read(shortened, &filter()).unwrap_err().contains("line 3"));
}

#[test]
fn later_rows_settle_dates_and_commas() {
    assert_same_prices(
        "Date;Time;AZ;Price\n02.03.2025;10:00;eu-west-1a;0,04\n13.03.2025;15:30;eu-west-1a;1,125\n\
         02.03.2025;11:00;eu-west-1b;0,05",
    );
    assert_same_prices(
        "Time,AZ,Price\n3/2/25 10:00 AM,eu-west-1a,0.04\n3/2/25 11:00 AM,eu-west-1b,0.05\n\
         3/13/25 3:30 PM,eu-west-1a,1.125",
    );
    let by_another_type = "Time;Type;Price\n01/02/2025;m5.large;1,125\n13/02/2025;c5.large;0,5";
    let zones = read(by_another_type, &filter()).unwrap().zones;
    assert_eq!(zones, [("unnamed".into(), vec![point("2025-02-01T00:00Z", "1.125")])].into());
}

#[test]
fn what_no_row_settles_is_asked() {
    let text = "Time,Price\n01/01/2025,0.1\n01/02/2025,0.2";
    assert_refused(text, "FILE, line 3: the time \"01/02/2025\" could have the day or the month first");
    for (order, expected) in [(DateOrder::DayFirst, "2025-02-01T00:00Z"), (DateOrder::MonthFirst, "2025-01-02T00:00Z")]
    {
        let history = read(text, &Filter { date_order: Some(order), ..filter() }).unwrap();
        assert_eq!(history.zones[&Zone::from("unnamed")][1], point(expected, "0.2"));
    }
    let both = "Time,Price\n13/01/2025,0.1\n01/14/2025,0.2";
    assert_refused(both, "FILE, line 3: the time \"01/14/2025\" can only be month-first, but line 2 is day-first");
    let against_the_flag = read(both, &Filter { date_order: Some(DateOrder::MonthFirst), ..filter() }).unwrap_err();
    assert!(against_the_flag.contains("line 2") && against_the_flag.contains("--date-order is month-first"));
    assert_refused("Time;Price\n2025-01-01;1,125", "FILE, line 2: the price \"1,125\" cannot be read: the comma could");
}

#[test]
fn unwanted_rows_are_counted() {
    let text = clean().repeat(2)
        + "2025-03-01,eu-west-1a,c5.large,Linux/UNIX,broken\n2025-03-01,eu-west-1a,m5.large,SUSE Linux,0.2\n\
           2025-03-01,eu-west-1a,m5.large,Linux/UNIX,0.000\n";
    let history = assert_same_prices(&text);
    assert_eq!(history.rows_read, 9);
    let expected = [
        "Left out 3 rows already given.",
        "Left out 1 row of other instance types (\"c5.large\").",
        "Left out 1 row of other operating systems (\"SUSE Linux\").",
        "Left out 1 row with a price of zero, which stands for unknown.",
    ];
    assert_eq!(history.notes, expected);
    assert_eq!(read(&text, &Filter { platform: Platform::Suse, ..filter() }).unwrap().rows_used, 1);
}

#[test]
fn the_higher_of_two_prices_stays_in_either_order() {
    let [low, high] = ["0.1", "0.2"].map(|price| point("2025-03-01T00:00Z", price));
    for points in [[low, high], [high, low]] {
        let history = PriceHistory::from_rows(points.map(|(time, price)| (time, "a".into(), price)));
        assert_eq!((history.zones, history.rows_read, history.rows_used), ([("a".into(), vec![high])].into(), 2, 1));
        assert!(history.notes[0].contains("higher price"));
    }
}

#[test]
fn several_regions_need_a_choice() {
    let no_zones = "Time,Region,Price\n2025-03-01,us-east-1,0.1\n2025-03-01,eu-west-1,0.2";
    let zones = "Time,Zone,Price\n2025-03-01,use1-az1,0.1\n2025-03-01,euw1-az1,0.2";
    for (text, zone) in [(no_zones, "eu-west-1"), (zones, "euw1-az1")] {
        assert_refused(text, "FILE, line 3: the prices are of several regions");
        let history = read(text, &in_region("EU-West-1")).unwrap();
        assert_eq!(history.zones, [(zone.into(), vec![point("2025-03-01T00:00Z", "0.2")])].into());
        assert_eq!(history.notes.iter().any(|note| note.contains("taken as one zone")), text == no_zones);
    }
    let expected =
        r#"FILE: no row is for m5.large in sa-east-1, only for "eu-west-1", "us-east-1"; name one with --region"#;
    assert_eq!(read(no_zones, &in_region("sa-east-1")).unwrap_err(), expected);
}

#[test]
fn the_on_demand_price_is_taken_if_the_rows_agree() {
    let text = "Time,OndemandPrice,SpotPrice\n2025-03-01,0.096,0.04\n2025-03-02,-1,0.05\n2025-03-03,0.0960,0.04\n";
    assert_eq!(read(text, &filter()).unwrap().on_demand, "0.096".parse().ok());
    let history = read(format!("{text}2025-03-04,0.1,0.04"), &filter()).unwrap();
    assert_eq!(history.on_demand, None);
    assert!(history.notes.last().unwrap().contains("from 0.096 to 0.1"));
}

#[test]
fn files_are_put_together() {
    let json = r#"[{"Timestamp": 1740909600, "Zone": "eu-west-1a", "InstanceType": "m5.large", "Price": 0.04}]"#;
    let files = [Scratch::holding(json), Scratch::holding(clean())];
    let history = load(&files.each_ref().map(|file| file.0.to_path_buf()), &filter()).unwrap();
    assert_eq!((history.rows_read, history.zones), (4, assert_same_prices(&clean()).zones));
}

#[test]
fn a_broken_row_is_named_by_its_line_whatever_the_line_ends() {
    for (row, expected) in [
        ("2025-03-01,eu-west-1a,m5.large,Linux,n/a", "the price \"n/a\" cannot be read"),
        ("2025-03-01,eu-west-1a,m5.large,Linux,", "the price \"\" cannot be read"),
        ("yesterday,eu-west-1a,m5.large,Linux,0.1", "the time \"yesterday\" cannot be read"),
        ("#N/A,eu-west-1a,m5.large,Linux,0.1", "the time \"#N/A\" cannot be read"),
        ("2025-03-01,eu-west-1a,,Linux,0.1", "the instance type \"\" cannot be read"),
        ("2025-03-01,,m5.large,Linux,0.1", "this row names no zone"),
        ("2025-03-01,\u{1b}[1m,m5.large,Linux,0.1", "the zone \"\\u{1b}[1m\" cannot be read"),
        ("2025-03-01,eu-west-1a,m5.large,Linux,0,1", "the row has 6 cells where the table has 5"),
        ("2025-03-01,eu-west-1a,m5.l", "the row has 3 cells where the table has 5"),
        ("2025-03-01,eu-west-1a,c5.large,Linux,\"0.1\n2025-03-01,a,b,c,1", "a quotation mark is not closed"),
        ("An error occurred", "\"An error occurred\" is not a row"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let text = format!("Title\n{}\n{row}\n", clean()).replace('\n', end);
            assert_refused(&text, &format!("FILE, line 7: {expected}"));
        }
    }
}

#[test]
fn a_broken_first_row_is_no_title() {
    assert_refused("Time,Price\nsoon,0.1\n2025-03-01,0.1", "FILE, line 2: the time \"soon\"");
    assert_refused("eu-west-1a\tn/a\t2025-03-01\neu-west-1a\t0.1\t2025-03-02", "FILE, line 1: the price \"n/a\"");
}

#[test]
fn an_odd_first_row_hides_no_column() {
    let history = read("rack\tm5.large\t0.1\t2025-03-01\neu-west-1a\tm5.large\t0.2\t2025-03-01", &filter()).unwrap();
    assert_eq!(history.zones.keys().map(Zone::as_str).collect_vec(), ["eu-west-1a", "rack"]);
    assert_eq!(history.notes, ["Taken as zones, though AWS names none like that: \"rack\"."]);
}

#[test]
fn broken_json_is_named_by_its_line() {
    assert_refused(
        "[{\n\"Time\": \"2025-03-01\",\n\"Price\": -1,\n\"Zone\": \"a\"\n}]",
        "FILE, line 3: the price \"-1\"",
    );
    assert_refused("\n{\"Time\": \"2025-03-01\"}", "FILE, line 2: found no price among \"Time\"");
    assert_refused("Title\n{\"a\": [\n1,]}", "FILE, line 3: cannot read the JSON at column 3: trailing comma");
    assert_refused(
        "{\"SpotPriceHistory\": [\n{\"Ti",
        "FILE, line 2: cannot read the JSON at column 4: it is cut short",
    );
    assert_refused(&"[".repeat(1000), "FILE, line 1: cannot read the JSON");
}

#[test]
fn a_file_with_nothing_to_use_says_why() {
    assert_refused("Dear reader,\nhello.", "FILE, line 1: found no spot prices");
    assert_refused(HEADER, "FILE: it has no row with a time and a price");
    assert_refused(r#"{"SpotPriceHistory": []}"#, "FILE: it has no row with a time and a price");
    assert_refused("Time,Zone,OnDemandPrice\n2025-03-01,eu-west-1a,0.1", "FILE, line 1: found no price among");
    assert_refused("Zone,Price\neu-west-1a,0.1", "FILE, line 1: found no time among");
    assert_refused("Time,Price,price\n2025-03-01,0.1,0.2", "FILE, line 1: two columns could be the price");
    assert_refused("Time,Price\n2025-03-01,0", "FILE: no row of m5.large has a price above zero");
    assert_refused(&clean().replace("m5.", "c5."), "FILE: no row is for m5.large, only for \"c5.large\"");
}

#[test]
fn bytes_that_are_not_text_are_found_far_down() {
    let mut content = clean().replace("\n2025", &format!("{}2025", "\n".repeat(30_000))).into_bytes();
    content.extend(b"caf\xe9\n");
    assert!(read(content, &filter()).unwrap_err().starts_with("FILE, line 90002: it is not UTF-8 text"));
}

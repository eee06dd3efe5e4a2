//! Prices, instance types and operating systems as files spell them.

use rust_decimal::Decimal;

use crate::model::{Expected, Platform, Price, parse_price};

const OTHER_CURRENCIES: [char; 3] = ['€', '£', '¥'];
const PER_HOUR: [&str; 5] = ["/h", "/hr", "/hour", "per hour", "an hour"];
/// Beyond this, digits are the noise of floating point.
const DECIMALS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comma {
    Absent,
    Decimal,
    /// As in 1,234. It is read as a decimal comma, which another row has to confirm.
    Doubtful(Expected),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    /// None for zero, which AWS lists where it has no price.
    pub price: Option<Price>,
    pub comma: Comma,
    pub other_currency: bool,
}

pub fn amount(cell: &str) -> Result<Amount, Expected> {
    let text = cell.to_ascii_lowercase();
    let text = PER_HOUR.iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(&text);
    let text = text.trim_matches(|c: char| c.is_whitespace() || "usd$".contains(c) || OTHER_CURRENCIES.contains(&c));
    let mut comma = if text.contains(',') { Comma::Decimal } else { Comma::Absent };
    let price = match parse_price(text) {
        Ok(price) => Some(price),
        Err(expected) => {
            let number = text.replacen(',', ".", 1);
            let number = number.parse().or_else(|_| Decimal::from_scientific(&number)).or(Err(expected))?;
            if comma == Comma::Decimal && !number.is_zero() && !text.contains('e') {
                comma = Comma::Doubtful(expected);
            }
            if number.is_zero() { None } else { Some(Price::new(number).ok_or(expected)?) }
        }
    };
    let price = price.and_then(|price| Price::new(price.dollars().round_dp(DECIMALS)));
    Ok(Amount { price, comma, other_currency: cell.contains(OTHER_CURRENCIES) })
}

/// The letters and digits of a name, in lower case.
pub fn bare(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}

pub fn platform(cell: &str) -> Platform {
    match bare(cell).trim_end_matches("amazonvpc") {
        "linuxunix" | "linux" | "unix" | "amazonlinux" => Platform::Linux,
        "windows" | "mswin" => Platform::Windows,
        "redhatenterpriselinux" | "redhat" | "rhel" => Platform::RedHat,
        "suselinux" | "suse" | "sles" => Platform::Suse,
        "ubuntuprolinux" | "ubuntupro" => Platform::UbuntuPro,
        _ => Platform::Other,
    }
}

/// With or without a licence on top.
pub fn is_platform(cell: &str) -> bool {
    let (name, families) = (bare(cell), ["linuxwith", "windows", "redhat", "rhel", "suse", "ubuntu"]);
    platform(cell) != Platform::Other || families.iter().any(|family| name.starts_with(family))
}

pub fn is_instance_type(cell: &str) -> bool {
    let cell = cell.to_ascii_lowercase();
    let sizes = ["nano", "micro", "small", "medium", "large", "metal"];
    !cell.contains(' ') && cell.split_once('.').is_some_and(|(_, size)| sizes.iter().any(|word| size.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_price() {
        let spellings =
            "0.0425|0,042500|$0.0425|US$ 0.0425|0,0425\u{a0}$|0.0425 USD/hr|$.0425 per hour|4.25E-02|4,25e-2";
        for cell in spellings.split('|').chain(["0.042500000000000003", "0,0425 €"]) {
            assert_eq!(amount(cell).unwrap().price, "0.0425".parse().ok(), "{cell}");
        }
    }

    #[test]
    fn zero_is_no_price_and_the_rest_is_refused() {
        for cell in ["0", "0.000000", "$0,00", "0E+00"] {
            assert_eq!(amount(cell).unwrap().price, None, "{cell}");
        }
        for cell in ["", "-1", "NaN", "inf", "n/a", "#DIV/0!", "about 1", "1e99", "1e-9999999999", "1,234.5", "4 cents"]
        {
            assert!(amount(cell).is_err(), "{cell}");
        }
    }

    #[test]
    fn only_three_digits_after_a_whole_number_put_a_comma_in_doubt() {
        assert!(matches!(amount("1,234").unwrap().comma, Comma::Doubtful(_)));
        for cell in ["0,234", "1,23", "1,2340", "1,2e-1"] {
            assert_eq!(amount(cell).unwrap().comma, Comma::Decimal, "{cell}");
        }
    }

    #[test]
    fn a_licence_on_top_is_another_platform() {
        assert_eq!(platform("Linux/UNIX (Amazon VPC)"), Platform::Linux);
        assert_eq!(platform("SUSE Linux"), Platform::Suse);
        assert_eq!(platform("Red Hat Enterprise Linux"), Platform::RedHat);
        assert_eq!(platform("Red Hat Enterprise Linux with HA"), Platform::Other);
    }
}

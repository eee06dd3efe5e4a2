//! Numbers as a person reads them, on a page or in a terminal.

pub fn percent(value: f64) -> String {
    // Adding zero turns -0.0 into 0.0.
    format!("{:.1}%", (value * 10.0).round() / 10.0 + 0.0)
}

/// None if the whole is nothing.
pub fn percent_of(part: f64, whole: f64) -> Option<String> {
    (whole > 0.0).then(|| percent(part / whole * 100.0))
}

pub fn dollars(amount: f64) -> String {
    let (sign, amount) = (if amount < 0.0 { "-" } else { "" }, amount.abs());
    format!("{sign}${}", grouped(amount, if amount > 0.0 && amount < 1.0 { 4 } else { 2 }))
}

pub fn dollars_if_known(amount: Option<f64>) -> String {
    amount.map_or("unknown".into(), dollars)
}

/// With commas between the thousands.
pub fn grouped(value: f64, decimals: usize) -> String {
    let mut text = format!("{value:.decimals$}");
    let whole_digits = text.find('.').unwrap_or(text.len());
    for position in (1..whole_digits.saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

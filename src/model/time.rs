//! Time arithmetic that cannot overflow, whatever a stored record holds.

pub use jiff::{SignedDuration, Timestamp};

pub const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

pub const fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

pub fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}

/// `first` on the first attempt and twice as long on each further one, up to `most` (or `first`, if that is longer).
pub fn doubling(first: SignedDuration, attempt: u32, most: SignedDuration) -> SignedDuration {
    let doubled = first.saturating_mul(1 << attempt.saturating_sub(1).min(20));
    doubled.min(most.max(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_their_limit() {
        let waits = [1, 2, 3, 4, u32::MAX].map(|attempt| doubling(minutes(2), attempt, minutes(10)).as_mins());
        assert_eq!(waits, [2, 4, 8, 10, 10]);
        assert_eq!(doubling(minutes(30), 3, minutes(10)), minutes(30));
    }
}

//! Single values, as AWS writes them.

use crate::model::Timestamp;

pub fn timestamp(time: &aws_sdk_ec2::primitives::DateTime) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time.as_nanos()).ok()
}

/// AWS has no unsigned numbers, and leaves out some that are zero.
pub fn count(number: Option<i32>) -> u32 {
    number.and_then(|number| number.try_into().ok()).unwrap_or(0)
}

/// AWS writes an empty element for many a field that is not set.
pub fn present(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty())
}

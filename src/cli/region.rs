//! Reads a region as people type it.

/// A zone is the usual mistake, and would show only as a host that cannot be found.
pub fn parse_region(text: &str) -> Result<String, &'static str> {
    let region = text.trim().to_ascii_lowercase();
    let is_region =
        region.ends_with(|c: char| c.is_ascii_digit()) && region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_region.then_some(region).ok_or("expected a region, such as us-west-2")
}

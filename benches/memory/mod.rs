//! The process's own memory, on Linux.

use std::fs;

pub fn kib(field: &str) -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix(field)?.trim_matches([':', ' ', '\t', 'k', 'B']).parse().ok())
}

/// The peak so far, above `before`.
pub fn mib_added(before: Option<f64>) -> String {
    kib("VmHWM").zip(before).map_or("?".into(), |(peak, before)| format!("{:.1}", (peak - before) / 1024.0))
}

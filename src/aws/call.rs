//! The name of a call to AWS.

use std::fmt;

/// `service:Operation`.
#[derive(Clone, Copy)]
pub struct Call(pub &'static str);

impl Call {
    /// The IAM action that allows it.
    pub fn right(self) -> &'static str {
        self.0.trim_end_matches("Batch")
    }

    pub fn service_and_operation(self) -> (&'static str, &'static str) {
        self.0.split_once(':').unwrap_or_default()
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

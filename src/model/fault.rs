//! A call to the outside world that did not work.

/// Its text is one line with the operation, the cause and any remedy. It is shown in logs and Events, so it holds no
/// user data, credentials or request ids.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{text}")]
pub struct Fault {
    pub kind: FaultKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FaultKind {
    /// Throttled, timed out or unreachable. A write may have taken effect all the same.
    Transient,
    /// The world is no longer as we read it: a version conflict, an instance in another state, a budget used up.
    Outdated,
    /// Credentials, an IAM right or an RBAC right are missing.
    Denied,
    /// The request itself is not accepted, and would not be if sent again.
    Refused,
    /// We no longer hold the lease, so nothing was sent.
    NotLeader,
}

impl FaultKind {
    /// Nothing happened, and nothing will until a person mends the cause.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::Denied | Self::Refused)
    }
}

impl Fault {
    pub fn new(kind: FaultKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

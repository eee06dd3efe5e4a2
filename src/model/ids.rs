//! Names, each with a type of its own so that one is never passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use smol_str::{SmolStr, format_smolstr};

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(SmolStr);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

names! {
    GroupName,
    InstanceId,
    InstanceType,
    ImageId,
    NodeName,
    Zone,
    /// The UID of a Kubernetes object.
    Uid,
    /// The version of a stored record that a write must still find.
    Revision,
    /// A short hash. It ends up in the names of things in AWS, so how it is computed must never change.
    Digest,
}

impl Digest {
    pub const LENGTH: usize = 12;

    pub fn of<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part.as_ref());
            hasher.update([0]);
        }
        let hash = hasher.finalize();
        let head = hash.iter().take(Self::LENGTH / 2);
        let head = head.fold(0, |head, byte| head << 8 | u64::from(*byte));
        Self(format_smolstr!("{head:012x}"))
    }
}

impl GroupName {
    /// Stands for the group in the names of our copies and of its record.
    pub fn digest(&self, cluster: &str) -> Digest {
        Digest::of([cluster, self.as_str()])
    }

    /// A readable part of the name that is legal in a Kubernetes name and in a launch template's. It may be empty.
    pub fn slug(&self) -> String {
        let words = self.0.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let slug: String = words.join("-").chars().take(60).collect();
        slug.trim_end_matches('-').to_ascii_lowercase()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_never_change() {
        // printf 'prod\0nodes\0' | sha256sum
        assert_eq!(GroupName::from("nodes").digest("prod").as_str(), "b7e822775c1e");
    }

    #[test]
    fn any_group_name_gives_a_legal_slug() {
        assert_eq!(GroupName::from("Nodes (EU)/é_1").slug(), "nodes-eu-1");
        assert_eq!(GroupName::from("日本").slug(), "");
        assert_eq!(GroupName::from("a.".repeat(120)).slug().len(), 59);
    }
}

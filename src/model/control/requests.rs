//! What operators have asked for with `pause`, `resume`, `retry` and `replace`.
//!
//! Requests are stored, in format 1. A new field needs a default; any other change needs a new format number.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::model::{Expected, GroupName, Revision, SignedDuration, Timestamp, later, parse_switch};

/// A node with this annotation set to true is replaced. Other tools may set it too.
pub(crate) const REPLACE_ANNOTATION: &str = "k8s-minion-manager/replace";

const FORMAT: u64 = 1;
const LONGEST_REASON: usize = 200;

/// The requests as they were read at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredRequests {
    /// None while nobody has made any.
    pub revision: Option<Revision>,
    pub requests: Result<Requests, UnreadableRequests>,
}

impl Default for StoredRequests {
    fn default() -> Self {
        Self { revision: None, requests: Ok(Requests::default()) }
    }
}

impl StoredRequests {
    /// The id of the latest `retry` that concerns the group.
    pub fn retry_of(&self, group: &GroupName) -> Option<Timestamp> {
        self.requests.as_ref().ok()?.retry_of(group)
    }
}

/// What a node's annotation `k8s-minion-manager/replace` says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ReplaceRequest {
    #[default]
    None,
    Made,
    Unreadable,
}

impl ReplaceRequest {
    pub fn read(annotation: Option<&str>) -> Self {
        match annotation.map(parse_switch) {
            None | Some(Ok(false)) => Self::None,
            Some(Ok(true)) => Self::Made,
            Some(Err(_)) => Self::Unreadable,
        }
    }
}

// A misspelt field would otherwise be a pause that silently does not hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Requests {
    version: u64,
    /// When a command last wrote, so that each command makes a new revision.
    written: Option<Timestamp>,
    cluster: Standing,
    groups: BTreeMap<GroupName, Standing>,
}

/// The requests that stand for the cluster, or for one group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Standing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<Pause>,
    /// The time of the latest `retry`, which also is its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Pause {
    pub since: Timestamp,
    /// None if it lasts until `resume`.
    pub until: Option<Timestamp>,
    pub reason: Option<PauseReason>,
}

/// An operator's words: one short line, fit for an Event or a log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PauseReason(String);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum UnreadableRequests {
    #[error("has format {0}, which only a newer minion-manager reads")]
    Newer(u64),
    #[error("is damaged ({0})")]
    Damaged(String),
}

impl Requests {
    /// Of the cluster's pause and the group's own, the one that lasts longer.
    pub fn pause_of(&self, group: &GroupName, now: Timestamp) -> Option<&Pause> {
        let pauses = self.concerning(group).filter_map(|standing| standing.pause.as_ref());
        pauses.filter(|pause| pause.holds(now)).max_by_key(|pause| pause.until.unwrap_or(Timestamp::MAX))
    }

    /// The pauses that hold, each with its group; the cluster's has none.
    pub fn pauses(&self, now: Timestamp) -> impl Iterator<Item = (Option<&GroupName>, &Pause)> {
        let all = [(None, &self.cluster)].into_iter().chain(self.groups.iter().map(|(name, it)| (Some(name), it)));
        all.filter_map(move |(name, standing)| Some((name, standing.pause.as_ref().filter(|it| it.holds(now))?)))
    }

    fn retry_of(&self, group: &GroupName) -> Option<Timestamp> {
        self.concerning(group).filter_map(|standing| standing.retry).max()
    }

    /// Pauses a group, or with None the cluster. It takes the place of an earlier pause of the same.
    pub fn pause(
        &mut self,
        group: Option<&GroupName>,
        now: Timestamp,
        length: Option<SignedDuration>,
        reason: Option<PauseReason>,
    ) {
        let pause = &mut self.standing(group).pause;
        let earlier = pause.take().filter(|pause| pause.holds(now));
        *pause = Some(Pause {
            since: earlier.as_ref().map_or(now, |earlier| earlier.since),
            until: length.map(|length| later(now, length)),
            reason: reason.or(earlier.and_then(|earlier| earlier.reason)),
        });
    }

    pub fn resume(&mut self, group: Option<&GroupName>) {
        self.standing(group).pause = None;
    }

    pub fn retry(&mut self, group: Option<&GroupName>, now: Timestamp) {
        // Later than any before it, whatever the clock of this operator's machine says.
        let latest = self.groups.values().chain([&self.cluster]).filter_map(|standing| standing.retry).max();
        let id = latest.map_or(now, |latest| now.max(later(latest, SignedDuration::from_millis(1))));
        if group.is_none() {
            self.groups.values_mut().for_each(|standing| standing.retry = None);
        }
        self.standing(group).retry = Some(id);
    }

    /// Drops all that stands for a group that does not exist.
    pub fn forget(&mut self, group: &GroupName) {
        self.groups.remove(group);
    }

    /// Without the pauses that have run out.
    pub fn to_json(&self, now: Timestamp) -> Result<String, serde_json::Error> {
        let mut kept = Self { version: FORMAT, written: Some(now), ..self.clone() };
        for standing in kept.groups.values_mut().chain([&mut kept.cluster]) {
            standing.pause.take_if(|pause| !pause.holds(now));
        }
        kept.groups.retain(|_, standing| *standing != Standing::default());
        serde_json::to_string_pretty(&kept)
    }

    pub fn from_json(text: &str) -> Result<Self, UnreadableRequests> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        // serde's own message can quote the text, which is not ours to repeat in an Event.
        let damaged = |error: serde_json::Error| {
            let kind = if error.is_data() { "a field is missing, unknown or wrong" } else { "it is not JSON" };
            UnreadableRequests::Damaged(format!("{kind}, at line {} column {}", error.line(), error.column()))
        };
        match serde_json::from_str::<Header>(text).map_err(damaged)?.version {
            newer if newer > FORMAT => Err(UnreadableRequests::Newer(newer)),
            _ => serde_json::from_str(text).map_err(damaged),
        }
    }

    fn concerning(&self, group: &GroupName) -> impl Iterator<Item = &Standing> {
        [Some(&self.cluster), self.groups.get(group)].into_iter().flatten()
    }

    fn standing(&mut self, group: Option<&GroupName>) -> &mut Standing {
        match group {
            Some(group) => self.groups.entry(group.clone()).or_default(),
            None => &mut self.cluster,
        }
    }
}

impl Pause {
    fn holds(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.until {
            Some(until) => write!(f, "paused until {}", until.strftime("%F %T UTC"))?,
            None => f.write_str("paused until somebody runs resume")?,
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {}", reason.0))
    }
}

impl TryFrom<String> for PauseReason {
    type Error = Expected;

    fn try_from(text: String) -> Result<Self, Expected> {
        // These would turn the rest of a terminal's line around.
        let sets_direction = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let is_gap = |c: char| c.is_whitespace() || c.is_control() || sets_direction(c);
        let words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
        let line = words.join(" ");
        let fits = (1..=LONGEST_REASON).contains(&line.chars().count());
        fits.then_some(Self(line)).ok_or("expected a few words, of at most 200 characters")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::minutes;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    #[test]
    fn a_group_is_paused_while_its_own_pause_or_the_clusters_holds() {
        let (mut requests, web, db) = (Requests::default(), "web".into(), "db".into());
        requests.pause(Some(&db), NOW, None, None);
        requests.pause(None, NOW, Some(minutes(5)), None);
        let ends = |requests: &Requests, at| [&web, &db].map(|group| requests.pause_of(group, at).map(|it| it.until));
        assert_eq!(ends(&requests, NOW), [Some(Some(NOW + minutes(5))), Some(None)]);
        assert_eq!(ends(&requests, NOW + minutes(5)), [None, Some(None)]);
        requests.resume(None);
        assert_eq!(ends(&requests, NOW), [None, Some(None)]);
    }

    #[test]
    fn each_retry_has_a_new_id_though_a_clock_runs_behind() {
        let (mut requests, web, db) = (Requests::default(), "web".into(), "db".into());
        requests.retry(None, NOW);
        requests.retry(Some(&web), NOW - minutes(10));
        assert!(requests.retry_of(&web) > Some(NOW));
        assert_eq!(requests.retry_of(&db), Some(NOW));
    }

    #[test]
    fn format_1_is_read_and_written_back_without_what_has_run_out() {
        let stored = r#"{"version": 1, "cluster": {"pause": {"since": "2027-01-15T07:00:00Z", "reason": "a\n\u001b\u202e\"b\""}},
            "groups": {"web": {"pause": {"since": "2027-01-15T07:00:00Z", "until": "2027-01-15T07:30:00Z"}}}}"#;
        let again = Requests::from_json(&Requests::from_json(stored).unwrap().to_json(NOW).unwrap()).unwrap();
        assert!(again.groups.is_empty());
        let said = again.pause_of(&"web".into(), NOW).unwrap().to_string();
        assert_eq!(said, r#"paused until somebody runs resume: a "b""#);
    }

    #[test]
    fn damage_is_never_taken_for_no_request() {
        for text in ["", "{}", r#"{"version": 1, "cluster": {"puase": {}}}"#, r#"{"version": 1, "groups": 7}"#] {
            assert!(matches!(Requests::from_json(text), Err(UnreadableRequests::Damaged(_))), "{text}");
        }
        assert_eq!(Requests::from_json(r#"{"version": 2, "more": 1}"#), Err(UnreadableRequests::Newer(2)));
    }
}

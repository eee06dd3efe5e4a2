//! What `status`, `plan` and `check` have in common: they judge as the daemon does, and add what only it knows.

use std::fmt;

use clap::Args;
use serde::Serialize;

use super::{
    bulletin::{Bulletin, ToldWait},
    flags::SharedFlags,
    leader::Leader,
    remedy::remedy,
};
use crate::{
    aws::Aws,
    cli::{
        live::target::{LiveReconciler, Target},
        output::{BAD, FAINT, NOTABLE, PLAIN, Page, roughly},
    },
    k8s::Kube,
    model::{Fault, GroupName, Options, Pause, Requests, Settings, Timestamp, Wait, Why, some_of},
    reconcile::Store,
};

pub const JUDGED_AS_THE_DAEMON: &str = "It writes nothing. It takes the cluster's name, the region and the policy flags from the daemon, unless given others.";

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Viewpoint {
    #[command(flatten)]
    shared: SharedFlags,

    #[command(flatten)]
    pub target: Target,

    #[command(flatten)]
    pub settings: Settings,

    #[command(flatten)]
    pub options: Options,
}

/// The daemon, as far as it can be seen from outside.
#[derive(Default, Serialize)]
pub struct DaemonView {
    /// None while no daemon leads.
    pub leader: Option<String>,
    /// When a leader last renewed the Lease.
    leader_last_seen: Option<Timestamp>,
    /// Why the leader's last pass failed as a whole.
    leader_trouble: Option<ShownWait>,
    /// The flags in which this command differs from the daemon; None if no daemon has published its own.
    other_flags: Option<Vec<String>>,
    pauses: Vec<PauseOf>,
    #[serde(skip)]
    bulletin: Option<Bulletin>,
    /// The cluster that the daemon manages, if it is not the one asked about.
    #[serde(skip)]
    other_cluster: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct ShownWait {
    #[serde(flatten)]
    pub told: ToldWait,
    remedy: Option<&'static str>,
}

#[derive(Serialize)]
pub struct PauseOf {
    /// None for the whole cluster.
    group: Option<GroupName>,
    #[serde(flatten)]
    pause: Pause,
}

impl Viewpoint {
    pub fn validate(&self) -> Result<(), &'static str> {
        self.settings.validate()?;
        self.options.commitments.validate(&self.settings)
    }

    pub fn reconciler(&self, aws: &Aws, kube: &Kube) -> LiveReconciler {
        self.target.reconciler(aws, kube, self.settings.clone()).with_options(self.options.clone())
    }

    pub async fn daemon(&self, kube: &Kube) -> Result<DaemonView, Fault> {
        let (leader, requests) = tokio::try_join!(Leader::find(kube), kube.requests())?;
        let pauses = requests.requests.iter().flat_map(PauseOf::all).collect();
        Ok(DaemonView { pauses, ..DaemonView::new(leader, &self.target.cluster_name, &self.shared) })
    }
}

impl DaemonView {
    pub const NO_LEADER: &str = "No daemon leads, so nothing is changing.";

    fn new(Leader { name, last_seen, bulletin }: Leader, cluster: &str, own_flags: &SharedFlags) -> Self {
        let named = bulletin.as_ref().and_then(|bulletin| bulletin.flags.cluster());
        let other_cluster = named.filter(|named| *named != cluster).map(String::from);
        let bulletin = bulletin.filter(|_| other_cluster.is_none());
        Self {
            leader: name,
            leader_last_seen: last_seen,
            leader_trouble: bulletin.as_ref().and_then(|bulletin| bulletin.trouble.clone()).map(ShownWait::from),
            other_flags: bulletin.as_ref().map(|bulletin| own_flags.differing_from(&bulletin.flags)),
            pauses: Vec::new(),
            bulletin,
            other_cluster,
        }
    }

    /// The waits that the command has worked out, with the leader's times, and then the leader's other warnings.
    pub fn waits(&self, group: &GroupName, own: &[Wait]) -> Vec<ShownWait> {
        let published = self.bulletin.as_ref().map_or(&[][..], |bulletin| bulletin.waits_of(group));
        let with_start = |wait: &Wait| {
            let told = ToldWait::new(&wait.why, None, wait.until);
            let alike = published.iter().filter(|other| other.reason == told.reason);
            let since = alike.min_by_key(|other| other.message != told.message).and_then(|other| other.since);
            ToldWait { since, ..told }
        };
        let is_news = |other: &&ToldWait| other.warning && own.iter().all(|wait| wait.why.label() != other.reason);
        // In a preview these tell of a step that is only planned.
        let is_planned = |wait: &Wait| matches!(wait.why, Why::Switching | Why::Replacing(_) | Why::SurgeLimit);
        let real = own.iter().map(|wait| (is_planned(wait), with_start(wait)));
        let real = real.filter(|(is_planned, told)| !is_planned || told.since.is_some()).map(|(_, told)| told);
        let mut waits: Vec<_> = real.chain(published.iter().filter(is_news).cloned()).map(ShownWait::from).collect();
        // No pod is to blame for a drain that a pause has stopped, and `retry` would not start it again.
        if own.iter().any(|wait| matches!(wait.why, Why::Paused(_))) {
            let stopped = waits.iter_mut().filter(|wait| wait.told.reason == "serving_from_standby");
            stopped.for_each(|wait| wait.remedy = remedy("paused"));
        }
        waits
    }

    /// For a group that is planned with other tags than the daemon sees.
    pub fn leave_out(&mut self, group: &GroupName) {
        self.bulletin.iter_mut().flat_map(|bulletin| &mut bulletin.groups).for_each(|groups| _ = groups.remove(group));
    }

    /// What a reader should know before trusting the rest, each with whether it is trouble.
    pub fn caveats(&self) -> Vec<(bool, String)> {
        let mut caveats = Vec::new();
        let is_current = self.bulletin.as_ref().map(|bulletin| Some(&bulletin.leader) == self.leader.as_ref());
        if let Some(other) = &self.other_cluster {
            caveats.push((
                true,
                format!(
                    "The daemon here manages the cluster {other}: check --cluster-name, and the kubeconfig's context."
                ),
            ));
        }
        match (&self.leader, is_current) {
            (None, None) => caveats.push((false, Self::NO_LEADER.into())),
            (None, Some(_)) => {
                let age = self.leader_last_seen.map(|seen| roughly(Timestamp::now().duration_since(seen)));
                let age = age.map_or("of unknown age".into(), |age| format!("from {age} ago"));
                caveats.push((false, format!("{} The last leader's flags and reasons are {age}.", Self::NO_LEADER)));
            }
            (Some(_), Some(false)) => caveats.push((
                false,
                "The leader has published nothing yet: the flags and reasons are an earlier leader's.".into(),
            )),
            (Some(_), None) if self.other_cluster.is_none() => {
                caveats.push((
                    false,
                    "The leader has published no flags, so this output uses the flags given here and the defaults."
                        .into(),
                ));
            }
            _ => {}
        }
        if let Some(flags) = self.other_flags.as_ref().filter(|flags| !flags.is_empty()) {
            caveats.push((false, format!("This output uses other flags than the daemon does: {}.", some_of(flags))));
        }
        caveats
            .extend(self.leader_trouble.iter().map(|trouble| (true, format!("The leader's passes fail: {trouble}"))));
        caveats
    }

    pub fn pauses(&self) -> &[PauseOf] {
        &self.pauses
    }

    pub fn write(&self, page: &mut Page) {
        for (is_trouble, caveat) in self.caveats() {
            page.paragraph(if is_trouble { BAD } else { NOTABLE }, "", caveat);
        }
        self.pauses.iter().for_each(|pause| pause.write(page));
    }
}

impl From<ToldWait> for ShownWait {
    fn from(told: ToldWait) -> Self {
        Self { remedy: remedy(&told.reason), told }
    }
}

impl ShownWait {
    /// "since …, until …", as far as either is known.
    fn times(&self) -> Option<String> {
        let now = Timestamp::now();
        let at = |time: Timestamp| time.strftime("%F %T UTC").to_string();
        let since =
            self.told.since.map(|time| format!("since {} ({} ago)", at(time), roughly(now.duration_since(time))));
        let until =
            self.told.until.map(|time| format!("until {} (in {})", at(time), roughly(time.duration_since(now))));
        since.into_iter().chain(until).reduce(|since, until| format!("{since}, {until}"))
    }

    pub fn write(&self, page: &mut Page, indent: &str, subject: &str) {
        page.paragraph(
            if self.told.warning { NOTABLE } else { PLAIN },
            indent,
            format_args!("{subject}{}", self.told.message),
        );
        for detail in self.times().into_iter().chain(self.remedy.map(|remedy| format!("remedy: {remedy}"))) {
            page.paragraph(FAINT, &format!("{indent}{:1$}", "", subject.len().max(2)), detail);
        }
    }
}

/// All of it on one line.
impl fmt::Display for ShownWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.told.message)?;
        self.times().iter().try_for_each(|times| write!(f, "; {times}"))?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "; remedy: {remedy}"))
    }
}

impl PauseOf {
    pub fn all(requests: &Requests) -> Vec<Self> {
        let pauses = requests.pauses(Timestamp::now());
        pauses.map(|(group, pause)| Self { group: group.cloned(), pause: pause.clone() }).collect()
    }

    pub fn write(&self, page: &mut Page) {
        page.paragraph(NOTABLE, "", self);
    }
}

impl fmt::Display for PauseOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group {
            Some(group) => write!(f, "The group {group} is {}", self.pause),
            None => write!(f, "The whole cluster is {}", self.pause),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Reason, minutes},
        reconcile::Waiting,
    };

    #[test]
    fn the_leader_adds_its_times_and_its_warnings_and_is_dated_once_it_is_gone() {
        let (web, since) = ("web".into(), Timestamp::now() - minutes(90));
        let published = [Reason::SpotTooDear(91), Reason::Resizing, Reason::WriteFailed("no iam:PassRole".into())];
        let published = published.map(|reason| Waiting { why: reason.into(), since, until: None });
        let mut bulletin = Bulletin::new("a".into(), SharedFlags::default());
        bulletin.tell_groups(vec![(&web, published.iter().collect())]);
        let leader = Leader { name: None, last_seen: Some(since), bulletin: Some(bulletin) };
        let view = DaemonView::new(leader, "prod", &SharedFlags::default());

        let waits = view.waits(&web, &[Reason::SpotTooDear(95).into(), Reason::Soaking.into()]);
        let shown: Vec<_> = waits.iter().map(|wait| (wait.told.reason.as_str(), wait.told.since)).collect();
        assert_eq!(shown, [("spot_too_dear", Some(since)), ("soaking", None), ("write_failed", Some(since))]);
        assert!(waits[2].to_string().contains("(1h 30m ago); remedy: fix the quoted error"), "{}", waits[2]);
        assert!(matches!(&view.caveats()[..], [(false, caveat)] if caveat.ends_with("are from 1h 30m ago.")));
    }

    #[test]
    fn the_remedy_for_a_drain_that_a_pause_has_stopped_is_to_resume() {
        let pause = Why::Paused(Pause { since: Timestamp::now(), until: None, reason: None });
        let waits: [Wait; 2] = [Reason::ServingFromStandby("a".into()).into(), pause.into()];
        let told = |waits: &[Wait]| DaemonView::default().waits(&"web".into(), waits)[0].remedy;
        assert_eq!(told(&waits), remedy("paused"));
        assert_eq!(told(&waits[..1]), remedy("serving_from_standby"));
    }
}

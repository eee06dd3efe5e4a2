//! The rules that concern a pod and the other pods: affinity, anti-affinity and spread.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::site::Site;
use crate::model::workloads::{HOSTNAME, Namespaces, PodTerm, Rule, Spread, Tenant};

/// A topology label and its value.
type Domain<'a> = (&'a str, &'a str);

/// Where the pods that matter to one pod are.
pub struct Neighbours<'a> {
    pod: &'a Tenant,
    /// Domains with a pod that meets all its affinities.
    attractive: BTreeSet<Domain<'a>>,
    /// No pod anywhere meets its affinities but itself, and the first of such a set may go anywhere.
    first_of_its_kind: bool,
    /// Domains with a pod that it avoids.
    avoided: BTreeSet<Domain<'a>>,
    /// Domains with a pod that avoids it.
    repelling: BTreeSet<Domain<'a>>,
    levels: Vec<Level<'a>>,
}

/// How the pods of one spread constraint are spread.
struct Level<'a> {
    spread: &'a Spread,
    counts: BTreeMap<&'a str, u32>,
    /// The most pods that a domain may have and still take this one.
    most: u32,
}

fn selects(term: &PodTerm, pod: &Tenant, namespaces: &Namespaces) -> bool {
    let by_labels = term.namespace_selector.as_ref().is_some_and(|selector| {
        selector.0.is_empty() || namespaces.get(&pod.id.namespace).is_some_and(|labels| selector.matches(labels))
    });
    (by_labels || term.namespaces.contains(&pod.id.namespace))
        && term.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}

impl<'a> Neighbours<'a> {
    /// Unless `whole`, the cluster has nodes and pods that are not among the sites, and the worst is assumed of them.
    pub fn of(pod: &'a Tenant, sites: &[Site<'a>], namespaces: &Namespaces, whole: bool) -> Self {
        let needs = &pod.needs;
        let attracts = |other: &Tenant| needs.affinity.iter().all(|term| selects(term, other, namespaces));
        let (mut attractive, mut avoided, mut repelling) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for site in sites {
            let domain = |term: &'a PodTerm| Some((term.topology.as_str(), site.domain(&term.topology)?));
            for &other in &site.tenants {
                if attracts(other) {
                    attractive.extend(needs.affinity.iter().filter_map(domain));
                }
                avoided
                    .extend(needs.anti_affinity.iter().filter(|it| selects(it, other, namespaces)).filter_map(domain));
                let theirs = other.needs.anti_affinity.iter();
                repelling.extend(theirs.filter(|it| selects(it, pod, namespaces)).filter_map(domain));
            }
        }
        let first_of_its_kind = whole && attractive.is_empty() && attracts(pod);
        let levels = needs.spread.iter().map(|spread| Level::of(pod, spread, sites, whole)).collect();
        Self { pod, attractive, first_of_its_kind, avoided, repelling, levels }
    }

    pub fn refusal(&self, site: &Site<'_>) -> Option<Rule> {
        let is_met = |term: &&PodTerm| {
            let domain = site.domain(&term.topology);
            domain.is_some_and(|it| self.first_of_its_kind || self.attractive.contains(&(term.topology.as_str(), it)))
        };
        let within = |domains: &BTreeSet<Domain<'_>>| -> Option<SmolStr> {
            domains.iter().find(|(key, value)| site.domain(key) == Some(*value)).map(|(key, _)| (*key).into())
        };
        let unmet = self.pod.needs.affinity.iter().find(|term| !is_met(term));
        let uneven = || self.levels.iter().find(|level| !level.admits(site));
        (unmet.map(|term| Rule::Affinity(term.topology.clone())))
            .or_else(|| within(&self.avoided).map(Rule::AntiAffinity))
            .or_else(|| within(&self.repelling).map(Rule::Repelled))
            .or_else(|| uneven().map(|level| Rule::Spread(level.spread.topology.clone())))
    }
}

impl<'a> Level<'a> {
    fn of(pod: &'a Tenant, spread: &'a Spread, sites: &[Site<'a>], whole: bool) -> Self {
        let needs = &pod.needs;
        let takes_part = |site: &&Site<'_>| {
            needs.spread.iter().all(|any| site.domain(&any.topology).is_some())
                && !(site.vanishing && spread.topology == HOSTNAME)
                && !(spread.honours_affinity && needs.unmatched(site.host).is_some())
                && !(spread.honours_taints && needs.untolerated(site.host).is_some())
        };
        // To the scheduler an empty selector counts no pod here.
        let counts_as_one = |other: &Tenant| {
            !spread.selector.0.is_empty()
                && other.id.namespace == pod.id.namespace
                && spread.selector.matches(&other.labels)
        };
        let mut counts = BTreeMap::<_, u32>::new();
        for site in sites.iter().filter(takes_part) {
            let pods = site.tenants.iter().filter(|other| !other.is_terminating() && counts_as_one(other));
            if let Some(domain) = site.domain(&spread.topology) {
                *counts.entry(domain).or_default() += pods.map(|_| 1).sum::<u32>();
            }
        }
        let has_enough_domains = whole && counts.len() >= spread.min_domains as usize;
        let fewest = counts.values().copied().min().filter(|_| has_enough_domains).unwrap_or(0);
        let most = fewest.saturating_add(spread.max_skew).saturating_sub(counts_as_one(pod).into());
        Self { spread, counts, most }
    }

    fn admits(&self, site: &Site<'_>) -> bool {
        let domain = site.domain(&self.spread.topology);
        domain.is_some_and(|domain| self.counts.get(domain).is_none_or(|count| *count <= self.most))
    }
}

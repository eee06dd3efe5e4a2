//! Whether a node's pods have somewhere to go. It reads as little of the cluster as settles that: first the new nodes
//! alone, and more only when a pod does not fit there or cares about pods elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    expected::Expectation,
    moves::Moves,
    reader::{Known, Reader, all},
};
use crate::{
    model::{
        NodeName, Pod,
        workloads::{
            HOSTNAME, Host, Misfit, Namespaces, Obstacle, Occupancy, Peers, PodTerm, Rule, STATEFUL_SET, Taint, Tenant,
        },
    },
    plan::fit::{Mover, Scene, Site},
};

/// The other nodes are tried in batches that double, from this many up to the most.
const FIRST_HOMES: usize = 4;
const MOST_HOMES: usize = 100;
/// For the sake of memory, a pass reads no further homes once it holds the pods of this many nodes.
const MOST_NODES_READ: usize = 400;
/// No selector finds the pods that avoid a given pod. Only a cluster up to this size is searched for them.
const SMALL_CLUSTER: usize = 100;

static NO_NAMESPACES: Namespaces = Namespaces::new();

/// The nodes that take the old one's place.
#[derive(Clone, Debug)]
pub enum NewNodes<'a> {
    Expected(Expectation<'a>),
    Real(Vec<NodeName>),
}

/// What stays the same however much of the cluster is read.
struct Case<'a> {
    reader: &'a Reader<'a>,
    moves: &'a Moves,
    old: &'a Occupancy,
    cordoned: Host,
    /// Whether the pods may count on the old node's deletion to level a spread over nodes.
    old_vanishes: bool,
    /// The pods need fit with only one of these sets of new nodes.
    alternatives: Vec<Vec<Occupancy>>,
    /// The other nodes that are being drained, and their new nodes.
    draining: Vec<&'a Occupancy>,
    their_new: Vec<&'a Occupancy>,
}

/// What has been read beyond the nodes that are being replaced.
#[derive(Default)]
struct Surroundings<'a> {
    /// None until the whole cluster is in view.
    hosts: Option<&'a [Host]>,
    peers: Vec<&'a Tenant>,
    homes: Vec<&'a Occupancy>,
}

/// The pods fit.
struct Fit {
    /// Some go to a node with other labels than the old one's, where other pods may avoid them.
    changes_domain: bool,
}

pub fn obstacle(
    reader: &Reader<'_>,
    moves: &Moves,
    old: &Occupancy,
    pods: &[Pod],
    new: &NewNodes<'_>,
) -> Known<Option<Obstacle>> {
    let tenants: Vec<_> = old.to_evict().filter(|tenant| !tenant.needs.inscrutable).collect();
    if tenants.is_empty() && moves.draining.iter().all(|node| *node == old.host.name) {
        return Ok(None);
    }
    let case = Case::new(reader, moves, old, pods, new)?;
    match case.solve(&tenants, Vec::new())? {
        Ok(Fit { changes_domain: true }) if reader.nodes.len() <= SMALL_CLUSTER => {}
        verdict => return Ok(verdict.err()),
    }
    let is_avoided = |term: &PodTerm| term.selector.iter().any(|it| tenants.iter().any(|pod| it.matches(&pod.labels)));
    let everywhere = reader.peers(Peers::Repelling)?.into_iter().flatten();
    let repelling: Vec<_> = everywhere.filter(|peer| peer.needs.anti_affinity.iter().any(is_avoided)).collect();
    if repelling.is_empty() { Ok(None) } else { Ok(case.solve(&tenants, repelling)?.err()) }
}

/// While the old node exists it is an empty domain, so up to half of the pods that a spread over nodes covers wait for
/// its deletion. That ends well unless their budget then keeps the others from leaving.
fn spread_can_wait(old: &Occupancy, pods: &[Pod]) -> bool {
    let is_spread = |pod: &&Pod| {
        old.tenant(&pod.id).is_some_and(|it| it.needs.spread.iter().any(|spread| spread.topology == HOSTNAME))
    };
    let budgets = pods.iter().filter(is_spread).flat_map(|pod| pod.budgets.iter().map(|it| (&pod.id.namespace, it)));
    let covered = budgets.counts_by(|(namespace, budget)| (namespace, &budget.name, budget.disruptions_allowed));
    covered.into_iter().all(|((_, _, allowed), pods)| pods / 2 <= allowed.max(1) as usize)
}

/// The reads that find the pods which a term is about.
fn peers_of(term: &PodTerm) -> Option<Peers> {
    let namespace = term.namespaces.iter().exactly_one().ok().filter(|_| term.namespace_selector.is_none());
    Some(Peers::Selected(namespace.cloned(), term.selector.clone()?))
}

fn selects_namespaces(term: &PodTerm) -> bool {
    term.namespace_selector.as_ref().is_some_and(|selector| !selector.0.is_empty())
}

fn looks_beyond_one_node(tenant: &Tenant) -> bool {
    let spreads = tenant.needs.spread.iter().map(|spread| &spread.topology);
    tenant.needs.pod_terms().map(|term| &term.topology).chain(spreads).any(|topology| topology != HOSTNAME)
}

impl<'a> Case<'a> {
    fn new(
        reader: &'a Reader<'a>,
        moves: &'a Moves,
        old: &'a Occupancy,
        pods: &[Pod],
        new: &NewNodes<'_>,
    ) -> Known<Self> {
        let read = |names: Vec<&NodeName>| all(names.into_iter().map(|name| reader.occupancy(name)));
        let others = || moves.draining.iter().filter(|name| **name != old.host.name);
        let draining = read(others().collect());
        let their_new = read(others().filter_map(|name| moves.successors.get(name)).flatten().collect());
        let alternatives = match new {
            NewNodes::Expected(expectation) => expectation.alternatives(old, reader.flags.label_nodes),
            NewNodes::Real(names) => vec![read(names.iter().collect())?.into_iter().cloned().collect()],
        };
        let mut cordoned = old.host.clone();
        cordoned.taints.push(Taint::CORDON);
        let old_vanishes = spread_can_wait(old, pods);
        Ok(Self {
            reader,
            moves,
            old,
            cordoned,
            old_vanishes,
            alternatives,
            draining: draining?,
            their_new: their_new?,
        })
    }

    fn solve(&self, tenants: &[&Tenant], repelling: Vec<&'a Tenant>) -> Known<Result<Fit, Obstacle>> {
        if repelling.is_empty()
            && !tenants.iter().any(|tenant| looks_beyond_one_node(tenant))
            && let Ok(fit) = self.attempt(&self.movers(tenants.iter().copied())?, &Surroundings::default(), true)?
        {
            return Ok(Ok(fit));
        }
        let mut around = Surroundings { peers: repelling, ..Surroundings::default() };
        let hosts = self.reader.hosts();
        let tenants = all(tenants.iter().map(|tenant| self.with_peers(tenant, &mut around.peers).map(Some)))?;
        let (hosts, movers) = (hosts?, self.movers(&tenants)?);
        around.hosts = Some(hosts);
        let listed: BTreeSet<_> = hosts.iter().map(|host| &host.name).collect();
        let mut tried: BTreeSet<_> =
            around.peers.iter().map(|peer| &peer.node).filter(|it| !listed.contains(it)).collect();
        around.homes = all(tried.iter().map(|name| self.reader.occupancy(name)))?;
        loop {
            let misfit = match self.attempt(&movers, &around, true)? {
                Ok(fit) => return Ok(Ok(fit)),
                Err(misfit) => misfit,
            };
            let culprits = || movers.iter().filter(|mover| !misfit.alone || mover.tenant.id == *misfit.pod);
            let is_theirs = self.old.tenant(&misfit.pod).is_none();
            let untried = hosts.iter().filter(|host| self.is_home(host) && !tried.contains(&host.name));
            let batch = tried.len().max(FIRST_HOMES).min(MOST_HOMES.saturating_sub(tried.len()));
            let next = untried.filter(|host| is_theirs || culprits().any(|mover| mover.suits(host))).take(batch);
            let next: Vec<_> = next.map(|host| &host.name).collect();
            if next.is_empty() {
                let fits_alone = !self.draining.is_empty() && self.attempt(&movers, &around, false)?.is_ok();
                return Ok(Err(if fits_alone { Obstacle::Crowded(misfit) } else { Obstacle::Misfit(misfit) }));
            }
            if self.reader.nodes_read() >= MOST_NODES_READ && !next.iter().all(|name| self.reader.has_read(name)) {
                return Ok(Err(Obstacle::Crowded(misfit)));
            }
            around.homes.extend(all(next.iter().map(|name| self.reader.occupancy(name)))?);
            tried.extend(next);
        }
    }

    fn is_home(&self, host: &Host) -> bool {
        host.open && host.name != self.old.host.name && !self.moves.is_leaving(&host.name)
    }

    fn movers<'t>(&self, tenants: impl IntoIterator<Item = &'t Tenant>) -> Known<Vec<Mover<'t>>>
    where
        'a: 't,
    {
        all(tenants.into_iter().map(|tenant| Ok(Some(Mover::new(tenant, self.reader.disks(tenant.claim_ids())?)))))
    }

    /// Adds the pods that its rules are about to `peers`, and returns it without any rule whose pods cannot be read.
    fn with_peers(&self, tenant: &Tenant, peers: &mut Vec<&'a Tenant>) -> Known<Tenant> {
        let knows_namespaces = !tenant.needs.pod_terms().any(selects_namespaces) || self.reader.namespaces()?.is_some();
        let mut unknown = None;
        let mut is_read = |query: Option<Peers>| match query.map(|query| self.reader.peers(query)) {
            Some(Ok(found)) => found.inspect(|found| peers.extend(*found)).is_some(),
            Some(Err(cause)) => unknown.replace(cause).is_none(),
            None => true,
        };
        let mut judged = tenant.clone();
        for terms in [&mut judged.needs.affinity, &mut judged.needs.anti_affinity] {
            terms.retain(|term| (knows_namespaces || !selects_namespaces(term)) && is_read(peers_of(term)));
        }
        let namespace = || Some(tenant.id.namespace.clone());
        judged.needs.spread.retain(|spread| is_read(Some(Peers::Selected(namespace(), spread.selector.clone()))));
        unknown.map_or(Ok(judged), Err)
    }

    fn attempt(&self, movers: &[Mover<'_>], around: &Surroundings<'_>, share: bool) -> Known<Result<Fit, Misfit>> {
        // A StatefulSet makes a pod's successor only once the pod has gone.
        let needs_room = |it: &&Tenant| !it.stays && (!it.is_terminating() || it.belongs_to(STATEFUL_SET));
        let leaving = self.draining.iter().filter(|_| share).flat_map(|node| &node.tenants);
        let earlier = self.movers(leaving.filter(needs_room))?;
        let mut verdict = Ok(Fit { changes_domain: false });
        for new in &self.alternatives {
            let sites = self.sites(new, around);
            let hosts: Vec<_> = sites.iter().map(|site| site.host).collect();
            let everyone = sites.iter().flat_map(Site::tenants).chain(movers.iter().map(|mover| mover.tenant));
            let by_labels = everyone.flat_map(|tenant| tenant.needs.pod_terms()).any(selects_namespaces);
            let namespaces = if by_labels { self.reader.namespaces()? } else { None }.unwrap_or(&NO_NAMESPACES);
            let mut scene = match around.hosts {
                Some(_) => Scene::whole(sites, namespaces),
                None => Scene::partial(sites, namespaces),
            };
            let stranded = earlier.iter().find_map(|mover| {
                let theirs = self.moves.successors.get(&mover.tenant.node).map_or(&[][..], Vec::as_slice);
                let is_ours = |name: &NodeName| new.iter().any(|node| node.host.name == *name);
                let reserved =
                    scene.reserve(mover, |site| (!theirs.contains(&site.host.name), is_ours(&site.host.name)));
                // The old node may be the very home that the other drain counts on. Its pods' peers have not been read.
                let could_come = self.old.host.open && mover.suits(&self.old.host);
                reserved.err().filter(|it| could_come && !matches!(it.rule, Rule::Affinity(_) | Rule::Spread(_)))
            });
            if let Some(misfit) = stranded {
                verdict = Err(misfit);
                continue;
            }
            let differs = |(key, value)| key != HOSTNAME && self.old.host.labels.get(key) != Some(value);
            verdict = scene.place(movers).map(|placed| Fit {
                changes_domain: placed.iter().any(|(_, site)| hosts[*site].labels.iter().any(differs)),
            });
            if verdict.is_ok() {
                break;
            }
        }
        Ok(verdict)
    }

    /// The new nodes first, since a refusal is put in the terms of the first site.
    fn sites<'s>(&'s self, new: &'s [Occupancy], around: &Surroundings<'s>) -> Vec<Site<'s>> {
        let staying = |node: &'s Occupancy| node.tenants.iter().filter(|tenant| tenant.stays);
        let read = new.iter().chain(self.their_new.iter().copied()).chain(around.homes.iter().copied());
        let read = read.map(|node| match self.is_home(&node.host) {
            true => Site::open(&node.host, &node.tenants),
            false => Site::closed(&node.host, &node.tenants),
        });
        let old = Site::closed(&self.cordoned, staying(self.old)).vanishing(self.old_vanishes);
        let draining = self.draining.iter().map(|node| Site::closed(&node.host, staying(node)).vanishing(true));
        let mut peers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for peer in around.peers.iter().unique_by(|peer| &peer.id.uid) {
            peers.entry(&peer.node).or_default().push(*peer);
        }
        // The list of nodes may be older than the watch.
        let present: BTreeSet<_> =
            around.hosts.iter().flat_map(|_| self.reader.nodes.values()).map(|it| &it.name).collect();
        let others = around.hosts.into_iter().flatten().map(|host| {
            Site::closed(host, peers.remove(&host.name).unwrap_or_default()).vanishing(!present.contains(&host.name))
        });
        let all = [old].into_iter().chain(draining).chain(read).chain(others);
        let mut sites: Vec<_> = all.unique_by(|site| &site.host.name).collect();
        sites.sort_by_key(|site| !new.iter().any(|node| node.host.name == site.host.name));
        sites
    }
}

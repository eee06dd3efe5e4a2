//! Finding a node for each of several pods.

use std::cmp::Reverse;

use super::{
    neighbours::Neighbours,
    site::{Mover, Site},
};
use crate::model::workloads::{Misfit, Namespaces, Rule};

/// Packing is a hard problem, so the search gives up after looking at about this many nodes and pods.
const EFFORT: usize = 200_000;

/// The nodes, those that pods should go to first.
#[derive(Clone, Debug)]
pub struct Scene<'a> {
    sites: Vec<Site<'a>>,
    namespaces: &'a Namespaces,
    whole: bool,
}

/// One attempt at placing several pods.
struct Search<'s, 'a> {
    scene: Scene<'a>,
    left: Vec<&'s Mover<'a>>,
    placed: Vec<(&'s Mover<'a>, usize)>,
    steps: usize,
    /// The dead end that came nearest to a solution, and how many pods had a node by then.
    nearest: Option<(usize, Misfit)>,
}

impl<'a> Scene<'a> {
    /// `sites` has every node, and every pod that an affinity or a spread concerns.
    pub fn whole(sites: Vec<Site<'a>>, namespaces: &'a Namespaces) -> Self {
        Self { sites, namespaces, whole: true }
    }

    /// Only some nodes. What fits here fits in the cluster too, as long as no rule reaches beyond a single node.
    pub(crate) fn partial(sites: Vec<Site<'a>>, namespaces: &'a Namespaces) -> Self {
        Self { sites, namespaces, whole: false }
    }

    /// Gives the pod room on the node that `rank` puts first.
    pub(crate) fn reserve<R: Ord>(&mut self, mover: &Mover<'a>, rank: impl Fn(&Site<'a>) -> R) -> Result<(), Misfit> {
        let homes = self.homes(mover).map_err(|rule| misfit(mover, rule, false))?.into_iter();
        if let Some((_, home)) = homes.map(|home| (rank(&self.sites[home]), home)).min() {
            self.sites[home].push(mover.tenant);
        }
        Ok(())
    }

    /// Each pod with the index of its site, in an order in which the scheduler would accept them.
    pub fn place<'s>(&self, movers: &'s [Mover<'a>]) -> Result<Vec<(&'s Mover<'a>, usize)>, Misfit> {
        let mut left = Vec::new();
        for mover in movers {
            let homes = match self.homes(mover) {
                Err(rule) if !self.may_open_up(mover, movers.len()) => return Err(misfit(mover, rule, true)),
                homes => homes.map_or(0, |homes| homes.len()),
            };
            left.push(((!mover.needs().affinity.is_empty(), homes, Reverse(self.bulk(mover))), mover));
        }
        // The hardest first, but those that seek company after the others.
        left.sort_by_key(|(difficulty, _)| *difficulty);
        let size: usize = self.sites.iter().map(|site| 1 + site.tenants.len()).sum();
        let mut search = Search {
            scene: self.clone(),
            left: left.into_iter().map(|(_, mover)| mover).collect(),
            placed: Vec::new(),
            steps: EFFORT / (size + movers.len()).max(1) + 4 * movers.len(),
            nearest: None,
        };
        match (search.run(), search.nearest) {
            (false, Some((_, misfit))) => Err(misfit),
            _ => Ok(search.placed),
        }
    }

    /// The sites that would take the pod now, or else why the first one would not.
    fn homes(&self, mover: &Mover<'a>) -> Result<Vec<usize>, Rule> {
        let neighbours = Neighbours::of(mover.tenant, &self.sites, self.namespaces, self.whole);
        let (mut homes, mut first_refusal) = (Vec::new(), None);
        for (index, site) in self.sites.iter().enumerate().filter(|(_, site)| site.open) {
            match site.refusal(mover).or_else(|| neighbours.refusal(site)) {
                None => homes.push(index),
                refusal => first_refusal = first_refusal.or(refusal),
            }
        }
        if homes.is_empty() { Err(first_refusal.unwrap_or(Rule::NoNode)) } else { Ok(homes) }
    }

    /// Whether a pod that fits nowhere might fit once others have moved.
    fn may_open_up(&self, mover: &Mover<'a>, moving: usize) -> bool {
        let depends_on_others = !(mover.needs().affinity.is_empty() && mover.needs().spread.is_empty());
        moving > 1 && depends_on_others && self.sites.iter().any(|site| site.open && site.refusal(mover).is_none())
    }

    /// The largest share, in thousandths, that the pod would take of any resource of the first node.
    fn bulk(&self, mover: &Mover<'_>) -> u128 {
        let offered = |name| self.sites.first().map_or(0, |site| site.host.allocatable.get(name)).max(1);
        let shares = mover.needs().requests.iter().map(|(name, it)| u128::from(it) * 1000 / u128::from(offered(name)));
        shares.max().unwrap_or(0)
    }
}

fn misfit(mover: &Mover<'_>, rule: Rule, alone: bool) -> Misfit {
    Misfit { pod: Box::new(mover.tenant.id.clone()), rule, alone }
}

impl Search<'_, '_> {
    /// Depth first. It runs out of steps only after a dead end, so a failure always has one to show.
    fn run(&mut self) -> bool {
        for turn in 0..self.left.len() {
            if self.steps == 0 && self.nearest.is_some() {
                return false;
            }
            self.steps = self.steps.saturating_sub(1);
            let mover = self.left.remove(turn);
            match self.scene.homes(mover) {
                Ok(homes) => {
                    for home in homes {
                        self.scene.sites[home].push(mover.tenant);
                        self.placed.push((mover, home));
                        if self.run() {
                            return true;
                        }
                        self.placed.pop();
                        self.scene.sites[home].pop();
                    }
                }
                Err(rule) if self.nearest.as_ref().is_none_or(|(placed, _)| *placed < self.placed.len()) => {
                    self.nearest = Some((self.placed.len(), misfit(mover, rule, false)));
                }
                Err(_) => {}
            }
            self.left.insert(turn, mover);
            if !self.scene.may_open_up(mover, self.left.len()) {
                return false;
            }
        }
        self.left.is_empty()
    }
}

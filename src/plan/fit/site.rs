//! The rules that concern one pod and one node.

use crate::model::workloads::{Disk, Host, Needs, PODS, Resources, Rule, Tenant};

/// A pod that needs a new node.
#[derive(Clone, Debug)]
pub struct Mover<'a> {
    pub tenant: &'a Tenant,
    pub(crate) disks: Vec<&'a Disk>,
}

/// A node, with the pods that are to be on it.
#[derive(Clone, Debug)]
pub struct Site<'a> {
    pub(crate) host: &'a Host,
    pub(super) tenants: Vec<&'a Tenant>,
    used: Resources,
    /// Pods may move to it.
    pub(super) open: bool,
    /// It is deleted as soon as it is empty, so a spread over nodes need not keep it level with the others.
    pub(super) vanishing: bool,
}

impl<'a> Mover<'a> {
    pub fn new(tenant: &'a Tenant, disks: Vec<&'a Disk>) -> Self {
        Self { tenant, disks }
    }

    pub(super) fn needs(&self) -> &'a Needs {
        &self.tenant.needs
    }

    /// Whether the node could take it if the node were empty.
    pub(crate) fn suits(&self, host: &Host) -> bool {
        Site::open(host, []).refusal(self).is_none()
    }
}

impl<'a> Site<'a> {
    /// A node that pods may move to. `tenants` must be all of its pods.
    pub fn open(host: &'a Host, tenants: impl IntoIterator<Item = &'a Tenant>) -> Self {
        let mut site = Self { open: true, ..Self::closed(host, []) };
        tenants.into_iter().for_each(|tenant| site.push(tenant));
        site
    }

    /// A node that matters only to affinity and spread.
    pub fn closed(host: &'a Host, tenants: impl IntoIterator<Item = &'a Tenant>) -> Self {
        let tenants = tenants.into_iter().collect();
        Self { host, tenants, used: Resources::default(), open: false, vanishing: false }
    }

    pub(crate) fn vanishing(self, vanishing: bool) -> Self {
        Self { vanishing, ..self }
    }

    pub(crate) fn tenants(&self) -> impl Iterator<Item = &'a Tenant> {
        self.tenants.iter().copied()
    }

    pub(super) fn push(&mut self, tenant: &'a Tenant) {
        self.used.merge(&tenant.needs.requests, u64::saturating_add);
        self.tenants.push(tenant);
    }

    pub(super) fn pop(&mut self) {
        if let Some(tenant) = self.tenants.pop() {
            self.used.merge(&tenant.needs.requests, u64::saturating_sub);
        }
    }

    /// The value of the node's label.
    pub(super) fn domain(&self, topology: &str) -> Option<&'a str> {
        self.host.labels.get(topology)
    }

    pub(super) fn refusal(&self, mover: &Mover<'_>) -> Option<Rule> {
        let (needs, host) = (mover.needs(), self.host);
        if let Some(selector) = needs.unmatched(host) {
            return Some(Rule::NodeSelector(selector.first_unmet(host).cloned()));
        }
        if let Some(selector) = mover.disks.iter().flat_map(|disk| &disk.nodes).find(|it| !it.matches(host)) {
            return Some(Rule::Volume(selector.first_unmet(host).cloned()));
        }
        if let Some(taint) = needs.untolerated(host) {
            return Some(Rule::Taint(taint.clone()));
        }
        let free = |name| host.allocatable.get(name).saturating_sub(self.used.get(name));
        if let Some((name, _)) = needs.requests.iter().find(|(name, amount)| *amount > free(name)) {
            return Some(Rule::Resource(name.into()));
        }
        if self.tenants.len() as u64 >= host.allocatable.get(PODS) / Resources::UNIT {
            return Some(Rule::PodLimit);
        }
        let taken = || self.tenants.iter().flat_map(|tenant| &tenant.needs.ports);
        let port = needs.ports.iter().find(|port| taken().any(|other| port.conflicts_with(other)))?;
        Some(Rule::HostPort(port.number))
    }
}

//! `replace`: asks for one voluntary replacement of each of some nodes.

use anyhow::{anyhow, bail};
use clap::{Args, builder::NonEmptyStringValueParser};
use itertools::Itertools;
use serde::Serialize;

use super::{
    bulletin::{Bulletin, ToldWait},
    home::Home,
    leader,
    view::PauseOf,
};
use crate::{
    cli::{
        live::{names, target::Access},
        output::{FAINT, GOOD, NOTABLE, Output, PLAIN, Page, Report, STRONG, counted},
    },
    k8s::Kube,
    model::{GroupName, InstanceId, Node, NodeName, Nodes, REPLACE_ANNOTATION, StoredRequests, TAG, Why, some_of},
    reconcile::{Cluster, Store},
};

const EXAMPLES: &str = "\
Examples:
  minion-manager replace ip-10-0-1-23.ec2.internal          Preview
  minion-manager replace i-0123456789abcdef0 --yes

The new node comes first, and the old one is drained. The request overrides the window and
not-terminate, and waits for a pause to end and for whatever blocks the node.
It needs only a kubeconfig.";

/// Replace the named nodes with new ones, for example when they are unhealthy
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Replace {
    /// The nodes, by name or by instance id
    #[arg(value_name = "NODE", required = true, value_parser = NonEmptyStringValueParser::new())]
    nodes: Vec<String>,

    // Never read from the environment, where it could be left behind.
    /// Do it; without this, it is a preview
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    home: Home,
}

#[derive(Serialize)]
struct Receipt {
    nodes: Vec<Chosen>,
    requested: bool,
    /// None in a preview, and if no daemon leads.
    taken_by: Option<String>,
    pauses: Vec<PauseOf>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Chosen {
    node: NodeName,
    instance: InstanceId,
    ready: bool,
    /// The pods that a drain would evict; None if they cannot be read.
    pods: Option<Vec<String>>,
    /// Known once the leader has taken the request.
    group: Option<GroupName>,
    /// What that group waits for.
    waiting: Vec<ToldWait>,
}

impl Replace {
    pub async fn run(self) -> anyhow::Result<()> {
        let kube = self.home.visit(if self.yes { Access::Write } else { Access::Read }).await?;
        let nodes = choose(&kube, &self.nodes).await?;
        let mut receipt = Receipt::new(nodes, self.yes, kube.requests().await?);
        if self.yes {
            self.ask(&kube, &mut receipt).await?;
        }
        self.output.show(&receipt)
    }

    async fn ask(&self, kube: &Kube, receipt: &mut Receipt) -> anyhow::Result<()> {
        for chosen in &receipt.nodes {
            kube.ask_to_replace(&chosen.node, true).await?;
        }
        let is_taken = async |bulletin: &Bulletin| {
            Ok(receipt.nodes.iter().all(|it| bulletin.requested.contains_key(&it.instance)))
        };
        let Some(bulletin) = leader::await_taking(kube, self.home.timeout, is_taken).await? else {
            receipt.notes.push(leader::nobody_leads(kube));
            return Ok(());
        };
        for chosen in &mut receipt.nodes {
            chosen.group = bulletin.requested.get(&chosen.instance).cloned().flatten();
            chosen.waiting = chosen.group.iter().flat_map(|group| bulletin.waits_of(group)).cloned().collect();
        }
        // Left on the node, the annotation would act on the day that its group is tagged.
        let strangers = receipt.nodes.iter().filter(|it| it.group.is_none()).map(|it| &it.node).collect_vec();
        for node in &strangers {
            kube.ask_to_replace(node, false).await?;
        }
        if !strangers.is_empty() {
            let others = if strangers.len() < receipt.nodes.len() { " (the other requests stand)" } else { "" };
            bail!("no group with the tag {TAG} has {}, so the request is taken back{others}", some_of(strangers));
        }
        receipt.taken_by = Some(bulletin.leader);
        Ok(())
    }
}

/// Fails unless every name is a node's.
async fn choose(cluster: &impl Cluster, typed: &[String]) -> anyhow::Result<Vec<Chosen>> {
    let nodes = cluster.nodes().await?;
    let found: Vec<_> = typed.iter().map(|typed| find(&nodes, typed)).try_collect()?;
    let found = found.into_iter().unique_by(|(instance, _)| *instance).collect_vec();
    let pods = cluster.pods(&found.iter().map(|(_, node)| node.name.clone()).collect_vec()).await;
    let chosen = |(instance, node): (&InstanceId, &Node)| {
        let pods = pods.iter().find(|(name, _)| *name == node.name).and_then(|(_, pods)| pods.as_ref().ok());
        Chosen {
            node: node.name.clone(),
            instance: instance.clone(),
            ready: node.ready,
            pods: pods
                .map(|pods| pods.iter().flatten().filter(|it| it.must_move()).map(|it| it.id.to_string()).collect()),
            group: None,
            waiting: Vec::new(),
        }
    };
    Ok(found.into_iter().map(chosen).collect())
}

/// Takes `node/NAME` too, as kubectl prints it, and a provider id.
fn find<'a>(nodes: &'a Nodes, typed: &str) -> anyhow::Result<(&'a InstanceId, &'a Node)> {
    let name = typed.trim().rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let found = nodes.iter().find(|(instance, node)| instance.as_str() == name || node.name.as_str() == name);
    found.ok_or_else(|| match names::nearest(&name, nodes.values().map(|node| node.name.as_str())) {
        Some(meant) => anyhow!("this cluster has no node or instance {typed:?}; did you mean {meant}?"),
        None => anyhow!("this cluster has no node or instance {typed:?}; `kubectl get nodes` lists the names"),
    })
}

impl Receipt {
    fn new(nodes: Vec<Chosen>, requested: bool, StoredRequests { requests, .. }: StoredRequests) -> Self {
        let pauses = requests.iter().flat_map(PauseOf::all).collect();
        // Once the request is made, the leader's reasons tell of it.
        let damage = requests.err().filter(|_| !requested);
        let notes = damage.map(|damage| format!("It would wait: {}.", Why::UnreadableRequests(damage)));
        Self { nodes, requested, taken_by: None, pauses, notes: Vec::from_iter(notes) }
    }
}

impl Report for Receipt {
    fn write(&self, page: &mut Page) {
        for Chosen { node, instance, ready, pods, group, waiting } in &self.nodes {
            let group = group.iter().map(|group| format!(" in {group}")).join("");
            page.part(STRONG, node).line(PLAIN, format_args!(" ({instance}){group}"));
            let pods = match pods.as_deref() {
                None => "its pods cannot be read".into(),
                Some([]) => "it has no pod to evict".into(),
                Some(pods) => format!("{} to evict: {}", counted(pods.len(), "pod"), some_of(pods)),
            };
            page.paragraph(PLAIN, "  ", pods);
            if !ready {
                page.line(NOTABLE, "  it is not Ready, so its pods count as gone once their grace period has run out");
            }
            // What blocks another node of the group does not hold this one up.
            let own = format!("{node} ");
            for wait in waiting.iter().filter(|wait| wait.reason != "node_blocked" || wait.message.starts_with(&own)) {
                page.paragraph(if wait.warning { NOTABLE } else { PLAIN }, "  ", format_args!("now: {}", wait.message));
            }
        }
        page.blank();
        self.pauses.iter().for_each(|pause| pause.write(page));
        self.notes.iter().for_each(|note| _ = page.paragraph(NOTABLE, "", note));
        if let Some(leader) = &self.taken_by {
            page.line(GOOD, format_args!("{leader} has taken the request, which stands until the node is replaced."));
        }
        match self.requested {
            true => page.line(
                FAINT,
                format_args!("To take it back before it begins: kubectl annotate node NODE {REPLACE_ANNOTATION}-"),
            ),
            false => page.line(FAINT, "This is a preview: nothing was written. Add --yes to replace."),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::live::scene,
        model::workloads::Obstacle,
        sim::{Shape, Simulation},
    };

    #[test]
    fn a_preview_says_that_damaged_requests_would_hold_it_up() {
        let world = scene::world(&[]);
        let notes = || Receipt::new(Vec::new(), false, Simulation::finish(world.requests()).unwrap()).notes;
        assert!(notes().is_empty());
        world.change().operator.damage_requests();
        assert!(matches!(&notes()[..], [note] if note.contains("minion-manager-requests is damaged")));
    }

    #[test]
    fn a_node_is_shown_with_its_own_block_and_no_other() {
        let blocked =
            |node: &str| ToldWait::new(&Why::Obstructed(node.into(), Obstacle::Kept("keep".into())), None, None);
        let (node, instance, waiting) = ("ip-1".into(), "i-1".into(), vec![blocked("ip-1"), blocked("ip-12")]);
        let chosen = Chosen { node, instance, ready: true, pods: None, group: None, waiting };
        let page = Page::of(|page| Receipt::new(vec![chosen], true, StoredRequests::default()).write(page));
        assert!(page.contains("ip-1 cannot go") && !page.contains("ip-12"), "{page}");
    }

    #[test]
    fn a_node_is_chosen_once_however_it_is_named_and_one_wrong_name_chooses_none() {
        let world = scene::world(&[("web", Shape::Template)]);
        let nodes = Simulation::finish(world.nodes()).unwrap();
        let (instance, node) = nodes.iter().next().unwrap();
        let mut typed = vec![instance.to_string(), format!("node/{}", node.name), format!("aws:///zone/{instance}")];
        let chosen = Simulation::finish(choose(&world, &typed)).unwrap();
        assert_eq!(chosen.iter().map(|it| &it.node).collect_vec(), [&node.name]);
        typed.push("ip-nowhere".into());
        assert!(
            Simulation::finish(choose(&world, &typed)).is_err_and(|error| error.to_string().contains("ip-nowhere"))
        );
    }
}

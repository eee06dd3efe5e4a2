//! The Kubernetes side: the daemon's replicas and their rights.

use itertools::Itertools;

use super::findings::{Findings, Verdict};
use crate::{
    aws::Aws,
    cli::{
        live::{control::view::DaemonView, process},
        output::counted,
    },
    k8s::Kube,
    model::{Fault, Market, NodeName},
    reconcile::{Cloud, Cluster},
};

pub async fn check(kube: &Kube, aws: Option<&Aws>, findings: &mut Findings) {
    let namespace = kube.namespace();
    findings.add(
        Verdict::Ok,
        "Kubernetes",
        format_args!("the API server answers; the daemon's namespace is {namespace}"),
    );
    let nodes = findings.unless_failed("daemon", kube.daemon_nodes().await);
    let leader = findings.unless_failed("daemon", kube.leader().await);
    let deployed = nodes.zip(leader).filter(|(nodes, leader)| {
        presence(nodes.len(), leader.as_deref(), namespace, findings);
        !nodes.is_empty() || leader.is_some()
    });
    if let Some((aws, (nodes, _))) = aws.zip(deployed.as_ref())
        && findings.unless_failed("daemon", are_all_spot(nodes, kube, aws).await) == Some(true)
    {
        let warning = "every replica runs on spot, so a shortage could take the one that should answer it; \
                       keep an on-demand node for it, such as by the tag k8s-minion-manager/on-demand-base=1";
        findings.add(Verdict::Warning, "daemon", warning);
    }
    if let Some(probes) = findings.unless_failed("RBAC", kube.probe_rights(&process::event_namespace()).await) {
        rights(&probes, deployed.is_some(), findings);
    }
    for leftover in kube.upstream_leftovers().await {
        let warning = format_args!("keikoproj/minion-manager's {leftover} is still there; stop it and delete that");
        findings.add(Verdict::Warning, "upstream", warning);
    }
}

/// For `--restart-single-replicas`.
pub async fn restart_right(kube: &Kube, findings: &mut Findings) {
    if findings.unless_failed("RBAC", kube.may_restart().await) == Some(false) {
        let failure =
            "it may not patch deployments, which --restart-single-replicas needs; apply deploy/restart-rights.yaml";
        findings.add(Verdict::Failure, "RBAC", failure);
    }
}

/// That no daemon leads has been told already.
pub fn published(daemon: &DaemonView, findings: &mut Findings) {
    for (is_trouble, caveat) in daemon.caveats().into_iter().filter(|(_, caveat)| caveat != DaemonView::NO_LEADER) {
        findings.add(if is_trouble { Verdict::Warning } else { Verdict::Note }, "daemon", caveat);
    }
    daemon.pauses().iter().for_each(|pause| findings.add(Verdict::Warning, "pause", pause));
}

fn presence(replicas: usize, leader: Option<&str>, namespace: &str, findings: &mut Findings) {
    let pods = counted(replicas, "pod");
    let (verdict, message) = match (replicas, leader) {
        (0, None) => (Verdict::Note, "it is not deployed yet; install deploy/chart, or apply deploy/mm.yaml".into()),
        (_, None) => (
            Verdict::Warning,
            format!("it has {pods} and none leads; see `kubectl -n {namespace} logs deploy/minion-manager`"),
        ),
        (_, Some(leader)) => (Verdict::Ok, format!("it has {pods} in the cluster, and {leader} leads")),
    };
    findings.add(verdict, "daemon", message);
}

async fn are_all_spot(names: &[NodeName], kube: &Kube, aws: &Aws) -> Result<bool, Fault> {
    if names.is_empty() {
        return Ok(false);
    }
    let nodes = kube.nodes().await?;
    let instances: Vec<_> =
        nodes.iter().filter(|(_, node)| names.contains(&node.name)).map(|(id, _)| id.clone()).collect();
    let machines = aws.machines(&instances).await?;
    Ok(machines.iter().filter(|(_, machine)| machine.market == Market::Spot).count() == names.iter().unique().count())
}

fn rights(probes: &[(String, bool)], deployed: bool, findings: &mut Findings) {
    let missing: Vec<_> = probes.iter().filter(|(_, granted)| !granted).map(|(right, _)| right).collect();
    let (lacked, needed) = (missing.len(), probes.len());
    if missing.is_empty() {
        findings.add(Verdict::Ok, "RBAC", format_args!("all {needed} permissions are granted"));
    } else if deployed {
        for right in missing {
            findings.add(
                Verdict::Failure,
                "RBAC",
                format_args!("it may not {right}; grant that as deploy/mm.yaml does"),
            );
        }
    } else {
        let note =
            format_args!("{lacked} of {needed} permissions are not granted yet; deploying the daemon grants them");
        findings.add(Verdict::Note, "RBAC", note);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_right_fails_only_once_the_daemon_is_deployed() {
        let probes = [("list nodes".into(), true), ("patch nodes".into(), false)];
        let mut findings = Findings::default();
        rights(&probes, false, &mut findings);
        rights(&probes, true, &mut findings);
        let [before, after] = findings.lines().try_into().unwrap();
        assert!(before.starts_with("note: 1 of 2"), "{before}");
        assert!(after.starts_with("failure: it may not patch nodes"), "{after}");
    }
}

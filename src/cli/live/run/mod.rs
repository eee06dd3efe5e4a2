//! `run`: the daemon, from its start to the signal that ends it.

mod mail;
mod term;

use std::{
    fs,
    net::SocketAddr,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow};
use clap::Args;
use tokio::{
    net::TcpListener,
    select,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

use self::{mail::Mail, term::Term};
use super::target::{self, Target};
use crate::{
    aws::Aws,
    cli::PROGRAM,
    k8s::{Kube, Leadership},
    model::{Fault, FaultKind, Settings, SignedDuration, parse_duration},
    telemetry::{Events, LogFormat, Telemetry},
};

/// How long an API server that is away at the start is tried again.
const START_PATIENCE: Duration = Duration::from_secs(3);
const START_PAUSE: Duration = Duration::from_secs(1);
const FOLLOWER_TICK: Duration = Duration::from_secs(10);
const LONGEST_RESIGNATION: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "\
Examples:
  minion-manager run --cluster-name prod --region us-west-2
  minion-manager run --cluster-name prod \\
      --interruption-queue https://sqs.us-west-2.amazonaws.com/123456789012/minion-manager
  minion-manager run --cluster-name prod --events-only

POD_NAMESPACE is where the records and the Lease are, POD_NAME is this pod, and EVENT_NAMESPACE is where Events go.";

/// Run the daemon (the default)
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Where /metrics, /healthz, /readyz and / are served
    #[arg(long, env = "MINION_MANAGER_LISTEN", value_name = "ADDRESS:PORT", default_value = "0.0.0.0:5000")]
    listen: SocketAddr,

    /// The SQS queue that EventBridge feeds with spot warnings
    #[arg(long, env = "MINION_MANAGER_INTERRUPTION_QUEUE", value_name = "URL", value_parser = target::parse_queue_url)]
    interruption_queue: Option<String>,

    /// How long after the leader's last sign of life another replica takes over
    #[arg(long, env = "MINION_MANAGER_LEASE_DURATION", value_name = "DURATION")]
    #[arg(default_value = "15s", value_parser = parse_duration)]
    lease_duration: SignedDuration,

    /// How the log on standard error is written; RUST_LOG sets its level
    #[arg(long, env = "MINION_MANAGER_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    settings: Settings,
}

struct Daemon {
    flags: Run,
    aws: Aws,
    kube: Kube,
    leadership: Leadership,
    telemetry: Telemetry,
}

impl Run {
    pub async fn run(self) -> anyhow::Result<()> {
        self.settings.validate().map_err(anyhow::Error::msg)?;
        let mut stop = pin!(stop_signal().context("cannot listen for signals")?);
        let daemon = select! {
            daemon = self.start() => daemon?,
            () = &mut stop => return Ok(()),
        };
        // The lease is renewed until the last Events are out, since they too ask the fence.
        select! {
            () = daemon.leadership.campaign(&daemon.kube, identity()) => {}
            () = daemon.serve_terms(stop) => {}
        }
        if timeout(LONGEST_RESIGNATION, daemon.leadership.resign(&daemon.kube)).await.is_err() {
            tracing::warn!("the lease is left to expire: the API server does not answer");
        }
        tracing::info!("stopped");
        Ok(())
    }

    async fn start(self) -> anyhow::Result<Daemon> {
        let telemetry = Telemetry::new(self.settings.refresh_interval().unsigned_abs())?;
        let listener = TcpListener::bind(self.listen).await;
        let listener =
            listener.map_err(|error| anyhow!("cannot listen on {}: {error}; pass another --listen", self.listen))?;
        let listen = listener.local_addr()?;
        let (server, observer) = (telemetry.clone(), telemetry.clone());
        tokio::spawn(async move { server.serve(listener).await });

        let leadership = Leadership::new(self.lease_duration.unsigned_abs());
        let on_call = move |service: &str, operation: &str, error| observer.aws_call(service, operation, error);
        let aws = self.target.aws(leadership.fence(), Arc::new(on_call)).await?;
        let kube = self.reach_kube(&leadership).await?;
        telemetry.set_ready(true);
        let (version, cluster) = (env!("CARGO_PKG_VERSION"), &self.target.cluster_name);
        tracing::info!(version, cluster, region = aws.region(), namespace = kube.namespace(), %listen, "started");
        if self.settings.events_only && self.interruption_queue.is_some() {
            tracing::warn!("--interruption-queue is not read with --events-only");
        }
        Ok(Daemon { flags: self, aws, kube, leadership, telemetry })
    }

    async fn reach_kube(&self, leadership: &Leadership) -> Result<Kube, Fault> {
        let began = Instant::now();
        loop {
            match self.target.kube(leadership.fence()).await {
                Err(fault) if fault.kind == FaultKind::Transient && began.elapsed() < START_PATIENCE => {
                    sleep(START_PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }
}

impl Daemon {
    /// Leads and follows by turns until `stop`. Nothing learnt in one term is used in the next.
    async fn serve_terms(&self, stop: impl Future<Output = ()>) {
        let (mut stop, mut terms) = (pin!(stop), self.leadership.term());
        loop {
            let leads = terms.borrow_and_update().is_some();
            self.telemetry.set_leader(leads);
            let mut term = leads.then(|| self.begin_term());
            let work = async {
                match &mut term {
                    Some(term) => term.lead().await,
                    None => self.follow().await,
                }
            };
            select! {
                biased;
                () = &mut stop => {}
                _ = terms.changed() => continue,
                never = work => match never {},
            }
            self.telemetry.set_ready(false);
            if let Some(term) = term {
                term.finish().await;
            }
            return;
        }
    }

    fn begin_term(&self) -> Term {
        let Run { target, settings, interruption_queue, .. } = &self.flags;
        // Only now, so that a replica that never leads never holds the nodes.
        self.kube.watch_nodes();
        let queue = interruption_queue.as_ref().filter(|_| !settings.events_only).map(|url| self.aws.queue(url));
        Term::new(
            target.reconciler(&self.aws, &self.kube, settings.clone()),
            Mail::start(queue),
            Events::start(&self.kube, target::event_namespace()),
            self.telemetry.clone(),
            settings.events_only,
        )
    }

    async fn follow(&self) -> std::convert::Infallible {
        loop {
            self.telemetry.alive();
            sleep(FOLLOWER_TICK).await;
        }
    }
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The suffix tells a restarted container from the one before it.
fn identity() -> String {
    let name = target::pod_name().or_else(|| fs::read_to_string("/proc/sys/kernel/hostname").ok());
    format!("{}_{:08x}", name.as_deref().unwrap_or(PROGRAM).trim(), fastrand::u32(..))
}

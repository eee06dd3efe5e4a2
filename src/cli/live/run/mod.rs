//! `run`: the daemon, from its start to the signal that ends it.

mod listener;
mod mail;
mod outlets;

use std::{cell::RefCell, fs, net::SocketAddr, num::NonZeroU32, rc::Rc, sync::Arc, time::Duration};

use anyhow::Context;
use backon::{ConstantBuilder, Retryable};
use clap::Args;
use futures_util::FutureExt;
use tokio::{
    select,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

use self::{mail::Mail, outlets::Outlets};
use super::{
    process::{self, WallClock},
    target::{self, Target},
};
use crate::{
    aws::Aws,
    cli::PROGRAM,
    cli::live::control::{flags::SharedFlags, liaison::Liaison},
    daemon::{CALLS_PER_SECOND, Leader},
    k8s::{Kube, Leadership},
    model::{Fault, FaultKind, Options, Settings, SignedDuration, parse_duration, parse_interval},
    telemetry::{Events, LogFormat, Telemetry},
};

/// For an API server that is away at the start.
const START_RETRIES: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(3);
const LONGEST_START: Duration = Duration::from_secs(3);
/// How long the writes that have begun are waited for after a signal. Kubernetes gives a pod 30 seconds in all.
const LONGEST_STOP: Duration = Duration::from_secs(10);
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
    #[command(flatten)]
    shared: SharedFlags,

    /// Where /metrics, /healthz, /readyz and / are served [default: port 5000, over IPv4 and IPv6]
    #[arg(long, env = "MINION_MANAGER_LISTEN", value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,

    /// The SQS queue that EventBridge feeds with spot warnings
    #[arg(long, env = "MINION_MANAGER_INTERRUPTION_QUEUE", value_name = "URL", value_parser = target::parse_queue_url)]
    interruption_queue: Option<String>,

    /// How long after the leader's last sign of life another replica takes over
    #[arg(long, env = "MINION_MANAGER_LEASE_DURATION", value_name = "DURATION")]
    #[arg(default_value = "15s", value_parser = parse_duration)]
    lease_duration: SignedDuration,

    /// The most calls a second to Auto Scaling and EC2, whose allowance cluster-autoscaler shares
    #[arg(long, env = "MINION_MANAGER_AWS_CALLS_PER_SECOND", value_name = "NUMBER")]
    #[arg(default_value_t = CALLS_PER_SECOND, value_parser = parse_pace)]
    aws_calls_per_second: NonZeroU32,

    /// How often the ledger that `savings` reads is written; a crash loses up to this much of it
    #[arg(long, env = "MINION_MANAGER_LEDGER_INTERVAL", value_name = "DURATION")]
    #[arg(default_value = "10m", value_parser = parse_interval)]
    ledger_interval: SignedDuration,

    /// How the log on standard error is written; RUST_LOG sets its level
    #[arg(long, env = "MINION_MANAGER_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    options: Options,
}

struct Daemon {
    flags: Run,
    /// As the Lease names this process.
    identity: String,
    aws: Aws,
    kube: Kube,
    leadership: Leadership,
    telemetry: Telemetry,
}

impl Run {
    pub async fn run(self) -> anyhow::Result<()> {
        self.settings.validate().map_err(anyhow::Error::msg)?;
        self.options.commitments.validate(&self.settings).map_err(anyhow::Error::msg)?;
        let stop = stop_signal().context("cannot listen for signals")?.shared();
        let daemon = select! {
            daemon = self.start() => daemon?,
            () = stop.clone() => return Ok(()),
        };
        // The lease is renewed until the last Events are out, since they too ask the fence.
        select! {
            () = daemon.leadership.campaign(&daemon.kube, daemon.identity.clone()) => {}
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
        let listener = listener::listen(self.listen, listener::DEFAULT_PORT).await?;
        let listen = listener.local_addr()?;
        let (server, observer) = (telemetry.clone(), telemetry.clone());
        tokio::spawn(async move { server.serve(listener).await });

        let leadership = Leadership::new(self.lease_duration.unsigned_abs());
        let on_call = move |service: &str, operation: &str, error| observer.aws_call(service, operation, error);
        let aws = self.target.aws(leadership.fence(), Arc::new(on_call)).await?.with_pace(self.aws_calls_per_second);
        let kube = self.reach_kube(&leadership).await?;
        telemetry.set_ready(true);
        let (version, cluster) = (env!("CARGO_PKG_VERSION"), &self.target.cluster_name);
        tracing::info!(version, cluster, region = aws.region(), namespace = kube.namespace(), %listen, "started");
        if self.settings.events_only && self.interruption_queue.is_some() {
            tracing::warn!("--interruption-queue is not read with --events-only");
        }
        Ok(Daemon { flags: self, identity: identity(), aws, kube, leadership, telemetry })
    }

    async fn reach_kube(&self, leadership: &Leadership) -> Result<Kube, Fault> {
        let began = tokio::time::Instant::now();
        let may_pass = |fault: &Fault| fault.kind == FaultKind::Transient && began.elapsed() < LONGEST_START;
        (|| self.target.kube(leadership.fence())).retry(START_RETRIES).when(may_pass).await
    }
}

impl Daemon {
    /// Leads and follows by turns until `stop`. Nothing learnt in one term is used in the next.
    async fn serve_terms(&self, stop: impl Future<Output = ()> + Clone) {
        let mut terms = self.leadership.term();
        loop {
            let leads = terms.borrow_and_update().is_some();
            self.telemetry.set_leader(leads);
            let mut leader = leads.then(|| self.begin_term());
            let work = async {
                match &mut leader {
                    Some(leader) => {
                        let liaison = leader.audience.liaison.clone();
                        select! {
                            () = leader.lead(stop.clone()) => {}
                            never = liaison.run(), if !self.flags.settings.events_only => match never {},
                        }
                    }
                    None => select! {
                        () = stop.clone() => {}
                        never = self.follow() => match never {},
                    },
                }
            };
            let out_of_time = async {
                stop.clone().await;
                self.telemetry.set_ready(false);
                sleep(LONGEST_STOP).await;
            };
            select! {
                biased;
                () = out_of_time => tracing::warn!("stopping with writes unanswered: the next leader will look into them"),
                _ = terms.changed() => continue,
                () = work => {}
            }
            if let Some(leader) = leader {
                leader.audience.events.into_inner().finish().await;
            }
            return;
        }
    }

    fn begin_term(&self) -> Leader<Aws, Kube, WallClock, Mail, Outlets> {
        let Run { target, settings, options, interruption_queue, .. } = &self.flags;
        // Only now, so that a replica that never leads never holds the nodes.
        self.kube.watch_nodes();
        let reconciler = target.reconciler(&self.aws, &self.kube, settings.clone()).with_options(options.clone());
        let queue = interruption_queue.as_ref().map(|url| Mail(self.aws.queue(url)));
        let events = RefCell::new(Events::start(&self.kube, process::event_namespace()));
        let shared = self.flags.shared.clone().in_region(self.aws.region());
        let liaison = Rc::new(Liaison::new(self.kube.clone(), self.identity.clone(), shared));
        let outlets = Outlets { telemetry: self.telemetry.clone(), events, liaison, events_only: settings.events_only };
        Leader::new(reconciler, queue, outlets, self.flags.aws_calls_per_second)
            .with_ledger(Some(self.flags.ledger_interval))
    }

    async fn follow(&self) -> std::convert::Infallible {
        loop {
            self.telemetry.alive();
            sleep(FOLLOWER_TICK).await;
        }
    }
}

/// Any slower, and a pass over a large account would outlast its plan.
fn parse_pace(text: &str) -> Result<NonZeroU32, &'static str> {
    let pace = text.trim().parse().ok().filter(|pace: &NonZeroU32| (2..=1000).contains(&pace.get()));
    pace.ok_or("expected a whole number from 2 to 1000, such as 20")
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
    let name = process::pod_name().or_else(|| fs::read_to_string("/proc/sys/kernel/hostname").ok());
    format!("{}_{:08x}", name.as_deref().unwrap_or(PROGRAM).trim(), fastrand::u32(..))
}

//! The leader's loop.

use std::{collections::HashSet, convert::Infallible, time::Duration};

use tokio::{
    select,
    time::{Instant, sleep},
};

use super::mail::Mail;
use crate::{
    cli::live::target::LiveReconciler,
    model::{GroupStatus, InstanceId, Message, Timestamp},
    reconcile::{Delivery, PassReport},
    telemetry::{Events, Telemetry},
};

/// How much longer a pass may take once a spot warning waits for it.
const GRACE: Duration = Duration::from_millis(1500);
/// Beyond this many messages in one pass, the rest stay on the queue.
const MOST_SET_ASIDE: usize = 10_000;

pub struct Term {
    reconciler: LiveReconciler,
    mail: Mail,
    events: Events,
    telemetry: Telemetry,
    events_only: bool,
    alarm: Alarm,
}

impl Term {
    pub fn new(
        reconciler: LiveReconciler,
        mail: Mail,
        events: Events,
        telemetry: Telemetry,
        events_only: bool,
    ) -> Self {
        Self { reconciler, mail, events, telemetry, events_only, alarm: Alarm::default() }
    }

    /// It may be dropped at any point.
    pub async fn lead(&mut self) -> Infallible {
        let mut arrived = Vec::new();
        loop {
            self.telemetry.alive();
            let mut pressing = false;
            for delivery in arrived.drain(..).chain(self.mail.arrived()) {
                self.alarm.rings_for(&delivery);
                pressing |= self.reconciler.deliver(delivery);
            }
            let wait = self.reconciler.due().duration_since(Timestamp::now());
            if pressing || !wait.is_positive() {
                self.pass(&mut arrived).await;
            } else {
                select! {
                    () = sleep(wait.unsigned_abs()) => {}
                    delivery = self.mail.next() => arrived.push(delivery),
                }
            }
        }
    }

    pub async fn finish(self) {
        drop(self.mail);
        self.events.finish().await;
    }

    /// Messages that come meanwhile are put in `arrived`.
    async fn pass(&mut self, arrived: &mut Vec<Delivery>) {
        let began = Instant::now();
        let overtaken = async {
            loop {
                if arrived.len() >= MOST_SET_ASIDE {
                    std::future::pending::<()>().await;
                }
                let delivery = self.mail.next().await;
                let rings = self.alarm.rings_for(&delivery);
                arrived.push(delivery);
                if rings {
                    return sleep(GRACE).await;
                }
            }
        };
        select! {
            outcome = self.reconciler.pass() => match outcome {
                Ok(report) => self.tell(report, began.elapsed()),
                Err(fault) => self.telemetry.pass_failed(&fault),
            },
            () = overtaken => tracing::info!("a slow pass gives way to a spot warning"),
        }
    }

    fn tell(&mut self, report: PassReport, took: Duration) {
        let (overview, now) = (self.reconciler.overview(), Timestamp::now());
        self.telemetry.pass_done(&report, took, now);
        if !self.events_only {
            report.notices.iter().for_each(|(group, notice)| self.events.notify(group, notice));
        }
        self.telemetry.publish(&overview, now);
        self.events.recommend(&overview.recommendations, &overview.groups, now);
        self.alarm.follow(&overview.groups);
        self.mail.delete(report.finished_messages.into_iter().map(|(receipt, _)| receipt).collect());
    }
}

/// Tells which messages may cut a pass short, while the reconciler is busy with that pass and cannot be asked.
#[derive(Default)]
struct Alarm {
    instances: HashSet<InstanceId>,
    /// A warning that comes twice must not cut short the pass that deals with it.
    rung: HashSet<InstanceId>,
}

impl Alarm {
    fn follow(&mut self, groups: &[GroupStatus]) {
        self.instances.clear();
        self.instances.extend(groups.iter().flat_map(|group| &group.nodes).map(|node| node.instance.clone()));
        self.rung.retain(|instance| self.instances.contains(instance));
    }

    fn rings_for(&mut self, delivery: &Delivery) -> bool {
        match Message::parse(&delivery.body) {
            Ok(Message::SpotWarning(instance)) => self.instances.contains(&instance) && self.rung.insert(instance),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_first_warning_for_one_of_our_instances_rings() {
        let mut alarm = Alarm { instances: ["i-ours".into()].into(), ..Alarm::default() };
        let mut rings = |kind: &str, instance: &str| {
            let body = json!({"detail-type": kind, "detail": {"instance-id": instance}}).to_string();
            alarm.rings_for(&Delivery { id: String::new(), receipt: String::new(), body })
        };
        assert!(!rings("EC2 Instance Rebalance Recommendation", "i-ours"));
        assert!(!rings("EC2 Spot Instance Interruption Warning", "i-theirs"));
        assert!(rings("EC2 Spot Instance Interruption Warning", "i-ours"));
        assert!(!rings("EC2 Spot Instance Interruption Warning", "i-ours"));
    }
}

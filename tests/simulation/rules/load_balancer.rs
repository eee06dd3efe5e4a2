//! No write takes a load balancer's last target away.

use super::rule::{Case, Event, Rule, Verdict, require};
use crate::excuse::Excuse;

#[derive(Default)]
pub struct KeepsATarget {
    had_one: bool,
}

impl Rule for KeepsATarget {
    fn judge(&mut self, case: Case, event: Event) -> Verdict {
        let has_target = || {
            let mut members = case.group.instances.iter().filter(|instance| instance.is_counted());
            members.any(|instance| case.world.cluster.nodes.get(instance.id()).is_some_and(|node| node.ready))
        };
        match event {
            Event::Writing(_) => {
                self.had_one = case.group.traits.load_balanced && case.group.desired > 0 && has_target()
            }
            Event::Written(write) if self.had_one && !has_target() => {
                let is_unseen = case.excuse(Excuse::UnseenLoss, case.account.unseen_losses(case.now) > 0);
                return require(is_unseen, || format!("the load balancer loses its last target: {write}"));
            }
            _ => {}
        }
        Ok(())
    }
}

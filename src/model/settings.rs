//! The policy flags. The daemon, the previews and the backtest all take them.

use clap::Args;

use super::{Amount, Patience, SignedDuration, minutes, parse_duration, parse_percent, parse_switch, seconds};

#[derive(Clone, Debug, PartialEq, Args)]
#[command(next_help_heading = "Policy", about = None, long_about = None)]
pub struct Settings {
    /// Seconds between passes over all groups; groups with work under way are read at least every 5
    #[arg(long, alias = "refresh-interval", env = "MINION_MANAGER_REFRESH_INTERVAL_SECONDS", value_name = "SECONDS")]
    #[arg(default_value_t = Self::DEFAULT.refresh_interval_seconds, value_parser = clap::value_parser!(u32).range(1..=86_400))]
    pub refresh_interval_seconds: u32,

    /// Only send the Events that recommend spot or on-demand; change no group and no node
    #[arg(long, env = "MINION_MANAGER_EVENTS_ONLY", value_parser = parse_switch)]
    pub events_only: bool,

    /// Move to spot when it costs at most this percentage of the on-demand price
    #[arg(long, env = "MINION_MANAGER_ENTER_SPOT_AT", value_name = "PERCENT")]
    #[arg(default_value_t = Self::DEFAULT.enter_spot_at, value_parser = parse_percent)]
    pub enter_spot_at: u32,

    /// Move back to on-demand when spot costs more than this percentage of the on-demand price
    #[arg(long, env = "MINION_MANAGER_LEAVE_SPOT_ABOVE", value_name = "PERCENT")]
    #[arg(default_value_t = Self::DEFAULT.leave_spot_above, value_parser = parse_percent)]
    pub leave_spot_above: u32,

    /// Read no prices and follow the tags alone, for where the Pricing API cannot be reached
    #[arg(long, env = "MINION_MANAGER_IGNORE_PRICES", value_parser = parse_switch)]
    pub ignore_prices: bool,

    /// How often spot prices are read
    #[arg(long, env = "MINION_MANAGER_PRICE_REFRESH_INTERVAL", value_name = "DURATION")]
    #[arg(default_value = "5m", value_parser = parse_duration)]
    pub price_refresh_interval: SignedDuration,

    /// How long a new node must stay Ready before pods are moved to it
    #[arg(long, env = "MINION_MANAGER_NODE_SETTLE_TIME", value_name = "DURATION")]
    #[arg(default_value = "20s", value_parser = parse_duration)]
    pub node_settle_time: SignedDuration,

    /// How long an old node keeps running for load balancers: after the new one is usable, and after its exclusion from
    /// those that Kubernetes manages
    #[arg(long, env = "MINION_MANAGER_LOAD_BALANCER_DRAIN_TIME", value_name = "DURATION")]
    #[arg(default_value = "60s", value_parser = parse_duration)]
    pub load_balancer_drain_time: SignedDuration,

    /// How long a new node has to become usable before the replacement is undone
    #[arg(long, env = "MINION_MANAGER_JOIN_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "10m", value_parser = parse_duration)]
    pub join_timeout: SignedDuration,

    /// How long a drain may take before the node is uncordoned
    #[arg(long, env = "MINION_MANAGER_DRAIN_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "15m", value_parser = parse_duration)]
    pub drain_timeout: SignedDuration,

    /// How long to wait after a failed replacement or drain; it doubles, up to an hour
    #[arg(long, env = "MINION_MANAGER_RETRY_AFTER", value_name = "DURATION")]
    #[arg(default_value = "1m", value_parser = parse_duration)]
    pub retry_after: SignedDuration,

    /// How long spot launches may fail before the group launches on-demand, or "never"
    #[arg(long, env = "MINION_MANAGER_FALLBACK_AFTER", value_name = "DURATION", default_value = "0s")]
    pub fallback_after: Patience,

    /// How long a group may stay below its desired capacity before its launches count as failed
    #[arg(long, env = "MINION_MANAGER_LAUNCH_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "5m", value_parser = parse_duration)]
    pub launch_timeout: SignedDuration,

    /// How long to wait before spot is tried again; it doubles while attempts fail, up to 10 minutes (15 after six hours)
    #[arg(long, env = "MINION_MANAGER_SPOT_RETRY_AFTER", value_name = "DURATION")]
    #[arg(default_value = "2m", value_parser = parse_duration)]
    pub spot_retry_after: SignedDuration,

    /// How long a group's first spot node must run before its other nodes are replaced
    #[arg(long, env = "MINION_MANAGER_SPOT_SOAK_TIME", value_name = "DURATION")]
    #[arg(default_value = "5m", value_parser = parse_duration)]
    pub spot_soak_time: SignedDuration,

    /// How many nodes of one group are replaced at once: a number, or a percentage of the group
    #[arg(long, env = "MINION_MANAGER_MAX_SURGE", value_name = "AMOUNT", default_value = "1")]
    pub max_surge: Amount,

    /// How many nodes are replaced at once in the whole cluster [default: 10% of the nodes, from 5 to 20]
    #[arg(long, env = "MINION_MANAGER_MAX_CONCURRENT", value_name = "AMOUNT")]
    pub max_concurrent: Option<Amount>,

    /// Also manage control-plane groups, one node at a time
    #[arg(long, env = "MINION_MANAGER_MANAGE_CONTROL_PLANE", value_parser = parse_switch)]
    pub manage_control_plane: bool,

    /// Do not add the lifecycle hook that delays a termination by AWS until the node is drained
    #[arg(long, env = "MINION_MANAGER_NO_DRAIN_HOOK", value_parser = parse_switch)]
    pub no_drain_hook: bool,
}

impl Settings {
    pub const DEFAULT: Self = Self {
        refresh_interval_seconds: 30,
        events_only: false,
        enter_spot_at: 80,
        leave_spot_above: 90,
        ignore_prices: false,
        price_refresh_interval: minutes(5),
        node_settle_time: seconds(20),
        load_balancer_drain_time: seconds(60),
        join_timeout: minutes(10),
        drain_timeout: minutes(15),
        retry_after: minutes(1),
        fallback_after: Patience::For(SignedDuration::ZERO),
        launch_timeout: minutes(5),
        spot_retry_after: minutes(2),
        spot_soak_time: minutes(5),
        max_surge: Amount::Count(1),
        max_concurrent: None,
        manage_control_plane: false,
        no_drain_hook: false,
    };

    pub fn refresh_interval(&self) -> SignedDuration {
        seconds(self.refresh_interval_seconds.into())
    }

    /// Flags that are each readable but make no sense together.
    pub fn validate(&self) -> Result<(), &'static str> {
        if self.enter_spot_at > self.leave_spot_above {
            Err("--enter-spot-at is above --leave-spot-above, so groups would switch back and forth: lower it")
        } else if self.join_timeout <= self.node_settle_time {
            Err("--join-timeout is not above --node-settle-time, so no node could join in time: raise it")
        } else if self.drain_timeout.is_zero() || self.launch_timeout.is_zero() {
            Err("--drain-timeout and --launch-timeout must be above zero")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    #[test]
    fn the_flags_default_to_the_default_settings() {
        let matches = Settings::augment_args(Command::new("test")).get_matches_from(["test"]);
        assert_eq!(Settings::from_arg_matches(&matches).unwrap(), Settings::DEFAULT);
    }
}

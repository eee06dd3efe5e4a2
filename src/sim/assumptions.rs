//! What the simulation takes the world to be like: how long things take, and what AWS does where that is not known.

/// Seconds since the simulation began.
pub type Seconds = i64;

/// How long things take, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// From launch to `InService`.
    pub boot: Seconds,
    /// From launch to a Ready node.
    pub join: Seconds,
    pub pod_start: Seconds,
    pub pod_stop: Seconds,
    pub volume_detach: Seconds,
    /// From an instance's stop until its group and the cluster forget it.
    pub vanish: Seconds,
    /// Until a failed launch is tried again.
    pub retry: Seconds,
}

impl Default for Timings {
    fn default() -> Self {
        Self { boot: 30, join: 120, pod_start: 5, pod_stop: 30, volume_detach: 10, vanish: 5, retry: 60 }
    }
}

/// What is not known of AWS.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Scale-in protection holds back a mixed group's own replacement of nodes.
    pub protection_holds: bool,
    /// It launches the replacement even if protection will keep it from terminating anything.
    pub launches_despite_protection: bool,
    /// How long a mixed group puts up with a fleet that differs from its split.
    pub split_patience: Seconds,
    /// How long a surplus lasts before the group scales in.
    pub scale_in_delay: Seconds,
    /// An instance in standby still counts for its zone, so that its replacement lands elsewhere.
    pub standby_fills_zone: bool,
    pub standby_can_be_protected: bool,
    /// An on-demand instance in standby still counts towards the split. Not a default, since no order of writes helps.
    pub standby_fills_split: bool,
    /// Standby is refused at min even without a decrement. Not a default either: such a group could never change.
    pub standby_needs_room: bool,
    /// Launch settings cannot be changed during an instance refresh.
    pub refresh_locks_settings: bool,
    /// How long `EnteringStandby` lasts, and `Pending` after an exit from standby.
    pub standby_delay: Seconds,
    /// How soon after a change a failing group tries again; None if the change makes no difference.
    pub retry_after_change: Option<Seconds>,
    /// The most by which a read of a group lags behind the group.
    pub read_lag: Seconds,
    /// How long EC2 does not list a new instance.
    pub ec2_lag: Seconds,
    /// A spot launch fails without a scaling activity.
    pub fails_silently: bool,
}

impl Default for Quirks {
    fn default() -> Self {
        Self {
            protection_holds: false,
            launches_despite_protection: true,
            standby_fills_split: false,
            standby_needs_room: false,
            refresh_locks_settings: true,
            split_patience: 10,
            scale_in_delay: 0,
            standby_fills_zone: false,
            standby_can_be_protected: false,
            standby_delay: 2,
            retry_after_change: None,
            read_lag: 3,
            ec2_lag: 4,
            fails_silently: false,
        }
    }
}

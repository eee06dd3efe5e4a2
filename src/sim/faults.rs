//! What goes wrong between the daemon and the world.

use super::{Happening, Seconds, State};
use crate::model::{Fault, FaultKind};

/// How long a call hangs before it times out.
const HANG: Seconds = 20;

/// The chances are for each call.
pub struct Faults {
    pub rng: fastrand::Rng,
    pub throttle: f32,
    pub hang: f32,
    pub lose_reply: f32,
    /// Before or after a write.
    pub crash: f32,
    pub crash_at: Option<CrashPoint>,
    /// Every process dies after its first write to a group.
    pub crash_loop: bool,
    pub api_server_down_until: Seconds,
    pub prices_unreachable: bool,
    pub aws_writes_denied: bool,
    /// The writes that the daemon has tried, to AWS and to Kubernetes.
    pub writes: u32,
    /// The daemon is dead, and nothing more of its pass gets out.
    pub(super) crashed: bool,
}

/// Around the write of this number, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CrashPoint {
    Before(u32),
    After(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Aws,
    Kubernetes,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            rng: fastrand::Rng::with_seed(0),
            throttle: 0.0,
            hang: 0.0,
            lose_reply: 0.0,
            crash: 0.0,
            crash_at: None,
            crash_loop: false,
            api_server_down_until: 0,
            prices_unreachable: false,
            aws_writes_denied: false,
            writes: 0,
            crashed: false,
        }
    }
}

impl State {
    fn strikes(&mut self, chance: f32) -> bool {
        chance > 0.0 && self.faults.rng.f32() < chance
    }

    fn fail(&mut self, what: &'static str) -> Result<(), Fault> {
        self.tell(Happening::Fault(what));
        Err(Fault::new(FaultKind::Transient, what))
    }

    fn crash_if_due(&mut self, point: CrashPoint) -> Result<(), Fault> {
        if self.faults.crash_at == Some(point) || self.strikes(self.faults.crash) {
            self.faults.crashed = true;
            return self.fail("the daemon crashes");
        }
        Ok(())
    }

    /// Whether a call gets through.
    pub(super) fn admit(&mut self, api: Api) -> Result<(), Fault> {
        self.calls += u64::from(api == Api::Aws);
        if self.faults.crashed {
            Err(Fault::new(FaultKind::NotLeader, "the daemon is dead"))
        } else if api == Api::Kubernetes && self.now < self.faults.api_server_down_until {
            self.fail("the API server is away")
        } else if self.strikes(self.faults.throttle) {
            self.fail("a call is throttled")
        } else if self.strikes(self.faults.hang) {
            self.advance_to(self.now + HANG);
            self.fail("a call hangs")
        } else {
            Ok(())
        }
    }

    /// Makes a write, with all that can go wrong around it. The world answers at once.
    pub(super) fn write<T>(&mut self, api: Api, write: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.admit(api)?;
        if api == Api::Aws && self.faults.aws_writes_denied {
            return Err(Fault::new(FaultKind::Denied, "the right to write is missing"));
        }
        let number = self.faults.writes;
        self.faults.writes += 1;
        self.crash_if_due(CrashPoint::Before(number))?;
        let result = write(self);
        self.crash_if_due(CrashPoint::After(number))?;
        if self.strikes(self.faults.lose_reply) {
            self.fail("a reply is lost")?;
        }
        result
    }
}

//! What callers of the library may rely on, and a change of a private field or a new method could take away unnoticed.

use minion_manager::{
    reconcile::Clock,
    sim::{State, World},
};

#[test]
fn a_clock_can_be_a_trait_object() {
    let clock: Box<dyn Clock> = Box::new(World::default());
    assert_eq!(clock.now(), State::timestamp(0));
}

#[cfg(feature = "live")]
const _: fn() = || {
    fn is_unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    is_unwind_safe::<minion_manager::telemetry::Events>();
};

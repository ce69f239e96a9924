//! The time, on a machine whose clock may jump.
//!
//! Nothing shows whether a jump is a fault or its repair. Until one has lasted there are two
//! candidates: the system's time, and what it would be without the jump. Deleting goes by the
//! earlier and everything else by the later, so that a record never looks older than it is.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tracebaton_model::Timestamp;

/// A smaller step is simply followed.
const JUMP: Duration = Duration::from_secs(60);
const BELIEVED_AFTER: Duration = Duration::from_secs(3600);

static CLOCK: Mutex<Option<Clock>> = Mutex::new(None);

struct Clock {
    /// The last reading that was believed.
    believed: (Instant, Timestamp),
    doubted_since: Option<Instant>,
}

pub fn now() -> Timestamp {
    candidates().1
}

/// A time that has surely come.
pub fn earliest_now() -> Timestamp {
    candidates().0
}

/// The earlier, then the later.
fn candidates() -> (Timestamp, Timestamp) {
    let mut clock = CLOCK.lock();
    let reading @ (instant, system) = (Instant::now(), SystemTime::now().into());
    let clock = clock.get_or_insert(Clock { believed: reading, doubted_since: None });
    let steady = clock.believed.1 + (instant - clock.believed.0);
    let (earlier, later) = (steady.min(system), steady.max(system));
    let doubt = clock.doubted_since.map(|since| instant - since);
    if later.since(earlier) < JUMP || doubt.is_some_and(|doubt| doubt >= BELIEVED_AFTER) {
        *clock = Clock { believed: reading, doubted_since: None };
        return (system, system);
    }
    if doubt.is_none() {
        clock.doubted_since = Some(instant);
        tracing::warn!(
            "the clock jumped from {steady} to {system}; retention counts that once it has lasted an hour"
        );
    }
    (earlier, later)
}

//! Keeps threads out of NVIDIA's libraries while the process exits, since their exit handlers free their
//! state.

use crate::{Error, Result};
use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long an exit waits for the calls that are under way.
const PATIENCE: Duration = Duration::from_secs(10);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
static CALLS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// While this value lives, the process's exit waits for it.
pub(crate) struct Inside(());

impl Inside {
    /// A nested call is never refused, so that the outer one can finish in good order.
    #[inline]
    pub(crate) fn enter() -> Result<Self> {
        let inside = Self(());
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            THREADS_INSIDE.fetch_add(1, SeqCst);
            if IS_EXITING.load(SeqCst) {
                return Err(Error::unavailable("CUDA", "the process is exiting"));
            }
        }
        Ok(inside)
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) > 1 {
            return;
        }
        THREADS_INSIDE.fetch_sub(1, SeqCst);
        // Exit handlers run in reverse order, and NVIDIA's libraries add theirs as they start up. To stay
        // ahead of those, ours is added again at ever longer intervals.
        if (CALLS.fetch_add(1, Relaxed) + 1).is_power_of_two() {
            watch();
        }
    }
}

/// Puts our exit handler ahead of all that the libraries have added so far.
pub(crate) fn watch() {
    extern "C" fn drain() {
        // A forked child has none of the threads that are counted.
        if IS_EXITING.swap(true, SeqCst) || super::primary::has_forked() {
            return;
        }
        let (start, own) = (Instant::now(), usize::from(DEPTH.get() > 0));
        while THREADS_INSIDE.load(SeqCst) > own && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    // Windows has ended all other threads before a library is torn down.
    if cfg!(unix) && !IS_EXITING.load(Relaxed) {
        // SAFETY: the handler does not unwind, and touches only values without a destructor.
        unsafe { libc::atexit(drain) };
    }
}

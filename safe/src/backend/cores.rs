//! The threads of the CPU's work. They are rayon's, whose global pool has no workers after a fork.

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::OnceLock;

/// The first process to call this is taken to have the workers of the global pool.
pub(crate) fn first_process() -> u32 {
    static FIRST: OnceLock<u32> = OnceLock::new();
    *FIRST.get_or_init(std::process::id)
}

/// Runs `work` where rayon's calls find workers. Every such call is made through this.
pub(crate) fn with_workers<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let has_workers = rayon::current_thread_index().is_some() || first_process() == std::process::id();
    match (!has_workers).then(pool_of_child).flatten() {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

pub(crate) fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    with_workers(|| rayon::join(a, b))
}

/// A pool is never dropped, since a child that inherits one cannot stop its workers.
fn pool_of_child() -> Option<&'static ThreadPool> {
    static LATEST: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let (mut latest, process) = (LATEST.lock(), std::process::id());
    if latest.is_none_or(|(owner, _)| owner != process) {
        *latest = Some((process, Box::leak(Box::new(ThreadPoolBuilder::new().build().ok()?))));
    }
    latest.map(|(_, pool)| pool)
}

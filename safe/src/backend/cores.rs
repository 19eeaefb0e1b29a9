//! The threads of the CPU's work. They are rayon's, whose global pool has no workers after a fork.

use crate::Result;
use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::OnceLock;

/// The id of the first process that called this. That process is assumed to own the global pool's workers.
pub(crate) fn first_process() -> u32 {
    static FIRST: OnceLock<u32> = OnceLock::new();
    *FIRST.get_or_init(std::process::id)
}

/// Runs `work` where rayon's calls find workers. Every such call is made through this.
pub(crate) fn with_workers<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    install(Box::new(work))
}

pub(crate) fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    join_tasks(Box::new(a), Box::new(b))
}

/// Calls `work` with each item, on all cores. Each item should be enough work to wake a thread for.
pub(crate) fn try_for_each<I: ExactSizeIterator + Send>(
    items: I,
    work: impl Fn(I::Item) -> Result<()> + Sync,
) -> Result<()> {
    let (count, items) = (items.len(), Mutex::new(items));
    let next = || items.lock().next();
    on_threads(count, &|| std::iter::from_fn(next).try_for_each(&work))
}

/// Calls `work` once on each of up to `most` threads.
pub(crate) fn on_threads(most: usize, work: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    if most <= 1 {
        return work();
    }
    with_workers(|| (0..most.min(rayon::current_num_threads())).into_par_iter().try_for_each(|_| work()))
}

/// Closures are boxed because rayon is monomorphised for each closure type, which would be a sixth of the
/// library's machine code.
type Task<'a, R> = Box<dyn FnOnce() -> R + Send + 'a>;

fn install<R: Send>(task: Task<'_, R>) -> R {
    let has_workers = rayon::current_thread_index().is_some() || first_process() == std::process::id();
    match (!has_workers).then(pool_of_child).flatten() {
        Some(pool) => pool.install(task),
        None => task(),
    }
}

fn join_tasks<A: Send, B: Send>(a: Task<'_, A>, b: Task<'_, B>) -> (A, B) {
    with_workers(|| rayon::join(a, b))
}

/// The pool of a forked process. It is never dropped, since a child that inherits it cannot stop its workers.
fn pool_of_child() -> Option<&'static ThreadPool> {
    static LATEST: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let (mut latest, process) = (LATEST.lock(), std::process::id());
    if latest.is_none_or(|(owner, _)| owner != process) {
        *latest = Some((process, Box::leak(Box::new(ThreadPoolBuilder::new().build().ok()?))));
    }
    latest.map(|(_, pool)| pool)
}

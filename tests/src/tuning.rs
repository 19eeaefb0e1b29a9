//! Runs work under a changed tuning table.

use cusafe::__internals::override_tuning;

pub type Tuning = &'static [(&'static str, usize)];

/// # Safety
/// The values suit the kernels that `work` launches.
pub unsafe fn tuned<R>(parts: &[Tuning], work: impl FnOnce() -> R) -> R {
    let values = parts.concat().into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    // SAFETY: as the caller promises.
    unsafe { override_tuning(values) };
    let outcome = work();
    // SAFETY: this restores the table.
    unsafe { override_tuning(Vec::new()) };
    outcome
}

//! Compiles and loads our kernels, and remembers those that a card refuses.

use super::{Kernel, Launcher, distinct};
use crate::backend::gpu::card::described_architecture;
use crate::cuda::{Context, Module, Source, compiler_version};
use crate::types::error::has_status;
use crate::{Error, Result};
use cuda_sys::CUresult;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// Whether this error says that a kernel does not suit the card or its compiler. Such an error leaves the
/// context usable and, unlike a lack of memory, would recur on every retry.
pub(crate) fn is_refusal(error: &Error) -> bool {
    const STATUSES: [CUresult; 11] = [
        CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
        CUresult::CUDA_ERROR_INVALID_VALUE,
        CUresult::CUDA_ERROR_INVALID_IMAGE,
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU,
        CUresult::CUDA_ERROR_INVALID_PTX,
        CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
        CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED,
        CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
        CUresult::CUDA_ERROR_NOT_SUPPORTED,
        CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE,
    ];
    match error {
        Error::Compile { .. } => true,
        Error::Cuda { cause } => STATUSES.iter().any(|&status| has_status(cause, status)),
        _ => false,
    }
}

impl Kernel {
    pub(crate) fn is_loaded(self, context: &Context) -> bool {
        context.has_builtin(self.key)
    }

    pub(crate) fn load(self, context: &Context) -> Result<Module> {
        let Some((name, ptx)) = self.precompiled() else {
            let loaded =
                context.builtin_module(self.key, || runnable_source(self.key.file, self.source(), context));
            return loaded.inspect_err(|error| self.note_failure(context, error));
        };
        let committed = || Ok(Source::ptx(name, ptx));
        let compiled = || match compiler_version(context.settings(), context.properties().architecture) {
            Ok(_) => runnable_source(self.key.file, self.source(), context),
            Err(_) => committed(),
        };
        match context.builtin_module(self.key, compiled) {
            Err(error) if is_refusal(&error) => {
                tracing::warn!(
                    "{context} cannot run {self:?}, so the PTX that comes with cusafe is used: {error}"
                );
                context.builtin_module(self.key, committed)
            }
            outcome => outcome,
        }
    }

    /// If `error` is a refusal, the kernel is not tried on this card again. A precompiled kernel is
    /// always tried, since every route needs it.
    pub(super) fn note_failure(self, context: &Context, error: &Error) {
        if is_refusal(error) && self.precompiled().is_none() && context.refuse_builtin(self.key, error) {
            tracing::warn!("{context} cannot run {self:?}, so a slower route takes its place: {error}");
        }
    }
}

/// Returns `source`, unless a test substitutes an older architecture for the card's. Then it returns PTX for
/// that architecture, which the driver compiles.
pub(crate) fn runnable_source(name: &str, source: Source, context: &Context) -> Result<Source> {
    match described_architecture().filter(|&older| older < context.properties().architecture) {
        Some(older) => Ok(Source::ptx(name, String::from_utf8_lossy(source.compile_to_ptx(older)?.bytes()))),
        None => Ok(source),
    }
}

impl Launcher<'_> {
    /// Loads the kernels of a plan that has several. They then compile side by side, and a refusal comes
    /// before the operation has overwritten anything.
    pub(crate) fn load_all(self, kernels: impl IntoIterator<Item = Kernel>) -> Result<()> {
        let context = self.context();
        let missing = distinct(kernels.into_iter().filter(|&kernel| !kernel.is_loaded(context)));
        on_all_cores(&missing, |kernel| kernel.load(context).map(drop))
    }
}

/// Calls `work` on each kernel, and stops soon after the first error.
pub(crate) fn on_all_cores<K: Copy + Sync>(
    kernels: &[K],
    work: impl Fn(K) -> Result<()> + Sync,
) -> Result<()> {
    /// The compiler recurses deeply.
    const STACK_BYTES: usize = 16 << 20;
    if kernels.is_empty() {
        return Ok(());
    }
    let next = AtomicUsize::new(0);
    let take_turns = || {
        while let Some(&kernel) = kernels.get(next.fetch_add(1, Relaxed)) {
            work(kernel).inspect_err(|_| next.store(kernels.len(), Relaxed))?;
        }
        Ok(())
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(kernels.len());
    thread::scope(|scope| {
        // If the system refuses a thread, the others take its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take_turns).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own_outcome = take_turns();
        let outcomes = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        outcomes.fold(own_outcome, Result::and)
    })
}

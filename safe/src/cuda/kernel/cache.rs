//! The modules that one GPU keeps loaded.

use super::module::{Function, Loaded, Module};
use super::source::{Digest, Source};
use crate::cuda::Context;
use crate::types::DType;
use crate::types::error::AtCaller;
use crate::{Error, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Names one of the library's own modules, which is quicker than digesting its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BuiltinKey {
    pub(crate) file: &'static str,
    pub(crate) dtype: DType,
    pub(crate) parameters: [u32; 18],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Builtin(BuiltinKey),
    Source(Digest),
}

/// Locked while its module compiles, so that other threads wait for that one module alone.
type Slot = Arc<Mutex<Option<Arc<Loaded>>>>;

#[derive(Default)]
pub(crate) struct ModuleCache(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    /// Each slot, with the value of `clock` at its last use.
    by_key: FxHashMap<Key, (Slot, u64)>,
    clock: u64,
    /// The library's own modules that this GPU cannot run, each with the reason.
    refused: FxHashMap<BuiltinKey, Error>,
}

impl ModuleCache {
    fn slot(&self, key: Key) -> Slot {
        let Slots { by_key, clock, .. } = &mut *self.0.lock();
        *clock += 1;
        let (slot, used) = by_key.entry(key).or_default();
        *used = *clock;
        slot.clone()
    }

    /// Unloads the least recently used modules that nothing holds, down to `most`.
    fn shrink_to(&self, most: usize) {
        let mut slots = self.0.lock();
        let is_unused = |slot: &Slot| {
            Arc::strong_count(slot) == 1
                && slot.lock().as_ref().is_none_or(|loaded| Arc::strong_count(loaded) == 1)
        };
        let mut unused: Vec<_> = slots
            .by_key
            .iter()
            .filter(|(_, (slot, _))| is_unused(slot))
            .map(|(key, (_, used))| (*key, *used))
            .collect();
        unused.sort_by_key(|&(_, used)| used);
        unused.truncate(slots.by_key.len().saturating_sub(most));
        let evicted: Vec<_> = unused.iter().filter_map(|(key, _)| slots.by_key.remove(key)).collect();
        // Unloading waits for the GPU, which must not hold up other lookups.
        drop(slots);
        drop(evicted);
    }
}

impl Context {
    /// The module for `source`: from this GPU's cache, else the disk cache, else the compiler.
    ///
    /// # Errors
    /// [`Compile`](crate::Error::Compile), with the compiler's log, if the source is wrong. It also fails if
    /// no compiler is found.
    #[track_caller]
    pub fn module(&self, source: &Source) -> Result<Module> {
        self.cached(Key::Source(source.identity().0), || Loaded::new(self, source)).at_caller()
    }

    /// As `module`, but a miss builds `substitute()`. The module is still cached under `source`.
    pub(crate) fn module_from(
        &self,
        source: &Source,
        substitute: impl FnOnce() -> Result<Source>,
    ) -> Result<Module> {
        self.cached(Key::Source(source.identity().0), || Loaded::new(self, &substitute()?))
    }

    /// The kernel `name` in the [module](Self::module) for `source`.
    ///
    /// # Errors
    /// As for [`module`](Self::module), and [`InvalidArgument`](crate::Error::InvalidArgument) if the source
    /// has no kernel of that name.
    #[track_caller]
    pub fn function(&self, source: &Source, name: &str) -> Result<Function> {
        self.module(source)?.function(name)
    }

    pub(crate) fn builtin_module(
        &self,
        key: BuiltinKey,
        source: impl FnOnce() -> Result<Source>,
    ) -> Result<Module> {
        self.cached(Key::Builtin(key), || {
            let refusal = self.0.modules.0.lock().refused.get(&key).cloned();
            refusal.map_or_else(|| Loaded::new(self, &source()?), Err)
        })
    }

    /// Whether this module is loaded now. It does not wait for one that is being compiled.
    pub(crate) fn has_builtin(&self, key: BuiltinKey) -> bool {
        let slots = self.0.modules.0.lock();
        let slot = slots.by_key.get(&Key::Builtin(key));
        slot.is_some_and(|(slot, _)| slot.try_lock().is_some_and(|loaded| loaded.is_some()))
    }

    /// Makes each later request for this module fail at once with `reason`. Gives whether that is new.
    pub(crate) fn refuse_builtin(&self, key: BuiltinKey, reason: &Error) -> bool {
        let mut slots = self.0.modules.0.lock();
        let is_new = slots.refused.insert(key, reason.clone()).is_none();
        let evicted = slots.by_key.remove(&Key::Builtin(key));
        // Unloading waits for the GPU, which must not hold up other lookups.
        drop(slots);
        drop(evicted);
        is_new
    }

    fn cached(&self, key: Key, load: impl FnOnce() -> Result<Loaded>) -> Result<Module> {
        let slot = self.0.modules.slot(key);
        let mut held = slot.lock();
        if let Some(loaded) = &*held {
            return Ok(Module::new(self, loaded.clone()));
        }
        let module = load().map(|loaded| Module::new(self, held.insert(Arc::new(loaded)).clone()));
        drop(held);
        self.0.modules.shrink_to(self.settings().max_modules());
        module
    }
}

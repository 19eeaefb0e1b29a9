//! The modules that one GPU keeps loaded.

use super::module::{Function, Loaded, Module};
use super::source::{Digest, Source};
use crate::Result;
use crate::cuda::Context;
use crate::types::element::Kind;
use crate::types::error::AtCaller;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

/// Names one of the library's own modules, which is quicker than digesting its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BuiltinKey {
    pub(crate) file: &'static str,
    pub(crate) kind: Kind,
    pub(crate) parameters: [u32; 16],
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
    /// Each with the clock's reading at its last use.
    by_key: HashMap<Key, (Slot, u64)>,
    clock: u64,
}

impl ModuleCache {
    fn slot(&self, key: Key) -> Slot {
        let Slots { by_key, clock } = &mut *self.0.lock();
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

    /// The kernel `name` in the [module](Self::module) for `source`.
    ///
    /// # Errors
    /// As for [`module`](Self::module), and [`InvalidArgument`](crate::Error::InvalidArgument) if the source
    /// has no kernel of that name.
    #[track_caller]
    pub fn function(&self, source: &Source, name: &str) -> Result<Function> {
        self.module(source)?.function(name)
    }

    pub(crate) fn builtin_module(&self, key: BuiltinKey, source: impl FnOnce() -> Source) -> Result<Module> {
        self.cached(Key::Builtin(key), || Loaded::new(self, &source()))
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

//! Words of pinned memory that a kernel sets when a matrix fails.
//!
//! Success then costs the host one read after a wait, with no clearing launch and no copy.

use super::Context;
use super::pinned::Pinned;
use crate::Result;
use cuda_sys::CUdeviceptr;
use parking_lot::Mutex;

const WORDS_A_PAGE: usize = 1024;

#[derive(Default)]
pub(super) struct FailureFlags(Mutex<Store>);

#[derive(Default)]
struct Store {
    pages: Vec<Pinned>,
    free: Vec<Word>,
}

#[derive(Clone, Copy)]
struct Word {
    host: *mut u32,
    device: CUdeviceptr,
}

// SAFETY: a word has one holder on the host, and its page lives as long as the context.
unsafe impl Send for Word {}
// SAFETY: a shared word is only read.
unsafe impl Sync for Word {}

/// One flag word in pinned memory. Words are reused, and a kernel of the previous holder may still set this
/// one. So it can report a failure that did not happen, but it never hides one.
pub(crate) struct FailureFlag {
    word: Word,
    context: Context,
}

impl FailureFlag {
    pub(crate) fn new(context: &Context) -> Result<Self> {
        let mut store = context.0.failure_flags.0.lock();
        let word = loop {
            if let Some(word) = store.free.pop() {
                break word;
            }
            let page = Pinned::new(&context.0.primary, WORDS_A_PAGE * 4)?;
            let (host, mut device) = (page.start.as_ptr().cast::<u32>(), 0);
            context.0.primary.enter(|| {
                // SAFETY: the out-pointer is valid, and the page was allocated as mapped.
                Ok(unsafe { cuda_sys::cuMemHostGetDevicePointer_v2(&mut device, host.cast(), 0) }?)
            })?;
            store.free.extend(
                (0..WORDS_A_PAGE)
                    .map(|at| Word { host: host.wrapping_add(at), device: device + 4 * at as u64 }),
            );
            store.pages.push(page);
        };
        // SAFETY: the word is in a live page. The access is volatile, as for any device-shared memory.
        unsafe { word.host.write_volatile(0) };
        Ok(Self { word, context: context.clone() })
    }

    pub(crate) fn address(&self) -> CUdeviceptr {
        self.word.device
    }

    /// The answer is valid once the kernels that were given the address have ended.
    pub(crate) fn is_set(&self) -> bool {
        // SAFETY: as in `new`.
        unsafe { self.word.host.read_volatile() != 0 }
    }
}

impl Drop for FailureFlag {
    fn drop(&mut self) {
        self.context.0.failure_flags.0.lock().free.push(self.word);
    }
}

//! Work that is repeated holds no more of the host's heap or of the driver's objects than it did at first.
//!
//! The soak sees the whole process, with NVIDIA's libraries in it. This sees cusafe's own share, to the byte.

use crate::{SCENARIOS, open_devices};
use cusafe::Result;
use cusafe_tests::child::in_child;
use cusafe_tests::fake;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

const ROUNDS: usize = 20;

struct CountingAllocator {
    live_bytes: AtomicUsize,
}

#[global_allocator]
static HEAP: CountingAllocator = CountingAllocator { live_bytes: AtomicUsize::new(0) };

/// The main thread is the test harness. On a busy machine, it does its bookkeeping in the middle of a test.
fn counted_bytes(layout: Layout) -> usize {
    thread_local! {
        // SAFETY: neither call takes an argument.
        static IS_HARNESS: bool = unsafe { libc::gettid() == libc::getpid() };
    }
    if IS_HARNESS.with(|&is_harness| is_harness) { 0 } else { layout.size() }
}

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.live_bytes.fetch_add(counted_bytes(layout), Ordering::Relaxed);
        // SAFETY: the caller makes the same promises to us.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.live_bytes.fetch_sub(counted_bytes(layout), Ordering::Relaxed);
        // SAFETY: the caller makes the same promises to us.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn repeat_each_scenario(root: &str) {
    in_child(&[("CUSAFE_CUDA_ROOT", root)], || {
        assert_eq!(counted_bytes(Layout::new::<u8>()), 1, "this thread is not counted");
        // faer keeps a buffer for each thread that has multiplied matrices, and which of several workers does
        // that in a given round is chance. So this thread is the only worker.
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
        let devices = open_devices()?;
        for (index, scenario) in SCENARIOS.iter().enumerate() {
            let levels_after = |rounds: usize| -> Result<_> {
                (0..rounds).try_for_each(|_| scenario(&devices))?;
                Ok((HEAP.live_bytes.load(Ordering::Relaxed), fake::alive()))
            };
            // The first rounds load the kernels, make the handles and fill the caches.
            let early = levels_after(2)?;
            assert_eq!(levels_after(ROUNDS)?, early, "scenario {index} grows");
        }
        Ok(())
    });
}

#[test]
fn nothing_grows_on_the_vendors_route() {
    repeat_each_scenario(&fake::root(&[]));
}

#[test]
#[cfg(feature = "toolkit")]
fn nothing_grows_on_our_route() {
    repeat_each_scenario(&crate::root_with_nvrtc());
}

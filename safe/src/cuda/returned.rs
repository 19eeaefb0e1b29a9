//! Memory that another library has handed back, and that its streams may still be using.
//!
//! Those streams are unknown, so only a wait for the whole GPU shows that they have finished. The other
//! library hands memory back whenever it likes, even while it captures a graph, which such a wait would
//! break. So the memory is kept until one of our own calls waits for the GPU.

use parking_lot::Mutex;

/// Whatever keeps some memory alive, with the number of its GPU.
type Returned = (usize, Box<dyn Send>);

static RETURNED: Mutex<Vec<Returned>> = Mutex::new(Vec::new());

/// Drops `owner` after the next wait for the whole of that GPU. It calls no driver function.
#[cfg(feature = "dlpack")]
pub(crate) fn drop_after_next_wait(ordinal: usize, owner: Box<dyn Send>) {
    RETURNED.lock().push((ordinal, owner));
}

pub(super) fn has_any(ordinal: usize) -> bool {
    RETURNED.lock().iter().any(|returned| returned.0 == ordinal)
}

/// Runs `wait`, which waits for the whole GPU, and then drops what was returned before it began.
pub(super) fn drop_after<E>(ordinal: usize, wait: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
    let earlier: Vec<_> = RETURNED.lock().extract_if(.., |returned| returned.0 == ordinal).collect();
    let outcome = wait();
    if outcome.is_err() {
        RETURNED.lock().extend(earlier);
    }
    outcome
}

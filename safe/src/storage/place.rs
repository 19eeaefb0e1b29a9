//! Where memory lives, and how it is allocated there.

use super::Span;
use crate::Result;
use crate::cuda::{Allocation, Stream};
use crate::settings::Route;

#[derive(Clone)]
pub(crate) enum Place {
    #[cfg(feature = "cpu")]
    Host,
    Gpu(Gpu),
}

/// A stream of a GPU, and the route that linear algebra takes on it.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub(crate) stream: Stream,
    pub(crate) route: Route,
}

impl Place {
    /// The host, unless the library was built without its CPU backend.
    pub(crate) fn host() -> Result<Self> {
        #[cfg(feature = "cpu")]
        return Ok(Self::Host);
        #[cfg(not(feature = "cpu"))]
        Err(crate::Error::unavailable("the CPU backend", "cusafe was built without its `cpu` feature"))
    }

    #[inline]
    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        match self {
            #[cfg(feature = "cpu")]
            Self::Host => None,
            Self::Gpu(gpu) => Some(gpu),
        }
    }

    /// The host has no stream.
    #[inline]
    pub(crate) fn stream(&self) -> Option<&Stream> {
        self.gpu().map(|gpu| &gpu.stream)
    }

    /// Unless `is_zeroed`, memory on a GPU holds whatever was there before.
    pub(super) fn allocate(&self, bytes: usize, is_zeroed: bool) -> Result<Span> {
        let Some(stream) = self.stream() else { return self.allocate_on_host(bytes) };
        let allocation = Allocation::new(stream, bytes)?;
        let address = allocation.address();
        if is_zeroed && bytes > 0 {
            // SAFETY: these are the new allocation's bytes, and this stream is its home.
            stream.enqueue(&[], |scope| unsafe { scope.clear(address, bytes) })?;
        }
        // SAFETY: the allocation owns these bytes, and its home is this place's stream.
        Ok(unsafe { Span::new(self, address as *mut u8, bytes, allocation) })
    }

    fn allocate_on_host(&self, bytes: usize) -> Result<Span> {
        // A cache line, which also suits the widest vectors.
        const ALIGNMENT: usize = 64;
        let mut block = super::zeroed_vec::<u8>(bytes.saturating_add(ALIGNMENT))?;
        let start = block.as_mut_ptr();
        let padding = start.addr().wrapping_neg() % ALIGNMENT;
        // SAFETY: the aligned range is inside the vector's zeros, which do not move when it does.
        Ok(unsafe { Span::new(self, start.add(padding), bytes, block) })
    }
}

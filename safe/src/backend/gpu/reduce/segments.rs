//! The limits of `segments.cuh`, which copies short segments of global memory into shared memory.

use crate::types::DType;

pub(crate) const THREADS: usize = 256;

/// The most elements that a block copies.
pub(crate) fn most_copied(dtype: DType) -> usize {
    THREADS * 64 / dtype.size()
}

/// The elements from one segment to the next in shared memory.
pub(crate) fn pitch(len: usize) -> usize {
    len | 1
}

//! The tuning of reductions. A run is `len` elements that lie `stride` apart.

use crate::backend::gpu::card::Tunable::*;
use crate::backend::gpu::card::{Card, words};
use crate::types::DType;

/// The fewest neighbouring bytes that the threads of a reduction read together.
const LEAST_BYTES_ABREAST: usize = 64;
impl Card {
    /// The most inputs of this size that one thread folds.
    pub(super) fn most_folded_by_thread(&self, len: usize, stride: usize, input_bytes: usize) -> usize {
        // More inputs spread a thread's fixed costs, but too few threads along a contiguous run scatter its
        // reads.
        let is_long = input_bytes > 4 && (stride > 1 || len > 4096);
        let most_bytes = if is_long { 2048 } else { 512.min(64 * input_bytes) };
        most_bytes / input_bytes
    }

    /// The fewest neighbouring inputs of this size that threads should read together.
    pub(super) fn least_read_abreast(&self, input_bytes: usize) -> usize {
        (LEAST_BYTES_ABREAST / input_bytes).max(1)
    }

    /// The blocks of a reduction in teams that the card runs at once, as in `reduce.cuh`.
    pub(super) fn resident_reduction_blocks(&self, input_bytes: usize) -> usize {
        let in_multiprocessor = match input_bytes {
            4 => 6,
            8 => 5,
            _ => 4,
        };
        in_multiprocessor * self.multiprocessors
    }

    /// Whether these runs should pass through shared memory. For the smallest elements, that costs more
    /// instructions than the scattered reads do.
    pub(super) fn copies_runs(&self, dtype: DType, len: usize, stride: usize) -> bool {
        let longest = match words(dtype) {
            1 => 0,
            2 => 80,
            _ => 40,
        };
        let longest = self.tuned(LongestCopiedRun, longest);
        (2..=longest).contains(&len) && stride * dtype.size() < 64
    }

    /// Whether each thread should take several of these runs.
    pub(super) fn has_short_runs(&self, dtype: DType, runs: usize, len: usize, stride: usize) -> bool {
        let are_reads_contiguous = stride * dtype.size() >= 32;
        len <= self.tuned(LongestShortRun, if are_reads_contiguous && runs >= 1 << 20 { 24 } else { 4 })
    }
}

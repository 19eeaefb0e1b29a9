//! The tuning table for sums and norms. A run is `len` elements that lie `stride` apart.

use super::Tunable::*;
use super::{Card, words};
use crate::types::element::Kind;

impl Card {
    /// The most inputs of this size that one thread folds.
    pub(crate) fn most_folded_by_thread(&self, len: usize, stride: usize, input_bytes: usize) -> usize {
        // More inputs spread a thread's fixed costs, but too few threads along a contiguous run scatter its reads.
        let is_long = input_bytes > 4 && (stride > 1 || len > 4096);
        self.tuned(MostFoldedBytes, if is_long { 2048 } else { 512.min(64 * input_bytes) }) / input_bytes
    }

    /// The fewest neighbouring inputs of this size that threads should read together.
    pub(crate) fn least_read_abreast(&self, input_bytes: usize) -> usize {
        (self.tuned(LeastBytesAbreast, 64) / input_bytes).max(1)
    }

    /// The blocks of a reduction in teams that the card runs at once, as in `reduce.cu`.
    pub(crate) fn resident_reduction_blocks(&self, input_bytes: usize) -> usize {
        let in_multiprocessor = match input_bytes {
            4 => 6,
            8 => 5,
            _ => 4,
        };
        in_multiprocessor * self.multiprocessors
    }

    /// The longest line whose sum a norm forms in shared memory; see `norm.cu`.
    pub(crate) fn longest_fused_line(&self, kind: Kind) -> usize {
        self.tuned(LongestFusedLine, if words(kind) == 1 { 8 } else { 56 })
    }

    /// Whether these runs should pass through shared memory. For the smallest elements, that costs more
    /// instructions than the scattered reads do.
    pub(crate) fn copies_runs(&self, kind: Kind, len: usize, stride: usize) -> bool {
        let longest = self.tuned(LongestCopiedRun, if words(kind) == 1 { 0 } else { 24 + 8 * words(kind) });
        (2..=longest).contains(&len) && stride * kind.size() < 64
    }

    /// Whether each thread should take several of these runs.
    pub(crate) fn has_short_runs(&self, kind: Kind, runs: usize, len: usize, stride: usize) -> bool {
        let are_reads_contiguous = stride * kind.size() >= 32;
        len <= self.tuned(LongestShortRun, if are_reads_contiguous && runs >= 1 << 20 { 24 } else { 4 })
    }
}

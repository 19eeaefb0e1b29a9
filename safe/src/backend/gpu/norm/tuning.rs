//! The tuning of the one-norm and the infinity-norm.

use crate::backend::gpu::card::Tunable::*;
use crate::backend::gpu::card::{Card, words};
use crate::types::DType;

/// The bytes of lines that one warp should read.
const BYTES_IN_SHARE: usize = 12_000;

/// What one warp of `norm.cu` takes: several whole matrices, or some lines of one.
#[derive(Clone, Copy, Debug)]
pub(super) struct LineShare {
    pub(super) matrices: usize,
    pub(super) lines: usize,
    /// The lanes that add up each line.
    pub(super) sharers: usize,
}

impl LineShare {
    pub(super) const WARPS: usize = 4;
    /// A lane adds up `BYTES_AT_ONCE / dtype.size()` lines at once.
    const BYTES_AT_ONCE: usize = 32;
    /// The shared memory for the sums of a warp that has several matrices.
    const KEPT_BYTES: usize = 3072;
}

/// The lanes that should add up each line.
fn sharers_for(dtype: DType, lines: usize, len: usize, stride: usize) -> usize {
    let wanted = match (stride, len, lines * dtype.size()) {
        // Lanes that each had a long, contiguous line of their own would scatter their reads.
        (1, ..=4, _) => 1,
        (1, _, _) => len.div_ceil(4),
        // More lanes on a line cost shuffles, but they help a small matrix to fill memory sectors, and they
        // shorten a warp's work.
        (_, _, ..=48) => len.div_ceil(4).min(8),
        (_, _, ..=160) => len.div_ceil(6).min(8),
        _ => len.div_ceil(24).min(4),
    };
    wanted.next_power_of_two().min(32)
}

impl Card {
    /// Returns each warp's share, if one kernel should both add up the lines and find the largest sum. A line
    /// is a row or a column: `len` elements that lie `stride` apart.
    pub(super) fn line_share(
        &self,
        dtype: DType,
        lines: usize,
        len: usize,
        stride: usize,
    ) -> Option<LineShare> {
        // For longer lines, storing the sums adds so little traffic that the plain reductions are as fast. In
        // `f32` on an H100, one kernel gains 1.24 times on lines of 32, and 1.05 times on lines of 64.
        let longest = match (words(dtype), stride) {
            (1, _) => 44,
            (_, 1) => 256,
            _ => 90,
        };
        if len > self.tuned(LongestFusedLine, longest) {
            return None;
        }
        let sharers = sharers_for(dtype, lines, len, stride);
        // A warp takes its lines in rounds, and one that is partly empty takes as long as a full one.
        let in_round = LineShare::BYTES_AT_ONCE / dtype.size() * 32 / sharers;
        let wanted = (BYTES_IN_SHARE / (len * dtype.size())).max(1).next_multiple_of(in_round);
        if lines > 2 * wanted {
            return Some(LineShare { matrices: 1, lines: wanted, sharers });
        }
        let most_matrices = ((2 * wanted).min(LineShare::KEPT_BYTES / dtype.real().size()) / lines).max(1);
        // A warp's index arithmetic costs about half a round.
        let lines_per_round = |matrices: usize| {
            (matrices * lines) as f64 / ((matrices * lines).div_ceil(in_round) as f64 + 0.5)
        };
        let candidates = (1..=8).map(|rounds| (rounds * in_round / lines).clamp(1, most_matrices));
        let matrices = candidates.max_by(|&a, &b| lines_per_round(a).total_cmp(&lines_per_round(b)))?;
        Some(LineShare { matrices, lines, sharers })
    }
}

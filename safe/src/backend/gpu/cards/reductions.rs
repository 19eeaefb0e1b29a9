//! The tuning table for sums and norms. A run is `len` elements that lie `stride` apart.

use super::Tunable::*;
use super::{Card, words};
use crate::types::element::Kind;

/// What one warp of `norm.cu` takes: several whole matrices, or some lines of one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LineShare {
    pub(crate) matrices: usize,
    pub(crate) lines: usize,
    /// The lanes that add up each line.
    pub(crate) sharers: usize,
}

impl LineShare {
    pub(crate) const WARPS: usize = 4;
    /// The bytes of one term of all the lines that a lane adds up at once.
    const BYTES_AT_ONCE: usize = 32;
    /// The shared memory for the sums of a warp that has several matrices.
    const KEPT_BYTES: usize = 3072;
}

/// The lanes that should add up each line.
fn sharers_for(kind: Kind, lines: usize, len: usize, stride: usize) -> usize {
    let wanted = match (stride, len, lines * kind.size()) {
        // Lanes that each had a long, contiguous line of their own would scatter their reads.
        (1, ..=4, _) => 1,
        (1, _, _) => len.div_ceil(4),
        // Sharers cost shuffles, but they help a small matrix to fill sectors, and they shorten a warp's work.
        (_, _, ..=48) => len.div_ceil(4).min(8),
        (_, _, ..=160) => len.div_ceil(6).min(8),
        _ => len.div_ceil(24).min(4),
    };
    wanted.next_power_of_two().min(32)
}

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

    /// If a norm should add up these lines and find the largest sum in one kernel. Each line is a run.
    pub(crate) fn line_share(
        &self,
        kind: Kind,
        lines: usize,
        len: usize,
        stride: usize,
    ) -> Option<LineShare> {
        // Past this, the sums are so little traffic that the plain reductions are as fast.
        let longest = match (words(kind), stride) {
            (1, _) => 44,
            (_, 1) => 256,
            _ => 90,
        };
        if len > self.tuned(LongestFusedLine, longest) {
            return None;
        }
        let sharers = self.tuned(LineSharers, sharers_for(kind, lines, len, stride));
        // A warp takes its lines in rounds, and one that is partly empty takes as long as a full one.
        let in_round = LineShare::BYTES_AT_ONCE / kind.size() * 32 / sharers;
        let wanted =
            (self.tuned(BytesInShare, 12_000) / (len * kind.size())).max(1).next_multiple_of(in_round);
        if lines > 2 * wanted {
            return Some(LineShare { matrices: 1, lines: wanted, sharers });
        }
        let most_matrices = ((2 * wanted).min(LineShare::KEPT_BYTES / kind.real().size()) / lines).max(1);
        // Finding a share costs about half a round.
        let lines_per_round = |matrices: usize| {
            (matrices * lines) as f64 / ((matrices * lines).div_ceil(in_round) as f64 + 0.5)
        };
        let candidates = (1..=8).map(|rounds| (rounds * in_round / lines).clamp(1, most_matrices));
        let matrices = candidates.max_by(|&a, &b| lines_per_round(a).total_cmp(&lines_per_round(b)))?;
        Some(LineShare { matrices, lines, sharers })
    }

    /// Whether these runs should pass through shared memory. For the smallest elements, that costs more
    /// instructions than the scattered reads do.
    pub(crate) fn copies_runs(&self, kind: Kind, len: usize, stride: usize) -> bool {
        let longest = match words(kind) {
            1 => 0,
            2 => 80,
            _ => 40,
        };
        let longest = self.tuned(LongestCopiedRun, longest);
        (2..=longest).contains(&len) && stride * kind.size() < 64
    }

    /// Whether each thread should take several of these runs.
    pub(crate) fn has_short_runs(&self, kind: Kind, runs: usize, len: usize, stride: usize) -> bool {
        let are_reads_contiguous = stride * kind.size() >= 32;
        len <= self.tuned(LongestShortRun, if are_reads_contiguous && runs >= 1 << 20 { 24 } else { 4 })
    }
}

//! The tuning table for sums and norms.

use super::Card;
use super::Tunable::*;

impl Card {
    /// The most inputs of this size that one thread folds. Long blocks would leave the card idle at the end.
    pub(crate) fn most_folded_by_thread(&self, input_bytes: usize) -> usize {
        (self.tuned(MostFoldedBytes, 512) / input_bytes).min(64)
    }
}

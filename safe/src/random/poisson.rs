//! Poisson's distribution function as a table of words, from arithmetic that is the same everywhere.

use crate::storage::Span;
use crate::{Device, Result};
use std::fmt;
use std::iter::successors;

/// The number of different words.
pub(super) const WORDS: f64 = (1u64 << 32) as f64;
/// Results whose probability is below this fraction of the mode's are left out of the table.
const NEGLIGIBLE: f64 = 1e-18;

/// The table for the last λ.
#[derive(Default)]
pub(super) struct Cache(Option<(f64, u64, Span)>);

impl Cache {
    /// The least result, and for each result from there on the largest word that maps to it.
    pub(super) fn get(&mut self, device: &Device, lambda: f64) -> Result<(u64, &Span)> {
        let entry = match self.0.take().filter(|entry| entry.0 == lambda) {
            Some(entry) => entry,
            None => {
                let (least, words) = table(lambda);
                (lambda, least, Span::from_bytes(device.place(), bytemuck::cast_slice(&words))?)
            }
        };
        let (_, least, span) = self.0.insert(entry);
        Ok((*least, span))
    }
}

fn table(lambda: f64) -> (u64, Vec<u32>) {
    let (mode, counts) = (lambda.floor(), |&(_, weight): &(f64, f64)| weight >= NEGLIGIBLE);
    let mut weights: Vec<_> =
        successors(Some((mode, 1.0)), |(k, weight)| Some((k - 1.0, weight * k / lambda)))
            .take_while(counts)
            .collect();
    weights.reverse();
    weights.extend(
        successors(Some((mode, 1.0)), |(k, weight)| Some((k + 1.0, weight * lambda / (k + 1.0))))
            .take_while(counts)
            .skip(1),
    );
    let (total, mut sum) = (weights.iter().map(|(_, weight)| weight).sum::<f64>(), 0.0);
    let ends = weights.iter().map(|(_, weight)| {
        sum += weight;
        (sum / total * WORDS).round() as u64
    });
    let mut words: Vec<_> = ends.filter(|&end| end > 0).map(|end| (end - 1) as u32).collect();
    let least = weights[weights.len() - words.len()].0 as u64;
    words.truncate(words.partition_point(|&last| last < u32::MAX) + 1);
    words.resize(words.len().next_power_of_two(), u32::MAX);
    (least, words)
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cache").field(&self.0.as_ref().map(|entry| entry.0)).finish()
    }
}

//! Judges how far the Taylor series of a function around each of a matrix's values reaches.
//!
//! A series is a list of columns, with the coefficients of one power in each.

use super::spectral::{are_tied, is_on_diagonal};
use super::tape::Term;
use crate::functions::Function;
use crate::ops::Over;
use crate::types::{Axis, Extreme, Fold};

/// The error of a function's value, in units of the last place of its size.
const ROUNDINGS: f64 = 4.0;

pub(super) fn derivative_of<'t>(series: &[Term<'t>]) -> Vec<Term<'t>> {
    (1..series.len()).map(|power| series[power] * power as f64).collect()
}

/// For each value, the size of the function's terms, to which its rounding errors are relative.
fn sizes_of<'t>(series: &[Term<'t>], values: Term<'t>) -> Term<'t> {
    let linear = series[0].abs() + series[1].scaled(values).abs();
    let [_, _, second, third, ..] = *series else { return linear };
    // At a double root the terms cancel. They are as large as the function gets before its curvature changes.
    let reach = (second / third).abs();
    let reach = reach.lt(values.abs()).select(reach, values.abs());
    linear + second.scaled(reach * reach).abs()
}

/// In row i and column j, how far the series around value i misses the function at value j.
fn misses_of<'t>(series: &[Term<'t>], values: Term<'t>) -> Term<'t> {
    let gaps = values.t() - values;
    let predicted = series.iter().rev().fold(values.literal(0.0), |sum, &own| sum.scaled(gaps) + own);
    (predicted - series[0].t()).abs()
}

fn largest(terms: Term<'_>) -> Term<'_> {
    terms.finite_part().fold(Fold::MaxAbs, Over::EachMatrix)
}

fn both_ways(holds: Term<'_>) -> Term<'_> {
    holds & holds.t()
}

/// Whether values i and j are so near that the series around each is better at the other than a quotient.
pub(super) fn are_close<'t>(values: Term<'t>, series: &[Term<'t>]) -> Term<'t> {
    let (gaps, ulp, terms) = ((values.t() - values).abs(), values.dtype().ulp(), series.len() as f64);
    let (misses, sizes) = (misses_of(series, values), sizes_of(series, values));
    // Dividing by a short gap would magnify the errors that come from the other values too.
    let is_short = gaps.le(largest(values) * ulp.powf(1.0 / terms));
    let size = is_short.select(largest(sizes), sizes + series[0].t().abs());
    let noise = size * (ROUNDINGS * ulp);
    let is_predicted = misses.le(noise) & noise.map(Function::IsFinite);
    let agrees = both_ways(is_predicted);

    // A value that the series misses bounds its reach, which also keeps it clear of a kink.
    let bounds = reaches(series, values, misses, noise);
    let radius = (agrees | are_tied(values))
        .select(f64::INFINITY, is_predicted.select(bounds.t(), bounds))
        .fold(Fold::Value(Extreme::Least), Over::Axis(Axis::Cols));
    // Rounding hides a miss that already costs digits, but the change of the last coefficient shows it.
    let last = series[series.len() - 1];
    let truncation = (last - last.t()).abs().scaled(gaps.with(Function::Pow, terms - 1.0)) / terms;
    let is_in_reach = agrees & both_ways(gaps.le(radius) & truncation.le(size * (ulp / ROUNDINGS)));

    let is_repeated = are_tied(values) & both_ways(misses.le(largest(sizes) * ulp.sqrt()));
    is_on_diagonal(values) | (slopes_agree(series, values) & (is_repeated | is_in_reach))
}

/// Equal values have different slopes at a kink, or if the function depends on their places.
fn slopes_agree<'t>(series: &[Term<'t>], values: Term<'t>) -> Term<'t> {
    let slopes = derivative_of(series);
    both_ways(misses_of(&slopes, values).le(largest(sizes_of(&slopes, values)) * values.dtype().ulp().cbrt()))
}

/// The distance from value i at which the next term of the series would equal the noise, judged by value j.
fn reaches<'t>(series: &[Term<'t>], values: Term<'t>, misses: Term<'t>, noise: Term<'t>) -> Term<'t> {
    let (gaps, root) =
        (values.t() - values, |own: Term<'t>| own.with(Function::Pow, 1.0 / series.len() as f64));
    let next_coefficient = series.iter().fold(series[0].t(), |difference, &own| (difference - own) / gaps);
    // The first form overflows for a long gap and the second for a short one, and each is then 0.
    (root(noise / misses) * gaps.abs()).with(Function::Max, root(noise / next_coefficient.abs()))
}

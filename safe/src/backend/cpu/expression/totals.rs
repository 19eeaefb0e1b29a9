//! The running totals of reductions, as `accumulators.cuh` and `extremum.cuh` have them.
//!
//! All totals are in double precision, which no single-precision input can overflow or underflow.
//! Double-precision terms go to one of three bins by their size, as in Blue's algorithm for the 2-norm.

use super::registers::Registers;
use crate::backend::cpu::lanes::{Lanes, Mask, Real};
use compiler::kernel::{Element, Register};
use compiler::types::{DType, Extreme, Fold};
use std::cell::Cell;

type Wide = Lanes<f64>;

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The factors for the terms of the medium, the small and the big bin.
const SCALES: [f64; 3] = [1.0, power_of_two(600), power_of_two(-600)];

fn bins(dtype: DType) -> usize {
    if dtype.real() == DType::F64 { SCALES.len() } else { 1 }
}

/// The slots of one total, which all start at zero.
pub(super) fn slots(fold: Fold, dtype: DType) -> usize {
    match fold {
        Fold::Sum | Fold::Mean => bins(dtype) * (1 + usize::from(dtype.is_complex())),
        Fold::SumAbs | Fold::Hypot => bins(dtype),
        Fold::MaxAbs => 1,
        // The value, and 1 more than its index.
        Fold::Value(_) | Fold::Index(_) => 2,
    }
}

/// One total, which starts at this slot.
#[derive(Clone, Copy)]
pub(super) struct Total {
    pub(super) fold: Fold,
    pub(super) dtype: DType,
    pub(super) slot: usize,
}

/// Adds `term(scale)` to the bin for terms of this size.
#[inline(always)]
fn add_to_bin(bins: &[Cell<Wide>], size: Wide, term: impl Fn(Wide) -> Wide) {
    let add = |bin: &Cell<Wide>, term: Wide| bin.set(bin.get() + term);
    let (zero, one) = (Wide::of(0.0), Wide::of(1.0));
    let (is_small, is_big) =
        (size.lt(Wide::of(power_of_two(-450))) & zero.lt(size), Wide::of(power_of_two(450)).lt(size));
    if bins.len() == 1 || !(is_small | is_big).any() {
        return add(&bins[0], term(one));
    }
    let scaled = term(is_small.select(Wide::of(SCALES[1]), is_big.select(Wide::of(SCALES[2]), one)));
    for (bin, is_own) in bins.iter().zip([!(is_small | is_big), is_small, is_big]) {
        add(bin, is_own.select(scaled, zero));
    }
}

#[inline(always)]
fn is_nan(value: Wide) -> Mask {
    !value.eq(value)
}

/// Whether the first number is more extreme than the second. NaN is more extreme than any other.
#[inline(always)]
pub(super) fn beats<R: Real>(extreme: Extreme, a: R, b: R) -> bool {
    (if extreme == Extreme::Least { a < b } else { b < a }) | (a.is_nan() & !b.is_nan())
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn accumulate(
    registers: &Registers<'_>,
    Total { fold, dtype, slot }: Total,
    term: Element,
    position: usize,
) {
    let (bins, zero) = (bins(dtype), Wide::of(0.0));
    for frame in 0..registers.frames {
        let total = &registers.slot::<f64>(slot).onwards(frame)[..slots(fold, dtype)];
        let re = registers.widened(term.re, frame);
        let im = if let Some(im) = term.im { registers.widened(im, frame) } else { zero };
        match fold {
            Fold::Sum | Fold::Mean => {
                add_to_bin(
                    &total[..bins],
                    re.abs(),
                    #[inline(always)]
                    |scale| re * scale,
                );
                if term.im.is_some() {
                    add_to_bin(
                        &total[bins..],
                        im.abs(),
                        #[inline(always)]
                        |scale| im * scale,
                    );
                }
            }
            Fold::SumAbs if term.im.is_none() => add_to_bin(
                total,
                re.abs(),
                #[inline(always)]
                |scale| re.abs() * scale,
            ),
            Fold::SumAbs | Fold::Hypot => add_to_bin(
                total,
                re.abs() + im.abs(),
                #[inline(always)]
                |scale| {
                    let square = (re * scale) * (re * scale) + (im * scale) * (im * scale);
                    if fold == Fold::Hypot { square } else { square.sqrt() }
                },
            ),
            Fold::MaxAbs => {
                let size = if term.im.is_some() { re.zip(im, f64::hypot) } else { re.abs() };
                total[0].set((is_nan(re) | is_nan(im)).select(re + im, total[0].get().max(size)));
            }
            // The terms of a total may come in any order.
            Fold::Value(extreme) | Fold::Index(extreme) => {
                let (best, best_rank, rank) =
                    (total[0].get(), total[1].get(), Wide::of(position as f64 + 1.0));
                let beats = |a: Wide, b: Wide| a.zip(b, |a, b| u32::from(beats(extreme, a, b)));
                let wins = best_rank.eq(zero) | beats(re, best) | (rank.lt(best_rank) & !beats(best, re));
                total[0].set(wins.select(re, best));
                total[1].set(wins.select(rank, best_rank));
            }
        }
    }
}

#[inline(always)]
fn sum_over(bins: &[Cell<Wide>], divisor: usize) -> Wide {
    // The sum is fused, because the big bin alone may be out of range although the total is not.
    let mut total = Wide::of(0.0);
    for (bin, scale) in bins.iter().zip(SCALES) {
        let quotient = if divisor == 1 { bin.get() } else { bin.get() / Wide::of(divisor as f64) };
        total = quotient.mul_add(Wide::of(1.0 / scale), total);
    }
    total
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn finish(
    registers: &Registers<'_>,
    Total { fold, dtype, slot }: Total,
    result: Element,
    divisor: Register,
) {
    let (bins, divisor) = (bins(dtype), registers.uniform(divisor));
    for frame in 0..registers.frames {
        let total = &registers.slot::<f64>(slot).onwards(frame)[..slots(fold, dtype)];
        let re = match fold {
            Fold::Sum | Fold::Mean | Fold::SumAbs => sum_over(&total[..bins], divisor),
            Fold::Hypot => {
                let mut root = total[0].get().sqrt();
                for (bin, scale) in total.iter().zip(SCALES).skip(1) {
                    let is_used = !bin.get().eq(Wide::of(0.0));
                    if is_used.any() {
                        root = root.zip(bin.get().sqrt() * Wide::of(1.0 / scale), |a, b| {
                            if a.is_nan() { a } else { a.hypot(b) }
                        });
                    }
                }
                root
            }
            Fold::MaxAbs | Fold::Value(_) => total[0].get(),
            Fold::Index(_) => total[1].get() - Wide::of(1.0),
        };
        registers.set_narrowed(result.re, frame, re);
        if let Some(im) = result.im {
            registers.set_narrowed(im, frame, sum_over(&total[bins..], divisor));
        }
    }
}

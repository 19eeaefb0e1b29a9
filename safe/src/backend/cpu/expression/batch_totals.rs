//! Reductions over the batch at the end of a kernel. Each tile reduces its own problems, and the tiles'
//! totals are merged by a tree, so the result does not depend on which thread took which tile.

use super::layout::scalars;
use super::memory::{Memory, Stored, with_stored_part};
use super::registers::{Lane, Registers, Slot, with_lane_type};
use super::totals::beats;
use crate::backend::cpu::lanes::{LANES, Lanes};
use compiler::kernel::{Kernel, Local, ScalarType, Statement};
use compiler::types::{Extreme, Fold};

/// No sum of terms that are multiplied by this overflows.
const SCALE: f64 = 1.0 / (1u128 << 70) as f64;

/// Some terms of a reduction, as one.
#[derive(Clone, Copy)]
pub(super) enum Partial {
    /// The second sum is of the scaled terms, and counts only if the first has overflowed on the way.
    Sum {
        plain: f64,
        scaled: f64,
    },
    Length(f64),
    /// The position counts the elements of all problems.
    Best {
        extreme: Extreme,
        value: f64,
        position: usize,
    },
}

impl Partial {
    fn merged(self, other: Self) -> Self {
        match (self, other) {
            (Self::Sum { plain, scaled }, Self::Sum { plain: more, scaled: more_scaled }) => {
                Self::Sum { plain: plain + more, scaled: scaled + more_scaled }
            }
            (Self::Length(a), Self::Length(b)) => {
                Self::Length(if (a + b).is_nan() { a + b } else { a.hypot(b) })
            }
            (
                Self::Best { extreme, value: a, position: first },
                Self::Best { value: b, position: second, .. },
            ) => {
                let is_beaten = beats(extreme, b, a) || (second < first && !beats(extreme, a, b));
                if is_beaten { other } else { self }
            }
            _ => unreachable!("the totals of one reduction are of one kind"),
        }
    }
}

/// Whether a kernel can end in this reduction.
pub(super) fn has_totals_for(fold: Fold) -> bool {
    !matches!(fold, Fold::SumAbs | Fold::MaxAbs)
}

/// The output, the fold and the terms of each contribution, in order.
pub(super) fn contributions(kernel: &Kernel) -> impl Iterator<Item = (usize, Fold, Local)> {
    kernel.statements().filter_map(|statement| match *statement {
        Statement::Contribute { output, fold, terms } => Some((output, fold, terms)),
        _ => None,
    })
}

/// Appends the tile's total of each scalar of a matrix.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn reduce_tile(
    registers: &Registers<'_>,
    (fold, terms): (Fold, Local),
    first_problem: usize,
    totals: &mut Vec<Partial>,
) {
    let matrix = registers.kernel.local(terms);
    let (len, first_slot) = (scalars(matrix), registers.layout.local_slots[terms.index()]);
    with_lane_type!(ScalarType::of(matrix.dtype), T => for scalar in 0..len {
        let terms = Terms::<T> { registers, slot: registers.slot(first_slot + scalar) };
        totals.push(match fold {
            Fold::Value(extreme) | Fold::Index(extreme) => {
                terms.best(extreme, |lane| (first_problem + lane) * len + scalar)
            }
            Fold::Hypot => terms.length(),
            _ => terms.sum(),
        });
    });
}

/// One scalar of each problem of a tile.
#[derive(Clone, Copy)]
struct Terms<'r, T> {
    registers: &'r Registers<'r>,
    slot: Slot<'r, T>,
}

impl<T: Lane> Terms<'_, T> {
    /// A frame, with `filler` in the lanes that have no problem.
    #[inline(always)]
    fn frame(self, frame: usize, filler: Lanes<f64>) -> Lanes<f64> {
        let terms = self.slot.get(frame).map(T::widen);
        if frame + 1 < self.registers.frames {
            terms
        } else {
            self.registers.working(frame).select(terms, filler)
        }
    }

    #[inline(always)]
    fn sum(self) -> Partial {
        let zero = Lanes::of(0.0);
        let (mut plain, mut scaled) = (zero, zero);
        for frame in 0..self.registers.frames {
            let terms = self.frame(frame, zero);
            plain = plain + terms;
            if T::TYPE == ScalarType::F64 {
                scaled = terms.mul_add(Lanes::of(SCALE), scaled);
            }
        }
        let plain = sum_of_lanes(plain);
        Partial::Sum {
            plain,
            scaled: if T::TYPE == ScalarType::F64 { sum_of_lanes(scaled) } else { plain * SCALE },
        }
    }

    #[inline(always)]
    fn length(self) -> Partial {
        let zero = Lanes::of(0.0);
        let (mut largest, mut squares) = (zero, zero);
        for frame in 0..self.registers.frames {
            largest = largest.max(self.frame(frame, zero).abs());
        }
        let unit = largest.0.into_iter().fold(0.0, f64::max).clamp(f64::MIN_POSITIVE, f64::MAX);
        for frame in 0..self.registers.frames {
            let terms = self.frame(frame, zero) / Lanes::of(unit);
            squares = terms.mul_add(terms, squares);
        }
        Partial::Length(sum_of_lanes(squares).sqrt() * unit)
    }

    /// `position` gives that of a lane's term.
    #[inline(always)]
    fn best(self, extreme: Extreme, position: impl Fn(usize) -> usize) -> Partial {
        let (mut best, mut frames) = (self.slot.get(0).map(T::widen), Lanes::splat(0u32));
        for frame in 1..self.registers.frames {
            let terms = self.frame(frame, best);
            let wins = terms.zip(best, |term, best| u32::from(beats(extreme, term, best)));
            (best, frames) = (wins.select(terms, best), wins.select(Lanes::splat(frame as u32), frames));
        }
        by_tree(0..self.registers.working_lanes(0), &|lane| Partial::Best {
            extreme,
            value: best.0[lane],
            position: position(frames.0[lane] as usize * LANES + lane),
        })
    }
}

#[inline(always)]
fn sum_of_lanes(Lanes(mut sums): Lanes<f64>) -> f64 {
    for half in (0..LANES.ilog2()).rev().map(|power| 1 << power) {
        (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
    }
    sums[0]
}

/// There is at least one number.
fn by_tree(numbers: std::ops::Range<usize>, total: &impl Fn(usize) -> Partial) -> Partial {
    let middle = numbers.start + numbers.len() / 2;
    match numbers.len() {
        ..=4 => numbers.clone().skip(1).map(total).fold(total(numbers.start), Partial::merged),
        _ => by_tree(numbers.start..middle, total).merged(by_tree(middle..numbers.end, total)),
    }
}

/// Writes the outputs, from the totals of each tile in order.
pub(super) fn conclude(kernel: &Kernel, tiles: &[Vec<Partial>], outputs: &[Memory<'_>]) {
    let mut first = 0;
    for (output, fold, terms) in contributions(kernel) {
        let (own, len) = (kernel.outputs[output], scalars(kernel.local(terms)));
        let results = own.shape.size() * (1 + usize::from(own.dtype.is_complex()));
        // Each result takes this many scalars of each problem: all of a matrix, or both parts of an element.
        let run = len / results;
        let scalar = |at: usize, term: usize| {
            if own.shape.size() == 1 { at + term * results } else { at * run + term }
        };
        let divisor = if fold == Fold::Mean { (kernel.domain.len() * run) as f64 } else { 1.0 };
        let result = |at: usize| match by_tree(0..tiles.len() * run, &|number| {
            tiles[number / run][first + scalar(at, number % run)]
        }) {
            Partial::Sum { plain, .. } if plain.is_finite() => plain / divisor,
            Partial::Sum { scaled, .. } => scaled / divisor / SCALE,
            Partial::Best { position, .. } if matches!(fold, Fold::Index(_)) => (position / results) as f64,
            Partial::Length(value) | Partial::Best { value, .. } => value,
        };
        with_stored_part!(own.dtype, S => outputs[output].write(0..results, |out: &mut [S]| {
            out.iter_mut().enumerate().for_each(|(at, own)| *own = S::of(Lane::narrow(result(at))));
        }));
        first += len;
    }
}

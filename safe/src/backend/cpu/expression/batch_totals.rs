//! Sums and means over the batch at the end of a kernel. Each tile adds up its own problems, and the tiles'
//! sums are added by a tree, so the result does not depend on which thread took which tile.

use super::layout::scalars;
use super::memory::{Memory, Stored, with_stored_part};
use super::registers::{Lane, Registers, with_lane_type};
use crate::backend::cpu::lanes::{LANES, Lanes};
use compiler::kernel::{Kernel, Local, ScalarType, Statement};
use compiler::types::Fold;
use std::ops::Add;

/// No sum of terms that are multiplied by this overflows.
const SCALE: f64 = 1.0 / (1u128 << 70) as f64;

/// The second sum is of the scaled terms, and counts only if the first has overflowed on the way.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    plain: f64,
    scaled: f64,
}

impl Add for Sum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { plain: self.plain + other.plain, scaled: self.scaled + other.scaled }
    }
}

/// The output, the fold and the terms of each contribution, in order.
pub(super) fn contributions(kernel: &Kernel) -> impl Iterator<Item = (usize, Fold, Local)> {
    kernel.body.iter().filter_map(|statement| match *statement {
        Statement::Contribute { output, fold, terms } => Some((output, fold, terms)),
        _ => None,
    })
}

/// Appends the tile's sum of each scalar of a matrix.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn add_up_tile(registers: &Registers<'_>, terms: Local, sums: &mut Vec<Sum>) {
    let matrix = registers.kernel.local(terms);
    let (zero, first_slot) = (Lanes::of(0.0), registers.layout.local_slots[terms.index()]);
    let last_lanes = Lanes::from_fn(|lane| u32::from(lane < registers.working_lanes(registers.frames - 1)));
    with_lane_type!(ScalarType::of(matrix.dtype), T => for slot in first_slot..first_slot + scalars(matrix) {
        let (mut plain, mut scaled) = (zero, zero);
        for frame in 0..registers.frames {
            let mut term = registers.slot::<T>(slot).get(frame).map(T::widen);
            if frame == registers.frames - 1 {
                term = last_lanes.select(term, zero);
            }
            plain = plain + term;
            if T::TYPE == ScalarType::F64 {
                scaled = term.mul_add(Lanes::of(SCALE), scaled);
            }
        }
        let sum = by_tree(0..LANES, &|lane| Sum { plain: plain.0[lane], scaled: scaled.0[lane] });
        sums.push(if T::TYPE == ScalarType::F64 { sum } else { Sum { scaled: sum.plain * SCALE, ..sum } });
    });
}

fn by_tree(numbers: std::ops::Range<usize>, term: &impl Fn(usize) -> Sum) -> Sum {
    let middle = numbers.start + numbers.len() / 2;
    match numbers.len() {
        ..=4 => numbers.map(term).fold(Sum::default(), Add::add),
        _ => by_tree(numbers.start..middle, term) + by_tree(middle..numbers.end, term),
    }
}

/// Writes the outputs, from the sums of each tile in order.
pub(super) fn conclude(kernel: &Kernel, tiles: &[Vec<Sum>], outputs: &[Memory<'_>]) {
    let mut first = 0;
    for (output, fold, terms) in contributions(kernel) {
        let (own, len) = (kernel.outputs[output], scalars(kernel.local(terms)));
        let results = own.shape.size() * (1 + usize::from(own.dtype.is_complex()));
        // Over all axes, each result takes this many scalars of each problem.
        let run = len / results;
        let divisor = if fold == Fold::Mean { (kernel.domain.batch * run) as f64 } else { 1.0 };
        let result = |at: usize| {
            let sum = by_tree(0..tiles.len() * run, &|number| {
                tiles[number / run][first + at + number % run * results]
            });
            if sum.plain.is_finite() { sum.plain / divisor } else { sum.scaled / divisor / SCALE }
        };
        with_stored_part!(own.dtype, S => outputs[output].write(0..results, |out: &mut [S]| {
            out.iter_mut().enumerate().for_each(|(at, own)| *own = S::of(Lane::narrow(result(at))));
        }));
        first += len;
    }
}

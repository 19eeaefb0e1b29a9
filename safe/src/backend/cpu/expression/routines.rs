//! The routines of the kernel IR, on the local matrices of all lanes.

use super::layout::scalars;
use super::memory::{Stored, with_stored_part};
use super::registers::{Lane, Registers, with_lane_type};
use super::statuses::Statuses;
use crate::Result;
use crate::backend::cpu::lanes::{self, LANES, LaneMatrix, Lanes, Mask, Real};
use crate::backend::expression::ordinary;
use crate::storage::{Array, Codes, Place};
use compiler::kernel::{Local, LocalMatrix, Routine, ScalarType};
use compiler::types::{DType, Factoring, Op};
use smallvec::SmallVec;

pub(super) fn call(registers: &Registers<'_>, routine: &Routine, statuses: Statuses<'_>) -> Result<()> {
    let is_single = |local| registers.kernel.local(local).dtype.real() == DType::F32;
    let product = |c, operands, ops, accumulates| match is_single(c) {
        true => multiply::<f32>(registers, c, operands, ops, accumulates),
        false => multiply::<f64>(registers, c, operands, ops, accumulates),
    };
    match *routine {
        Routine::Copy { to, from } => {
            let matrix = registers.kernel.local(to);
            with_lane_type!(ScalarType::of(matrix.dtype), T => for frame in 0..registers.frames {
                let [to, from] = [to, from].map(|local| &registers.local::<T>(local).onwards(frame)[..scalars(matrix)]);
                to.iter().zip(from).for_each(|(to, from)| to.set(from.get()));
            });
        }
        Routine::Product { result, operands, ops } => product(result, operands, ops, false),
        Routine::AddOuterProduct { sums, left, right } => {
            product(sums, [left, right], [Op::Plain, Op::Transposed], true)
        }
        Routine::Factor { factoring, ref results, ref operands, .. } => {
            let call = FactorCall { registers, factoring, operands, results };
            if is_single(operands[0]) { call.run::<f32>(statuses) } else { call.run::<f64>(statuses) }?;
        }
    }
    Ok(())
}

/// The real part of a local matrix in the first frame, or with `part` 1 the imaginary one.
fn part_of<'r, R: Real + Lane>(registers: &'r Registers<'_>, local: Local, part: usize) -> LaneMatrix<'r, R> {
    let LocalMatrix { dtype, rows, cols, .. } = registers.kernel.local(local);
    LaneMatrix::new(
        &registers.local(local).onwards(0)[part..],
        [rows, cols],
        1 + usize::from(dtype.is_complex()),
    )
}

fn multiply<R: Real + Lane>(
    registers: &Registers<'_>,
    c: Local,
    operands: [Local; 2],
    ops: [Op; 2],
    accumulates: bool,
) {
    let [is_left_conjugated, is_right_conjugated] = ops.map(|op| op == Op::Adjoint);
    let add = |parts: [usize; 2], is_negated, accumulates| {
        let result = part_of::<R>(registers, c, parts[0] ^ parts[1]);
        let factors =
            [0, 1].map(|side| part_of::<R>(registers, operands[side], parts[side]).through(ops[side]));
        for start in (0..registers.frames).map(|frame| frame * registers.frame_len::<R>()) {
            lanes::multiply(
                result.moved(start),
                factors.map(|own| own.moved(start)),
                is_negated,
                accumulates,
            );
        }
    };
    add([0, 0], false, accumulates);
    if registers.kernel.local(c).dtype.is_complex() {
        add([1, 1], is_left_conjugated == is_right_conjugated, true);
        add([0, 1], is_right_conjugated, accumulates);
        add([1, 0], is_left_conjugated, true);
    }
}

#[derive(Clone, Copy)]
struct FactorCall<'a> {
    registers: &'a Registers<'a>,
    factoring: Factoring,
    operands: &'a [Local],
    results: &'a [Local],
}

impl FactorCall<'_> {
    fn run<R: Real + Lane>(self, statuses: Statuses<'_>) -> Result<()> {
        let Self { registers, factoring, operands, results } = self;
        let a = registers.kernel.local(operands[0]);
        // The scalar code needs the operand again, so one that the result replaces is left to that code
        // alone.
        let has_fast_path =
            lanes::has_fast_path(factoring, a.dtype, (a.rows, a.cols).into()) && operands != results;
        let is_pivots = |local: &&Local| registers.kernel.local(**local).dtype == DType::Index;
        let pivots = operands.iter().chain(results).find(is_pivots).map(|&local| registers.local(local));
        let [mut operands, mut results] = [operands, results].map(|locals| {
            let matrices = locals.iter().filter(|local| has_fast_path && !is_pivots(local));
            matrices.map(|&local| part_of::<R>(registers, local, 0)).collect::<SmallVec<[_; 3]>>()
        });
        for frame in 0..registers.frames {
            if frame > 0 {
                operands
                    .iter_mut()
                    .chain(&mut results)
                    .for_each(|own| *own = own.moved(registers.frame_len::<R>()));
            }
            let is_hard = if has_fast_path {
                let pivots = pivots.map_or(&[][..], |own| own.onwards(frame));
                lanes::factor(factoring, &operands, &results, pivots, registers.workspace())
            } else {
                Mask::splat(1)
            };
            if is_hard.any() {
                // Nothing reads the results of a problem that has left its loop.
                let is_needed = is_hard & statuses.running_lanes(registers, frame);
                let lanes: Vec<_> = (0..LANES).filter(|&lane| is_needed.0[lane] != 0).collect();
                self.in_scalar_code(frame, &lanes, statuses)?;
            }
        }
        Ok(())
    }

    /// Gives the matrices of some lanes to the ordinary operation.
    fn in_scalar_code(self, frame: usize, lanes: &[usize], statuses: Statuses<'_>) -> Result<()> {
        let Self { registers, factoring, operands, results } = self;
        if lanes.is_empty() {
            return Ok(());
        }
        let arrays_for = |locals: &[Local]| {
            let matrices = locals.iter().map(|&local| registers.kernel.local(local));
            matrices
                .map(|own| Array::scratch(&Place::Host, own.dtype, (lanes.len(), own.rows, own.cols).into()))
                .collect::<Result<Vec<_>>>()
        };
        let (mut inputs, mut outputs) = (arrays_for(operands)?, arrays_for(results)?);
        for (&local, input) in operands.iter().zip(&mut inputs) {
            with_stored_part!(input.dtype, S => self.gather::<S>((local, frame), lanes, input.span.host_mut()));
        }
        let mut found = Codes::new(&Place::Host, lanes.len())?;
        ordinary::factor(
            &Place::Host,
            factoring,
            &inputs.iter().collect::<Vec<_>>(),
            &mut outputs,
            &mut found,
        )?;
        for (&local, output) in results.iter().zip(&outputs) {
            with_stored_part!(output.dtype, S => self.scatter::<S>((local, frame), lanes, output.span.host()));
        }
        lanes
            .iter()
            .zip(found.span.host::<u8>())
            .for_each(|(&lane, &code)| statuses.fail(registers.origin(frame, lane), code));
        Ok(())
    }

    fn gather<S: Stored>(self, (local, frame): (Local, usize), lanes: &[usize], matrices: &mut [S]) {
        let len = matrices.len() / lanes.len();
        for (at, entry) in self.registers.local::<S::Lane>(local).onwards(frame)[..len].iter().enumerate() {
            lanes
                .iter()
                .enumerate()
                .for_each(|(matrix, &lane)| matrices[matrix * len + at] = S::of(Lanes::lane_of(entry, lane)));
        }
    }

    fn scatter<S: Stored>(self, (local, frame): (Local, usize), lanes: &[usize], matrices: &[S]) {
        let len = matrices.len() / lanes.len();
        for (at, entry) in self.registers.local::<S::Lane>(local).onwards(frame)[..len].iter().enumerate() {
            let mut values = entry.get();
            lanes
                .iter()
                .enumerate()
                .for_each(|(matrix, &lane)| values.0[lane] = matrices[matrix * len + at].into());
            entry.set(values);
        }
    }
}

//! Runs the statements of a kernel, for one tile of its elements or problems after another.

use super::batch_totals::{self, Partial};
use super::compaction::Compaction;
use super::layout::{ZEROS, scalars};
use super::memory::{self, Matrices, Memory};
use super::registers::{Affine, Registers, with_lane_type};
use super::statuses::Statuses;
use super::totals::{self, Total};
use super::{arithmetic, draws, routines};
use crate::backend::cpu::lanes::Lanes;
use crate::{Complex64, Result};
use compiler::kernel::{Element, Local, LoopKind, Origin, Part, Register, ScalarType, Space, Statement};
use compiler::types::{Axis, Type};

/// The operands of a stage, as all its threads see them.
pub(super) struct Operands<'a> {
    pub(super) inputs: &'a [Memory<'a>],
    pub(super) outputs: &'a [Memory<'a>],
    pub(super) codes: Option<Memory<'a>>,
    pub(super) numbers: &'a [Complex64],
}

/// The elements or problems that the lanes take at once.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub(super) first: usize,
    pub(super) len: usize,
    /// They lie along this axis. `Axis::All` serves a kernel that reads no position.
    pub(super) axis: Axis,
}

pub(super) struct Machine<'a> {
    registers: Registers<'a>,
    operands: &'a Operands<'a>,
    /// The register with each lane's problem, if the kernel has one.
    problem: Option<Register>,
    tile: Tile,
    /// What the tile has contributed to reductions over the batch.
    partials: Vec<Partial>,
}

impl<'a> Machine<'a> {
    pub(super) fn new(registers: Registers<'a>, operands: &'a Operands<'a>) -> Self {
        let (kernel, mut problem) = (registers.kernel, None);
        for (register, origin) in kernel.origins() {
            match origin {
                Origin::Statement => {}
                Origin::Literal(bits) => registers.set_uniform(register, f64::from_bits(bits)),
                Origin::Number { index, is_imaginary } => {
                    let number = operands.numbers[kernel.numbers[index].0];
                    registers.set_uniform(register, if is_imaginary { number.im } else { number.re });
                }
                Origin::Argument(index) => {
                    registers.set_affine(register, Some(Affine::uniform(kernel.arguments[index].0 as i64)))
                }
                Origin::Problem => problem = Some(register),
                Origin::IsInBatch | Origin::IsLeader => registers.set_uniform(register, 1.0),
            }
        }
        Self {
            registers,
            operands,
            problem,
            tile: Tile { first: 0, len: 0, axis: Axis::All },
            partials: Vec::new(),
        }
    }

    /// The tile has no more elements or problems than the registers have lanes. Returns its totals.
    pub(super) fn run_tile(&mut self, tile: Tile) -> Result<Vec<Partial>> {
        self.tile = tile;
        self.registers.use_lanes(tile.len);
        self.problem.inspect(|&problem| self.registers.set_affine(problem, Some(self.lane_numbers())));
        self.run(&self.registers.kernel.body, &[]).map(|()| std::mem::take(&mut self.partials))
    }

    fn lane_numbers(&self) -> Affine {
        Affine {
            first: self.tile.first as i64,
            step: self.tile.axis.stride(self.registers.kernel.domain) as i64,
        }
    }

    /// The number of an entry in its local matrix.
    #[inline(always)]
    fn entry(&self, local: Local, [row, col]: [Register; 2]) -> usize {
        self.registers.uniform(col) * self.registers.kernel.local(local).rows + self.registers.uniform(row)
    }

    fn first_slot(&self, local: Local) -> usize {
        self.registers.layout.local_slots[local.index()]
    }

    fn total(&self, totals: Local, at: [Register; 2]) -> Total {
        let matrix = self.registers.kernel.local(totals);
        let Space::Totals(fold) = matrix.space else { unreachable!("only totals are accumulated") };
        let slot = self.first_slot(totals) + self.entry(totals, at) * totals::slots(fold, matrix.dtype);
        Total { fold, dtype: matrix.dtype, slot }
    }

    fn matrices(&self, memory: Memory<'a>, Type { dtype, shape }: Type, local: Local) -> Matrices<'a> {
        let (len, first) =
            (scalars(self.registers.kernel.local(local)), (shape.batch > 1).then_some(self.tile.first));
        Matrices { memory, dtype, len, offset: 0, stride: len, first }
    }

    fn part_of(&self, whole: Matrices<'a>, Part { number, count }: Part) -> Matrices<'a> {
        let [offset, stride] = [number, count].map(|parts| self.registers.uniform(parts) * whole.len);
        Matrices { offset, stride, ..whole }
    }

    fn statuses<'s>(&self, running: &'s [Local]) -> Statuses<'s>
    where
        'a: 's,
    {
        Statuses { codes: self.operands.codes, first_problem: self.tile.first, running }
    }

    /// `running` is as in [`Statuses`].
    fn run(&mut self, mut statements: &[Statement], running: &[Local]) -> Result<()> {
        let (kernel, Operands { inputs, outputs, .. }) = (self.registers.kernel, self.operands);
        while let [statement, rest @ ..] = statements {
            let (registers, from_here) = (&self.registers, std::mem::replace(&mut statements, rest));
            match *statement {
                Statement::Compute { .. } => statements = arithmetic::compute_run(registers, from_here),
                // One thread has all of a problem's work.
                Statement::Comment(_) | Statement::Barrier | Statement::MergeLanes { .. } => {}
                Statement::Prefetch { .. } => {}
                Statement::Contribute { fold, terms, .. } => {
                    batch_totals::reduce_tile(registers, (fold, terms), self.tile.first, &mut self.partials)
                }
                Statement::Read { result, input, offset, guard } => {
                    memory::read(
                        registers,
                        (inputs[input], kernel.inputs[input].dtype),
                        result,
                        offset,
                        guard,
                    );
                }
                Statement::Write { output, offset, value } => {
                    memory::write(registers, (outputs[output], kernel.outputs[output].dtype), value, offset);
                }
                Statement::Declare { local, is_zeroed } => self.declare(local, is_zeroed),
                Statement::Load { result, local, at, guard } if self.differs_between_lanes(at, guard) => {
                    self.gather(result, local, at, guard);
                }
                Statement::Load { result, local, at, guard } => {
                    let is_inside = guard.is_none_or(|guard| registers.first_word(guard) != 0);
                    let parts = 1 + usize::from(result.im.is_some());
                    for (index, part) in result.parts().enumerate() {
                        let slot = if is_inside {
                            self.first_slot(local) + self.entry(local, at) * parts + index
                        } else {
                            ZEROS
                        };
                        if registers.layout.is_alias[part.index()] {
                            registers.alias(part, slot);
                        } else {
                            copy(registers, kernel.type_of(part), [registers.slot_of(part), slot]);
                        }
                    }
                }
                Statement::Store { local, at, value } => {
                    let first = self.first_slot(local)
                        + self.entry(local, at) * (1 + usize::from(value.im.is_some()));
                    for (slot, part) in (first..).zip(value.parts()) {
                        copy(registers, kernel.type_of(part), [slot, registers.slot_of(part)]);
                    }
                }
                Statement::Fetch { local, input } => {
                    memory::fetch(
                        registers,
                        self.matrices(inputs[input], kernel.inputs[input], local),
                        self.first_slot(local),
                    );
                }
                Statement::Flush(ref moves) => {
                    for &(output, local) in moves {
                        memory::flush(
                            registers,
                            self.matrices(outputs[output], kernel.outputs[output], local),
                            self.first_slot(local),
                        );
                    }
                }
                Statement::FetchPart { local, input, part } => {
                    let whole = self.matrices(inputs[input], kernel.inputs[input], local);
                    memory::fetch(registers, self.part_of(whole, part), self.first_slot(local));
                }
                Statement::FlushPart { local, output, part, .. } => {
                    let whole = self.matrices(outputs[output], kernel.outputs[output], local);
                    memory::flush(registers, self.part_of(whole, part), self.first_slot(local));
                }
                Statement::Draw { ref results, variate, counter } => {
                    draws::draw(registers, results, variate, counter)
                }
                Statement::Require { condition, fault } => {
                    self.statuses(running).require(registers, condition, fault)
                }
                Statement::Accumulate { totals, at, term, position } => {
                    totals::accumulate(registers, self.total(totals, at), term, registers.uniform(position));
                }
                Statement::Total { result, totals, at, divisor } => {
                    totals::finish(registers, self.total(totals, at), result, divisor)
                }
                Statement::Call(ref routine) => routines::call(registers, routine, self.statuses(running))?,
                Statement::Loop { variable, count, kind, ref body } => {
                    self.for_each(variable, count, kind, body)?
                }
                Statement::Repeat { variable, count, running: own, ref body } => {
                    self.repeat([variable, count], own, running, body)?;
                }
                Statement::If { condition, ref body } => {
                    if registers.first_word(condition) != 0 {
                        self.run(body, running)?;
                    }
                }
                Statement::EachElement { offset, position, ref body } => {
                    registers.set_affine(offset, Some(self.lane_numbers()));
                    self.find_positions(position);
                    self.run(body, running)?;
                }
            }
        }
        Ok(())
    }

    fn declare(&self, local: Local, is_zeroed: bool) {
        let (registers, matrix) = (&self.registers, self.registers.kernel.local(local));
        let (scalar_type, len) = match matrix.space {
            Space::Totals(fold) => {
                (ScalarType::F64, matrix.rows * matrix.cols * totals::slots(fold, matrix.dtype))
            }
            Space::Registers if is_zeroed => (ScalarType::of(matrix.dtype), scalars(matrix)),
            Space::Registers | Space::Shared(_) | Space::Scratch(_) => return,
        };
        with_lane_type!(scalar_type, T => for frame in 0..registers.frames {
            registers.local::<T>(local).onwards(frame)[..len].iter().for_each(|entry| entry.set(Lanes::default()));
        });
    }

    fn for_each(
        &mut self,
        variable: Register,
        count: Register,
        kind: LoopKind,
        body: &[Statement],
    ) -> Result<()> {
        if let LoopKind::InTeams { is_writer, .. } = kind {
            self.registers.set_uniform(is_writer, 1.0);
        }
        for turn in 0..self.registers.uniform(count) {
            self.registers.set_affine(variable, Some(Affine::uniform(turn as i64)));
            // Nothing fails in a loop over elements.
            self.run(body, &[])?;
        }
        Ok(())
    }

    /// `own` says which problems are still in this loop, and `outer` the same of those around it.
    fn repeat(
        &mut self,
        [variable, count]: [Register; 2],
        own: Option<Local>,
        outer: &[Local],
        body: &[Statement],
    ) -> Result<()> {
        let running = Vec::from_iter(outer.iter().copied().chain(own));
        let (statuses, mut compaction) = (self.statuses(&running), Compaction::new(&self.registers));
        for turn in 0..self.registers.first_word(count) {
            if own.is_some() && !compaction.goes_on(&mut self.registers, statuses, body) {
                break;
            }
            self.registers.set_uniform(variable, turn.into());
            self.run(body, &running)?;
        }
        compaction.undo(&mut self.registers);
        Ok(())
    }

    fn differs_between_lanes(&self, at: [Register; 2], guard: Option<Register>) -> bool {
        let registers = &self.registers;
        at.iter().any(|&index| registers.affine(index).is_none())
            || guard.is_some_and(|guard| registers.kernel.depends_on_data[guard.index()])
    }

    /// Loads an entry of its own for each lane.
    fn gather(&self, result: Element, local: Local, [row, col]: [Register; 2], guard: Option<Register>) {
        let (registers, parts) = (&self.registers, 1 + usize::from(result.im.is_some()));
        let rows = registers.kernel.local(local).rows as i64;
        for (index, part) in result.parts().enumerate() {
            with_lane_type!(registers.kernel.type_of(part), T => registers.define(part, |frame| {
                let entries = registers.local::<T>(local).onwards(frame);
                let at = registers.addresses(col, frame).zip(registers.addresses(row, frame), |col, row| col * rows + row);
                let holds = guard.map_or(Lanes::splat(1), |guard| registers.of::<u32>(guard).get(frame));
                Lanes::from_fn(|lane| match lane < registers.working_lanes(frame) && holds.0[lane] != 0 {
                    true => Lanes::lane_of(&entries[at.0[lane] as usize * parts + index], lane),
                    false => T::default(),
                })
            }));
        }
    }

    /// Sets the matrix, the row and the column of each lane's element.
    fn find_positions(&self, position: [Register; 3]) {
        let domain = self.registers.kernel.domain;
        for (register, axis) in position.into_iter().zip([Axis::Batch, Axis::Rows, Axis::Cols]) {
            let first = self.tile.first / axis.stride(domain) % axis.extent(domain);
            self.registers.set_affine(
                register,
                Some(Affine { first: first as i64, step: (axis == self.tile.axis).into() }),
            );
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn copy(registers: &Registers<'_>, scalar_type: ScalarType, [to, from]: [usize; 2]) {
    with_lane_type!(scalar_type, T => {
        let (to, from) = (registers.slot::<T>(to), registers.slot::<T>(from));
        for frame in 0..registers.frames {
            to.set(frame, from.get(frame));
        }
    });
}

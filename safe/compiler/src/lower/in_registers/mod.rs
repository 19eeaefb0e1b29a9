//! The schedule for small matrices: they stay in registers, and every loop over them is unrolled.
//!
//! Without long extents, each thread has a problem of its own. Otherwise a few lanes take each problem. All
//! of them hold its small matrices, and they share each loop over a long extent. A long matrix is never held,
//! but computed in that loop.

mod steps;

pub use steps::Extents;

use super::holding::by_shape;
use super::lowering::{Count, Lowering};
use super::position::Position;
use crate::ir::{Graph, Instruction, Repeat, Value};
use crate::kernel::{
    Kernel, Local, LoopKind, Origin, Primitive, Register, Routine, ScalarType, Schedule, Space, Statement,
};
use crate::ops::Operation;
use crate::plan::Region;
use crate::types::{Axis, DType, Shape, Type};
use steps::{Step, Steps};

/// The terms of a long loop whose reads are in flight together.
const UNROLLED_TERMS: usize = 4;

/// A region in the order in which a thread computes it.
pub struct InRegisters<'a> {
    graph: &'a Graph,
    region: &'a Region,
    extents: Extents<'a>,
    steps: Steps,
}

/// What a target chooses once it knows the steps.
#[derive(Clone, Copy)]
pub struct RegisterLayout<'a> {
    pub lanes_per_problem: usize,
    /// A greater extent is an argument, so that one kernel serves many shapes.
    pub longest_literal: usize,
    pub most_instructions: usize,
    /// Whether a small input or output is fetched or flushed, and not moved element by element.
    pub moves_whole: &'a dyn Fn(Type) -> bool,
}

impl<'a> InRegisters<'a> {
    pub fn schedule(graph: &'a Graph, region: &'a Region, extents: Extents<'a>) -> Option<Self> {
        Steps::of_kernel(graph, region, extents).map(|steps| Self { graph, region, extents, steps })
    }

    /// The longest extent that a loop goes over, if any is long.
    pub fn longest(&self) -> Option<usize> {
        self.steps.longest
    }

    /// The most 32-bit registers that are live at once.
    pub fn registers(&self) -> usize {
        self.steps.registers
    }

    /// There is no kernel if it would be too long.
    pub fn lower(&self, layout: RegisterLayout<'_>) -> Option<Kernel> {
        let mut lowering =
            Lowering::new(self.graph, self.region, layout.longest_literal, layout.most_instructions);
        let writer = Writer { graph: self.graph, extents: self.extents, layout };
        writer.steps(&mut lowering, &self.steps.steps);
        writer.outputs(&mut lowering);
        let schedule = Schedule::InRegisters {
            lanes_per_problem: layout.lanes_per_problem,
            registers: self.registers(),
        };
        lowering.finish(schedule, (self.region.batch(self.graph), 1, 1).into())
    }
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    graph: &'a Graph,
    extents: Extents<'a>,
    layout: RegisterLayout<'a>,
}

impl Writer<'_> {
    fn steps(self, lowering: &mut Lowering<'_>, steps: &[Step]) {
        for step in steps {
            match *step {
                _ if lowering.is_abandoned() => return,
                Step::Input(input) => self.input(lowering, input),
                Step::Small(instruction) => self.small(lowering, instruction),
                Step::LongSums(ref sums, extent) => self.long_sums(lowering, sums, extent),
                Step::Loop(instruction, ref body) => {
                    self.graph
                        .repeat(instruction)
                        .inspect(|&repeat| self.repeat(lowering, instruction, repeat, body));
                }
            }
        }
    }

    fn input(self, lowering: &mut Lowering<'_>, value: Value) {
        let own = self.graph.type_of(value);
        let local = match lowering.region.input_index(value).filter(|_| (self.layout.moves_whole)(own)) {
            Some(input) => {
                let local = lowering.declare_like(value, Space::Registers, false);
                lowering.builder.push(Statement::Fetch { local, input }, own.matrix_bytes() / 4 + 20);
                local
            }
            None => self.filled(lowering, value),
        };
        lowering.hold(value, local);
    }

    /// A new matrix with the elements of `value`.
    fn filled(self, lowering: &mut Lowering<'_>, value: Value) -> Local {
        let local = lowering.declare_like(value, Space::Registers, false);
        self.fill(lowering, local, value, self.graph.shape(value), [0, 0]);
        local
    }

    /// Stores `value`, broadcast to `shape`, in the block of `local` that starts at `corner`.
    fn fill(self, lowering: &mut Lowering<'_>, local: Local, value: Value, shape: Shape, corner: [usize; 2]) {
        lowering.unrolled_over([shape.rows, shape.cols], |lowering, at| {
            let position = lowering.in_problem(at);
            let element = lowering.element(value, position);
            let target = [0, 1].map(|axis| {
                let start = lowering.builder.coordinate(corner[axis]);
                lowering.compute(Primitive::Add, &[at[axis], start])
            });
            lowering.store(local, target, element);
        });
    }

    fn small(self, lowering: &mut Lowering<'_>, instruction: Instruction) {
        let (graph, value) = (self.graph, self.graph.result(instruction));
        lowering.heading(&[instruction]);
        let results: Vec<_> = graph
            .results(instruction)
            .map(|result| lowering.declare_like(result, Space::Registers, false))
            .collect();
        let held_operands = |lowering: &Lowering<'_>| -> Vec<_> {
            graph.operands(instruction).iter().map(|operand| lowering.held[operand]).collect()
        };
        match *graph.operation(instruction) {
            Operation::Product(ops) => {
                let operands = held_operands(lowering);
                let product =
                    Routine::Product { result: results[0], operands: [operands[0], operands[1]], ops };
                lowering.builder.push(Statement::Call(product), graph.work(instruction));
            }
            // A row swap is two selections for each element, and the copies for extreme matrices are code
            // too.
            Operation::Factoring(factoring) => {
                let locals = [results.clone(), held_operands(lowering)];
                lowering.factor(
                    (instruction, factoring),
                    locals,
                    None,
                    graph.work(instruction).saturating_mul(2),
                );
            }
            Operation::Concat(axis) => {
                let mut start = 0;
                for &piece in graph.operands(instruction) {
                    let extent = axis.extent(graph.shape(piece));
                    let corner = if axis == Axis::Rows { [start, 0] } else { [0, start] };
                    self.fill(lowering, results[0], piece, axis.resized(graph.shape(value), extent), corner);
                    start += extent;
                }
            }
            _ => self.fill(lowering, results[0], value, graph.shape(value), [0, 0]),
        }
        graph.results(instruction).zip(results).for_each(|(result, local)| lowering.hold(result, local));
    }

    /// All problems take the same number of steps, so the lanes of a warp stay in step.
    fn repeat(
        self,
        lowering: &mut Lowering<'_>,
        instruction: Instruction,
        repeat: Repeat<'_>,
        body: &[Step],
    ) {
        lowering.heading(&[instruction]);
        let states: Vec<_> = repeat.starts.iter().map(|&start| self.filled(lowering, start)).collect();
        let count = lowering.number(repeat.id.count, DType::Index).re;

        lowering.builder.open(1);
        let variable = lowering.builder.variable(ScalarType::U32);
        lowering.steps.insert(repeat.id, variable);
        repeat.states.iter().zip(&states).for_each(|(&state, &local)| lowering.hold(state, local));
        self.steps(lowering, body);
        // One state's next value may be another's present one, so all are complete before any is replaced.
        let nexts: Vec<_> = repeat.nexts.iter().map(|&next| self.filled(lowering, next)).collect();
        for (&to, from) in states.iter().zip(nexts) {
            lowering.builder.push(Statement::Call(Routine::Copy { to, from }), 0);
        }
        let kind = LoopKind::Sequential { unroll: 1 };
        lowering.builder.close(|body| Statement::Loop { variable, count, kind, body });

        self.graph.results(instruction).zip(states).for_each(|(result, local)| lowering.hold(result, local));
    }

    /// A loop in which the lanes take turns over a long extent of `owner`.
    fn long_loop(
        self,
        lowering: &mut Lowering<'_>,
        owner: Value,
        extent: usize,
        body: impl FnOnce(&mut Lowering<'_>, Register),
    ) {
        let count = lowering.count_along(extent, (owner, Count::Length), extent);
        lowering.for_each(
            count,
            LoopKind::Shared { threads: self.layout.lanes_per_problem, unroll: UNROLLED_TERMS },
            body,
        );
    }

    /// Unrolls a loop over the short extent of a matrix, at the position `k` along its long one.
    fn across(
        self,
        lowering: &mut Lowering<'_>,
        shape: Shape,
        k: Register,
        body: impl FnOnce(&mut Lowering<'_>, [Register; 2]),
    ) {
        match self.extents.long_axis(shape) {
            Some(Axis::Rows) => lowering.unrolled(shape.cols, |lowering, col| body(lowering, [k, col])),
            _ => lowering.unrolled(shape.rows, |lowering, row| body(lowering, [row, k])),
        }
    }

    fn long_sums(self, lowering: &mut Lowering<'_>, instructions: &[Instruction], extent: usize) {
        let (graph, lanes) = (self.graph, self.layout.lanes_per_problem);
        lowering.heading(instructions);
        let declare = |&at: &Instruction| match *graph.operation(at) {
            Operation::Reduce(fold, _) => {
                (at, lowering.declare_totals(at, fold, graph.result_type(at).shape))
            }
            _ => (at, lowering.declare_like(graph.result(at), Space::Registers, true)),
        };
        let sums: Vec<_> = instructions.iter().map(declare).collect();

        self.long_loop(lowering, graph.result(instructions[0]), extent, |lowering, k| {
            for &(at, local) in &sums {
                match *graph.operation(at) {
                    Operation::Product(ops) => {
                        lowering.add_outer_product((at, ops), local, k, |_, _, line| line)
                    }
                    _ => self.add_terms(lowering, at, local, k),
                }
            }
        });

        for (at, mut local) in sums {
            let (value, Shape { rows, cols, .. }) = (graph.result(at), graph.result_type(at).shape);
            lowering
                .builder
                .push(Statement::MergeLanes { local, lanes }, 4 * rows * cols * lanes.ilog2() as usize);
            if let Operation::Reduce(..) = graph.operation(at) {
                let totals =
                    std::mem::replace(&mut local, lowering.declare_like(value, Space::Registers, false));
                lowering.unrolled_over([rows, cols], |lowering, place| {
                    let element = lowering.total(at, totals, place);
                    lowering.store(local, place, element);
                });
            }
            lowering.hold(value, local);
        }
    }

    /// Adds each element at `k` of a reduction's operand to the total that it belongs to.
    fn add_terms(self, lowering: &mut Lowering<'_>, instruction: Instruction, totals: Local, k: Register) {
        let operand = self.graph.operands(instruction)[0];
        let (result, whole) = (self.graph.result_type(instruction).shape, self.graph.shape(operand));
        self.across(lowering, whole, k, |lowering, [row, col]| {
            let (position, zero) = (lowering.in_problem([row, col]), lowering.zero);
            let term = lowering.element(operand, position);
            let (at, number) = match (result.rows < whole.rows, result.cols < whole.cols) {
                (true, true) => ([zero; 2], lowering.offset(operand, Position::new(zero, [row, col]))),
                (true, false) => ([zero, col], row),
                (false, _) => ([row, zero], col),
            };
            lowering.accumulate(totals, at, term, number);
        });
    }

    fn outputs(self, lowering: &mut Lowering<'_>) {
        let (graph, region) = (self.graph, lowering.region);
        if lowering.is_abandoned() {
            return;
        }
        lowering.builder.push(
            Statement::Comment("The outputs may replace inputs, which every lane has read by now.".into()),
            0,
        );
        lowering.builder.push(Statement::Barrier, 1);

        let batch = region.batch(graph);
        let is_whole = |&output: &Value| {
            let own = graph.type_of(output);
            own.shape.batch == batch && self.extents.is_small(own.shape) && (self.layout.moves_whole)(own)
        };
        let (whole, others): (Vec<_>, Vec<_>) = region.outputs.iter().partition(|output| is_whole(output));
        let cost = whole.iter().map(|&output| graph.type_of(output).matrix_bytes() / 4 + 20).sum();
        let flushed =
            whole.iter().filter_map(|output| Some((region.output_index(*output)?, lowering.held[output])));
        lowering.builder.push(Statement::Flush(flushed.collect()), cost);

        for outputs in by_shape(graph, &others) {
            let shape = graph.shape(outputs[0]);
            let write = |lowering: &mut Lowering<'_>, at| {
                let position = lowering.in_problem(at);
                lowering.write(&outputs, position, None);
            };
            let long_axis = self.extents.long_axis(shape);
            let writers = if long_axis.is_some() { Origin::IsInBatch } else { Origin::IsLeader };
            let mut is_writer = lowering.builder.given(ScalarType::Bool, writers);
            // A loop may end with a state that all problems share. One of them writes it, while others may
            // not have read the shared inputs yet.
            if shape.batch < batch {
                let problem = lowering.builder.given(ScalarType::Offset, Origin::Problem);
                let is_first = lowering.compute(Primitive::Equal, &[problem, lowering.zero]);
                is_writer = lowering.compute(Primitive::And, &[is_writer, is_first]);
                let inputs = lowering.can_overwrite.iter_mut().zip(&region.inputs);
                inputs
                    .for_each(|(can_overwrite, &input)| *can_overwrite &= graph.shape(input).batch == batch);
            }
            lowering.only_if(is_writer, |lowering| match long_axis {
                Some(axis) => self.long_loop(lowering, outputs[0], axis.extent(shape), |lowering, k| {
                    self.across(lowering, shape, k, write)
                }),
                None => lowering.unrolled_over([shape.rows, shape.cols], write),
            });
        }
    }
}

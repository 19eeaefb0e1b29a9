//! The schedule for matrices that are too large for one thread's registers: a group of threads takes each
//! problem, and keeps its matrices in shared memory. The kernel goes through phases with a barrier after
//! each, and in a phase the threads share out the elements of the values whose operands are ready.

mod loops;
mod phases;

pub use phases::{SharedLimits, shared_bytes};

use super::holding::{by_shape, final_outputs};
use super::lowering::Lowering;
use crate::ir::{Graph, Instruction, Value};
use crate::kernel::{
    Kernel, Local, LocalMatrix, LoopKind, Origin, Primitive, Register, ScalarType, Schedule, Space, Statement,
};
use crate::ops::Operation;
use crate::plan::Region;
use crate::types::{Axis, Factoring, Fold, Op, Shape, Type};
use phases::Phases;

/// The instructions of one factoring's loops.
const INSTRUCTIONS_FOR_FACTORING: usize = 700;
/// The terms of a sum whose loads are in flight together.
const UNROLLED_TERMS: usize = 4;

/// A region in phases, with a place in shared memory for each held value.
pub struct InSharedMemory<'a> {
    graph: &'a Graph,
    region: &'a Region,
    phases: Phases,
}

impl<'a> InSharedMemory<'a> {
    pub fn schedule(graph: &'a Graph, region: &'a Region, limits: SharedLimits<'_>) -> Option<Self> {
        Phases::of_kernel(graph, region, limits).map(|phases| Self { graph, region, phases })
    }

    /// The shared memory that one problem needs.
    pub fn bytes(&self) -> usize {
        self.phases.bytes
    }

    /// The most threads that any loop could keep busy.
    pub fn widest_loop(&self) -> usize {
        let graph = self.graph;
        let instructions = graph.with_bodies(&self.region.instructions).into_iter();
        let reductions = instructions.filter(|&at| matches!(graph.operation(at), Operation::Reduce(..)));
        let sizes = self.visited().map(|shape| shape.size());
        sizes.chain(reductions.map(|at| graph.terms(at))).max().unwrap_or(1)
    }

    /// The shapes of the matrices whose elements the threads share out.
    fn visited(&self) -> impl Iterator<Item = Shape> {
        let graph = self.graph;
        let repeats =
            graph.with_bodies(&self.region.instructions).into_iter().filter_map(|at| graph.repeat(at));
        let kept = repeats.flat_map(|repeat| repeat.kept).copied();
        let values = self.phases.all_held().into_iter().chain(final_outputs(graph, self.region)).chain(kept);
        values.map(|value| graph.shape(value))
    }

    /// There is no kernel if it would be too long.
    pub fn lower(
        &self,
        threads_per_problem: usize,
        bytes_per_problem: usize,
        most_instructions: usize,
    ) -> Option<Kernel> {
        // A longer extent than any of a step's is likely to follow the count of a loop.
        let longest_literal = match self.phases.bodies.is_empty() {
            true => usize::MAX,
            false => self.visited().map(|shape| shape.rows.max(shape.cols)).max().unwrap_or(1),
        };
        let mut lowering = Lowering::new(self.graph, self.region, longest_literal, most_instructions);
        let writer =
            Writer { graph: self.graph, phases: &self.phases, threads: threads_per_problem, start: 0 };
        writer.fetch_inputs(&mut lowering);
        writer.all_phases(&mut lowering);
        writer.outputs(&mut lowering);
        let schedule = Schedule::InSharedMemory { threads_per_problem, bytes_per_problem };
        lowering.finish(schedule, (self.region.batch(self.graph), 1, 1).into())
    }
}

/// The rows and columns of a product that one thread sums at a time, which give the fewest instructions in
/// all.
fn tile_for(Type { dtype, shape: Shape { rows, cols, .. } }: Type, threads: usize) -> [usize; 2] {
    /// A load from shared memory takes the time of this many multiply-adds.
    const LOAD: usize = 4;
    let most = if dtype.size() > 8 { 3 } else { 4 };
    let cost = |&[height, width]: &[usize; 2]| {
        (rows.div_ceil(height) * cols.div_ceil(width)).div_ceil(threads)
            * (height * width + LOAD * (height + width))
    };
    (1..=most)
        .flat_map(|height| (1..=most).map(move |width| [height, width]))
        .min_by_key(cost)
        .unwrap_or([1, 1])
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    graph: &'a Graph,
    phases: &'a Phases,
    threads: usize,
    /// Where the memory of these phases starts, in bytes.
    start: usize,
}

impl Writer<'_> {
    fn declare(self, lowering: &mut Lowering<'_>, value: Value) -> Local {
        lowering.declare_like(value, Space::Shared(self.start + self.phases.offsets[&value]), false)
    }

    /// Ends a phase, after which these values are complete.
    fn complete(self, lowering: &mut Lowering<'_>, values: Vec<(Value, Local)>) {
        lowering.builder.push(Statement::Barrier, 1);
        values.into_iter().for_each(|(value, local)| lowering.hold(value, local));
    }

    fn fetch_inputs(self, lowering: &mut Lowering<'_>) {
        let fetch = |&value: &Value| {
            let (local, input) = (self.declare(lowering, value), lowering.region.input_index(value)?);
            lowering.builder.push(Statement::Fetch { local, input }, 40);
            Some((value, local))
        };
        let fetched = self.phases.inputs.iter().filter_map(fetch).collect();
        self.complete(lowering, fetched);
    }

    fn all_phases(self, lowering: &mut Lowering<'_>) {
        self.phases.phases.iter().for_each(|instructions| self.phase(lowering, instructions));
    }

    fn phase(self, lowering: &mut Lowering<'_>, instructions: &[Instruction]) {
        let (graph, mut computed) = (self.graph, Vec::new());
        for &instruction in instructions {
            lowering.heading(&[instruction]);
            if let Some(repeat) = graph.repeat(instruction) {
                computed.extend(self.repeat(lowering, instruction, repeat));
                continue;
            }
            let results: Vec<_> =
                graph.results(instruction).map(|result| self.declare(lowering, result)).collect();
            computed.extend(graph.results(instruction).zip(results.iter().copied()));
            match *graph.operation(instruction) {
                Operation::Product(ops) => self.product(lowering, instruction, ops, results[0]),
                Operation::Reduce(fold, _) => self.reduction(lowering, instruction, fold, results[0]),
                Operation::Factoring(factoring) => self.factoring(lowering, instruction, factoring, results),
                Operation::CumulativeSum(axis) => {
                    let lines = lowering
                        .builder
                        .coordinate(axis.resized(graph.result_type(instruction).shape, 1).size());
                    let kind = LoopKind::Shared { threads: self.threads, unroll: 1 };
                    lowering.for_each(lines, kind, |lowering, line| {
                        lowering.sum_line((instruction, axis), results[0], line)
                    });
                }
                Operation::Require(fault) => {
                    lowering.require(instruction, fault);
                    self.fill(lowering, results[0], graph.result(instruction));
                }
                _ => self.fill(lowering, results[0], graph.result(instruction)),
            }
        }
        self.complete(lowering, computed);
    }

    /// A loop in which the threads share the elements of `value`. `body` gets each one's number, row and
    /// column.
    fn share_elements(
        self,
        lowering: &mut Lowering<'_>,
        value: Value,
        body: impl FnOnce(&mut Lowering<'_>, Register, [Register; 2]),
    ) {
        /// An element with this many instructions hides the latency of its loads by itself.
        const LEAST_ROLLED: usize = 20;
        let (shape, instruction) = (self.graph.shape(value), self.graph.definition(value));
        let is_costly = !lowering.held.contains_key(&value)
            && self.graph.work(instruction) >= LEAST_ROLLED * shape.size();
        let kind = LoopKind::Shared { threads: self.threads, unroll: if is_costly { 1 } else { 2 } };
        let [size, rows] = [shape.size(), shape.rows].map(|count| lowering.builder.coordinate(count));
        lowering.for_each(size, kind, |lowering, number| {
            let at = lowering.row_and_col(number, rows);
            body(lowering, number, at);
        });
    }

    fn fill(self, lowering: &mut Lowering<'_>, local: Local, value: Value) {
        self.share_elements(lowering, value, |lowering, _, at| {
            let position = lowering.in_problem(at);
            let element = lowering.element(value, position);
            lowering.store(local, at, element);
        });
    }

    /// A thread sums one tile at a time. The tiles interleave, so that neighbours read neighbours.
    fn product(self, lowering: &mut Lowering<'_>, instruction: Instruction, ops: [Op; 2], result: Local) {
        let own = self.graph.result_type(instruction);
        let (extents, tile) = ([own.shape.rows, own.shape.cols], tile_for(own, self.threads));
        let tiles = [0, 1].map(|axis| extents[axis].div_ceil(tile[axis]));
        let [count, down, terms] = [tiles[0] * tiles[1], tiles[0], self.graph.terms(instruction)]
            .map(|count| lowering.builder.coordinate(count));
        lowering.for_each(
            count,
            LoopKind::Shared { threads: self.threads, unroll: 1 },
            |lowering, number| {
                let corner = lowering.row_and_col(number, down);
                // Gives a row or a column of the product, and the last one if the tile may reach past that.
                let line = |lowering: &mut Lowering<'_>, axis: usize, within: Register| {
                    let [step, last] =
                        [tiles[axis], extents[axis] - 1].map(|count| lowering.builder.coordinate(count));
                    let distance = lowering.compute(Primitive::Multiply, &[within, step]);
                    let line = lowering.compute(Primitive::Add, &[corner[axis], distance]);
                    (line, (tiles[axis] * tile[axis] > extents[axis]).then_some(last))
                };

                let matrix =
                    LocalMatrix { dtype: own.dtype, rows: tile[0], cols: tile[1], space: Space::Registers };
                let sums = lowering.builder.declare(matrix, true);
                lowering.for_each(
                    terms,
                    LoopKind::Sequential { unroll: UNROLLED_TERMS },
                    |lowering, term| {
                        // A tile that reaches past the edge reads the edge again.
                        lowering.add_outer_product(
                            (instruction, ops),
                            sums,
                            term,
                            |lowering, axis, within| {
                                let (line, last) = line(lowering, usize::from(axis == Axis::Cols), within);
                                last.map_or(line, |last| lowering.compute(Primitive::Min, &[line, last]))
                            },
                        );
                    },
                );

                lowering.unrolled_over(tile, |lowering, within| {
                    let lines = [0, 1].map(|axis| line(lowering, axis, within[axis]));
                    let [has_row, has_col] = lines.map(|(line, last)| {
                        last.map(|last| lowering.compute(Primitive::LessOrEqual, &[line, last]))
                    });
                    let sum = lowering.builder.load(sums, within, None);
                    let store =
                        |lowering: &mut Lowering<'_>| lowering.store(result, lines.map(|line| line.0), sum);
                    match lowering.both(has_row, has_col) {
                        Some(is_inside) => lowering.only_if(is_inside, store),
                        None => store(lowering),
                    }
                });
            },
        );
    }

    /// A team of neighbouring lanes takes the terms of each element in turn.
    fn reduction(self, lowering: &mut Lowering<'_>, instruction: Instruction, fold: Fold, result: Local) {
        let (shape, terms) = (self.graph.result_type(instruction).shape, self.graph.terms(instruction));
        let size = 1 << (self.threads / shape.size()).clamp(1, terms.min(32)).ilog2();
        let [count, rows, terms] =
            [shape.size(), shape.rows, terms].map(|count| lowering.builder.coordinate(count));

        lowering.builder.open(1);
        let [variable, is_writer] =
            [ScalarType::Coordinate, ScalarType::Bool].map(|own| lowering.builder.variable(own));
        let at = lowering.row_and_col(variable, rows);
        let (position, totals) =
            (lowering.in_problem(at), lowering.declare_totals(instruction, fold, (1, 1).into()));
        lowering.for_each(
            terms,
            LoopKind::Shared { threads: size, unroll: UNROLLED_TERMS },
            |lowering, term| {
                lowering.add_term(instruction, totals, position, term);
            },
        );
        lowering.builder.push(Statement::MergeLanes { local: totals, lanes: size }, 80);
        lowering.only_if(is_writer, |lowering| {
            let element = lowering.total(instruction, totals, [lowering.zero; 2]);
            lowering.store(result, at, element);
        });
        let kind = LoopKind::InTeams { size, is_writer };
        lowering.builder.close(|body| Statement::Loop { variable, count, kind, body });
    }

    fn factoring(
        self,
        lowering: &mut Lowering<'_>,
        instruction: Instruction,
        factoring: Factoring,
        results: Vec<Local>,
    ) {
        let values = self.graph.operands(instruction);
        let operands = if factoring == Factoring::Cholesky {
            self.fill(lowering, results[0], values[0]);
            lowering.builder.push(Statement::Barrier, 1);
            results.clone()
        } else {
            values.iter().map(|value| lowering.held[value]).collect()
        };
        let workspace = self.phases.workspaces.get(&instruction).map(|offset| self.start + offset);
        lowering.factor((instruction, factoring), [results, operands], workspace, INSTRUCTIONS_FOR_FACTORING);
    }

    fn outputs(self, lowering: &mut Lowering<'_>) {
        lowering.builder.push(Statement::Comment("Write the outputs.".into()), 0);
        for outputs in by_shape(self.graph, &final_outputs(self.graph, lowering.region)) {
            let is_writer = lowering.is_writer(outputs[0], Origin::IsInBatch);
            lowering.only_if(is_writer, |lowering| {
                self.share_elements(lowering, outputs[0], |lowering, number, at| {
                    let [corner, position] = [[lowering.zero; 2], at].map(|at| lowering.in_problem(at));
                    let start = lowering.offset(outputs[0], corner);
                    let offset = lowering.compute(Primitive::Add, &[start, number]);
                    lowering.write(&outputs, position, Some(offset));
                });
            });
        }
    }
}

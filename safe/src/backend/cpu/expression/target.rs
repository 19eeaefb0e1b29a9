//! Decides what the CPU fuses, and which schedule a region gets.

use super::batch_totals::has_totals_for;
use super::interpreted::Interpreted;
use crate::backend::cpu::lanes::{self, LANES};
use crate::backend::expression::FusedKernel;
use compiler::ir::{Graph, Instruction, Value};
use compiler::kernel::{Kernel, unrolled};
use compiler::lower::{self, Extents, InRegisters, RegisterLayout};
use compiler::ops::{Class, Operation};
use compiler::plan::{Region, Target};
use compiler::types::Type;

/// The largest matrix that a lane holds. A few of them, for all lanes, fit the second-level cache.
const LARGEST_MATRIX_BYTES: usize = 4096;
/// The most 32-bit words that one problem may have live.
const MOST_WORDS: usize = 4096;
/// In a batch that leaves lanes empty, a larger matrix is quicker by the ordinary operations.
const LARGEST_IN_SMALL_BATCH: usize = 64;
/// In the lanes, each result of a scatter looks through all terms.
const MOST_COMPARISONS: usize = 2048;
/// The most pieces of a concatenation, each of which an elementwise kernel computes for each element.
const MOST_PIECES: usize = 16;
/// Bounds the registers that an elementwise kernel has alive.
const MOST_STATEMENTS: usize = 2000;
/// Bounds the time for lowering any other.
const MOST_STATEMENTS_BY_PROBLEMS: usize = 20_000;
/// The statements of a longer kernel would leave the caches, so its loops stay as they are.
const MOST_UNROLLED_SCALARS: usize = 200_000;

pub(crate) struct CpuTarget;

fn suits_a_lane(matrix: Type, batch: usize) -> bool {
    matrix.matrix_bytes() <= LARGEST_MATRIX_BYTES
        && (batch >= LANES / 2 || matrix.shape.size() <= LARGEST_IN_SMALL_BATCH)
}

impl Target<dyn FusedKernel> for CpuTarget {
    fn fuses(&self, graph: &Graph, instruction: Instruction) -> bool {
        let (batch, operands) = (graph.batch(instruction), graph.operands(instruction));
        let mut values = operands.iter().copied().chain(graph.results(instruction));
        let is_small = values.all(|value| suits_a_lane(graph.type_of(value), batch));
        let Type { dtype, shape: operand } = graph.operand_type(instruction);
        match *graph.operation(instruction) {
            Operation::Input(..)
            | Operation::Constant(..)
            | Operation::State(..)
            | Operation::Identity(_) => true,
            Operation::Index(..) | Operation::Map(_) | Operation::Select | Operation::Cast(_) => true,
            Operation::Broadcast(_) | Operation::Hint(_) | Operation::Block { .. } | Operation::Diagonal => {
                true
            }
            Operation::Draw(..) | Operation::Take(_) | Operation::SearchSorted(_) | Operation::Require(_) => {
                true
            }
            // `by_problems` looks at what its body reads and returns.
            Operation::Repeat(_) => true,
            Operation::Concat(_) => is_small || operands.len() <= MOST_PIECES,
            Operation::Transpose => is_small || operand.rows == 1 || operand.cols == 1,
            // The ordinary operation factors a shared matrix only once.
            Operation::Factoring(factoring) => {
                is_small && (operand.batch == batch || lanes::has_fast_path(factoring, dtype, operand))
            }
            Operation::Scatter(..) => {
                is_small
                    && graph.result_type(instruction).shape.size() * graph.terms(instruction)
                        <= MOST_COMPARISONS
            }
            Operation::Reduce(fold, _) if graph.reduces_batch(instruction) => has_totals_for(fold),
            Operation::Product(_)
            | Operation::Reshape(_)
            | Operation::Reduce(..)
            | Operation::CumulativeSum(_) => is_small,
        }
    }

    fn kernel(&mut self, graph: &Graph, region: &Region) -> Option<Box<dyn FusedKernel>> {
        let only = region.only_instruction().map(|only| graph.operation(only));
        if only.is_some_and(|operation| operation.class() == Class::View && !operation.needs_lowering()) {
            return None;
        }
        let is_short = |kernel: &Kernel| kernel.statements().count() <= MOST_STATEMENTS;
        let by_elements = lower::elementwise(graph, region, 1, 100 * MOST_STATEMENTS)
            .filter(is_short)
            .map(Interpreted::new);
        let by_problems = || {
            let kernel = by_problems(graph, region)
                .filter(|kernel| kernel.statements().count() <= MOST_STATEMENTS_BY_PROBLEMS)?;
            Some(Interpreted::new(unrolled(&kernel, MOST_UNROLLED_SCALARS).unwrap_or(kernel)))
        };
        Some(Box::new(match by_elements {
            Some(kernel) if kernel.goes_along_batch() => by_problems().unwrap_or(kernel),
            Some(kernel) => kernel,
            None => by_problems().or_else(|| {
                lower::elementwise_reductions(graph, region, 100 * MOST_STATEMENTS)
                    .filter(is_short)
                    .map(Interpreted::new)
            })?,
        }))
    }
}

/// The values that an instruction takes or gives as a whole. It may read other operands in part, and write
/// histories.
fn whole_values(graph: &Graph, instruction: Instruction) -> Vec<Value> {
    if let Some(repeat) = graph.repeat(instruction) {
        return repeat.returned().collect();
    }
    graph
        .operands_read_whole(instruction)
        .iter()
        .copied()
        .filter(|&own| graph.constant(own).is_none())
        .chain(graph.results(instruction))
        .collect()
}

/// The schedule for registers, in which every such value counts as small.
pub(super) fn by_problems(graph: &Graph, region: &Region) -> Option<Kernel> {
    let batch = region.batch(graph);
    let instructions = graph.with_bodies(&region.instructions).into_iter();
    let types: Vec<_> =
        instructions.flat_map(|at| whole_values(graph, at)).map(|value| graph.type_of(value)).collect();
    if !types.iter().all(|&own| suits_a_lane(own, batch)) {
        return None;
    }
    let most_elements = types.iter().map(|own| own.shape.size()).max()?;
    let schedule = InRegisters::schedule(
        graph,
        region,
        Extents { longest_short: usize::MAX, most_elements, can_pass_over: &|_| false },
    )?;
    let layout = RegisterLayout {
        lanes_per_problem: 1,
        longest_literal: usize::MAX,
        most_instructions: usize::MAX,
        moves_whole: &|_| true,
        moves_parts: true,
        reads_ahead: false,
        has_queue: false,
    };
    (schedule.registers() <= MOST_WORDS).then(|| schedule.lower(layout))?
}

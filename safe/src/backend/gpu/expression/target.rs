//! Decides what a card fuses, and which regions get a kernel of their own.

use super::kernel::Generated;
use super::schedules::{self, Lowered};
use super::single_map::SingleMap;
use super::tuning::{INSTRUCTIONS_FOR_ANY_KERNEL, MOST_INSTRUCTIONS_IN_PROGRAM};
use crate::backend::Spectral;
use crate::backend::expression::FusedKernel;
use crate::backend::gpu::card::Card;
use crate::storage::Gpu;
use compiler::ir::{Graph, Instruction};
use compiler::ops::Operation;
use compiler::plan::{LONGEST_SHORT_EXTENT, Region, Target};
use compiler::types::{Factoring, Fold, Method, Type};
use rustc_hash::FxHashSet;

/// The most pieces of a concatenation that each element chooses among.
const MOST_PIECES: usize = 16;
/// In a kernel, each result of a scatter looks through all terms, and one thread takes a whole cumulative
/// sum.
const MOST_SCATTERED_TERMS: usize = 128;
const MOST_CUMULATED_TERMS: usize = 512;

/// All that a GPU's programs depend on beside their graphs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct GpuPlanner(pub(in crate::backend::gpu) Card);

impl GpuPlanner {
    pub(crate) fn of(gpu: &Gpu) -> Self {
        Self(Card::of(gpu.stream.context(), gpu.route))
    }

    pub(crate) fn without_generated_kernels(self) -> Self {
        Self(Card { allows_own_kernels: false, ..self.0 })
    }

    pub(crate) fn repays_compiling(&self, graph: &Graph) -> bool {
        graph.values().any(|value| self.0.repays_exact_kernel(graph.shape(value).len()))
    }

    pub(crate) fn target(self) -> GpuTarget {
        GpuTarget { card: self.0, texts: FxHashSet::default(), instructions: 0 }
    }
}

/// Plans one program.
pub(crate) struct GpuTarget {
    card: Card,
    /// The distinct kernels so far, and their instructions.
    texts: FxHashSet<String>,
    instructions: usize,
}

impl Target<dyn FusedKernel> for GpuTarget {
    fn fuses(&self, graph: &Graph, instruction: Instruction) -> bool {
        let (card, Type { dtype, shape }) = (&self.card, graph.result_type(instruction));
        let operands = || graph.operands(instruction).iter().map(|&operand| graph.shape(operand));
        match *graph.operation(instruction) {
            Operation::Input(..)
            | Operation::Constant(..)
            | Operation::State(..)
            | Operation::Identity(_) => true,
            Operation::Index(..) | Operation::Map(_) | Operation::Select | Operation::Cast(_) => true,
            Operation::Broadcast(_) | Operation::Draw(..) | Operation::Hint(_) => true,
            Operation::Take(_) | Operation::SearchSorted(_) | Operation::Require(_) => true,
            _ if !card.allows_own_kernels => false,
            Operation::Block { .. } | Operation::Diagonal | Operation::Repeat(..) => true,
            Operation::Transpose => card.fuses_transpose(shape, dtype.size()),
            Operation::Concat(_) => operands().len() <= MOST_PIECES,
            Operation::Reduce(fold, _) if graph.reduces_batch(instruction) => {
                let terms = graph.operand_type(instruction).shape;
                let is_short = terms.rows.max(terms.cols) <= LONGEST_SHORT_EXTENT;
                // A total of short terms knows only from which problem a term came.
                let needs_positions = matches!(fold, Fold::Index(_)) && terms.size() > shape.size();
                let source = graph.source(graph.operands(instruction)[0]);
                let is_elementwise = !source.is_leaf() && !source.is_heavy();
                graph.terms(instruction) < u32::MAX as usize
                    && if is_short { !needs_positions } else { is_elementwise }
            }
            Operation::Scatter(..) if graph.terms(instruction) > MOST_SCATTERED_TERMS => false,
            Operation::Scatter(..) => card.suits_one_problem(shape, dtype.size(), shape.batch),
            Operation::CumulativeSum(axis) if axis.extent(shape) > MOST_CUMULATED_TERMS => false,
            Operation::Reshape(_) | Operation::Reduce(..) | Operation::CumulativeSum(_) => {
                let operand = graph.operand_type(instruction);
                card.suits_one_problem(operand.shape, operand.dtype.size(), shape.batch)
            }
            Operation::Product(_) => {
                let batched = operands().filter(|operand| operand.batch == shape.batch);
                let moved = shape.size() + batched.map(|operand| operand.size()).sum::<usize>();
                card.fuses_product(
                    [shape.rows, shape.cols, graph.terms(instruction)],
                    dtype.size(),
                    shape.batch,
                    moved,
                )
            }
            Operation::Factoring(factoring) => match factoring.method() {
                Method::Householder => card.fuses_reflectors(operands(), dtype.size()),
                Method::Jacobi => {
                    let is_hermitian = matches!(factoring, Factoring::Eigh | Factoring::Eigenvalues);
                    let spectral = if is_hermitian { Spectral::Eigen } else { Spectral::Singular };
                    let Type { dtype, shape: a } = graph.operand_type(instruction);
                    a.rows.max(a.cols) <= LONGEST_SHORT_EXTENT
                        && card.decomposes_in_threads(spectral, a, dtype.size())
                }
                Method::Schur => card.fuses_eig(graph.operand_type(instruction).shape, dtype.size()),
                Method::Squaring => card.fuses_exponential(shape, dtype.size()),
                Method::Banded => false,
                Method::ScreenedElimination | Method::Lu | Method::Cholesky | Method::Substitution => {
                    card.fuses_factoring(factoring, graph.terms(instruction), shape, dtype.size())
                }
            },
        }
    }

    /// An H100 does about this many in the 4 µs of a launch.
    fn launch_cost(&self) -> usize {
        1 << 27
    }

    fn kernel(&mut self, graph: &Graph, region: &Region) -> Option<Box<dyn FusedKernel>> {
        let generated = self.lower(graph, region).and_then(|lowered| Generated::new(&lowered));
        match generated.filter(|generated| self.can_afford(generated) || needs_lowering(graph, region)) {
            Some(generated) => Some(Box::new(generated)),
            None => Some(Box::new(SingleMap::plan(graph, region)?)),
        }
    }
}

impl GpuTarget {
    pub(crate) fn lower(&self, graph: &Graph, region: &Region) -> Option<Lowered> {
        if needs_lowering(graph, region) {
            // No other route has this operation. Without a compiler, the call fails and says so.
            return schedules::lower(&Card { allows_own_kernels: true, ..self.card }, graph, region);
        }
        let is_repaid =
            region.only_instruction().is_none_or(|only| self.repays_generating(graph, region, only));
        (self.card.allows_own_kernels && is_repaid).then(|| schedules::lower(&self.card, graph, region))?
    }

    /// Counts a kernel against the program's budget for compiling. One that the program already has is free.
    fn can_afford(&mut self, kernel: &Generated) -> bool {
        if self.instructions < MOST_INSTRUCTIONS_IN_PROGRAM && self.texts.insert(kernel.text.clone()) {
            self.instructions += kernel.instructions + INSTRUCTIONS_FOR_ANY_KERNEL;
        }
        self.texts.contains(&kernel.text)
    }

    /// Whether a kernel of its own is better for one instruction than those that are precompiled.
    fn repays_generating(&self, graph: &Graph, region: &Region, instruction: Instruction) -> bool {
        /// Pieces that are copied one after another waste much of each line of memory in runs shorter than
        /// this.
        const LONG_RUN_BYTES: usize = 512;
        let Type { dtype, shape } = graph.result_type(instruction);
        let is_large = self.card.repays_exact_kernel(4 * shape.len());
        match (*graph.operation(instruction), SingleMap::plan(graph, region)) {
            (_, Some(single)) => single.is_beaten_by_generated(is_large),
            (Operation::Concat(axis), _) => {
                let run_bytes = |&piece| axis.extent(graph.shape(piece)) * axis.stride(shape) * dtype.size();
                is_large
                    && graph.operands(instruction).iter().map(run_bytes).any(|bytes| bytes < LONG_RUN_BYTES)
            }
            (operation, _) => matches!(operation, Operation::Repeat(..)),
        }
    }
}

fn needs_lowering(graph: &Graph, region: &Region) -> bool {
    region.only_instruction().is_some_and(|only| graph.operation(only).needs_lowering())
}

//! Generates a kernel for each region of an expression. There are three plans:
//!
//! - [`elementwise`]: a thread computes single elements of outputs of any size.
//! - [`in_registers`]: a thread, or a few lanes, take each problem, and keep its small matrices in registers.
//! - [`in_shared_memory`]: a group of threads takes each problem, and keeps its matrices in shared memory.
//!
//! A problem is all the matrices at one position of the batch. A plan decides which nodes it *holds*. The
//! [`writer`] computes an element of any other node where it is needed, from those and from the inputs.

mod elements;
mod elementwise;
mod holding;
mod in_registers;
mod in_shared_memory;
mod kernel;
mod parameters;
mod single_map;
mod tuning;
mod writer;

pub(super) use single_map::{ANY_MAP, BASIC_MAP};

use super::card::Card;
use super::launch::on_all_cores;
use crate::backend::Spectral;
use crate::backend::expression::{
    Factoring, Function, FusedKernel, Fuser, Fusion, Graph, Node, NodeId, Operation, Program, ProgramCache,
    Region,
};
use crate::storage::{Gpu, Place};
use crate::{Error, Result, Shape};
use kernel::Generated;
use single_map::SingleMap;
use std::sync::Arc;
use tuning::LONGEST_SHORT_EXTENT;

/// The instructions that all kernels of one program may have, which take some tens of seconds to compile on
/// one core. The rest of a longer program runs one node at a time.
const MOST_INSTRUCTIONS_IN_PROGRAM: usize = 120_000;
/// The time that compiling any kernel takes, as a number of instructions.
const INSTRUCTIONS_FOR_ANY_KERNEL: usize = 600;
/// The most pieces of a concatenation that each element chooses among.
const MOST_PIECES: usize = 16;

pub(super) fn program(gpu: &Gpu, graph: &Graph, fusion: Fusion) -> Arc<Program> {
    static PROGRAMS: ProgramCache<Card> = ProgramCache::new();
    let mut card = Card::of(gpu.stream.context(), gpu.route);
    card.allows_own_kernels &= match fusion {
        Fusion::Allowed => true,
        Fusion::ForLargeWork => graph.nodes.iter().any(|node| card.repays_exact_kernel(node.shape.len())),
        Fusion::Refused => false,
    };
    PROGRAMS.get(graph, &card).unwrap_or_else(|| PROGRAMS.insert(graph, card, plan(card, graph)))
}

pub(super) fn plan(card: Card, graph: &Graph) -> Program {
    Program::plan(graph, &mut GpuFuser { card, instructions: 0 })
}

pub(super) fn load_kernels(gpu: &Gpu, program: &Program) -> Result<()> {
    let code: Vec<_> = program.code().collect();
    on_all_cores(&code, |code| kernel::load(gpu.stream.context(), code).map(drop))
}

fn gpu_of(place: &Place) -> Result<&Gpu> {
    place.gpu().ok_or_else(|| Error::unsupported("this plan needs a CUDA device, not the CPU"))
}

struct GpuFuser {
    card: Card,
    /// Those of the kernels so far.
    instructions: usize,
}

impl Fuser for GpuFuser {
    fn fuses(&self, graph: &Graph, id: NodeId) -> bool {
        let (card, node) = (&self.card, &graph[id]);
        let batch = node.shape.batch;
        match node.operation {
            Operation::Map(_) => true,
            _ if !card.allows_own_kernels => false,
            Operation::Transpose => card.fuses_transpose(node.shape, node.dtype.size()),
            Operation::Concat(_) => node.operands.len() <= MOST_PIECES,
            Operation::Reshape | Operation::Reduce(_) => {
                holding::suits_one_problem(card, graph.operand(id, 0), batch)
            }
            Operation::Product(_) => {
                let batched = node
                    .operands
                    .iter()
                    .map(|&operand| graph[operand].shape)
                    .filter(|shape| shape.batch == batch);
                let moved = node.shape.size() + batched.map(|shape| shape.size()).sum::<usize>();
                card.fuses_product(
                    [node.shape.rows, node.shape.cols, graph.terms(id)],
                    node.dtype.size(),
                    batch,
                    moved,
                )
            }
            Operation::Factoring(factoring) if factoring.is_orthogonal() => {
                let operands = node.operands.iter().map(|&operand| graph[operand].shape);
                card.fuses_reflectors(operands, node.dtype.size())
            }
            Operation::Factoring(factoring) if factoring.is_spectral() => {
                let is_hermitian = matches!(factoring, Factoring::Eigh | Factoring::Eigenvalues);
                let spectral = if is_hermitian { Spectral::Eigen } else { Spectral::Singular };
                let a = graph.operand(id, 0);
                let is_short = a.shape.rows.max(a.shape.cols).max(node.shape.rows) <= LONGEST_SHORT_EXTENT;
                is_short && card.decomposes_in_threads(spectral, a.shape, a.dtype.size())
            }
            Operation::Factoring(factoring) => {
                card.fuses_factoring(factoring, graph.terms(id), node.shape, node.dtype.size())
            }
            _ => true,
        }
    }

    fn kernel(&mut self, graph: &Graph, region: &Region) -> Option<Box<dyn FusedKernel>> {
        let may_generate = self.card.allows_own_kernels && self.instructions < MOST_INSTRUCTIONS_IN_PROGRAM;
        let only_node = region.only_node(graph);
        if may_generate
            && only_node.is_none_or(|node| self.repays_generating(graph, node))
            && let Some(kernel) = self.generate(graph, region)
        {
            self.instructions += kernel.instructions + INSTRUCTIONS_FOR_ANY_KERNEL;
            return Some(Box::new(kernel));
        }
        let node = only_node?;
        let Operation::Map(function) = graph[node].operation else { return None };
        Some(Box::new(if is_copy(graph, node) { SingleMap::Copy } else { SingleMap::Precompiled(function) }))
    }
}

impl GpuFuser {
    /// The first plan that fits, unless a later one saves it a temporary copy of a target.
    fn generate(&self, graph: &Graph, region: &Region) -> Option<Generated> {
        let has_mixed_light_outputs = !region.has_heavy_node(graph) && !region.is_elementwise(graph);
        let is_large = |&output: &NodeId| self.card.repays_own_stage(graph[output].shape);
        if has_mixed_light_outputs && region.outputs.iter().any(is_large) {
            return None;
        }
        let plans = match self.prefers_shared_memory(graph, region) {
            true => [elementwise::generate, in_shared_memory::generate, in_registers::generate],
            false => [elementwise::generate, in_registers::generate, in_shared_memory::generate],
        };
        let is_target = |&input: &NodeId| match graph[input].operation {
            Operation::Input(index) if graph.overwrites_inputs => {
                graph.outputs.get(index).is_some_and(|&output| region.contains(output))
            }
            _ => false,
        };
        let works_in_place = |kernel: &Generated| {
            region.inputs.iter().copied().filter(is_target).all(|target| kernel.can_overwrite(target))
        };
        let mut kernels = plans.iter().filter_map(|generate| generate(&self.card, graph, region));
        let first = kernels.next()?;
        Some(if works_in_place(&first) { first } else { kernels.find(works_in_place).unwrap_or(first) })
    }

    fn prefers_shared_memory(&self, graph: &Graph, region: &Region) -> bool {
        let keeps_inputs = |output: &Node| {
            let Shape { batch, rows, cols } = output.shape;
            let (length, width) = (rows.max(cols), rows.min(cols) * output.dtype.size());
            length > LONGEST_SHORT_EXTENT && self.card.keeps_long_inputs(length, width, batch)
        };
        // Registers are far quicker at factoring.
        !region.can_fail(graph) && region.outputs.iter().any(|&output| keeps_inputs(&graph[output]))
    }

    /// Whether a kernel of its own is better for one light node than those that are precompiled.
    fn repays_generating(&self, graph: &Graph, id: NodeId) -> bool {
        /// Pieces that are copied one after another waste much of each line of memory in runs shorter than
        /// this.
        const LONG_RUN_BYTES: usize = 512;
        let node = &graph[id];
        let is_large = self.card.repays_exact_kernel(4 * node.shape.len());
        match node.operation {
            Operation::Map(function) => !is_copy(graph, id) && (is_large || !SingleMap::is_basic(function)),
            Operation::Concat(axis) => {
                let run_bytes = |&piece: &NodeId| {
                    axis.extent(graph[piece].shape) * axis.stride(node.shape) * node.dtype.size()
                };
                is_large && node.operands.iter().map(run_bytes).any(|bytes| bytes < LONG_RUN_BYTES)
            }
            _ => false,
        }
    }
}

fn is_copy(graph: &Graph, node: NodeId) -> bool {
    graph[node].operation == Operation::Map(Function::Cast)
        && graph.operand(node, 0).dtype == graph[node].dtype
}

//! Decides what a group of threads holds in shared memory, in which phase it computes each value, and where
//! that lies.

use crate::Shape;
use crate::backend::expression::{Factoring, Graph, NodeId, Operation, Region};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::expression::holding::{
    held_for_outputs, held_operands, reading_of, suits_one_problem,
};
use crate::backend::gpu::expression::tuning::LARGEST_HELD_BYTES;
use crate::backend::gpu::suspects;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Every piece of shared memory starts at a multiple of this.
const ALIGNMENT: usize = 16;

pub(super) struct Schedule {
    /// The held nodes between one barrier and the next. The first phase fetches the inputs.
    pub(super) phases: Vec<Vec<NodeId>>,
    /// Where each of them starts, in bytes.
    pub(super) offsets: BTreeMap<NodeId, usize>,
    /// Where the workspace of each factoring starts.
    pub(super) workspaces: BTreeMap<NodeId, usize>,
    pub(super) bytes: usize,
}

/// The bytes of a matrix, with the pitch of `Shared` in `in_shared_memory.cuh`.
pub(super) fn shared_bytes(shape: Shape, element_bytes: usize) -> usize {
    ((shape.rows | 1) * shape.cols * element_bytes).next_multiple_of(ALIGNMENT)
}

/// For a factoring that eliminates, the bytes of the copy of its matrix.
pub(super) fn copy_bytes(graph: &Graph, node: NodeId) -> usize {
    shared_bytes(graph.operand(node, 0).shape, graph[node].dtype.size())
}

/// A Cholesky factorisation needs a shift for each row. An elimination needs a copy, and then the memory of
/// the slow path.
fn workspace_bytes(graph: &Graph, node: NodeId) -> usize {
    let n = graph.terms(node);
    match eliminates(graph[node].operation).then_some(graph[node].dtype) {
        Some(dtype) => copy_bytes(graph, node) + suspects::memory_bytes(dtype, n).next_multiple_of(ALIGNMENT),
        None => (n * size_of::<i16>()).next_multiple_of(ALIGNMENT),
    }
}

/// The slow path reads the operands of these again.
fn eliminates(operation: Operation) -> bool {
    use Factoring::{Determinant, Inverse, LogDeterminant, Solve};
    matches!(operation, Operation::Factoring(Inverse | Solve | Determinant | LogDeterminant))
}

impl Schedule {
    /// There is none if the region has a matrix that is too large for one group to pass over.
    pub(super) fn of(card: &Card, graph: &Graph, region: &Region) -> Option<Self> {
        let batch = region.batch(graph);
        let suits = |node: NodeId| suits_one_problem(card, &graph[node], batch);
        if !region.outputs.iter().all(|&output| suits(output)) {
            return None;
        }
        let held = held_nodes(card, graph, region);
        if !held.iter().all(|&node| suits(node)) {
            return None;
        }

        let mut phase_of: BTreeMap<NodeId, usize> = BTreeMap::new();
        let mut last_use: BTreeMap<NodeId, usize> = BTreeMap::new();
        let mut phases = vec![Vec::new()];
        for &node in &held {
            let operands = if region.contains(node) {
                held_operands(graph, region, &held, node)
            } else {
                BTreeSet::new()
            };
            let phase = match graph[node].operation {
                _ if !region.contains(node) => 0,
                Operation::Companion => phase_of[&(node - 1)],
                _ => 1 + operands.iter().map(|operand| phase_of[operand]).max().unwrap_or(0),
            };
            phase_of.insert(node, phase);
            for used in operands.into_iter().chain([node]) {
                last_use.insert(used, phase.max(last_use.get(&used).copied().unwrap_or(0)));
            }
            phases.resize(phases.len().max(phase + 1), Vec::new());
            phases[phase].push(node);
        }
        last_use.extend(held_for_outputs(graph, region, &held).into_iter().map(|node| (node, phases.len())));

        let (mut memory, mut offsets, mut workspaces) = (Memory::default(), BTreeMap::new(), BTreeMap::new());
        for (phase, nodes) in phases.iter().enumerate() {
            memory.free_before(phase);
            for &node in nodes {
                let bytes = shared_bytes(graph[node].shape, graph[node].dtype.size());
                offsets.insert(node, memory.allocate(bytes, last_use[&node]));
                if region.contains(node)
                    && graph[node].can_fail()
                    && reading_of(graph[node].operation).is_none()
                {
                    workspaces.insert(node, memory.allocate(workspace_bytes(graph, node), phase));
                }
            }
        }
        Some(Self { phases, offsets, workspaces, bytes: memory.most })
    }
}

/// A node is held if it is heavy, or if computing it where it is read would repeat work.
fn held_nodes(card: &Card, graph: &Graph, region: &Region) -> BTreeSet<NodeId> {
    let batch = region.batch(graph);
    let mut held = BTreeSet::new();
    // The nodes of which an element is one read.
    let mut direct = BTreeSet::new();
    for id in BTreeSet::from_iter(region.inputs.iter().chain(&region.nodes).copied()) {
        let node = &graph[id];
        let users: Vec<_> = region.users(graph, id).map(|user| graph[user].operation).collect();
        let is_direct = !region.contains(id)
            || (matches!(
                node.operation,
                Operation::Transpose | Operation::Block { .. } | Operation::Diagonal
            ) && direct.contains(&node.operands[0]));
        // A larger matrix is passed over where it lies, or computed again.
        let fits = node.matrix_bytes() <= LARGEST_HELD_BYTES;
        let is_held = if users.iter().any(|&user| reading_of(user).is_some() || eliminates(user)) {
            true
        } else if !region.contains(id) {
            // What a large batch shares stays in the first-level cache, and a copy for each problem would
            // cost more.
            fits && (node.shape.batch == batch || card.is_launch_bound(batch))
        } else {
            let is_multiplied = users.iter().any(|user| matches!(user, Operation::Product(_)));
            let is_reused = users.len() + usize::from(region.outputs.contains(&id)) > 1;
            node.is_heavy() || (!is_direct && (is_multiplied || (is_reused && fits)))
        };
        held.extend(is_held.then_some(id));
        direct.extend((is_held || is_direct).then_some(id));
    }
    held
}

/// The ranges that are in use, in order, each with the last phase that needs it.
#[derive(Default)]
struct Memory {
    taken: Vec<(Range<usize>, usize)>,
    most: usize,
}

impl Memory {
    fn free_before(&mut self, phase: usize) {
        self.taken.retain(|&(_, last_phase)| last_phase >= phase);
    }

    /// Takes the first gap that is large enough.
    fn allocate(&mut self, bytes: usize, last_phase: usize) -> usize {
        let (mut start, mut position) = (0, 0);
        while let Some((next, _)) = self.taken.get(position).filter(|(next, _)| next.start < start + bytes) {
            (start, position) = (next.end, position + 1);
        }
        self.taken.insert(position, (start..start + bytes, last_phase));
        self.most = self.most.max(start + bytes);
        start
    }
}

//! Decides what a group of threads holds in shared memory, in which phase it computes each value, and where
//! that lies.

use crate::ir::{Graph, Instruction, Repeat, Value};
use crate::lower::holding::{final_outputs, held_sources};
use crate::ops::Operation;
use crate::plan::Region;
use crate::types::{DType, Method, Type};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Every piece of shared memory starts at a multiple of this.
const ALIGNMENT: usize = 16;

/// Which matrices a target keeps in shared memory.
#[derive(Clone, Copy)]
pub struct SharedLimits<'a> {
    /// A larger matrix is passed over where it lies, or computed again.
    pub largest_held_bytes: usize,
    /// Whether each problem gets a copy of an input that the batch shares.
    pub copies_shared_inputs: bool,
    /// Whether the threads of one problem may pass over a matrix.
    pub can_pass_over: &'a dyn Fn(Type) -> bool,
    /// The memory that the slow path of an elimination needs, for a matrix of this order.
    pub slow_path_bytes: fn(DType, usize) -> usize,
}

pub(super) struct Phases {
    pub(super) inputs: Vec<Value>,
    /// The instructions between one barrier and the next.
    pub(super) phases: Vec<Vec<Instruction>>,
    /// Where each held value starts, in bytes.
    pub(super) offsets: BTreeMap<Value, usize>,
    /// Where the workspace of each factoring or loop starts.
    pub(super) workspaces: BTreeMap<Instruction, usize>,
    /// The body of each loop, whose memory is that loop's workspace. So nothing that the body reads from
    /// outside is freed before the last step.
    pub(super) bodies: BTreeMap<Instruction, Phases>,
    pub(super) bytes: usize,
}

/// The bytes of a matrix, with the pitch of `Shared` in `in_shared_memory.cuh`.
pub fn shared_bytes(dtype: DType, rows: usize, cols: usize) -> usize {
    ((rows | 1) * cols * dtype.size()).next_multiple_of(ALIGNMENT)
}

fn method_of(graph: &Graph, instruction: Instruction) -> Option<Method> {
    graph.operation(instruction).factoring().map(|factoring| factoring.method())
}

/// The outer option is `None` for an instruction that has no routine in shared memory.
fn workspace_bytes(
    graph: &Graph,
    instruction: Instruction,
    limits: SharedLimits<'_>,
) -> Option<Option<usize>> {
    let (dtype, n) = (graph.operand_type(instruction).dtype, graph.terms(instruction));
    match method_of(graph, instruction) {
        None => (!graph.reduces_batch(instruction)).then_some(None),
        Some(Method::Substitution) => Some(None),
        // It needs a shift for each row.
        Some(Method::Cholesky) => Some(Some(n * size_of::<i16>())),
        // It needs a copy of the matrix, and then the memory of the slow path.
        Some(Method::ScreenedElimination) => {
            Some(Some(shared_bytes(dtype, n, n) + (limits.slow_path_bytes)(dtype, n)))
        }
        Some(
            Method::Lu
            | Method::Householder
            | Method::Jacobi
            | Method::Schur
            | Method::Squaring
            | Method::Banded,
        ) => None,
    }
}

impl Phases {
    /// There are none if the region has an instruction or a matrix that a group cannot take.
    pub(super) fn of_kernel(graph: &Graph, region: &Region, limits: SharedLimits<'_>) -> Option<Self> {
        let held = held_values(graph, region, limits, true);
        Self::of(graph, region, limits, held, &final_outputs(graph, region))
    }

    /// The next values are held, since they may be computed from any state.
    fn of_body(graph: &Graph, repeat: Repeat<'_>, limits: SharedLimits<'_>) -> Option<Self> {
        let region = Region::of_body(graph, repeat);
        let mut held = held_values(graph, &region, limits, false);
        held.extend(repeat.nexts.iter().filter(|&&next| region.computes(graph, next)));
        Self::of(graph, &region, limits, held, &Vec::from_iter(repeat.returned()))
    }

    /// The `written` values are read after the last phase.
    fn of(
        graph: &Graph,
        region: &Region,
        limits: SharedLimits<'_>,
        held: BTreeSet<Value>,
        written: &[Value],
    ) -> Option<Self> {
        let has_routines = region.instructions.iter().all(|&at| workspace_bytes(graph, at, limits).is_some());
        // A history is in global memory, and is never passed over as a whole.
        let mut placed = held.iter().filter(|&&value| !graph.is_history(value)).chain(written);
        let factors_history = |&at: &Instruction| {
            method_of(graph, at).is_some() && graph.operands(at).iter().any(|&own| graph.is_history(own))
        };
        if !has_routines
            || !placed.all(|&value| (limits.can_pass_over)(graph.type_of(value)))
            || region.instructions.iter().any(factors_history)
        {
            return None;
        }
        let body_of =
            |&at: &Instruction| Some(Self::of_body(graph, graph.repeat(at)?, limits).map(|body| (at, body)));
        let bodies: BTreeMap<_, _> = region.instructions.iter().filter_map(body_of).collect::<Option<_>>()?;

        // The inputs are fetched in phase 0.
        let inputs: Vec<_> = region.inputs.iter().copied().filter(|input| held.contains(input)).collect();
        let mut phase_of: BTreeMap<Value, usize> = inputs.iter().map(|&input| (input, 0)).collect();
        let mut last_use = phase_of.clone();
        let mut phases: Vec<Vec<Instruction>> = Vec::new();
        for &instruction in region.instructions.iter().filter(|&&at| held.contains(&graph.result(at))) {
            let sources = held_sources(graph, region, &held, graph.operands(instruction));
            let phase = 1 + sources.iter().map(|source| phase_of[source]).max().unwrap_or(0);
            phase_of.extend(graph.results(instruction).map(|result| (result, phase)));
            for used in sources.into_iter().chain(graph.results(instruction)) {
                last_use.entry(used).and_modify(|last| *last = phase.max(*last)).or_insert(phase);
            }
            phases.resize(phases.len().max(phase), Vec::new());
            phases[phase - 1].push(instruction);
        }
        last_use
            .extend(held_sources(graph, region, &held, written).into_iter().map(|value| (value, usize::MAX)));

        let (mut memory, mut offsets, mut workspaces) = (Memory::default(), BTreeMap::new(), BTreeMap::new());
        let mut place = |memory: &mut Memory, value: Value| {
            let Type { dtype, shape } = graph.type_of(value);
            offsets.insert(
                value,
                memory.allocate(shared_bytes(dtype, shape.rows, shape.cols), last_use[&value]),
            );
        };
        inputs.iter().for_each(|&input| place(&mut memory, input));
        for (phase, instructions) in (1..).zip(&phases) {
            memory.free_before(phase);
            for &instruction in instructions {
                let results = graph.results(instruction).filter(|&result| !graph.is_history(result));
                results.for_each(|result| place(&mut memory, result));
                let body_bytes = bodies.get(&instruction).map(|body| body.bytes);
                if let Some(bytes) = workspace_bytes(graph, instruction, limits)?.or(body_bytes) {
                    workspaces.insert(instruction, memory.allocate(bytes.next_multiple_of(ALIGNMENT), phase));
                }
            }
        }
        Some(Self { inputs, phases, offsets, workspaces, bodies, bytes: memory.most })
    }

    /// The values in shared memory, at any depth of the loops.
    pub(super) fn all_held(&self) -> Vec<Value> {
        self.offsets.keys().copied().chain(self.bodies.values().flat_map(Self::all_held)).collect()
    }
}

/// A value is held if it is heavy, or if computing it where it is read would repeat work. The inputs of a
/// loop's body are not fetched, since the code around it has decided about them.
fn held_values(graph: &Graph, region: &Region, limits: SharedLimits<'_>, fetches: bool) -> BTreeSet<Value> {
    let (batch, all_users) = (region.batch(graph), region.innermost_users(graph));
    let mut held = BTreeSet::new();
    // The values of which an element is one read.
    let mut direct = BTreeSet::new();
    for value in region.values(graph) {
        let users = all_users.get(&value).map_or(&[][..], Vec::as_slice);
        let is_input = region.input_index(value).is_some();
        let is_strided_view = matches!(
            graph.source(value),
            Operation::Transpose | Operation::Block { .. } | Operation::Diagonal
        );
        let is_direct =
            is_input || (is_strided_view && direct.contains(&graph.operands(graph.definition(value))[0]));
        let fits = graph.type_of(value).matrix_bytes() <= limits.largest_held_bytes;
        // A Cholesky factorisation starts by filling its result, and the others read their operands in place.
        let is_factored =
            users.iter().any(|&user| method_of(graph, user).is_some_and(|method| method != Method::Cholesky));
        let is_held = if is_input && !fetches {
            false
        } else if is_factored {
            true
        } else if is_input {
            let is_copied = graph.shape(value).batch == batch || limits.copies_shared_inputs;
            fits && is_copied && !region.only_looks_up(graph, value)
        } else {
            let is_multiplied =
                users.iter().any(|&user| matches!(graph.operation(user), Operation::Product(_)));
            // A loop reads what it captures at each step, and a search reads its entries for each point.
            let is_reread = |&user: &Instruction| {
                graph.scope(user) != graph.scope_of(value)
                    || matches!(graph.operation(user), Operation::SearchSorted(_) | Operation::Scatter(..))
            };
            let is_reused = users.len() + usize::from(region.output_index(value).is_some()) > 1
                || users.iter().any(is_reread);
            graph.source(value).is_heavy() || (!is_direct && (is_multiplied || (is_reused && fits)))
        };
        held.extend(is_held.then_some(value));
        direct.extend((is_held || is_direct).then_some(value));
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

#[cfg(test)]
mod tests {
    #[test]
    fn memory_is_reused_only_after_its_last_phase() {
        let mut memory = super::Memory::default();
        assert_eq!([memory.allocate(32, 1), memory.allocate(16, 5)], [0, 32]);
        memory.free_before(1);
        assert_eq!(memory.allocate(16, 1), 48);
        memory.free_before(2);
        assert_eq!([memory.allocate(48, 2), memory.allocate(32, 2), memory.most], [48, 0, 96]);
    }
}

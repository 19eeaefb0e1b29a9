//! What the two plans that take a problem at a time have in common.

use super::parameters::Parameter;
use super::writer::Writer;
use crate::backend::expression::{Factoring, Graph, Node, NodeId, Operation, Region};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{self, Extents, UNTYPED};
use crate::types::{DType, Op};
use std::collections::BTreeSet;

/// The element type of the region's factorings. There is none if they have several types, or if the region
/// has a matrix that is too large for indices of type `int`.
pub(super) fn dtype_of(graph: &Graph, region: &Region) -> Option<DType> {
    let nodes = || region.nodes.iter().chain(&region.inputs).map(|&node| &graph[node]);
    let factorings = region.nodes.iter().map(|&node| &graph[node]).filter(|node| node.can_fail());
    let mut dtypes = factorings.map(|node| graph[node.operands[0]].dtype);
    let first = dtypes.next().unwrap_or(UNTYPED);
    (dtypes.all(|dtype| dtype == first) && nodes().all(|node| node.shape.size() <= Extents::MOST_NARROW))
        .then_some(first)
}

/// Whether the region has a factoring of some sort.
pub(super) fn has_factoring(graph: &Graph, region: &Region, is_of_sort: fn(Factoring) -> bool) -> bool {
    region
        .nodes
        .iter()
        .any(|&node| matches!(graph[node].operation, Operation::Factoring(own) if is_of_sort(own)))
}

pub(super) fn suits_one_problem(card: &Card, node: &Node, batch: usize) -> bool {
    card.suits_one_problem(node.shape, node.dtype.size(), batch)
}

/// The held nodes that computing `node` reads, directly or through nodes that are not held.
pub(super) fn held_operands(
    graph: &Graph,
    region: &Region,
    held: &BTreeSet<NodeId>,
    node: NodeId,
) -> BTreeSet<NodeId> {
    let (mut found, mut unread) =
        (BTreeSet::new(), BTreeSet::from_iter(graph[node].operands.iter().copied()));
    while let Some(operand) = unread.pop_last() {
        if held.contains(&operand) {
            found.insert(operand);
        } else if region.contains(operand) {
            unread.extend(&graph[operand].operands);
        }
    }
    found
}

/// The held nodes that writing the outputs reads.
pub(super) fn held_for_outputs(graph: &Graph, region: &Region, held: &BTreeSet<NodeId>) -> BTreeSet<NodeId> {
    let needed = |&output: &NodeId| {
        if held.contains(&output) {
            BTreeSet::from([output])
        } else {
            held_operands(graph, region, held, output)
        }
    };
    region.outputs.iter().flat_map(needed).collect()
}

/// The outputs in groups of one shape, each of which one loop writes.
pub(super) fn by_shape(graph: &Graph, outputs: impl IntoIterator<Item = NodeId>) -> Vec<Vec<NodeId>> {
    let mut groups: Vec<Vec<NodeId>> = Vec::new();
    for output in outputs {
        match groups.iter_mut().find(|group| graph[group[0]].shape == graph[output].shape) {
            Some(group) => group.push(output),
            None => groups.push(vec![output]),
        }
    }
    groups
}

/// For a solve from a factor, the kernels' `Form`, `Region` and `Op`, with commas between them.
pub(super) fn reading_of(operation: Operation) -> Option<String> {
    let (form, region, op) = match operation {
        Operation::Factoring(Factoring::CholeskySolve) => {
            (launch::Form::Cholesky, launch::Uplo::Lower, Op::Plain)
        }
        Operation::Factoring(Factoring::TriangularSolve(triangle, op)) => {
            (launch::Form::Triangular, triangle.into(), op)
        }
        _ => return None,
    };
    Some(format!("Form::{form:?}, Uplo::{region:?}, Op::{op:?}"))
}

impl Writer<'_> {
    /// Finds the problem of each `group_size` threads.
    pub(super) fn begin_problem(&mut self, group_size: usize) -> String {
        let batch = self.parameters.field("batch".to_owned(), Parameter::Wide(self.region.batch(self.graph)));
        self.line(format!("Problem<{group_size}> problem({batch});"));
        if self.region.can_fail(self.graph) {
            self.line("Code code = Code::Ok;");
        }
        batch
    }

    pub(super) fn report_code(&mut self) {
        if self.region.can_fail(self.graph) {
            let outcomes = self.parameters.field("outcomes".to_owned(), Parameter::Outcomes);
            self.line(format!("if (problem.is_leader()) report({outcomes}, problem.index, code);"));
        }
    }

    /// The statements that set the result of a determinant, and its companion's, from the variable
    /// `determinant`.
    pub(super) fn determinant_results(&self, id: NodeId) -> Vec<String> {
        match self.graph[id].has_companion() {
            true => vec![
                format!("v{id}(0, 0) = sign_of(determinant);"),
                format!("v{}(0, 0) = logarithm_of(determinant);", id + 1),
            ],
            false => vec![format!("v{id}(0, 0) = determinant.narrow();")],
        }
    }
}

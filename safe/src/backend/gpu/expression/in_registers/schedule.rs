//! Decides what a thread holds in registers, and in which order it computes that.

use crate::backend::expression::{Graph, Node, NodeId, Operation, Region};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::expression::holding::{held_for_outputs, held_operands, suits_one_problem};
use crate::backend::gpu::expression::tuning::LONGEST_SHORT_EXTENT;
use crate::{Axis, Shape};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn is_small(shape: Shape) -> bool {
    shape.rows.max(shape.cols) <= LONGEST_SHORT_EXTENT
}

/// The axis along which a matrix is long, if there is exactly one.
pub(super) fn long_axis(shape: Shape) -> Option<Axis> {
    match (shape.rows > LONGEST_SHORT_EXTENT, shape.cols > LONGEST_SHORT_EXTENT) {
        (true, false) => Some(Axis::Rows),
        (false, true) => Some(Axis::Cols),
        _ => None,
    }
}

/// For a small product or reduction over a long extent, that extent.
pub(super) fn long_extent(graph: &Graph, node: NodeId) -> Option<usize> {
    let extent = match graph[node].operation {
        Operation::Product(_) => graph.terms(node),
        Operation::Reduce(_) => graph.operand(node, 0).shape.rows.max(graph.operand(node, 0).shape.cols),
        _ => return None,
    };
    (extent > LONGEST_SHORT_EXTENT && is_small(graph[node].shape)).then_some(extent)
}

pub(super) struct Schedule {
    /// Each step is one held node, or the sums that share a loop over one long extent.
    pub(super) steps: Vec<Vec<NodeId>>,
    /// The longest extent that a loop goes over, if any is long.
    pub(super) longest: Option<usize>,
    /// The most that are live at once.
    pub(super) registers: usize,
}

impl Schedule {
    /// There is none if the region has a node or an output that this plan cannot compute.
    pub(super) fn of(card: &Card, graph: &Graph, region: &Region) -> Option<Self> {
        let batch = region.batch(graph);
        let can_loop_over = |node: &Node| {
            is_small(node.shape) || (long_axis(node.shape).is_some() && suits_one_problem(card, node, batch))
        };
        let is_possible = |&id: &NodeId| {
            let (node, has_few_terms) = (&graph[id], graph.terms(id) <= LONGEST_SHORT_EXTENT);
            match node.operation {
                Operation::Factoring(_) => is_small(node.shape) && has_few_terms,
                Operation::Product(_) => {
                    is_small(node.shape) || (has_few_terms && long_axis(node.shape).is_some())
                }
                Operation::Reduce(_) => can_loop_over(graph.operand(id, 0)),
                _ => true,
            }
        };
        if !region.nodes.iter().all(is_possible)
            || !region.outputs.iter().all(|&output| can_loop_over(&graph[output]))
        {
            return None;
        }

        let held = held_nodes(graph, region);
        let steps = steps(graph, region, &held);
        let sums = region.nodes.iter().filter_map(|&node| long_extent(graph, node));
        let outputs = region
            .outputs
            .iter()
            .map(|&output| graph[output].shape)
            .filter_map(|shape| Some(long_axis(shape)?.extent(shape)));
        let registers = most_live(graph, region, &held, &steps);
        Some(Self { steps, longest: sums.chain(outputs).max(), registers })
    }
}

/// All small values are held, except those that only one other light node reads.
fn held_nodes(graph: &Graph, region: &Region) -> BTreeSet<NodeId> {
    let is_passing = |node: NodeId| {
        let users: Vec<_> = region.users(graph, node).collect();
        let has_one_light_user =
            matches!(users[..], [user] if !graph[user].is_heavy() && is_small(graph[user].shape));
        region.contains(node)
            && !graph[node].is_heavy()
            && !region.outputs.contains(&node)
            && has_one_light_user
    };
    region
        .inputs
        .iter()
        .chain(&region.nodes)
        .copied()
        .filter(|&node| is_small(graph[node].shape) && !is_passing(node))
        .collect()
}

/// Sums over one long extent share a loop where they can, and with it the long values that they read. An
/// input is read just before its first use.
fn steps(graph: &Graph, region: &Region, held: &BTreeSet<NodeId>) -> Vec<Vec<NodeId>> {
    // A node's round is the number of loops that must end before it is known.
    let mut rounds: BTreeMap<NodeId, usize> = BTreeMap::new();
    let mut computed: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
    for &node in &region.nodes {
        let before =
            graph[node].operands.iter().filter_map(|operand| rounds.get(operand)).copied().max().unwrap_or(0);
        let extent = long_extent(graph, node);
        let round = before + usize::from(extent.is_some());
        rounds.insert(node, round);
        if held.contains(&node) && graph[node].operation != Operation::Companion {
            // In each round, the loops come first.
            computed.entry((round, extent.is_none(), extent.unwrap_or(node))).or_default().push(node);
        }
    }

    let mut unread: BTreeSet<_> =
        region.inputs.iter().copied().filter(|input| held.contains(input)).collect();
    let mut steps = Vec::new();
    for step in computed.into_values() {
        let operands = step.iter().flat_map(|&node| held_operands(graph, region, held, node));
        steps.extend(operands.filter(|operand| unread.remove(operand)).map(|input| vec![input]));
        steps.push(step);
    }
    steps.extend(unread.into_iter().map(|input| vec![input]));
    steps
}

fn most_live(graph: &Graph, region: &Region, held: &BTreeSet<NodeId>, steps: &[Vec<NodeId>]) -> usize {
    let registers = |node: NodeId| graph[node].shape.size() * graph[node].dtype.size().div_ceil(4);
    let mut live = held_for_outputs(graph, region, held);
    let mut most = live.iter().map(|&node| registers(node)).sum();
    for step in steps.iter().rev() {
        live.extend(step);
        let computed = step.iter().filter(|&&node| region.contains(node));
        live.extend(computed.flat_map(|&node| held_operands(graph, region, held, node)));
        most = live.iter().map(|&node| registers(node)).sum::<usize>().max(most);
        for node in step {
            live.remove(node);
        }
    }
    most
}

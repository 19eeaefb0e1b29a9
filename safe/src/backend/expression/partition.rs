//! Cuts a graph into stages. The result depends only on the graph and on the [`Fuser`].
//!
//! Nodes that cannot be fused divide the others into levels. Each level becomes one kernel if the backend
//! has one for it, and is split until it has otherwise.

use super::region::Uses;
use super::{FusedKernel, Fuser, Graph, NodeId, Operation, Region};
use crate::Axis;

/// The most nodes of one kernel. This also bounds the recursion of those who walk a region.
const MOST_NODES: usize = 256;
/// With fewer elements than this, a stage takes the time of its launch whatever it computes.
const LEAST_BUSY_ELEMENTS: usize = 1 << 20;
/// The instructions that fit in the time that memory takes for one element.
const SPARE_INSTRUCTIONS: usize = 16;

/// A region with its kernel. A region without one is a single node, for an ordinary operation.
pub(super) type Piece = (Region, Option<Box<dyn FusedKernel>>);

/// The pieces of a simplified graph, in the order in which they run.
pub(super) fn partition(graph: &Graph, fuser: &mut dyn Fuser) -> Vec<Piece> {
    let uses = Uses::of(graph);
    let mut is_cut: Vec<bool> = Vec::with_capacity(graph.nodes.len());
    for (id, node) in graph.nodes.iter().enumerate() {
        is_cut.push(match node.operation {
            Operation::Companion => is_cut[id - 1],
            _ => !node.is_leaf() && (needs_whole_operand(graph, id) || !fuser.fuses(graph, id)),
        });
    }

    let levels = levels(graph, &uses, &is_cut);
    let mut order: Vec<_> = (0..graph.nodes.len()).filter(|&node| !graph[node].is_leaf()).collect();
    order.sort_by_key(|&node| (levels[node], is_cut[node]));

    let mut partition = Partition { graph, uses, fuser, pieces: Vec::new() };
    let share_a_stage = |&before: &NodeId, &node: &NodeId| {
        let are_fused = levels[before] == levels[node] && !is_cut[before] && !is_cut[node];
        are_fused || graph[node].operation == Operation::Companion
    };
    for nodes in order.chunk_by(share_a_stage) {
        let region = partition.region(nodes.to_vec());
        if is_cut[nodes[0]] { partition.pieces.push((region, None)) } else { partition.place(region) }
    }
    partition.pieces
}

/// Whether a node mixes the matrices of a batch, which no kernel does, or costs nothing outside a kernel.
fn needs_whole_operand(graph: &Graph, node: NodeId) -> bool {
    let changes_batch = || graph.operand(node, 0).shape.batch != graph[node].shape.batch;
    match graph[node].operation {
        Operation::Concat(axis) => axis == Axis::Batch,
        Operation::Reduce(_) => changes_batch(),
        Operation::Reshape => changes_batch() || graph.operand(node, 0).is_leaf(),
        _ => false,
    }
}

/// The level of each node. Within a level, the fused nodes run first, and then the cut ones.
fn levels(graph: &Graph, uses: &Uses, is_cut: &[bool]) -> Vec<usize> {
    // A cut node runs as early as it can.
    let mut levels: Vec<usize> = Vec::with_capacity(graph.nodes.len());
    for (id, node) in graph.nodes.iter().enumerate() {
        let after = |&operand: &NodeId| levels[operand] + usize::from(is_cut[operand] && !is_cut[id]);
        levels.push(node.operands.iter().map(after).max().unwrap_or(0));
    }
    // A fused one runs as late as it can, beside its first user, so that it may not need storing.
    let last = levels.iter().copied().max().unwrap_or(0);
    for id in (0..graph.nodes.len()).rev().filter(|&id| !is_cut[id]) {
        levels[id] = uses.users[id].iter().map(|&user| levels[user]).min().unwrap_or(last);
        if graph[id].has_companion() {
            levels[id + 1] = levels[id];
        }
    }
    levels
}

struct Partition<'a> {
    graph: &'a Graph,
    uses: Uses,
    fuser: &'a mut dyn Fuser,
    pieces: Vec<Piece>,
}

impl Partition<'_> {
    fn region(&self, nodes: Vec<NodeId>) -> Region {
        Region::new(self.graph, &self.uses, nodes)
    }

    /// Adds the pieces that compute `region`.
    fn place(&mut self, region: Region) {
        let graph = self.graph;
        if let Some(node) = region.only_node(graph) {
            // Nothing beats the ordinary operation at a product, a solve or a reduction by itself.
            let kernel = if graph[node].is_heavy() { None } else { self.fuser.kernel(graph, &region) };
            return self.pieces.push((region, kernel));
        }
        if region.nodes.len() > MOST_NODES {
            return self.split(&region, first_half(graph, &region));
        }
        if let Some(first) = other_batches(graph, &region).or_else(|| repeated_work(graph, &region)) {
            return self.split(&region, first);
        }
        match self.fuser.kernel(graph, &region) {
            Some(kernel) => self.pieces.push((region, Some(kernel))),
            None => self.split(&region, first_part(graph, &region)),
        }
    }

    /// `first` is some but not all of the region, and needs nothing from the rest.
    fn split(&mut self, region: &Region, first: Vec<NodeId>) {
        let rest = region.nodes.iter().copied().filter(|node| first.binary_search(node).is_err()).collect();
        self.place(self.region(first));
        self.place(self.region(rest));
    }
}

/// The cone of the `wanted` nodes, unless that is nothing or everything.
fn part(graph: &Graph, region: &Region, wanted: impl Fn(NodeId) -> bool) -> Option<Vec<NodeId>> {
    Some(region.cone(graph, wanted)).filter(|cone| !cone.is_empty() && cone.len() < region.nodes.len())
}

/// A kernel has one batch. If the outputs have several, this is what those with the least one need.
fn other_batches(graph: &Graph, region: &Region) -> Option<Vec<NodeId>> {
    let least = region.outputs.iter().map(|&output| graph[output].shape.batch).min()?;
    part(graph, region, |node| graph[node].shape.batch == least && region.outputs.contains(&node))
}

/// A kernel computes a broadcast value again for each of its uses, and every piece of a concatenation for
/// each element. This is such values, if they cost too much.
fn repeated_work(graph: &Graph, region: &Region) -> Option<Vec<NodeId>> {
    let batch = region.batch(graph);
    let stored = || region.inputs.iter().chain(&region.outputs).map(|&node| graph[node].shape);
    let moved: usize = stored().filter(|shape| shape.batch == batch).map(|shape| shape.size()).sum();
    let out = graph[region.outputs[0]].shape;
    let is_elementwise = region.is_elementwise(graph);
    let is_repeated = |node: NodeId| match is_elementwise {
        true => graph[node].shape.len() < out.len(),
        false => graph[node].shape.batch < batch,
    };
    // The evaluations of a node, for each matrix of the batch.
    let evaluations = |node: NodeId| if is_elementwise { out.size() } else { graph[node].shape.size() };
    let repeated = region.nodes.iter().copied().filter(|&node| is_repeated(node));
    let work = repeated
        .map(|node| evaluations(node).saturating_mul(graph.cost(node)))
        .fold(0, usize::saturating_add);
    let is_busy = batch.saturating_mul(moved.max(work / SPARE_INSTRUCTIONS)) >= LEAST_BUSY_ELEMENTS;
    (is_busy && work / SPARE_INSTRUCTIONS > moved).then(|| part(graph, region, is_repeated))?
}

/// Where to split a region that has no kernel.
fn first_part(graph: &Graph, region: &Region) -> Vec<NodeId> {
    let shape = |node: NodeId| graph[node].shape;
    let largest_heavy_operand = || {
        let heavy = region.nodes.iter().filter(|&&node| graph[node].is_heavy());
        heavy.flat_map(|&node| graph[node].operands.iter().map(|&operand| shape(operand).size())).max()
    };
    let by_size = match largest_heavy_operand() {
        // The heavy nodes may fit a kernel once a larger elementwise result is gone.
        Some(size) if region.outputs.iter().any(|&output| shape(output).size() > size) => {
            part(graph, region, |node| graph[node].is_heavy())
        }
        Some(_) => None,
        None => region.outputs.iter().map(|&output| shape(output)).min_by_key(|shape| shape.len()).and_then(
            |least| part(graph, region, |node| shape(node) == least && region.outputs.contains(&node)),
        ),
    };
    by_size.unwrap_or_else(|| first_half(graph, region))
}

fn first_half(graph: &Graph, region: &Region) -> Vec<NodeId> {
    let half = region.nodes.len() / 2;
    let parts_a_pair = graph[region.nodes[half]].operation == Operation::Companion;
    let end = match (parts_a_pair, half) {
        (false, _) => half,
        (true, 1) => 2,
        (true, _) => half - 1,
    };
    region.nodes[..end].to_vec()
}

//! The nodes that one stage computes.

use super::{Graph, NodeId};
use std::collections::{BTreeMap, BTreeSet};

/// For each node of a graph, what needs its value.
pub(super) struct Uses {
    pub(super) users: Vec<Vec<NodeId>>,
    pub(super) is_output: Vec<bool>,
}

impl Uses {
    pub(super) fn of(graph: &Graph) -> Self {
        let mut users = vec![Vec::new(); graph.nodes.len()];
        for (id, node) in graph.nodes.iter().enumerate() {
            node.operands.iter().for_each(|&operand| users[operand].push(id));
        }
        let mut is_output = vec![false; graph.nodes.len()];
        graph.outputs.iter().for_each(|&output| is_output[output] = true);
        Self { users, is_output }
    }
}

/// Some nodes that are no leaves, with the values that they exchange with memory. All lists are in order.
#[derive(Debug)]
pub(crate) struct Region {
    pub(crate) nodes: Vec<NodeId>,
    /// The stored values that the nodes read. Constants are not among them.
    pub(crate) inputs: Vec<NodeId>,
    /// The nodes that are stored, since the caller or a later stage needs them.
    pub(crate) outputs: Vec<NodeId>,
}

impl Region {
    pub(super) fn new(graph: &Graph, uses: &Uses, nodes: Vec<NodeId>) -> Self {
        let is_outside = |node: &NodeId| nodes.binary_search(node).is_err();
        let operands = nodes.iter().flat_map(|&node| graph[node].operands.iter().copied());
        let inputs: BTreeSet<_> =
            operands.filter(|operand| is_outside(operand) && graph[*operand].constant().is_none()).collect();
        let is_needed = |&node: &NodeId| uses.is_output[node] || uses.users[node].iter().any(is_outside);
        let outputs = nodes.iter().copied().filter(is_needed).collect();
        Self { nodes, inputs: inputs.into_iter().collect(), outputs }
    }

    pub(crate) fn contains(&self, node: NodeId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    /// The node's position among the inputs, if it is one.
    pub(crate) fn input_index(&self, node: NodeId) -> Option<usize> {
        self.inputs.binary_search(&node).ok()
    }

    /// The node, if there is only one apart from its companion.
    pub(crate) fn only_node(&self, graph: &Graph) -> Option<NodeId> {
        let first = self.nodes[0];
        (self.nodes.len() == 1 + usize::from(graph[first].has_companion())).then_some(first)
    }

    /// The greatest batch among the nodes. In a region that has a kernel, each batch is this or 1.
    pub(crate) fn batch(&self, graph: &Graph) -> usize {
        self.nodes.iter().map(|&node| graph[node].shape.batch).max().unwrap_or(1)
    }

    pub(crate) fn has_heavy_node(&self, graph: &Graph) -> bool {
        self.nodes.iter().any(|&node| graph[node].is_heavy())
    }

    pub(crate) fn can_fail(&self, graph: &Graph) -> bool {
        self.nodes.iter().any(|&node| graph[node].can_fail())
    }

    /// Whether each output element can be computed by itself, and all outputs have one shape.
    pub(crate) fn is_elementwise(&self, graph: &Graph) -> bool {
        let shape = graph[self.outputs[0]].shape;
        !self.has_heavy_node(graph) && self.outputs.iter().all(|&output| graph[output].shape == shape)
    }

    /// Computing each output element by itself computes a node once for each chain of views that leads to it.
    /// This is whether there are too many such chains, as there are in a few rounds of a stencil.
    pub(crate) fn recomputes_too_often(&self, graph: &Graph) -> bool {
        const MOST_CHAINS: usize = 32;
        let mut chains: BTreeMap<NodeId, BTreeSet<Vec<NodeId>>> =
            self.outputs.iter().map(|&output| (output, BTreeSet::from([Vec::new()]))).collect();
        while let Some((node, own)) = chains.pop_last() {
            if own.len() > MOST_CHAINS {
                return true;
            }
            let view: &[NodeId] = if graph[node].is_view() { &[node] } else { &[] };
            for &operand in graph[node].operands.iter().filter(|&&operand| self.contains(operand)) {
                chains.entry(operand).or_default().extend(own.iter().map(|chain| [chain, view].concat()));
            }
        }
        false
    }

    /// The nodes of the region that read `node`, once for each time that they do.
    pub(crate) fn users<'a>(&'a self, graph: &'a Graph, node: NodeId) -> impl Iterator<Item = NodeId> + 'a {
        self.nodes.iter().flat_map(move |&user| {
            graph[user].operands.iter().filter(move |&&operand| operand == node).map(move |_| user)
        })
    }

    /// The nodes that are `wanted`, with all of the region that they need.
    pub(super) fn cone(&self, graph: &Graph, wanted: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let mut cone = BTreeSet::new();
        for &node in self.nodes.iter().rev() {
            if wanted(node) || cone.contains(&node) {
                cone.insert(node);
                cone.extend(graph[node].operands.iter().filter(|&&operand| self.contains(operand)));
                cone.extend(graph[node].has_companion().then_some(node + 1));
            }
        }
        cone.into_iter().collect()
    }
}

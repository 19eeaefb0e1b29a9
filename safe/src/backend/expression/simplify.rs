//! Merges common subexpressions, folds identities, zeros and empty matrices away, and drops what no output
//! needs.
//!
//! In the result, no operand is empty, a heavy node has no constant operand, and each output that is not
//! empty is a computed node of its own.

use super::region::Uses;
use super::{Constant, Factoring, Fold, Function, Graph, Node, NodeId, Operation};
use crate::backend::Extreme;
use crate::types::Op;
use crate::{Axis, Shape};
use std::collections::{HashMap, HashSet};

pub(super) fn simplify(recorded: &Graph) -> Graph {
    let mut builder = Builder::default();
    let mut replacements = Vec::with_capacity(recorded.nodes.len());
    for node in &recorded.nodes {
        let operands = node.operands.iter().map(|&operand| replacements[operand]).collect();
        replacements.push(builder.add(Node { operands, ..*node }));
    }

    let mut graph = builder.graph;
    let mut taken = HashSet::new();
    for &output in &recorded.outputs {
        let node = replacements[output];
        // A reshape may share its operand's memory, which an output must not.
        let has_own_memory = !graph[node].is_leaf() && graph[node].operation != Operation::Reshape;
        let is_usable = graph[node].shape.len() == 0 || (has_own_memory && taken.insert(node));
        let output = if is_usable { node } else { graph.push(copy_of(&graph, node, graph[node].shape)) };
        graph.outputs.push(output);
    }
    Graph {
        overwrites_inputs: recorded.overwrites_inputs,
        ..without_unused_vectors(without_dead_nodes(graph))
    }
}

/// Where nothing needs the Q or the vectors of a factorisation, its companion becomes a node by itself.
fn without_unused_vectors(mut graph: Graph) -> Graph {
    let uses = Uses::of(&graph);
    for node in 0..graph.nodes.len() {
        if let Operation::Factoring(factoring) = graph[node].operation
            && let Some(alone) = factoring.of_companion()
            && uses.users[node] == [node + 1]
            && !uses.is_output[node]
        {
            graph.nodes[node + 1].operation = Operation::Factoring(alone);
            graph.nodes[node + 1].operands = graph[node].operands.clone();
        }
    }
    without_dead_nodes(graph)
}

fn copy_of(graph: &Graph, node: NodeId, shape: Shape) -> Node {
    let operation = Operation::Map(Function::Cast);
    Node { operation, dtype: graph[node].dtype, shape, operands: vec![node] }
}

#[derive(Default)]
struct Builder {
    graph: Graph,
    known: HashMap<Node, NodeId>,
}

impl Builder {
    /// The simplest node with the same value.
    fn add(&mut self, mut node: Node) -> NodeId {
        if let Some(constant) = self.constant_value(&node) {
            return self.intern(Node {
                operation: Operation::Constant(constant),
                operands: Vec::new(),
                ..node
            });
        }
        if let Some(folded) = self.product_with_identity(&node) {
            return folded;
        }
        if node.operation == Operation::Transpose && self.is_identity(node.operands[0]) {
            return self.intern(Node {
                operation: Operation::Map(Function::Identity),
                operands: Vec::new(),
                ..node
            });
        }
        self.absorb_transposes(&mut node);
        node.operands.retain(|&operand| self.graph[operand].shape.len() > 0);
        if let Some(operand) = self.equal_operand(&node) {
            return self.broadcast(operand, node.shape);
        }
        if node.is_heavy() {
            // An ordinary operation reads its operands from memory.
            for operand in &mut node.operands {
                if self.graph[*operand].constant().is_some() {
                    *operand = self.intern(copy_of(&self.graph, *operand, self.graph[*operand].shape));
                }
            }
        }
        if matches!(node.operation, Operation::Map(function) if function.is_commutative()) {
            node.operands.sort_unstable();
        }
        self.intern(node)
    }

    fn intern(&mut self, node: Node) -> NodeId {
        *self.known.entry(node).or_insert_with_key(|node| self.graph.push(node.clone()))
    }

    fn broadcast(&mut self, node: NodeId, shape: Shape) -> NodeId {
        if self.graph[node].shape == shape { node } else { self.add(copy_of(&self.graph, node, shape)) }
    }

    fn is_zero(&self, node: NodeId) -> bool {
        self.graph[node].constant() == Some(Constant::Zero)
    }

    fn is_identity(&self, node: NodeId) -> bool {
        self.graph[node].operation == Operation::Map(Function::Identity)
    }

    /// Such a product is its other operand, which is cut short or padded with zeros if the identity is not
    /// square.
    fn product_with_identity(&mut self, node: &Node) -> Option<NodeId> {
        let (other, axis) = match (node.operation, &node.operands[..]) {
            (Operation::Product(_), &[left, right]) if self.is_identity(right) => (left, Axis::Cols),
            (Operation::Product(_), &[left, right]) if self.is_identity(left) => (right, Axis::Rows),
            _ => return None,
        };
        let own = self.graph[other].shape;
        let along = |operation, extent, operands| Node {
            operation,
            shape: axis.resized(own, extent),
            operands,
            ..*node
        };
        let wanted = axis.extent(node.shape);
        let resized = match wanted.checked_sub(axis.extent(own)) {
            None => along(Operation::Block { row: 0, col: 0 }, wanted, vec![other]),
            Some(missing) => {
                let zeros = self.add(along(Operation::Constant(Constant::Zero), missing, Vec::new()));
                along(Operation::Concat(axis), wanted, vec![other, zeros])
            }
        };
        let resized = self.add(resized);
        Some(self.broadcast(resized, node.shape))
    }

    /// The constant that each of the node's elements equals, if there is one.
    fn constant_value(&self, node: &Node) -> Option<Constant> {
        if node.shape.len() == 0 {
            return Some(Constant::Zero);
        }
        let first = &self.graph[*node.operands.first()?];
        let is_empty = first.shape.len() == 0;
        match node.operation {
            // The determinant of an empty matrix is 1, and so is the conjunction of no truth values.
            Operation::Factoring(_) | Operation::Reduce(Fold::Value(Extreme::Least)) if is_empty => {
                Some(Constant::One)
            }
            Operation::Reduce(_) if is_empty => Some(Constant::Zero),
            Operation::Companion => first.constant().map(|_| Constant::Zero),
            Operation::Product(_) => {
                node.operands.iter().any(|&operand| self.is_zero(operand)).then_some(Constant::Zero)
            }
            Operation::Map(Function::Cast) if first.dtype == node.dtype => first.constant(),
            Operation::Map(Function::ImaginaryPart) if !first.dtype.is_complex() => Some(Constant::Zero),
            Operation::Transpose | Operation::Block { .. } | Operation::Diagonal | Operation::Reshape => {
                first.constant()
            }
            _ => None,
        }
    }

    /// The operand that has the node's value, once it is broadcast.
    fn equal_operand(&self, node: &Node) -> Option<NodeId> {
        let &first = node.operands.first()?;
        let &last = node.operands.last()?;
        let operand = &self.graph[first];
        let is_same_shape = operand.shape == node.shape;
        match node.operation {
            Operation::Map(Function::Add | Function::Subtract) if self.is_zero(last) => Some(first),
            Operation::Map(Function::Add) if self.is_zero(first) => Some(last),
            Operation::Map(Function::Cast) if is_same_shape && operand.dtype == node.dtype => Some(first),
            Operation::Map(Function::Conjugate) if !node.dtype.is_complex() || self.is_identity(first) => {
                Some(first)
            }
            Operation::Transpose if operand.operation == Operation::Transpose => Some(operand.operands[0]),
            Operation::Transpose if node.shape.size() == 1 => Some(first),
            Operation::Block { .. } | Operation::Reshape if is_same_shape => Some(first),
            Operation::Concat(_) if node.operands.len() == 1 => Some(first),
            _ => None,
        }
    }

    /// Lets a product or a triangular solve read a transpose or an adjoint where its operand lies.
    fn absorb_transposes(&self, node: &mut Node) {
        match &mut node.operation {
            Operation::Product(ops) => {
                for (op, operand) in ops.iter_mut().zip(&mut node.operands) {
                    (*operand, *op) = self.untransposed(*operand);
                }
            }
            Operation::Factoring(Factoring::TriangularSolve(triangle, op)) => {
                (node.operands[0], *op) = self.untransposed(node.operands[0]);
                if *op != Op::Plain {
                    *triangle = triangle.transposed();
                }
            }
            _ => {}
        }
    }

    fn untransposed(&self, node: NodeId) -> (NodeId, Op) {
        let under = |node: NodeId, operation| {
            (self.graph[node].operation == operation).then(|| self.graph[node].operands[0])
        };
        let conjugate = Operation::Map(Function::Conjugate);
        let transposed = under(node, Operation::Transpose);
        match transposed.map(|inner| (inner, under(inner, conjugate))) {
            Some((_, Some(stored))) => (stored, Op::Adjoint),
            Some((stored, None)) => (stored, Op::Transposed),
            None => (node, Op::Plain),
        }
    }
}

fn without_dead_nodes(graph: Graph) -> Graph {
    let mut is_live = vec![false; graph.nodes.len()];
    graph.outputs.iter().for_each(|&output| is_live[output] = true);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if is_live[id] {
            node.operands.iter().for_each(|&operand| is_live[operand] = true);
            if node.has_companion() {
                is_live[id + 1] = true;
            }
        }
    }

    let mut live = Graph::default();
    let mut new_ids = vec![0; graph.nodes.len()];
    for (id, mut node) in graph.nodes.into_iter().enumerate().filter(|&(id, _)| is_live[id]) {
        node.operands.iter_mut().for_each(|operand| *operand = new_ids[*operand]);
        new_ids[id] = live.push(node);
    }
    live.outputs = graph.outputs.iter().map(|&output| new_ids[output]).collect();
    live
}

//! Finds the stages that only add to a value which nothing reads afterwards. The ordinary operations do that
//! in the value's own memory, as `gemm` and `add_to_diagonal` do, and so save a launch or a pass over it.

use super::partition::Piece;
use super::region::Uses;
use super::{Constant, Function, Graph, NodeId, Operation, Region};
use crate::types::Op;

/// What is added to the stored node `base`, whose memory the sum takes over.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accumulation {
    pub(super) base: NodeId,
    pub(super) addend: Addend,
    /// 1 or −1.
    pub(super) sign: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Addend {
    Product(NodeId, [Op; 2]),
    /// This number times the identity.
    Diagonal(Constant),
}

/// Gives each piece with its accumulation, if it is one. The piece of a product that is added in this way is
/// gone.
pub(super) fn find(graph: &Graph, pieces: Vec<Piece>) -> Vec<(Piece, Option<Accumulation>)> {
    let uses = Uses::of(graph);
    let (mut piece_of, mut last_reader) = (vec![0; graph.nodes.len()], vec![0; graph.nodes.len()]);
    for (index, (region, _)) in pieces.iter().enumerate() {
        region.nodes.iter().for_each(|&node| piece_of[node] = index);
        region.inputs.iter().for_each(|&input| last_reader[input] = index);
    }
    let is_reshape = |&node: &NodeId| graph[node].operation == Operation::Reshape;
    // A reshape shares memory with its operand.
    let has_own_memory = |node: NodeId| {
        !graph[node].is_leaf()
            && !uses.is_output[node]
            && !is_reshape(&node)
            && !uses.users[node].iter().any(is_reshape)
    };

    let mut found: Vec<Option<(Piece, Option<Accumulation>)>> = Vec::with_capacity(pieces.len());
    for (index, (region, kernel)) in pieces.into_iter().enumerate() {
        let is_possible = |&Accumulation { base, addend, .. }: &Accumulation| {
            let is_addend_free = match addend {
                Addend::Diagonal(_) => true,
                // The product is computed later than planned, when `base` has been. So it must not read
                // `base`, nor anything that a stage in between has taken over or overwritten.
                Addend::Product(product, _) => {
                    let is_alone = matches!(&found[piece_of[product]], Some(((_, None), None)))
                        && has_own_memory(product)
                        && uses.users[product].len() == 1;
                    let is_kept = |&operand: &NodeId| {
                        operand != base
                            && found[piece_of[product]..]
                                .iter()
                                .flatten()
                                .all(|(_, taking)| taking.is_none_or(|taking| taking.base != operand))
                    };
                    is_alone && !graph.overwrites_inputs && graph[product].operands.iter().all(is_kept)
                }
            };
            let is_target = graph.overwrites_inputs && uses.is_output[region.outputs[0]];
            has_own_memory(base) && last_reader[base] == index && !is_target && is_addend_free
        };
        let accumulation = candidates(graph, &region).into_iter().find(is_possible);
        let piece = match accumulation.map(|accumulation| accumulation.addend) {
            Some(Addend::Product(product, _)) => {
                found[piece_of[product]] = None;
                graph[product]
                    .operands
                    .iter()
                    .for_each(|&operand| last_reader[operand] = last_reader[operand].max(index));
                (Region::new(graph, &uses, vec![product, region.nodes[0]]), None)
            }
            Some(Addend::Diagonal(_)) => (region, None),
            None => (region, kernel),
        };
        found.push(Some((piece, accumulation)));
    }
    found.into_iter().flatten().collect()
}

/// The ways in which the whole region is a stored value plus or minus a stored product or a multiple of the
/// identity.
fn candidates(graph: &Graph, region: &Region) -> Vec<Accumulation> {
    let &[sum] = &region.outputs[..] else { return Vec::new() };
    let (orders, sign): (&[[usize; 2]], _) = match graph[sum].operation {
        Operation::Map(Function::Add) => (&[[0, 1], [1, 0]], 1.0),
        Operation::Map(Function::Subtract) => (&[[0, 1]], -1.0),
        _ => return Vec::new(),
    };
    let shape = graph[sum].shape;
    let is_identity = |node: NodeId| {
        let own = graph[node].shape;
        graph[node].operation == Operation::Map(Function::Identity)
            && (own.rows, own.cols) == (shape.rows, shape.cols)
    };
    let addend_of = |node: NodeId| match (graph[node].operation, &graph[node].operands[..]) {
        (Operation::Product(ops), _) if region.nodes.len() == 1 && graph[node].shape == shape => {
            Some(Addend::Product(node, ops))
        }
        _ if !region.contains(node) => None,
        _ if is_identity(node) => Some(Addend::Diagonal(Constant::One)),
        (Operation::Map(Function::Multiply), &[a, b]) if is_identity(a) => {
            graph[b].constant().map(Addend::Diagonal)
        }
        (Operation::Map(Function::Multiply), &[a, b]) if is_identity(b) => {
            graph[a].constant().map(Addend::Diagonal)
        }
        _ => None,
    };
    let candidate = |order: &[usize; 2]| {
        let [base, other] = order.map(|at| graph[sum].operands[at]);
        let is_stored = region.input_index(base).is_some() && graph[base].shape == shape && base != other;
        Some(Accumulation { base, addend: addend_of(other).filter(|_| is_stored)?, sign })
    };
    orders.iter().filter_map(candidate).collect()
}

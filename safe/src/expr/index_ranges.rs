//! Finds the range of an index while it is recorded. One that cannot be out of range needs no check, and so
//! no status to wait for.

use super::recording::Recording;
use compiler::functions::Function;
use compiler::ir::Value;
use compiler::ops::{Constant, Operation};
use compiler::types::{DType, Fold};

/// The least and the greatest value.
type Bounds = [u32; 2];

const ANY: Bounds = [0, u32::MAX];
/// The search goes no deeper, since shared operands would make its time exponential.
const MOST_DEPTH: usize = 8;

impl Recording {
    /// Whether each element of an index is known to be below `extent`.
    pub(super) fn is_below(&self, index: Value, extent: usize) -> bool {
        (self.bounds(index, MOST_DEPTH)[1] as usize) < extent
    }

    fn bounds(&self, value: Value, depth: usize) -> Bounds {
        let (graph, instruction) = (&self.graph, self.graph.definition(value));
        if depth == 0 || graph.dtype(value) != DType::Index {
            return ANY;
        }
        let operand = |position: usize| self.bounds(graph.operands(instruction)[position], depth - 1);
        let number = |slot: u32| self.numbers[slot as usize].re as u32;
        let below = |count: usize| [0, count.saturating_sub(1) as u32];
        match *graph.operation(instruction) {
            Operation::Constant(Constant::Zero, _) => [0; 2],
            Operation::Constant(Constant::One, _) => [1; 2],
            Operation::Constant(Constant::Number(slot), _) => [number(slot); 2],
            Operation::Constant(Constant::Step(id), _) => below(number(id.count) as usize),
            Operation::Index(_, extent) => below(extent),
            Operation::Reduce(Fold::Index(_), _) => below(graph.terms(instruction)),
            Operation::SearchSorted(axis) => [0, axis.extent(graph.operand_type(instruction).shape) as u32],
            Operation::Broadcast(_)
            | Operation::Transpose
            | Operation::Block { .. }
            | Operation::Reshape(_) => operand(0),
            Operation::Select => {
                let (a, b) = (operand(1), operand(2));
                [a[0].min(b[0]), a[1].max(b[1])]
            }
            Operation::Map(function) if function.arity() == 2 => {
                of_function(function, operand(0), operand(1)).unwrap_or(ANY)
            }
            _ => ANY,
        }
    }
}

/// There are none if the arithmetic may wrap, or divide by zero.
fn of_function(function: Function, [a_least, a_most]: Bounds, [b_least, b_most]: Bounds) -> Option<Bounds> {
    Some(match function {
        Function::Add => [a_least.checked_add(b_least)?, a_most.checked_add(b_most)?],
        Function::Subtract => [a_least.checked_sub(b_most)?, a_most - b_least],
        Function::Multiply => [a_least.checked_mul(b_least)?, a_most.checked_mul(b_most)?],
        Function::Divide => [a_least.checked_div(b_most)?, a_most.checked_div(b_least)?],
        Function::Remainder if b_least > 0 => [0, a_most.min(b_most - 1)],
        Function::Min => [a_least.min(b_least), a_most.min(b_most)],
        Function::Max => [a_least.max(b_least), a_most.max(b_most)],
        _ => return None,
    })
}

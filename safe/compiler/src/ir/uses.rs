//! What needs each value of a graph.

use super::graph::{Graph, Instruction, Value};
use crate::ops::Operation;

pub(crate) struct Uses {
    users: Vec<Vec<Instruction>>,
    outlives_block: Vec<bool>,
}

impl Uses {
    pub(crate) fn of(graph: &Graph) -> Self {
        let count = graph.values().len();
        let mut uses = Self { users: vec![Vec::new(); count], outlives_block: vec![false; count] };
        for instruction in graph.instructions() {
            let operands = graph.operands(instruction).iter();
            for operand in operands.filter(|&&operand| graph.scope_of(operand) == graph.scope(instruction)) {
                uses.users[operand.index()].push(instruction);
            }
            if let Some(repeat) = graph.repeat(instruction) {
                let own = repeat.returned().filter(|&value| graph.scope_of(value) == Some(repeat.id));
                own.chain(repeat.running()).for_each(|value| uses.outlives_block[value.index()] = true);
            }
        }
        graph.outputs.iter().for_each(|output| uses.outlives_block[output.index()] = true);
        uses
    }

    /// The instructions of the value's own block that read it, in order, and once for each time that they do.
    /// A loop stands for the readers in its body.
    pub(crate) fn users(&self, value: Value) -> &[Instruction] {
        &self.users[value.index()]
    }

    /// Whether a stage may write over the value once its last reader has read it. A reshape shares memory
    /// with its operand, also from within a loop.
    pub(crate) fn is_disposable(&self, graph: &Graph, value: Value) -> bool {
        let may_share = |&user: &Instruction| matches!(graph.operation(user), Operation::Reshape(_));
        graph.has_own_memory(value) && !self.outlives_block(value) && !self.users(value).iter().any(may_share)
    }

    /// Whether the value is an output of the graph, or is needed at the end of each step of its own loop.
    pub(crate) fn outlives_block(&self, value: Value) -> bool {
        self.outlives_block[value.index()]
    }
}

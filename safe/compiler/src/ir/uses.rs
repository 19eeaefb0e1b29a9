//! What needs each value of a graph.

use super::graph::{Graph, Instruction, Value};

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
                let own = repeat.nexts.iter().filter(|&&next| graph.scope_of(next) == Some(repeat.id));
                own.for_each(|next| uses.outlives_block[next.index()] = true);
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

    /// Whether the value is an output of the graph, or the next value of a state of its own loop.
    pub(crate) fn outlives_block(&self, value: Value) -> bool {
        self.outlives_block[value.index()]
    }
}

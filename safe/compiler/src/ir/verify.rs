//! Checks the invariants of a graph.

use super::graph::{Graph, Instruction, Value};
use crate::ops::{Loop, Operation};
use rustc_hash::FxHashSet;

impl Graph {
    /// Gives the first of these invariants that is broken. The type rules hold by construction.
    ///
    /// 1. No value of a loop is read after the loop has ended, or is an output.
    /// 2. A loop's states are its own `State`s.
    /// 3. A loop captures every value from outside that its body reads.
    pub fn verify(&self) -> Result<(), String> {
        let mut ended = FxHashSet::default();
        let has_escaped = |value: Value, ended: &FxHashSet<Loop>| {
            self.scope_of(value).is_some_and(|scope| ended.contains(&scope))
        };
        for instruction in self.instructions() {
            if self.all_operands(instruction).iter().any(|&operand| has_escaped(operand, &ended)) {
                return Err(self.fault(instruction, "reads a value of a loop that has ended"));
            }
            let Some(repeat) = self.repeat(instruction) else { continue };
            let is_own =
                |&state: &Value| matches!(*self.source(state), Operation::State(id, ..) if id == repeat.id);
            if !repeat.states.iter().all(is_own) {
                return Err(self.fault(instruction, "has a state that is not its own"));
            }
            let is_known =
                |value: &Value| self.scope_of(*value) == Some(repeat.id) || repeat.captures.contains(value);
            if !self
                .block(Some(repeat.id))
                .flat_map(|inner| self.operands(inner))
                .chain(repeat.nexts)
                .chain(repeat.kept)
                .all(is_known)
            {
                return Err(self.fault(instruction, "lacks a capture"));
            }
            ended.insert(repeat.id);
        }
        match self.outputs.iter().find(|&&output| self.scope_of(output).is_some()) {
            Some(&output) => Err(self.fault(self.definition(output), "is an output within a loop")),
            None => Ok(()),
        }
    }

    /// The same, with what simplification adds:
    ///
    /// 4. No operand is empty.
    /// 5. A heavy instruction has no constant operand, but for a loop's captures.
    /// 6. Each output that is not empty is a computed value with memory of its own.
    pub fn verify_simplified(&self) -> Result<(), String> {
        self.verify()?;
        for instruction in self.instructions() {
            let operands = self.all_operands(instruction);
            if operands.iter().any(|&operand| self.shape(operand).is_empty()) {
                return Err(self.fault(instruction, "has an empty operand"));
            }
            let captures = self.repeat(instruction).map_or(0, |repeat| repeat.captures.len());
            let has_constant =
                operands[..operands.len() - captures].iter().any(|&own| self.constant(own).is_some());
            if has_constant && self.operation(instruction).is_heavy() {
                return Err(self.fault(instruction, "has a constant operand"));
            }
        }
        let mut seen = FxHashSet::default();
        let mut filled = self.outputs.iter().filter(|&&output| !self.shape(output).is_empty());
        match filled.find(|&&output| !self.has_own_memory(output) || !seen.insert(output)) {
            Some(&output) => {
                Err(self.fault(self.definition(output), "is an output without memory of its own"))
            }
            None => Ok(()),
        }
    }

    /// Whether a stage that stores the value allocates it. A reshape may share its operand's memory.
    pub fn has_own_memory(&self, value: Value) -> bool {
        !self.source(value).is_leaf() && !matches!(self.source(value), Operation::Reshape(_))
    }

    fn fault(&self, instruction: Instruction, fault: &str) -> String {
        format!("`{}` of {} {fault}", self.describe(instruction), self.line(instruction))
    }
}

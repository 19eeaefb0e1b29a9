//! Prints a graph.

use super::graph::{Graph, Instruction, Value};
use crate::ops::{Loop, Operation};
use std::fmt;

impl Graph {
    /// A list such as `v3, number0`.
    pub(crate) fn names(&self, values: impl IntoIterator<Item = Value>) -> String {
        let name = |value| self.constant(value).map_or(format!("v{}", value.index()), |own| own.to_string());
        values.into_iter().map(name).collect::<Vec<_>>().join(", ")
    }

    /// A line such as `v3 = exp(v2): 5 of 2×2 f32`.
    pub fn describe(&self, instruction: Instruction) -> String {
        let operands = self.repeat(instruction).map_or(self.operands(instruction), |repeat| repeat.starts);
        let types: Vec<_> =
            self.results(instruction).map(|result| self.type_of(result).to_string()).collect();
        let (results, operands) =
            (self.names(self.results(instruction)), self.names(operands.iter().copied()));
        format!("{results} = {}({operands}): {}", self.operation(instruction), types.join(", "))
    }

    /// Writes the line of each input.
    pub(crate) fn write_inputs(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut inputs = self.instructions().filter(|&at| matches!(self.operation(at), Operation::Input(..)));
        inputs.try_for_each(|input| self.write_line(f, input, 0))
    }

    /// The alternate form adds the line of the user's program.
    fn write_line(&self, f: &mut fmt::Formatter<'_>, instruction: Instruction, indent: usize) -> fmt::Result {
        write!(f, "{:indent$}{}", "", self.describe(instruction))?;
        if f.alternate() && !self.operation(instruction).is_leaf() {
            write!(f, " ({}:{})", self.line(instruction).file(), self.line(instruction).line())?;
        }
        writeln!(f)
    }

    /// Writes an instruction. If it is a loop, `write_body` writes what lies between its states and its
    /// nexts.
    pub(crate) fn write_with(
        &self,
        f: &mut fmt::Formatter<'_>,
        instruction: Instruction,
        indent: usize,
        write_body: impl FnOnce(&mut fmt::Formatter<'_>, Loop, usize) -> fmt::Result,
    ) -> fmt::Result {
        self.write_line(f, instruction, indent)?;
        let Some(repeat) = self.repeat(instruction) else { return Ok(()) };
        let indent = indent + 4;
        repeat.states.iter().try_for_each(|&state| self.write_line(f, self.definition(state), indent))?;
        write_body(f, repeat.id, indent)?;
        if !repeat.kept.is_empty() {
            writeln!(f, "{:indent$}kept: {}", "", self.names(repeat.kept.iter().copied()))?;
        }
        writeln!(f, "{:indent$}next: {}", "", self.names(repeat.nexts.iter().copied()))
    }

    pub(crate) fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        instruction: Instruction,
        indent: usize,
    ) -> fmt::Result {
        self.write_with(f, instruction, indent, |f, id, indent| {
            self.block(Some(id)).try_for_each(|inner| self.write(f, inner, indent))
        })
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_inputs(f)?;
        self.block(None).try_for_each(|instruction| self.write(f, instruction, 0))?;
        writeln!(f, "outputs: {}", self.names(self.outputs.iter().copied()))
    }
}

//! Writes the body of a kernel. Each statement goes to the outermost scope in which its operands are known,
//! and is written once there, so a loop repeats only what depends on its variable.

use super::elements::{Position, Storing};
use super::kernel::{Generated, Plan, code_of};
use super::parameters::{Parameter, Parameters};
use crate::backend::expression::{Graph, NodeId, Region};
use crate::cuda::LaunchShape;
use crate::types::DType;
use std::collections::{BTreeSet, HashMap};
use std::fmt;

/// The instructions of one kernel, which take two or three seconds to compile.
const MOST_INSTRUCTIONS: usize = 12_000;

/// A variable or a literal, with the depth of the scope that defines it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Atom {
    text: String,
    pub(super) depth: usize,
}

impl Atom {
    /// One that is known throughout the kernel.
    pub(super) fn global(text: impl ToString) -> Self {
        Self { text: text.to_string(), depth: 0 }
    }

    pub(super) fn at(text: impl ToString, depth: usize) -> Self {
        Self { text: text.to_string(), depth }
    }

    pub(super) fn zero() -> Self {
        Self::global(0)
    }

    pub(super) fn is_zero(&self) -> bool {
        self.text == "0"
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The depth of a statement that reads these terms.
pub(super) fn deepest<'a>(terms: impl IntoIterator<Item = &'a Atom>) -> usize {
    terms.into_iter().map(|term| term.depth).max().unwrap_or(0)
}

#[derive(Default)]
struct Scope {
    lines: Vec<String>,
    /// How often the compiler repeats its statements, as it unrolls the loops around them.
    copies: usize,
    elements: HashMap<(NodeId, Position), Atom>,
    /// The variables for indices and conditions, by their formulas.
    indices: HashMap<String, Atom>,
}

/// Where a kernel's code differs between plans.
pub(super) struct Style {
    /// The type of a row or a column.
    pub(super) index_type: &'static str,
    /// A greater extent is an argument, so that one kernel serves many shapes.
    pub(super) longest_literal: usize,
}

pub(super) struct Writer<'a> {
    pub(super) graph: &'a Graph,
    pub(super) region: &'a Region,
    pub(super) style: Style,
    pub(super) parameters: Parameters,
    /// The nodes that are in a variable by now, which is called as `v7(row, col)`.
    held: BTreeSet<NodeId>,
    /// The loop that writes outputs, if one is open.
    pub(super) storing: Option<Storing>,
    pub(super) read_late: BTreeSet<NodeId>,
    /// For an elementwise kernel, the statements of the loop that reads before anything is computed.
    pub(super) reads: Option<Vec<String>>,
    /// Whether the compiler must not spill registers in order to fit more blocks.
    pub(super) keeps_registers: bool,
    scopes: Vec<Scope>,
    /// How many variables have each stem.
    names: HashMap<String, usize>,
    instructions: usize,
}

impl<'a> Writer<'a> {
    pub(super) fn new(graph: &'a Graph, region: &'a Region, style: Style) -> Self {
        Self {
            graph,
            region,
            style,
            parameters: Parameters::default(),
            held: BTreeSet::new(),
            storing: None,
            read_late: BTreeSet::new(),
            reads: None,
            keeps_registers: false,
            scopes: vec![Scope { copies: 1, ..Scope::default() }],
            names: HashMap::new(),
            instructions: 0,
        }
    }

    pub(super) fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    pub(super) fn line(&mut self, line: impl Into<String>) {
        self.line_at(self.depth(), line);
    }

    /// In an outer scope, the line comes before the block that is open there.
    pub(super) fn line_at(&mut self, depth: usize, line: impl Into<String>) {
        self.scopes[depth].lines.push(line.into());
    }

    /// Starts a paragraph that says which node it computes.
    pub(super) fn heading(&mut self, nodes: &[NodeId]) {
        self.line("");
        nodes.iter().for_each(|&node| self.line(format!("// {}", self.graph.formula(node))));
    }

    /// Counts instructions that the code at this depth has.
    pub(super) fn count(&mut self, depth: usize, instructions: usize) {
        self.instructions =
            self.instructions.saturating_add(instructions.saturating_mul(self.scopes[depth].copies));
    }

    /// Whether the kernel has grown past what is compiled. It is then thrown away, so writing may stop.
    pub(super) fn is_too_long(&self) -> bool {
        self.instructions > MOST_INSTRUCTIONS
    }

    /// The lines that `body` writes in a new scope, which the compiler repeats so often.
    pub(super) fn scope(&mut self, copies: usize, body: impl FnOnce(&mut Self)) -> Vec<String> {
        let copies = copies.saturating_mul(self.scopes[self.depth()].copies);
        self.scopes.push(Scope { copies, ..Scope::default() });
        body(self);
        self.scopes.pop().map(|scope| scope.lines).unwrap_or_default()
    }

    /// Writes `lines` in braces after `opening`, and then `ending`.
    pub(super) fn enclose(&mut self, opening: &str, lines: Vec<String>, ending: &str) {
        self.line(format!("{opening} {{").trim_start());
        lines.into_iter().for_each(|line| self.line(format!("    {line}").trim_end()));
        self.line(format!("}}{ending}"));
    }

    pub(super) fn block(&mut self, opening: &str, copies: usize, body: impl FnOnce(&mut Self)) {
        let lines = self.scope(copies, body);
        self.enclose(opening, lines, "");
    }

    /// A loop that the compiler unrolls in full. An extent of 1 needs none.
    pub(super) fn unrolled(&mut self, variable: &str, extent: usize, body: impl FnOnce(&mut Self, Atom)) {
        if extent == 1 {
            return body(self, Atom::zero());
        }
        let opening = format!("UNROLL for (int {variable} = 0; {variable} < {extent}; {variable}++)");
        self.block(&opening, extent, |writer| body(writer, Atom::at(variable, writer.depth())));
    }

    /// A name that no other variable has.
    pub(super) fn fresh_name(&mut self, stem: &str) -> String {
        let count = self.names.entry(stem.to_owned()).or_default();
        *count += 1;
        format!("{stem}_{count}")
    }

    /// A new variable with this value.
    pub(super) fn define(&mut self, depth: usize, type_name: &str, stem: &str, value: &str) -> Atom {
        let name = self.fresh_name(stem);
        self.line_at(depth, format!("{type_name} {name} = {value};"));
        self.count(depth, 1);
        Atom::at(name, depth)
    }

    /// The variable for an index or a condition, which is defined unless it has been.
    pub(super) fn index(&mut self, depth: usize, type_name: &str, stem: &str, formula: String) -> Atom {
        if let Some(known) = self.scopes[depth].indices.get(&formula) {
            return known.clone();
        }
        let term = self.define(depth, type_name, stem, &formula);
        if let Some(reads) = self.reads.as_mut().filter(|_| depth > 0) {
            reads.extend(self.scopes[depth].lines.last().cloned());
        }
        self.scopes[depth].indices.insert(formula, term.clone());
        term
    }

    /// From here on, the nodes are read from their variables. What they were computed from may be gone.
    pub(super) fn hold(&mut self, nodes: &[NodeId]) {
        self.held.extend(nodes);
        self.scopes[0].elements.retain(|(node, _), _| !nodes.contains(node));
    }

    pub(super) fn is_held(&self, node: NodeId) -> bool {
        self.held.contains(&node)
    }

    pub(super) fn known_element(&self, key: &(NodeId, Position)) -> Option<Atom> {
        self.scopes.iter().find_map(|scope| scope.elements.get(key)).cloned()
    }

    pub(super) fn remember_element(&mut self, key: (NodeId, Position), term: Atom) {
        // The position's variables end with their scope, even if the value does not depend on them.
        let depth = term.depth.max(key.1.depth());
        self.scopes[depth].elements.insert(key, term);
    }

    /// A count as a literal or as an argument, whichever suits an axis of this `extent`.
    pub(super) fn count_along(&mut self, extent: usize, name: String, value: usize) -> Atom {
        if extent <= self.style.longest_literal {
            return Atom::global(value);
        }
        let parameter =
            if self.style.index_type == "u64" { Parameter::Wide(value) } else { Parameter::Narrow(value) };
        Atom::global(self.parameters.field(name, parameter))
    }

    /// The finished kernel, unless it is too large. `preamble` has its description and its includes.
    pub(super) fn finish(
        mut self,
        plan: Plan,
        preamble: &str,
        dtype: DType,
        threads: usize,
        shape: LaunchShape,
    ) -> Option<Generated> {
        if self.is_too_long() {
            return None;
        }
        let (declaration, layout) = std::mem::take(&mut self.parameters).finish()?;
        let body = std::mem::take(&mut self.scopes[0].lines);
        let least_blocks = if self.keeps_registers { ", 1" } else { "" };
        self.enclose(
            &format!("KERNEL void __launch_bounds__({threads}{least_blocks}) fused(Arguments arguments)"),
            body,
            "",
        );
        let text = format!("{preamble}\n{declaration}\n{}\n", self.scopes[0].lines.join("\n"));
        Some(Generated {
            plan,
            code: code_of(text, dtype),
            layout,
            shape,
            instructions: self.instructions,
            read_late: self.read_late,
        })
    }
}

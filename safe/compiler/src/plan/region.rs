//! The instructions that one stage computes.

use crate::ir::{Graph, Instruction, Repeat, Uses, Value};
use crate::ops::{Class, Operation};
use crate::types::{Factoring, Result, Type};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;

/// Some instructions of one block, with the values that they exchange with the rest. All lists are in order.
#[derive(Debug)]
pub struct Region {
    /// None of them is a leaf. A loop stands for its body too.
    pub instructions: Vec<Instruction>,
    /// The values from outside that they read. Constants are not among them.
    pub inputs: Vec<Value>,
    /// The results that the caller or a later stage needs.
    pub outputs: Vec<Value>,
}

impl Region {
    pub(super) fn new(graph: &Graph, uses: &Uses, instructions: Vec<Instruction>) -> Self {
        let is_outside = |instruction: &Instruction| instructions.binary_search(instruction).is_err();
        let is_needed =
            |&value: &Value| uses.outlives_block(value) || uses.users(value).iter().any(is_outside);
        let outputs = instructions.iter().flat_map(|&at| graph.results(at)).filter(is_needed).collect();
        Self::with_outputs(graph, instructions, outputs)
    }

    /// A graph and a region that have nothing but one factoring of the inputs.
    pub fn of_one_factoring(factoring: Factoring, operands: &[Type]) -> Result<(Graph, Self)> {
        let (mut graph, line) = (Graph::new(), Location::caller());
        for (index, &own) in operands.iter().enumerate() {
            graph.add(Operation::Input(index, own), &[], line)?;
        }
        let inputs: Vec<_> = graph.values().collect();
        let instruction = graph.add(Operation::Factoring(factoring), &inputs, line)?;
        let region =
            Self { instructions: vec![instruction], inputs, outputs: graph.results(instruction).collect() };
        Ok((graph, region))
    }

    /// One step of a loop. Its outputs are those of the returned values that it computes.
    pub(crate) fn of_body(graph: &Graph, repeat: Repeat<'_>) -> Self {
        let is_computed =
            |&next: &Value| graph.scope_of(next) == Some(repeat.id) && !graph.source(next).is_leaf();
        let outputs = BTreeSet::from_iter(repeat.returned().filter(is_computed));
        Self::with_outputs(graph, graph.block(Some(repeat.id)).collect(), outputs.into_iter().collect())
    }

    fn with_outputs(graph: &Graph, instructions: Vec<Instruction>, outputs: Vec<Value>) -> Self {
        let is_input = |&value: &Value| {
            instructions.binary_search(&graph.definition(value)).is_err() && graph.constant(value).is_none()
        };
        let operands = instructions.iter().flat_map(|&at| graph.operands(at)).copied();
        let inputs = BTreeSet::from_iter(operands.filter(is_input)).into_iter().collect();
        Self { instructions, inputs, outputs }
    }

    pub fn computes(&self, graph: &Graph, value: Value) -> bool {
        self.instructions.binary_search(&graph.definition(value)).is_ok()
    }

    /// The value's position among the inputs, if it is one.
    pub fn input_index(&self, value: Value) -> Option<usize> {
        self.inputs.binary_search(&value).ok()
    }

    pub fn output_index(&self, value: Value) -> Option<usize> {
        self.outputs.binary_search(&value).ok()
    }

    /// The inputs and all results, in order.
    pub fn values(&self, graph: &Graph) -> BTreeSet<Value> {
        self.instructions
            .iter()
            .flat_map(|&at| graph.results(at))
            .chain(self.inputs.iter().copied())
            .collect()
    }

    /// The instruction, if there is only one.
    pub fn only_instruction(&self) -> Option<Instruction> {
        if let [only] = self.instructions[..] { Some(only) } else { None }
    }

    /// The greatest batch among the results. In a region that has a kernel, each batch is this or 1.
    pub fn batch(&self, graph: &Graph) -> usize {
        self.instructions.iter().map(|&at| graph.batch(at)).max().unwrap_or(1)
    }

    /// Whether each batch is the region's or 1. Two others can meet through a shared state of a loop.
    pub(super) fn has_one_batch(&self, graph: &Graph) -> bool {
        let batches = [1, self.batch(graph)];
        self.instructions.iter().all(|&at| batches.contains(&graph.batch(at)))
    }

    pub fn has_heavy_instruction(&self, graph: &Graph) -> bool {
        self.instructions.iter().any(|&at| graph.operation(at).is_heavy())
    }

    /// Whether each output element can be computed by itself, and all outputs have one shape.
    pub fn is_elementwise(&self, graph: &Graph) -> bool {
        let shape = graph.shape(self.outputs[0]);
        !self.has_heavy_instruction(graph) && self.outputs.iter().all(|&output| graph.shape(output) == shape)
    }

    /// Computing each output element by itself computes a value once for each chain of views that leads to
    /// it. Returns whether there are too many such chains, as there are in a few rounds of a stencil.
    pub(crate) fn recomputes_too_often(&self, graph: &Graph) -> bool {
        const MOST_CHAINS: usize = 32;
        // Each chain has a number, which is found from its last view and the number of the chain before that.
        let mut numbers = FxHashMap::default();
        let mut chains: BTreeMap<Value, BTreeSet<usize>> =
            self.outputs.iter().map(|&output| (output, BTreeSet::from([0]))).collect();
        while let Some((value, mut own)) = chains.pop_last() {
            if own.len() > MOST_CHAINS {
                return true;
            }
            if graph.source(value).class() == Class::View {
                let extended = |chain| {
                    let next = numbers.len() + 1;
                    *numbers.entry((chain, value)).or_insert(next)
                };
                own = own.into_iter().map(extended).collect();
            }
            let operands = graph.operands(graph.definition(value)).iter();
            for &operand in operands.filter(|&&operand| self.computes(graph, operand)) {
                chains.entry(operand).or_default().extend(&own);
            }
        }
        false
    }

    /// The instructions of the region that read each value, once for each time that they do.
    pub(crate) fn users(&self, graph: &Graph) -> FxHashMap<Value, Vec<Instruction>> {
        users_among(graph, &self.instructions)
    }

    /// The instructions that read each value, at any depth of the region's loops. No loop is among them.
    pub(crate) fn innermost_users(&self, graph: &Graph) -> FxHashMap<Value, Vec<Instruction>> {
        let mut instructions = graph.with_bodies(&self.instructions);
        instructions.retain(|&at| graph.repeat(at).is_none());
        users_among(graph, &instructions)
    }

    /// Whether a kernel reads the input only through indices, and so needs no copy of all of it.
    pub fn only_looks_up(&self, graph: &Graph, input: Value) -> bool {
        graph.with_bodies(&self.instructions).into_iter().all(|at| match graph.repeat(at) {
            Some(repeat) => !repeat.starts.contains(&input) && repeat.returned().all(|own| own != input),
            None => !graph.operands_read_whole(at).contains(&input),
        })
    }

    /// The instructions that are `wanted`, with all of the region that they need.
    pub(super) fn cone(&self, graph: &Graph, wanted: impl Fn(Instruction) -> bool) -> Vec<Instruction> {
        let mut cone = BTreeSet::new();
        for &instruction in self.instructions.iter().rev() {
            if wanted(instruction) || cone.contains(&instruction) {
                let operands =
                    graph.operands(instruction).iter().filter(|&&operand| self.computes(graph, operand));
                cone.extend(operands.map(|&operand| graph.definition(operand)).chain([instruction]));
            }
        }
        cone.into_iter().collect()
    }
}

fn users_among(graph: &Graph, instructions: &[Instruction]) -> FxHashMap<Value, Vec<Instruction>> {
    let mut users = FxHashMap::<_, Vec<_>>::default();
    for &instruction in instructions {
        graph
            .operands(instruction)
            .iter()
            .for_each(|&operand| users.entry(operand).or_default().push(instruction));
    }
    users
}

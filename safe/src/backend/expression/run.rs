//! Runs the stages of a program.

use super::accumulation::{Accumulation, Addend};
use super::program::Stage;
use super::{Fusion, Graph, NodeId, Operation, Program, StageOperands, ordinary};
use crate::backend::gpu::is_refusal;
use crate::backend::{ArrayOperand, StridedInput};
use crate::storage::{Array, Codes, Place};
use crate::{Complex64, Error, Result};
use std::sync::atomic::Ordering::Relaxed;

/// A recorded expression with its operands, which are all on one device.
pub(crate) struct Call<'a> {
    /// Where the work runs.
    pub(crate) place: &'a Place,
    pub(crate) graph: &'a Graph,
    pub(crate) inputs: &'a [Array],
    pub(crate) numbers: &'a [Complex64],
    pub(crate) fusion: Fusion,
}

pub(crate) struct Outcome {
    /// There are none if the graph overwrites its inputs.
    pub(crate) outputs: Vec<Array>,
    /// The codes of each stage that can fail, in order.
    pub(crate) codes: Vec<Codes>,
}

impl Call<'_> {
    /// If the card refuses a generated kernel before an input is overwritten, this goes on without them.
    ///
    /// # Safety
    /// The inputs are those of the graph, and the ones that it overwrites are borrowed exclusively.
    pub(crate) unsafe fn run(&self) -> Result<Outcome> {
        let backend = self.place.backend();
        let program = backend.program(self.graph, self.fusion);
        if !program.is_refused.load(Relaxed) {
            let mut run = Run::new(self, &program);
            let prepared = if program.is_prepared.load(Relaxed) { Ok(()) } else { backend.prepare(&program) };
            program.is_prepared.store(prepared.is_ok(), Relaxed);
            match prepared.and_then(|()| run.all_stages()) {
                Err(error)
                    if is_refusal(&error) && !run.has_overwritten && program.code().next().is_some() =>
                {
                    tracing::warn!(
                        "the GPU cannot run a fused kernel, so a slower route takes its place: {error}"
                    );
                    program.is_refused.store(true, Relaxed);
                }
                outcome => return outcome,
            }
        }
        Run::new(self, &backend.program(self.graph, Fusion::Refused)).all_stages()
    }
}

struct Run<'a> {
    call: &'a Call<'a>,
    program: &'a Program,
    /// The value of each computed node that is in memory now.
    stored: Vec<Option<Array>>,
    codes: Vec<Codes>,
    has_overwritten: bool,
}

impl<'a> Run<'a> {
    fn new(call: &'a Call<'a>, program: &'a Program) -> Self {
        let stored = program.graph.nodes.iter().map(|_| None).collect();
        Self { call, program, stored, codes: Vec::new(), has_overwritten: false }
    }

    fn all_stages(&mut self) -> Result<Outcome> {
        let Program { graph, stages, overwritten, .. } = self.program;
        for stage in stages {
            let outputs = match stage.accumulation {
                Some(accumulation) => vec![self.accumulate(accumulation)?],
                None => self.stage(stage)?,
            };
            for (&node, values) in stage.region.outputs.iter().zip(outputs) {
                self.has_overwritten |= overwritten[node].is_some();
                self.stored[node] = Some(values);
            }
            stage.expiring.iter().for_each(|&node| self.stored[node] = None);
        }

        let mut outputs = Vec::new();
        for (index, &node) in graph.outputs.iter().enumerate() {
            // An empty output has no stage.
            let values = self.stored[node].take().map_or_else(|| self.scratch(node), Ok)?;
            if !graph.overwrites_inputs {
                outputs.push(values);
            } else if overwritten[node].is_none() {
                self.has_overwritten = true;
                self.target(index).span.copy_from(&values.span)?;
            }
        }
        Ok(Outcome { outputs, codes: std::mem::take(&mut self.codes) })
    }

    /// Runs one stage, and gives the outputs of its region.
    fn stage(&mut self, Stage { region, kernel, .. }: &Stage) -> Result<Vec<Array>> {
        let (graph, &Call { place, numbers, .. }) = (&self.program.graph, self.call);
        let first = region.nodes[0];
        if kernel.is_none() && graph[first].operation == Operation::Reshape {
            let operand = self.value(graph[first].operands[0])?;
            // SAFETY: a reshape is never an output, so the alias is only read and ends with the call. The
            // program does not write over an input that is reshaped until all stages have run.
            return Ok(vec![unsafe { operand.alias(0..operand.shape.len(), graph[first].shape) }]);
        }

        let mut codes = region.can_fail(graph).then(|| Codes::new(place, region.batch(graph))).transpose()?;
        let outputs = match kernel {
            Some(kernel) => {
                let mut outputs = self.memory_for(&region.outputs)?;
                let inputs =
                    region.inputs.iter().map(|&node| self.value(node)).collect::<Result<Vec<_>>>()?;
                let operands =
                    StageOperands { inputs: &inputs, outputs: &mut outputs, numbers, codes: codes.as_mut() };
                kernel.run(place, graph, region, operands)?;
                outputs
            }
            None => {
                // An ordinary operation writes all its results, also one that nothing needs.
                let mut results = self.memory_for(&region.nodes)?;
                let operands = graph[first].operands.iter().map(|&node| match graph[node].constant() {
                    Some(constant) => Ok(StridedInput::Constant(constant.value(numbers))),
                    None => self.value(node).map(StridedInput::of),
                });
                let operands = operands.collect::<Result<Vec<_>>>()?;
                ordinary::compute(place, graph, first, &operands, &mut results, codes.as_mut())?;
                let needed =
                    region.nodes.iter().zip(results).filter(|(node, _)| region.outputs.contains(node));
                needed.map(|(_, values)| values).collect()
            }
        };
        self.codes.extend(codes);
        Ok(outputs)
    }

    fn accumulate(&mut self, Accumulation { base, addend, sign }: Accumulation) -> Result<Array> {
        let mut sum = self.stored[base].take().ok_or_else(|| lost(base))?;
        let (graph, backend) = (&self.program.graph, self.call.place.backend());
        match addend {
            Addend::Diagonal(constant) => {
                backend.add_to_diagonal(&mut sum, sign * constant.value(self.call.numbers))?;
            }
            Addend::Product(product, [left, right]) => {
                let operands = &graph[product].operands;
                let a = ArrayOperand { array: self.value(operands[0])?, op: left };
                let b = ArrayOperand { array: self.value(operands[1])?, op: right };
                backend.product(&mut sum, sign.into(), a, b, Complex64::ONE)?;
            }
        }
        Ok(sum)
    }

    fn value(&self, node: NodeId) -> Result<&Array> {
        match self.program.graph[node].operation {
            Operation::Input(index) => Ok(&self.call.inputs[index]),
            _ => self.stored[node].as_ref().ok_or_else(|| lost(node)),
        }
    }

    fn memory_for(&self, nodes: &[NodeId]) -> Result<Vec<Array>> {
        let memory = |&node: &NodeId| match self.program.overwritten[node] {
            Some(index) => Ok(self.target(index)),
            None => self.scratch(node),
        };
        nodes.iter().map(memory).collect()
    }

    fn scratch(&self, node: NodeId) -> Result<Array> {
        let node = &self.program.graph[node];
        Array::scratch(self.call.place, node.dtype, node.shape)
    }

    /// The input that output number `index` replaces.
    fn target(&self, index: usize) -> Array {
        let input = &self.call.inputs[index];
        // SAFETY: the caller of `Call::run` has this input exclusively. The program writes it only after its
        // last reader, or in a kernel that reads each part before it writes that part.
        unsafe { input.alias(0..input.shape.len(), input.shape) }
    }
}

fn lost(node: NodeId) -> Error {
    Error::unsupported(format!("the plan loses v{node}"))
}

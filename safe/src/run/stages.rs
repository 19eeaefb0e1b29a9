//! Runs the stages of a program, and drives the loops that have no kernel.

use super::{Arrays, Outcome};
use crate::backend::expression::{FusedKernel, Program, StageOperands, ordinary, value_of};
use crate::backend::{ArrayOperand, StridedInput};
use crate::storage::{Array, Codes, Place, Span};
use crate::{Complex64, Error, Result};
use compiler::ir::{Instruction, Repeat, Value};
use compiler::ops::Operation;
use compiler::plan::{Accumulation, Addend, Work};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;

type Stage = compiler::plan::Stage<dyn FusedKernel>;

pub(super) struct Run<'a> {
    place: &'a Place,
    program: &'a Program,
    inputs: &'a [Array],
    /// A loop writes its step to its slot.
    numbers: Cow<'a, [Complex64]>,
    /// The computed values that are in memory now.
    stored: FxHashMap<Value, Array>,
    pub(super) has_overwritten: bool,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        place: &'a Place,
        program: &'a Program,
        inputs: &'a [Array],
        numbers: &'a [Complex64],
    ) -> Self {
        Self {
            place,
            program,
            inputs,
            numbers: numbers.into(),
            stored: FxHashMap::default(),
            has_overwritten: false,
        }
    }

    pub(super) fn all_stages(&mut self, least_batch: usize) -> Result<Outcome> {
        let Program { graph, stages, overwritten } = self.program;
        let mut codes = Vec::new();
        for stage in stages {
            codes.extend(self.stage(stage)?);
        }

        let mut outputs = Arrays::new();
        for (index, &output) in graph.outputs.iter().enumerate() {
            // An empty output has no stage.
            let values = self.stored.remove(&output).map_or_else(|| self.scratch(output), Ok)?;
            if !graph.overwrites_inputs {
                outputs.push(values);
            } else if overwritten[output.index()].is_none() {
                self.has_overwritten = true;
                self.target(index).span.copy_from(&values.span)?;
            }
        }
        let batch = codes.iter().map(|codes| codes.span.bytes()).fold(least_batch, usize::max);
        Ok(Outcome { outputs, codes, batch })
    }

    /// Runs one stage, stores its outputs, and returns its codes if it can fail.
    fn stage(
        &mut self,
        Stage { region, work, expiring, spent_input, failing_batch }: &Stage,
    ) -> Result<Option<Codes>> {
        let first = region.instructions[0];
        let new_codes = |span: fn(&Place, usize) -> Result<Span>| {
            failing_batch.map(|batch| Codes::holding(span(self.place, batch)?)).transpose()
        };
        let mut codes = new_codes(if let Work::Loop(_) = work { Span::zeros } else { Span::scratch })?;
        // An ordinary operation and a loop give all their results, also one that nothing needs.
        let needed = |results: Arrays| {
            let pairs = self.program.graph.results(first).zip(results);
            pairs
                .filter(|(value, _)| region.output_index(*value).is_some())
                .map(|(_, values)| values)
                .collect()
        };
        let outputs: Arrays = match work {
            Work::Kernel(kernel) => {
                // A GPU's pool hands out memory at no cost, but fresh memory on the host faults page by page.
                let is_fresh = self.program.overwritten[region.outputs[0].index()].is_none();
                let mut outputs = match spent_input.filter(|_| is_fresh && self.place.gpu().is_none()) {
                    Some(input) => [self.take_over(input)?].into_iter().collect(),
                    None => self.memory_for(region.outputs.iter().copied())?,
                };
                let inputs = region
                    .inputs
                    .iter()
                    .map(|&input| self.value(input))
                    .collect::<Result<SmallVec<[_; 16]>>>()?;
                let operands = StageOperands {
                    inputs: &inputs,
                    outputs: &mut outputs,
                    numbers: &self.numbers,
                    codes: codes.as_mut(),
                };
                kernel.run(self.place, operands)?;
                outputs
            }
            Work::Ordinary => needed(self.ordinary(first, codes.as_mut())?),
            Work::Accumulation(accumulation) => [self.accumulate(*accumulation)?].into_iter().collect(),
            Work::Loop(body) => {
                let repeat = self.program.graph.repeat(first).ok_or_else(|| lost(region.outputs[0]))?;
                needed(self.repeat(repeat, body, codes.as_mut())?)
            }
        };
        for (&output, values) in region.outputs.iter().zip(outputs) {
            self.has_overwritten |= self.program.overwritten[output.index()].is_some();
            self.stored.insert(output, values);
        }
        expiring.iter().for_each(|value| _ = self.stored.remove(value));
        Ok(codes)
    }

    fn ordinary(&self, instruction: Instruction, codes: Option<&mut Codes>) -> Result<Arrays> {
        let graph = &self.program.graph;
        if let Operation::Reshape(_) = graph.operation(instruction) {
            let (operand, shape) =
                (self.value(graph.operands(instruction)[0])?, graph.result_type(instruction).shape);
            // SAFETY: a reshape is never an output, so the alias is only read and ends with the call. The
            // program does not write over an input that is reshaped until all stages have run.
            return Ok([unsafe { operand.alias(0..shape.len(), shape) }].into_iter().collect());
        }
        let mut results = self.memory_for(graph.results(instruction))?;
        let operand = |&operand: &Value| match graph.constant(operand) {
            Some(constant) => Ok(StridedInput::Constant(value_of(constant, &self.numbers))),
            None => self.value(operand).map(StridedInput::of),
        };
        let operands =
            graph.operands(instruction).iter().map(operand).collect::<Result<SmallVec<[_; 3]>>>()?;
        ordinary::compute(self.place, (graph, instruction), &operands, &mut results, codes)?;
        Ok(results)
    }

    fn accumulate(&mut self, Accumulation { base, addend, sign }: Accumulation) -> Result<Array> {
        let mut sum = self.stored.remove(&base).ok_or_else(|| lost(base))?;
        let backend = self.place.backend();
        match addend {
            Addend::Diagonal(constant) => {
                backend.add_to_diagonal(&mut sum, sign * value_of(constant, &self.numbers))?
            }
            Addend::Product(product, [left, right]) => {
                let operands = self.program.graph.operands(product);
                let a = ArrayOperand { array: self.value(operands[0])?, op: left };
                let b = ArrayOperand { array: self.value(operands[1])?, op: right };
                backend.product(&mut sum, sign.into(), a, b, Complex64::ONE)?;
            }
        }
        Ok(sum)
    }

    /// Returns the last states. Nothing here waits for the device.
    fn repeat(
        &mut self,
        repeat: Repeat<'_>,
        body: &[Stage],
        mut codes: Option<&mut Codes>,
    ) -> Result<Arrays> {
        let graph = &self.program.graph;
        let mut states =
            repeat.starts.iter().map(|&start| self.copy_of(start)).collect::<Result<Arrays>>()?;
        for step in 0..self.numbers[repeat.id.count as usize].re as u32 {
            self.numbers.to_mut()[repeat.id.step as usize] = f64::from(step).into();
            self.stored.extend(repeat.states.iter().copied().zip(states));
            for stage in body {
                if let Some((later, first)) = self.stage(stage)?.zip(codes.as_deref_mut()) {
                    self.place.backend().keep_first_failures(first, &later.span)?;
                }
            }

            // A state takes over the memory of its next value, if nothing else has a claim to that.
            let next_state = |(index, &next): (usize, &Value)| {
                let is_own = graph.scope_of(next) == Some(repeat.id)
                    && !matches!(graph.source(next), Operation::Reshape(_));
                match is_own && !repeat.nexts[index + 1..].contains(&next) {
                    true => self.stored.remove(&next).ok_or_else(|| lost(next)),
                    false => self.copy_of(next),
                }
            };
            states = repeat.nexts.iter().enumerate().map(next_state).collect::<Result<_>>()?;
            let own = repeat
                .states
                .iter()
                .chain(repeat.nexts)
                .filter(|&&value| graph.scope_of(value) == Some(repeat.id));
            own.for_each(|value| _ = self.stored.remove(value));
        }
        Ok(states)
    }

    fn value(&self, value: Value) -> Result<&Array> {
        match *self.program.graph.source(value) {
            Operation::Input(index, _) => Ok(&self.inputs[index]),
            _ => self.stored.get(&value).ok_or_else(|| lost(value)),
        }
    }

    /// Takes a stored value's memory for an output, and leaves an alias for the kernel to read.
    fn take_over(&mut self, input: Value) -> Result<Array> {
        let stored = self.stored.get_mut(&input).ok_or_else(|| lost(input))?;
        // SAFETY: this run alone has the memory. The alias expires with this stage, whose kernel reads each
        // part before it writes that part.
        let alias = unsafe { stored.alias(0..stored.shape.len(), stored.shape) };
        Ok(std::mem::replace(stored, alias))
    }

    fn copy_of(&self, value: Value) -> Result<Array> {
        let mut copy = self.scratch(value)?;
        copy.span.copy_from(&self.value(value)?.span).map(|()| copy)
    }

    fn memory_for(&self, values: impl Iterator<Item = Value>) -> Result<Arrays> {
        let memory = |value: Value| match self.program.overwritten[value.index()] {
            Some(index) => Ok(self.target(index)),
            None => self.scratch(value),
        };
        values.map(memory).collect()
    }

    fn scratch(&self, value: Value) -> Result<Array> {
        let own = self.program.graph.type_of(value);
        Array::scratch(self.place, own.dtype, own.shape)
    }

    /// The input that output number `index` replaces.
    fn target(&self, index: usize) -> Array {
        let input = &self.inputs[index];
        // SAFETY: the caller of `Call::run` has this input exclusively. The program writes it only after its
        // last reader, or in a kernel that reads each part before it writes that part.
        unsafe { input.alias(0..input.shape.len(), input.shape) }
    }
}

fn lost(value: Value) -> Error {
    Error::unsupported(format!("the plan loses v{}", value.index()))
}

//! A graph, and the one way to add to it.

use crate::ops::{Constant, Loop, Operation};
use crate::types::{DType, Mistake, Result, Shape, Type};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::panic::Location;

/// One result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

/// Names an instruction. It is greater than those that define its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instruction(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Instruction {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a user's call says about an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Stated {
    operation: Operation,
    /// A range of `Graph::operands`.
    operands: Range<u32>,
}

/// What follows from that, and the line of the call.
#[derive(Clone, Debug)]
struct Derived {
    results: Range<u32>,
    scope: Option<Loop>,
    line: &'static Location<'static>,
}

/// The instructions of a formula, each after those that define its operands.
///
/// An instruction belongs to the body of the innermost loop whose states or step it depends on. So whatever
/// does not change in a loop is outside it, wherever it was written.
///
/// All lists are flat, so that a cleared graph records the next call without allocating.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    stated: Vec<Stated>,
    operands: Vec<Value>,
    derived: Vec<Derived>,
    values: Vec<(Type, Instruction)>,
    pub outputs: Vec<Value>,
    /// Whether each output is to be written over the input with the same number.
    pub overwrites_inputs: bool,
}

/// The operands of [`Operation::Repeat`]. Its results are the states after the last step.
#[derive(Clone, Copy)]
pub struct Repeat<'g> {
    pub id: Loop,
    /// The states at the start of a step, and their values for the next.
    pub states: &'g [Value],
    pub nexts: &'g [Value],
    pub starts: &'g [Value],
    /// The values from outside that the body reads.
    pub captures: &'g [Value],
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Graph {}

impl Hash for Graph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Graph {
    pub const fn new() -> Self {
        Self {
            stated: Vec::new(),
            operands: Vec::new(),
            derived: Vec::new(),
            values: Vec::new(),
            outputs: Vec::new(),
            overwrites_inputs: false,
        }
    }

    fn identity(&self) -> (&[Stated], &[Value], &[Value], bool) {
        (&self.stated, &self.operands, &self.outputs, self.overwrites_inputs)
    }

    pub fn clear(&mut self) {
        self.stated.clear();
        self.operands.clear();
        self.derived.clear();
        self.values.clear();
        self.outputs.clear();
        self.overwrites_inputs = false;
    }

    /// Adds an instruction, if the operation suits its operands. A loop is added by [`Self::add_loop`].
    pub fn add(
        &mut self,
        operation: Operation,
        operands: &[Value],
        line: &'static Location<'static>,
    ) -> Result<Instruction> {
        let mut operand_types = SmallVec::<[Type; 3]>::new();
        operands.iter().for_each(|&operand| operand_types.push(self.type_of(operand)));
        let instruction = Instruction(self.stated.len() as u32);
        let (first_operand, first_result) = (self.operands.len() as u32, self.values.len() as u32);
        let mut too_large = None;
        operation.for_each_result_type(&operand_types, |own| {
            // No product of extents, or with an element's size, overflows after this check.
            if own.shape.bytes(DType::C64.size()).is_err() {
                too_large = Some(own.shape);
            }
            self.values.push((own, instruction));
        })?;
        if let Some(shape) = too_large {
            self.values.truncate(first_result as usize);
            return Err(Mistake::Shape(format!("the shape {shape} is larger than any memory")));
        }
        let scope = self.scope_for(&operation, operands);
        self.operands.extend(operands.iter().copied());
        self.stated.push(Stated { operation, operands: first_operand..self.operands.len() as u32 });
        self.derived.push(Derived { results: first_result..self.values.len() as u32, scope, line });
        Ok(instruction)
    }

    fn scope_for(&self, operation: &Operation, operands: &[Value]) -> Option<Loop> {
        if let Operation::State(id, ..) | Operation::Constant(Constant::Step(id), _) = *operation {
            return Some(id);
        }
        let outer = &operands[inner_operands(operation)..];
        outer.iter().filter_map(|&operand| self.scope_of(operand)).max()
    }

    /// Ends the loop `id`, which has at least one state.
    pub fn add_loop(
        &mut self,
        id: Loop,
        [states, nexts, starts]: [&[Value]; 3],
        line: &'static Location<'static>,
    ) -> Result<Instruction> {
        let first = states.iter().map(|&state| self.definition(state).0).min().unwrap_or(0);
        let body =
            (first..self.stated.len() as u32).map(Instruction).filter(|&at| self.scope(at) == Some(id));
        let read = body.flat_map(|instruction| self.operands(instruction)).chain(nexts).copied();
        let mut seen = FxHashSet::default();
        let captures = read.filter(|&value| self.scope_of(value) != Some(id) && seen.insert(value));
        let operands: Vec<_> = [states, nexts, starts].concat().into_iter().chain(captures).collect();
        self.add(Operation::Repeat(id, states.len()), &operands, line)
    }

    #[inline]
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = Instruction> + ExactSizeIterator + use<> {
        (0..self.stated.len() as u32).map(Instruction)
    }

    /// The instructions that are computed in the body of one loop, or outside all loops.
    pub fn block(&self, scope: Option<Loop>) -> impl Iterator<Item = Instruction> {
        self.instructions().filter(move |&at| self.scope(at) == scope && !self.operation(at).is_leaf())
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.values.len() as u32).map(Value)
    }

    #[inline]
    pub fn operation(&self, instruction: Instruction) -> &Operation {
        &self.stated[instruction.index()].operation
    }

    /// The values that an instruction reads. Those of a loop are its starts and its captures.
    pub fn operands(&self, instruction: Instruction) -> &[Value] {
        &self.all_operands(instruction)[inner_operands(self.operation(instruction))..]
    }

    /// The same, with a loop's states and nexts in front.
    pub(crate) fn all_operands(&self, instruction: Instruction) -> &[Value] {
        let Range { start, end } = self.stated[instruction.index()].operands;
        &self.operands[start as usize..end as usize]
    }

    #[inline]
    pub fn results(&self, instruction: Instruction) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        self.derived[instruction.index()].results.clone().map(Value)
    }

    /// The first result, which every instruction has.
    #[inline]
    pub fn result(&self, instruction: Instruction) -> Value {
        Value(self.derived[instruction.index()].results.start)
    }

    #[inline]
    pub fn scope(&self, instruction: Instruction) -> Option<Loop> {
        self.derived[instruction.index()].scope
    }

    pub fn line(&self, instruction: Instruction) -> &'static Location<'static> {
        self.derived[instruction.index()].line
    }

    pub fn repeat(&self, instruction: Instruction) -> Option<Repeat<'_>> {
        let Operation::Repeat(id, count) = *self.operation(instruction) else { return None };
        let (states, rest) = self.all_operands(instruction).split_at(count);
        let (nexts, rest) = rest.split_at(count);
        let (starts, captures) = rest.split_at(count);
        Some(Repeat { id, states, nexts, starts, captures })
    }

    #[inline]
    pub fn definition(&self, value: Value) -> Instruction {
        self.values[value.index()].1
    }

    /// The operation that defines a value.
    #[inline]
    pub fn source(&self, value: Value) -> &Operation {
        self.operation(self.definition(value))
    }

    #[inline]
    pub fn scope_of(&self, value: Value) -> Option<Loop> {
        self.scope(self.definition(value))
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value.index()].0
    }

    #[inline]
    pub fn shape(&self, value: Value) -> Shape {
        self.type_of(value).shape
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.type_of(value).dtype
    }

    pub fn constant(&self, value: Value) -> Option<Constant> {
        if let Operation::Constant(constant, _) = *self.source(value) { Some(constant) } else { None }
    }

    /// The type of the first operand, or of the result if there is none.
    pub fn operand_type(&self, instruction: Instruction) -> Type {
        self.type_of(self.operands(instruction).first().copied().unwrap_or(self.result(instruction)))
    }

    /// The type of the first result.
    pub fn result_type(&self, instruction: Instruction) -> Type {
        self.type_of(self.result(instruction))
    }

    /// The greatest batch among the results.
    pub fn batch(&self, instruction: Instruction) -> usize {
        self.results(instruction).map(|result| self.shape(result).batch).max().unwrap_or(1)
    }

    /// The terms in each element of a product or a reduction, and the order of a factoring.
    pub fn terms(&self, instruction: Instruction) -> usize {
        self.operation(instruction)
            .terms(self.operand_type(instruction).shape, self.result_type(instruction).shape)
    }

    /// Roughly the instructions for one problem on a GPU. A loop counts one step.
    pub fn work(&self, instruction: Instruction) -> usize {
        let own = |at: Instruction| {
            self.operation(at).work(
                self.operands(at).len(),
                self.operand_type(at),
                self.result_type(at).shape,
            )
        };
        self.with_bodies(&[instruction]).into_iter().map(own).fold(0, usize::saturating_add)
    }

    /// These instructions, and all that are in their bodies at any depth.
    pub fn with_bodies(&self, instructions: &[Instruction]) -> Vec<Instruction> {
        let mut all = instructions.to_vec();
        let mut next = 0;
        while let Some(&instruction) = all.get(next) {
            all.extend(self.repeat(instruction).into_iter().flat_map(|repeat| self.block(Some(repeat.id))));
            next += 1;
        }
        all
    }
}

/// How many of an operation's operands belong to its body.
fn inner_operands(operation: &Operation) -> usize {
    if let Operation::Repeat(_, states) = operation { 2 * states } else { 0 }
}

//! A graph, and the one way to add to it.

use crate::ops::{Constant, Course, Loop, Looping, Operation};
use crate::types::{Axis, DType, Factoring, Mistake, Result, Shape, Type};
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

/// The operands of [`Operation::Repeat`]. Its results are the states after the last step, and then the
/// histories.
#[derive(Clone, Copy)]
pub struct Repeat<'g> {
    pub id: Loop,
    pub course: Course,
    kept_steps: u32,
    /// The states at the start of a step, and their values for the next.
    pub states: &'g [Value],
    pub nexts: &'g [Value],
    /// What each step adds to each history.
    pub kept: &'g [Value],
    pub starts: &'g [Value],
    /// The values from outside that the body reads.
    pub captures: &'g [Value],
}

impl<'g> Repeat<'g> {
    /// What [`Graph::add_loop`] needs to copy the loop.
    pub(crate) fn heading(self) -> (Loop, Course, u32) {
        (self.id, self.course, self.kept_steps)
    }

    /// All that a step returns.
    pub fn returned(self) -> impl Iterator<Item = Value> + use<'g> {
        self.nexts.iter().chain(self.kept).copied()
    }

    /// The state that says which problems are still in the loop, if they can leave it early.
    pub fn running(self) -> Option<Value> {
        (self.course == Course::While).then(|| self.states[0])
    }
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

    /// Ends a loop that has at least one state or history. `count` matters only to the histories.
    pub fn add_loop(
        &mut self,
        (id, course, count): (Loop, Course, u32),
        [states, nexts, kept, starts]: [&[Value]; 4],
        line: &'static Location<'static>,
    ) -> Result<Instruction> {
        let read = self.block(Some(id)).flat_map(|instruction| self.operands(instruction));
        let mut seen = FxHashSet::default();
        let is_new_capture = |value: &Value| self.scope_of(*value) != Some(id) && seen.insert(*value);
        let captures = read.chain(nexts).chain(kept).copied().filter(is_new_capture);
        let operands: Vec<_> = [states, nexts, kept, starts].concat().into_iter().chain(captures).collect();
        let (states, histories) = (states.len() as u32, kept.len() as u32);
        let kept_steps = if kept.is_empty() { 0 } else { count };
        self.add(Operation::Repeat(Looping { id, course, states, histories, kept_steps }), &operands, line)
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

    /// The same without the first operand of a look-up, which reads only a part of that.
    pub fn operands_read_whole(&self, instruction: Instruction) -> &[Value] {
        &self.operands(instruction)[usize::from(self.operation(instruction).is_look_up())..]
    }

    /// The operands with a loop's states, nexts and kept values in front.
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
        let Operation::Repeat(looping) = *self.operation(instruction) else { return None };
        let [states, nexts, kept, starts, captures] = looping.split(self.all_operands(instruction));
        let Looping { id, course, kept_steps, .. } = looping;
        Some(Repeat { id, course, kept_steps, states, nexts, kept, starts, captures })
    }

    /// The results of a loop that are histories. Any other instruction has none.
    pub fn histories(&self, instruction: Instruction) -> impl Iterator<Item = Value> + use<> {
        let states = self.repeat(instruction).map_or(usize::MAX, |repeat| repeat.states.len());
        self.results(instruction).skip(states)
    }

    pub fn is_history(&self, value: Value) -> bool {
        self.histories(self.definition(value)).any(|history| history == value)
    }

    /// Whether the value is the eigenvalues or the singular values of a recorded decomposition.
    pub(crate) fn is_spectrum(&self, value: Value) -> bool {
        matches!(self.source(value).factoring(), Some(Factoring::Eigh | Factoring::Svd | Factoring::Eig))
            && self.results(self.definition(value)).last() == Some(value)
    }

    /// Whether the value is eigenvectors or singular vectors.
    pub(crate) fn is_vectors(&self, value: Value) -> bool {
        matches!(self.source(value).factoring(), Some(Factoring::Eigh | Factoring::Svd | Factoring::Eig))
            && !self.is_spectrum(value)
    }

    /// Whether the instruction is a reduction that takes its terms from several problems.
    pub fn reduces_batch(&self, instruction: Instruction) -> bool {
        matches!(self.operation(instruction), Operation::Reduce(..))
            && self.operand_type(instruction).shape.batch != self.result_type(instruction).shape.batch
    }

    /// The operand from which each problem may read the matrices of others, if the instruction has one. It
    /// must be in memory before the instruction's kernel starts.
    pub fn table(&self, instruction: Instruction) -> Option<Value> {
        let (Operation::Take(Axis::Batch) | Operation::SearchSorted(Axis::Batch)) =
            self.operation(instruction)
        else {
            return None;
        };
        let table = self.operands(instruction)[0];
        (self.shape(table).batch > 1 && self.constant(table).is_none()).then_some(table)
    }

    /// Whether any result of one problem depends on the operands of another.
    pub(crate) fn reaches_across_batch(&self, instruction: Instruction) -> bool {
        self.reduces_batch(instruction)
            || self.table(instruction).is_some()
            || self.moves_along_batch(instruction)
    }

    /// Whether the instruction works along the batch in a way that only an ordinary operation can.
    pub(crate) fn moves_along_batch(&self, instruction: Instruction) -> bool {
        match *self.operation(instruction) {
            Operation::Concat(axis) | Operation::CumulativeSum(axis) | Operation::Scatter(_, axis, _) => {
                axis == Axis::Batch
            }
            Operation::Reshape(_) => self.operand_type(instruction).shape.batch != self.batch(instruction),
            _ => false,
        }
    }

    /// The tables of an instruction, and of its body at any depth.
    pub(crate) fn tables(&self, instruction: Instruction) -> Vec<Value> {
        self.with_bodies(&[instruction]).into_iter().filter_map(|at| self.table(at)).collect()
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

    /// The problems that the instruction works on: the greatest batch among its results, or that of a
    /// reduction's terms.
    pub fn batch(&self, instruction: Instruction) -> usize {
        if let Operation::Reduce(..) = self.operation(instruction) {
            return self.operand_type(instruction).shape.batch;
        }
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
    if let Operation::Repeat(looping) = operation { looping.inner_operands() } else { 0 }
}

//! The graph while derivatives are being added to it.

use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Constant, Course, Loop, Operation};
use crate::types::{DType, Mistake, Type};
use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeSet;
use std::panic::Location;

/// Each order of a derivative multiplies the instructions, so this stops one that would never compile.
const MOST_INSTRUCTIONS: usize = 200_000;

pub(super) struct Tape {
    graph: RefCell<Graph>,
    /// The real part of the number in each slot of the call. New loops add their own.
    numbers: RefCell<Vec<f64>>,
    line: &'static Location<'static>,
    /// It counts this derivative and those that enclose it.
    pub(super) order: usize,
    /// After the first one nothing is added, and the values mean nothing.
    mistake: RefCell<Option<Mistake>>,
    /// Whether a rule has divided by the gap between two values, or has marked a derivative as missing.
    pub(super) has_gaps: Cell<bool>,
    /// Whether the function chooses between values, of which the one that is not taken may be NaN.
    pub(super) has_choices: Cell<bool>,
    /// Whether this is a first derivative that needs no eigenvectors or singular vectors.
    pub(super) shares_ties: Cell<bool>,
}

/// A value on a tape. `term.rs` has its arithmetic.
#[derive(Clone, Copy)]
pub(super) struct Term<'t> {
    pub(super) tape: &'t Tape,
    pub(super) value: Value,
}

impl Tape {
    pub(super) fn new(
        graph: Graph,
        numbers: Vec<f64>,
        order: usize,
        line: &'static Location<'static>,
    ) -> Self {
        let (graph, numbers) = (graph.into(), numbers.into());
        let [has_gaps, has_choices, shares_ties] = Default::default();
        Self { graph, numbers, line, order, mistake: None.into(), has_gaps, has_choices, shares_ties }
    }

    pub(super) fn finish(self) -> (Graph, Vec<f64>, Option<Mistake>) {
        (self.graph.into_inner(), self.numbers.into_inner(), self.mistake.into_inner())
    }

    /// Nothing can be added while the result lives.
    pub(super) fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    pub(super) fn term(&self, value: Value) -> Term<'_> {
        Term { tape: self, value }
    }

    pub(super) fn note(&self, mistake: Mistake) {
        self.mistake.borrow_mut().get_or_insert(mistake);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.mistake.borrow().is_some()
    }

    /// The results of the instruction that `add` adds. After a mistake, they are `at_least` copies of any
    /// value.
    fn results(
        &self,
        at_least: usize,
        add: impl FnOnce(&mut Graph) -> Result<Instruction, Mistake>,
    ) -> Vec<Term<'_>> {
        if self.graph().instructions().len() > MOST_INSTRUCTIONS {
            self.note(Mistake::Type(format!(
                "this derivative needs more than {MOST_INSTRUCTIONS} operations"
            )));
        }
        let graph = &mut *self.graph.borrow_mut();
        match (!self.has_failed()).then(|| add(graph).map_err(|mistake| self.note(mistake))) {
            Some(Ok(instruction)) => graph.results(instruction).map(|value| self.term(value)).collect(),
            _ => graph.values().take(1).flat_map(|any| vec![self.term(any); at_least]).collect(),
        }
    }

    pub(super) fn add(&self, operation: Operation, operands: &[Term<'_>]) -> Vec<Term<'_>> {
        /// No operation but a loop has more.
        const MOST_RESULTS: usize = 3;
        self.results(MOST_RESULTS, |graph| graph.add(operation, &values_of(operands), self.line))
    }

    pub(super) fn constant(&self, constant: Constant, own: Type) -> Term<'_> {
        self.add(Operation::Constant(constant, own), &[])[0]
    }

    pub(super) fn zeros(&self, own: Type) -> Term<'_> {
        self.constant(Constant::Zero, own)
    }

    fn slot_for(&self, number: u32) -> u32 {
        self.numbers.borrow_mut().push(number.into());
        self.numbers.borrow().len() as u32 - 1
    }

    /// An index that is an argument of its kernels, so that a new one compiles nothing.
    pub(super) fn count(&self, number: u32) -> Term<'_> {
        self.constant(Constant::Number(self.slot_for(number)), Type::new(DType::Index, (1, 1)))
    }

    pub(super) fn count_of(&self, id: Loop) -> u32 {
        self.numbers.borrow()[id.count as usize] as u32
    }

    /// Opens a loop whose states start with these values. Returns it with its states and its step.
    pub(super) fn open<'t>(
        &'t self,
        course: Course,
        count: u32,
        starts: &[Term<'t>],
    ) -> (OpenLoop<'t>, Vec<Term<'t>>, Term<'t>) {
        let id = Loop { step: self.slot_for(0), count: self.slot_for(count) };
        let mut open =
            OpenLoop { tape: self, heading: (id, course, count), starts: Vec::new(), states: Vec::new() };
        let states = starts.iter().map(|&start| open.add_state(start)).collect();
        (open, states, self.constant(Constant::Step(id), Type::new(DType::Index, (1, 1))))
    }

    /// Adds a loop. `body` gives the next states and the kept values. Returns the last states and the
    /// histories.
    pub(super) fn repeat<'t>(
        &'t self,
        (course, count): (Course, u32),
        starts: &[Term<'t>],
        body: impl FnOnce(&[Term<'t>], Term<'t>) -> [Vec<Term<'t>>; 2],
    ) -> [Vec<Term<'t>>; 2] {
        let (open, states, step) = self.open(course, count, starts);
        let [nexts, kept] = body(&states, step);
        open.close(&nexts, &kept)
    }

    /// The instructions that are `wanted`, and that lead to these values through such instructions, in order.
    pub(super) fn cone(
        &self,
        values: &[Value],
        wanted: impl Fn(&Graph, Instruction) -> bool,
    ) -> Vec<Instruction> {
        let (graph, mut found, mut unread) = (self.graph(), BTreeSet::new(), values.to_vec());
        while let Some(instruction) = unread.pop().map(|value| graph.definition(value)) {
            if wanted(&graph, instruction) && found.insert(instruction) {
                unread.extend(graph.operands(instruction));
            }
        }
        found.into_iter().collect()
    }
}

pub(super) fn values_of(terms: &[Term<'_>]) -> Vec<Value> {
    terms.iter().map(|term| term.value).collect()
}

pub(super) struct OpenLoop<'t> {
    tape: &'t Tape,
    heading: (Loop, Course, u32),
    starts: Vec<Term<'t>>,
    states: Vec<Term<'t>>,
}

impl<'t> OpenLoop<'t> {
    pub(super) fn add_state(&mut self, start: Term<'t>) -> Term<'t> {
        let own = self.tape.graph().type_of(start.value);
        let state = self.tape.add(Operation::State(self.heading.0, self.states.len(), own), &[])[0];
        self.starts.push(start);
        self.states.push(state);
        state
    }

    /// Returns the last states and the histories.
    pub(super) fn close(self, nexts: &[Term<'t>], kept: &[Term<'t>]) -> [Vec<Term<'t>>; 2] {
        if self.states.is_empty() && kept.is_empty() {
            return [Vec::new(), Vec::new()];
        }
        let [states, nexts, kept, starts] = [&self.states[..], nexts, kept, &self.starts].map(values_of);
        let add = |graph: &mut Graph| {
            graph.add_loop(self.heading, [&states, &nexts, &kept, &starts], self.tape.line)
        };
        let mut ends = self.tape.results(states.len() + kept.len(), add);
        let histories = ends.split_off(states.len());
        [ends, histories]
    }
}

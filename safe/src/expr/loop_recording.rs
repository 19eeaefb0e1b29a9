//! Records a loop of any kind, and finds the shapes of its states.

use super::recording::{Handle, Handles, Recording, try_with_current};
use crate::types::DType;
use crate::{Error, Result, Shape};
use compiler::functions::Function;
use compiler::ir::Value;
use compiler::ops::{Constant, Course, Loop, Operation};
use compiler::types::{Fault, Type};
use std::panic::Location;

/// Gives the next states and the kept values, from the states and the step.
type Step<'a> = &'a mut dyn FnMut(&[Handle], Handle) -> (Handles, Handles);
type Test<'a> = &'a mut dyn FnMut(&[Handle]) -> Handle;

/// A loop's closures, without their types.
pub(super) struct Body<'a> {
    pub(super) course: Course,
    pub(super) step: Step<'a>,
    /// There is one if the course is `While`.
    pub(super) test: Option<Test<'a>>,
}

/// Returns the last states and then the histories, or nothing after a mistake.
#[track_caller]
pub(super) fn record_loop(
    count: usize,
    starts: &[Handle],
    Body { course, step, mut test }: Body<'_>,
) -> Option<Handles> {
    let line = Location::caller();
    let (mut attempt, draws_before) = try_with_current(|recording| {
        let count = u32::try_from(count)
            .map_err(|_| Error::expression(format!("{count} steps are more than a u32 can count")))?;
        let starts = values_of(recording, starts)?;
        let types = starts.iter().map(|&start| recording.graph.type_of(start)).collect();
        Ok((Attempt { count, course, starts, types, line }, recording.draws.clone()))
    })?;
    // Each further attempt has widened an extent of 1, so there are few. An abandoned body is dead code, and
    // its draws are numbered again.
    loop {
        let starts = try_with_current(|recording| {
            recording.draws.clone_from(&draws_before);
            attempt.broadcast(recording, &attempt.starts)
        })?;
        let entered = test.as_mut().map(|test| test(&starts));
        let Some(open) = try_with_current(|recording| attempt.begin(recording, entered))? else { continue };
        let (nexts, kept) = step(&open.states, open.step);
        let Some(nexts) = try_with_current(|recording| attempt.settle(recording, &open, &nexts))? else {
            continue;
        };
        let goes_on = test.as_mut().map(|test| test(&nexts));
        return try_with_current(|recording| {
            attempt.end(recording, &open, [&nexts, &kept, &starts], goes_on)
        });
    }
}

fn values_of(recording: &Recording, handles: &[Handle]) -> Result<Vec<Value>> {
    handles.iter().map(|&handle| recording.value_of(handle)).collect()
}

fn handles_of(recording: &Recording, values: impl IntoIterator<Item = Value>) -> Handles {
    values.into_iter().map(|value| recording.handle_of(value)).collect()
}

/// A loop whose body is being recorded.
struct Open {
    id: Loop,
    states: Handles,
    step: Handle,
    /// If problems can leave early, which of them enter the loop, and the state that says which are still in
    /// it.
    entered_and_running: Option<[Value; 2]>,
}

/// Records a loop on the assumption that its states have these types.
struct Attempt {
    count: u32,
    course: Course,
    starts: Vec<Value>,
    types: Vec<Type>,
    line: &'static Location<'static>,
}

impl Attempt {
    fn broadcast(&self, recording: &mut Recording, values: &[Value]) -> Result<Handles> {
        let one = |(&value, own): (_, &Type)| {
            recording.add_value(Operation::Broadcast(own.shape), &[value], self.line)
        };
        let broadcast = values.iter().zip(&self.types).map(one).collect::<Result<Vec<_>>>()?;
        Ok(handles_of(recording, broadcast))
    }

    /// Opens the loop, unless a state has had to widen to the batch of the test.
    fn begin(&mut self, recording: &mut Recording, entered: Option<Handle>) -> Result<Option<Open>> {
        let entered = entered.map(|own| recording.value_of(own)).transpose()?;
        if let Some(tests) = entered.map(|own| recording.graph.shape(own)) {
            if tests.size() != 1 {
                return Err(Error::shape(format!(
                    "the test of a loop is 1×1 for each problem, not {tests}; use `any` or `all`"
                )));
            }
            if self.widen(|_, own| {
                own.broadcast(tests)
                    .ok_or_else(|| Error::shape(format!("a test of {tests} does not suit a state of {own}")))
            })? {
                return Ok(None);
            }
        }

        let id = recording.begin_loop(self.count, entered);
        let of_running = entered.map(|own| recording.graph.type_of(own));
        let state = |(index, &own): (usize, &Type)| {
            recording.add_value(Operation::State(id, index, own), &[], self.line)
        };
        let mut states =
            of_running.iter().chain(&self.types).enumerate().map(state).collect::<Result<Vec<_>>>()?;
        let entered_and_running = entered.map(|entered| [entered, states.remove(0)]);
        let step = Operation::Constant(Constant::Step(id), Type::new(DType::Index, (1, 1)));
        let step = recording.add_value(step, &[], self.line)?;
        Ok(Some(Open {
            id,
            states: handles_of(recording, states),
            step: recording.handle_of(step),
            entered_and_running,
        }))
    }

    /// Gives each state a new shape, from its number and its old one. Returns whether any has changed.
    fn widen(&mut self, widened: impl Fn(usize, Shape) -> Result<Shape>) -> Result<bool> {
        let mut has_changed = false;
        for (index, own) in self.types.iter_mut().enumerate() {
            let shape = widened(index, own.shape)?;
            has_changed |= std::mem::replace(&mut own.shape, shape) != shape;
        }
        Ok(has_changed)
    }

    /// Returns the next states in the shapes of the present ones, or abandons the loop if those have had to
    /// widen.
    fn settle(
        &mut self,
        recording: &mut Recording,
        open: &Open,
        nexts: &[Handle],
    ) -> Result<Option<Handles>> {
        let nexts = values_of(recording, nexts)?;
        let has_widened = self.widen(|index, before| {
            let after = recording.graph.shape(nexts[index]);
            // A row that becomes a column would broadcast to a square, which no step has made.
            let is_either = |both: &Shape| [before, after].iter().any(|own| own.size() == both.size());
            before.broadcast(after).filter(is_either).ok_or_else(|| {
                Error::shape(format!(
                    "a step turns a state of {before} into {after}; a loop's state must keep its shape"
                ))
            })
        })?;
        if has_widened {
            recording.end_loop(open.id);
            return Ok(None);
        }
        let nexts = self.broadcast(recording, &nexts)?;
        let Some([_, running]) = open.entered_and_running else { return Ok(Some(nexts)) };
        let pairs = values_of(recording, &nexts)?.into_iter().zip(values_of(recording, &open.states)?);
        let unless_left =
            |(next, state)| match recording.graph.operands(recording.graph.definition(next)) == [state] {
                true => Ok(state),
                false => recording.add_value(Operation::Select, &[running, next, state], self.line),
            };
        let nexts = pairs.map(unless_left).collect::<Result<Vec<_>>>()?;
        Ok(Some(handles_of(recording, nexts)))
    }

    /// Returns the last states and the histories. `goes_on` is the test of the next states.
    fn end(
        &self,
        recording: &mut Recording,
        open: &Open,
        parts: [&[Handle]; 3],
        goes_on: Option<Handle>,
    ) -> Result<Handles> {
        let [states, nexts, kept, starts] =
            [&open.states, parts[0], parts[1], parts[2]].map(|own| values_of(recording, own));
        let [mut states, mut nexts, kept, mut starts] = [states?, nexts?, kept?, starts?];
        if let Some(([entered, running], goes_on)) = open.entered_and_running.zip(goes_on) {
            let both = [running, recording.value_of(goes_on)?];
            nexts.insert(0, recording.add_value(Operation::Map(Function::Min), &both, self.line)?);
            states.insert(0, running);
            starts.insert(0, entered);
        }
        recording.end_loop(open.id);

        let mut results = starts;
        if self.count == 0 || states.len() + kept.len() == 0 {
            for kept in kept {
                let Type { dtype, shape } = recording.graph.type_of(kept);
                let empty = Operation::Constant(Constant::Zero, Type::new(dtype, Shape { cols: 0, ..shape }));
                results.push(recording.add_value(empty, &[], self.line)?);
            }
        } else {
            let heading = (open.id, self.course, self.count);
            let instruction =
                recording.graph.add_loop(heading, [&states, &nexts, &kept, &results], self.line)?;
            results = recording.graph.results(instruction).collect();
        }
        if self.course == Course::While {
            results = self.once_converged(recording, results[0], &results[1..])?;
        }
        Ok(handles_of(recording, results))
    }

    /// The same states, such that any use of one fails the problems that are still running.
    fn once_converged(
        &self,
        recording: &mut Recording,
        running: Value,
        states: &[Value],
    ) -> Result<Vec<Value>> {
        let mut add = |operation, operands: &[Value]| recording.add_value(operation, operands, self.line);
        let untrue = add(Operation::Constant(Constant::Zero, Type::new(DType::Bool, (1, 1))), &[])?;
        let has_left = add(Operation::Map(Function::Equal), &[running, untrue])?;
        let checked = add(Operation::Require(Fault::NotConverged), &[has_left])?;
        states.iter().map(|&state| add(Operation::Select, &[checked, state, state])).collect()
    }
}

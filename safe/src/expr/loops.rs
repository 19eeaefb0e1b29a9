//! Loops inside a formula.

use super::Expr;
use super::recording::{Handle, Handles, Recording, try_with_current};
use crate::types::DType;
use crate::{Error, Result, Shape, Value};
use compiler::ir;
use compiler::ops::{Constant, Loop, Operation};
use compiler::types::Type;
use std::panic::Location;

/// What a loop carries from one step to the next: an [`Expr`], or a tuple or an array of states.
///
/// ```
/// use cusafe::{State, repeat};
///
/// fn twice<S: State>(start: S, step: impl Fn(S) -> S) -> S {
///     repeat(2, start, |state, _| step(state))
/// }
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait State: sealed::State + Copy {}

mod sealed {
    pub(crate) trait State {
        fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut super::Handle));
    }
}

impl<T: Value> State for Expr<T> {}

impl<T: Value> sealed::State for Expr<T> {
    fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        visit(&mut self.handle);
    }
}

impl<S: State, const N: usize> State for [S; N] {}

impl<S: State, const N: usize> sealed::State for [S; N] {
    fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        self.iter_mut().for_each(|state| state.for_each_handle(visit));
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: State, $($rest: State),*> State for ($first, $($rest,)*) {}

        impl<$first: State, $($rest: State),*> sealed::State for ($first, $($rest,)*) {
            #[allow(non_snake_case, reason = "each member is named after its type")]
            fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
                let ($first, $($rest,)*) = self;
                $first.for_each_handle(visit);
                $($rest.for_each_handle(visit);)*
            }
        }

        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);

/// Applies `body` to a state `count` times, inside the closure of [`fuse`](crate::fuse).
///
/// `body` gets the state and the step, from 0, and returns the next state. It may use any outer [`Expr`]. It
/// is compiled once, and a new count compiles nothing. What does not change is computed before the loop.
///
/// The start broadcasts to the shape that the body returns. To find that shape, `body` may be called more
/// than once, so it should do nothing but record. A problem keeps the first failure of any step.
///
/// It is a mistake if the state's shape cannot settle, if the count is beyond a `u32`, or if a value that
/// depends on the state or the step is used after the loop.
///
/// ```
/// use cusafe::{Device, Expr, Layout, Matrix, repeat};
///
/// let squares = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[4.0f64, 9.0])?;
/// let roots = squares.map(|a| repeat(20, Expr::full((1, 1), 1.0), |x, _| (x + a / x) * 0.5))?;
/// assert_eq!(roots.to_vec(Layout::RowMajor)?, [2.0, 3.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn repeat<S: State>(count: usize, start: S, mut body: impl FnMut(S, Expr<u32>) -> S) -> S {
    let handles_of = |mut state: S| {
        let mut handles = Handles::new();
        state.for_each_handle(&mut |handle| handles.push(*handle));
        handles
    };
    let with_handles = |handles: &[Handle]| {
        let (mut state, mut handles) = (start, handles.iter());
        state.for_each_handle(&mut |own| *own = *handles.next().unwrap_or(own));
        state
    };
    let mut untyped_body = |states: &[Handle], step| handles_of(body(with_handles(states), Expr::new(step)));
    record_loop(count, &handles_of(start), &mut untyped_body).map_or(start, |ends| with_handles(&ends))
}

/// Returns the states after the loop, or nothing after a mistake.
#[track_caller]
fn record_loop(
    count: usize,
    starts: &[Handle],
    body: &mut dyn FnMut(&[Handle], Handle) -> Handles,
) -> Option<Handles> {
    let line = Location::caller();
    let mut attempt = try_with_current(|recording| {
        let count = u32::try_from(count)
            .map_err(|_| Error::expression(format!("{count} steps are more than a u32 can count")))?;
        let starts = values_of(recording, starts)?;
        let types = starts.iter().map(|&start| recording.graph.type_of(start)).collect();
        Ok(Attempt { count, starts, types, line })
    })?;
    // Each further attempt has widened an extent of 1, so there are few. An abandoned body is dead code.
    loop {
        let (id, states, step) = try_with_current(|recording| attempt.begin(recording))?;
        let nexts = body(&states, step);
        if let Some(ends) = try_with_current(|recording| attempt.end(recording, id, &states, &nexts))? {
            return Some(ends);
        }
    }
}

fn values_of(recording: &Recording, handles: &[Handle]) -> Result<Vec<ir::Value>> {
    handles.iter().map(|&handle| recording.value_of(handle)).collect()
}

/// Records a loop on the assumption that its states have these types.
struct Attempt {
    count: u32,
    starts: Vec<ir::Value>,
    types: Vec<Type>,
    line: &'static Location<'static>,
}

impl Attempt {
    /// Returns the loop, its states and its step.
    fn begin(&self, recording: &mut Recording) -> Result<(Loop, Handles, Handle)> {
        let id = recording.begin_loop(self.count);
        let mut leaf = |operation| {
            let instruction = recording.add(operation, &[], self.line)?;
            Ok(recording.handle_of(recording.graph.result(instruction)))
        };
        let states =
            self.types.iter().enumerate().map(|(index, &own)| leaf(Operation::State(id, index, own)));
        let states = states.collect::<Result<_>>()?;
        Ok((id, states, leaf(Operation::Constant(Constant::Step(id), Type::new(DType::Index, (1, 1))))?))
    }

    /// Returns the states after the loop, or nothing if their types have had to widen.
    fn end(
        &mut self,
        recording: &mut Recording,
        id: Loop,
        states: &[Handle],
        nexts: &[Handle],
    ) -> Result<Option<Handles>> {
        let (states, nexts) = (values_of(recording, states)?, values_of(recording, nexts)?);
        recording.end_loop(id);
        let mut has_settled = true;
        for (own, &next) in self.types.iter_mut().zip(&nexts) {
            let (before, after) = (own.shape, recording.graph.shape(next));
            // A row that becomes a column would broadcast to a square, which no step has made.
            let is_either = |both: &Shape| [before, after].iter().any(|own| own.size() == both.size());
            own.shape = before.broadcast(after).filter(is_either).ok_or_else(|| {
                Error::shape(format!(
                    "a step turns a state of {before} into {after}; a loop's state must keep its shape"
                ))
            })?;
            has_settled &= own.shape == before;
        }
        if !has_settled {
            return Ok(None);
        }

        let mut broadcast = |values: &[ir::Value]| -> Result<Vec<_>> {
            let one = |(&value, own): (_, &Type)| {
                let instruction = recording.add(Operation::Broadcast(own.shape), &[value], self.line)?;
                Ok(recording.graph.result(instruction))
            };
            values.iter().zip(&self.types).map(one).collect()
        };
        let (nexts, mut ends) = (broadcast(&nexts)?, broadcast(&self.starts)?);
        if self.count > 0 && !states.is_empty() {
            let instruction = recording.graph.add_loop(id, [&states, &nexts, &ends], self.line)?;
            ends = recording.graph.results(instruction).collect();
        }
        Ok(Some(ends.into_iter().map(|end| recording.handle_of(end)).collect()))
    }
}

//! The graph that the closure of the current call is building.

use crate::types::error::AtCaller;
use crate::{Complex64, Error, Result, Shape};
use compiler::ir::{Graph, Instruction, Value};
use compiler::ops::{Constant, Loop, Operation};
use compiler::types::{DType, Type};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most operations and numbers in one formula, beside its inputs.
const MOST_INSTRUCTIONS: usize = 10_000;
/// A larger recording gives its memory back when it ends.
const MOST_KEPT_INSTRUCTIONS: usize = 2048;

/// Names one value of one recording. After a mistake, or outside any call, it names none.
#[derive(Clone, Copy)]
pub(crate) struct Handle(Option<(u64, Value)>);

pub(super) type Handles = SmallVec<[Handle; 8]>;

impl Handle {
    const UNUSABLE: Self = Self(None);
}

#[derive(Default)]
pub(crate) struct Recording {
    number: u64,
    pub(super) graph: Graph,
    pub(super) numbers: Vec<Complex64>,
    inputs: usize,
    /// The instructions that derivatives have added, which have a limit of their own.
    pub(super) uncounted: usize,
    /// The derivatives whose functions are being recorded.
    pub(super) open_derivatives: usize,
    /// The loops whose bodies are being recorded.
    open_loops: Vec<OpenLoop>,
    /// The numbers of the values that were made in the bodies of loops that have ended, in order.
    expired: Vec<Range<usize>>,
    /// For each generator, the draws so far.
    pub(super) draws: SmallVec<[u32; 2]>,
    /// Nothing more is recorded after the first one.
    mistake: Option<Error>,
}

#[derive(Clone, Copy)]
struct OpenLoop {
    id: Loop,
    first_value: usize,
    /// Which problems take the first step, if they can leave the loop early.
    entered: Option<Value>,
}

thread_local! {
    /// It is empty between calls. Without a destructor, it still works while the thread's other locals are
    /// dropped.
    static CURRENT: ManuallyDrop<RefCell<Option<Box<Recording>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    /// The last recording, whose memory serves the next.
    static SPARE: Cell<Option<Box<Recording>>> = const { Cell::new(None) };
}

fn with_current<R>(work: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    CURRENT.with(|current| current.borrow_mut().as_deref_mut().map(work))
}

/// Works on the current recording, unless it has a mistake. An error becomes its mistake, at the caller's
/// line.
#[track_caller]
pub(super) fn try_with_current<R>(work: impl FnOnce(&mut Recording) -> Result<R>) -> Option<R> {
    // An error is large, so it is kept apart from the outcome, which is copied at each return.
    let mut failure = Ok(());
    let outcome = with_current(|recording| {
        recording.mistake.is_none().then(|| work(recording).map_err(|error| failure = Err(error)).ok())?
    });
    if failure.is_err() {
        _ = failure.at_caller().map_err(note_mistake);
    }
    outcome?
}

/// Puts the recording of an enclosing call back, also if the closure panics.
struct Enclosing(Option<Box<Recording>>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.0.take()));
    }
}

impl Recording {
    /// Records what `work` does. It lists the outputs in the vector that it is given.
    #[track_caller]
    pub(super) fn of<R>(work: impl FnOnce(&mut Handles) -> R) -> Result<(Box<Self>, R)> {
        let _enclosing = Self::begin();
        let mut outputs = Handles::new();
        let returned = work(&mut outputs);
        Ok((Self::end(&outputs)?, returned))
    }

    fn begin() -> Enclosing {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let mut new = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        new.number = NEXT_NUMBER.fetch_add(1, Relaxed);
        Enclosing(CURRENT.with(|current| current.replace(Some(new))))
    }

    #[track_caller]
    fn end(outputs: &[Handle]) -> Result<Box<Self>> {
        let mut recording = CURRENT.with(|current| current.take()).ok_or_else(stale)?;
        if let Some(mistake) = recording.mistake.take() {
            return Err(mistake);
        }
        // A loop is still open if a panic in its body was caught, and nothing computes its values.
        if let Some(&OpenLoop { id, .. }) = recording.open_loops.first() {
            recording.end_loop(id);
        }
        for &output in outputs {
            let value = recording.value_of(output).at_caller()?;
            recording.graph.outputs.push(value);
        }
        Ok(recording)
    }

    /// Keeps the memory of a recording that has run.
    pub(super) fn recycle(mut self: Box<Self>) {
        if self.graph.instructions().len() <= MOST_KEPT_INSTRUCTIONS {
            self.graph.clear();
            self.numbers.clear();
            self.expired.clear();
            self.draws.clear();
            (self.inputs, self.uncounted, self.open_derivatives) = (0, 0, 0);
            _ = SPARE.try_with(|spare| spare.set(Some(self)));
        }
    }

    pub(super) fn handle_of(&self, value: Value) -> Handle {
        Handle(Some((self.number, value)))
    }

    #[inline(always)]
    pub(super) fn value_of(&self, handle: Handle) -> Result<Value> {
        let (_, value) = handle.0.filter(|&(number, _)| number == self.number).ok_or_else(stale)?;
        match self.expired.get(self.expired.partition_point(|range| range.end <= value.index())) {
            Some(range) if range.contains(&value.index()) => Err(self.escaped(value)),
            _ => Ok(value),
        }
    }

    #[cold]
    fn escaped(&self, value: Value) -> Error {
        let line = self.graph.line(self.graph.definition(value));
        Error::expression(format!(
            "this `Expr` was made at {line}, in the body of a loop that has ended; return it from the body"
        ))
    }

    #[inline(always)]
    pub(super) fn add(
        &mut self,
        operation: Operation,
        operands: &[Value],
        line: &'static Location<'static>,
    ) -> Result<Instruction> {
        if self.graph.instructions().len() >= MOST_INSTRUCTIONS + self.inputs + self.uncounted {
            return Err(Error::expression(format!(
                "an expression holds at most {MOST_INSTRUCTIONS} operations; write a long loop with `repeat`"
            )));
        }
        if !self.open_loops.is_empty() && operation.can_fail() {
            let operands = self.harmless_unless_entered(operands, line)?;
            return Ok(self.graph.add(operation, &operands, line)?);
        }
        Ok(self.graph.add(operation, operands, line)?)
    }

    /// The same for an operation with one result.
    pub(super) fn add_value(
        &mut self,
        operation: Operation,
        operands: &[Value],
        line: &'static Location<'static>,
    ) -> Result<Value> {
        self.add(operation, operands, line).map(|instruction| self.graph.result(instruction))
    }

    /// What does not change in a loop is computed before it, but must not fail a problem that takes no step.
    /// So for such a problem, an identity replaces its first operand, and zeros its right-hand sides.
    #[cold]
    fn harmless_unless_entered(
        &mut self,
        operands: &[Value],
        line: &'static Location<'static>,
    ) -> Result<Vec<Value>> {
        let (graph, mut operands) = (&mut self.graph, operands.to_vec());
        let add = |graph: &mut Graph, operation, operands: &[Value]| {
            graph.add(operation, operands, line).map(|instruction| graph.result(instruction))
        };
        for &OpenLoop { id, entered, .. } in self.open_loops.iter().rev() {
            let is_before = operands.iter().all(|&operand| graph.scope_of(operand) < Some(id));
            let Some(entered) = entered.filter(|_| is_before) else { continue };
            for (position, operand) in operands.iter_mut().enumerate() {
                let Type { dtype, shape } = graph.type_of(*operand);
                // Pivots are always valid, and a shared matrix would become one for each problem.
                if dtype == DType::Index || ![1, shape.batch].contains(&graph.shape(entered).batch) {
                    continue;
                }
                let own = Type::new(dtype, (shape.rows, shape.cols));
                let harmless = if position == 0 {
                    Operation::Identity(own)
                } else {
                    Operation::Constant(Constant::Zero, own)
                };
                let harmless = add(graph, harmless, &[])?;
                *operand = add(graph, Operation::Select, &[entered, *operand, harmless])?;
            }
        }
        Ok(operands)
    }

    /// Keeps a number for the call, and returns its slot.
    fn add_number(&mut self, number: Complex64) -> u32 {
        self.numbers.push(number);
        self.numbers.len() as u32 - 1
    }

    pub(super) fn begin_loop(&mut self, count: u32, entered: Option<Value>) -> Loop {
        let id =
            Loop { step: self.add_number(Complex64::ZERO), count: self.add_number(f64::from(count).into()) };
        self.open_loops.push(OpenLoop { id, first_value: self.graph.values().len(), entered });
        id
    }

    /// It also ends any inner loop that a panic has left open.
    pub(super) fn end_loop(&mut self, id: Loop) {
        let Some(position) = self.open_loops.iter().position(|open| open.id == id) else { return };
        let first = self.open_loops[position].first_value;
        self.open_loops.truncate(position);
        self.expired.retain(|inner| inner.start < first);
        self.expired.push(first..self.graph.values().len());
    }

    /// The loops around what is recorded now, from the outside in.
    pub(super) fn enclosing_loops(&self) -> Vec<Loop> {
        self.open_loops.iter().map(|open| open.id).collect()
    }
}

#[track_caller]
fn stale() -> Error {
    Error::expression("this `Expr` was not made in the current call; pass its data in as an input")
}

#[track_caller]
pub(super) fn add_input(own: Type) -> Handle {
    let index = with_current(|recording| {
        recording.inputs += 1;
        recording.inputs - 1
    });
    let [input] = record(Operation::Input(index.unwrap_or(0), own), &[]);
    input
}

#[track_caller]
pub(super) fn add_number(number: Complex64, own: Type) -> Handle {
    let line = Location::caller();
    let constant = try_with_current(|recording| {
        let operation = Operation::Constant(Constant::Number(recording.add_number(number)), own);
        let instruction = recording.add(operation, &[], line)?;
        Ok(recording.handle_of(recording.graph.result(instruction)))
    });
    constant.unwrap_or(Handle::UNUSABLE)
}

#[track_caller]
pub(super) fn shape_of(handle: Handle) -> Result<Shape> {
    with_current(|recording| Ok(recording.graph.shape(recording.value_of(handle)?)))
        .unwrap_or_else(|| Err(stale()))
        .at_caller()
}

pub(super) fn note_mistake(error: Error) {
    with_current(|recording| _ = recording.mistake.get_or_insert(error));
}

/// Adds an instruction, and returns its `N` results. If it does not suit its operands, that is the caller's
/// mistake.
#[track_caller]
pub(super) fn record<const N: usize>(operation: Operation, operands: &[Handle]) -> [Handle; N] {
    let (line, mut handles) = (Location::caller(), [Handle::UNUSABLE; N]);
    try_with_current(|recording| {
        let mut values = SmallVec::<[Value; 4]>::new();
        for &operand in operands {
            values.push(recording.value_of(operand)?);
        }
        let instruction = recording.add(operation, &values, line)?;
        for (handle, result) in handles.iter_mut().zip(recording.graph.results(instruction)) {
            *handle = recording.handle_of(result);
        }
        Ok(())
    });
    handles
}

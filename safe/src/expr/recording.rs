//! The graph that the closure of the current call is building.

use crate::backend::expression::{Graph, Node, NodeId, Operation};
use crate::types::DType;
use crate::types::error::AtCaller;
use crate::{Complex64, Error, Result, Shape};
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most operations and numbers in one expression, beside its inputs.
const MOST_NODES: usize = 10_000;

/// Names one node of one recording.
#[derive(Clone, Copy)]
pub(crate) struct Handle {
    recording: u64,
    node: NodeId,
}

impl Handle {
    /// What recording gives after a mistake, or outside any call. No recording has its number.
    const UNUSABLE: Self = Self { recording: 0, node: 0 };
}

pub(crate) struct Recording {
    number: u64,
    pub(super) graph: Graph,
    pub(super) numbers: Vec<Complex64>,
    inputs: usize,
    /// Nothing more is recorded after the first one.
    mistake: Option<Error>,
}

thread_local! {
    /// It is empty between calls. Without a destructor, it still works while the thread's other locals are
    /// dropped.
    static CURRENT: ManuallyDrop<RefCell<Option<Recording>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

fn with_current<R>(work: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    CURRENT.with(|current| current.borrow_mut().as_mut().map(work))
}

/// Puts the recording of an enclosing call back, also if the closure panics.
struct Enclosing(Option<Recording>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.0.take()));
    }
}

impl Recording {
    /// Records what `work` does. It lists the outputs in the vector that it is given.
    #[track_caller]
    pub(super) fn of<R>(work: impl FnOnce(&mut Vec<Handle>) -> R) -> Result<(Self, R)> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let graph = Graph { nodes: Vec::with_capacity(8), ..Graph::default() };
        let new = Self {
            number: NEXT_NUMBER.fetch_add(1, Relaxed),
            graph,
            numbers: Vec::new(),
            inputs: 0,
            mistake: None,
        };
        let _enclosing = Enclosing(CURRENT.with(|current| current.replace(Some(new))));
        let mut outputs = Vec::new();
        let returned = work(&mut outputs);
        let Some(mut recording) = CURRENT.with(|current| current.take()) else { return Err(stale()) };
        if let Some(mistake) = recording.mistake.take() {
            return Err(mistake);
        }
        recording.graph.outputs =
            outputs.iter().map(|&output| recording.node_of(output)).collect::<Result<_>>().at_caller()?;
        Ok((recording, returned))
    }

    fn node_of(&self, handle: Handle) -> Result<NodeId> {
        if handle.recording == self.number { Ok(handle.node) } else { Err(stale()) }
    }

    fn add(&mut self, node: Node) -> Result<Handle> {
        if self.graph.nodes.len() >= MOST_NODES + self.inputs {
            return Err(Error::expression(format!(
                "an expression holds at most {MOST_NODES} operations; run a long loop as several calls"
            )));
        }
        if node.shape.bytes(size_of::<Complex64>()).is_err() {
            return Err(Error::shape(format!("the shape {} is larger than any memory", node.shape)));
        }
        Ok(Handle { recording: self.number, node: self.graph.push(node) })
    }
}

#[track_caller]
fn stale() -> Error {
    Error::expression("this `Expr` was not made in the current call; pass its data in as an input")
}

pub(super) fn add_input(dtype: DType, shape: Shape) -> Handle {
    let index = with_current(|recording| {
        recording.inputs += 1;
        recording.inputs - 1
    });
    record(dtype, &[], |_| Ok((Operation::Input(index.unwrap_or(0)), shape)))
}

/// Keeps a value for the call, and gives its number.
pub(super) fn add_number(value: Complex64) -> usize {
    let add = |recording: &mut Recording| {
        if recording.mistake.is_none() {
            recording.numbers.push(value);
        }
        recording.numbers.len().saturating_sub(1)
    };
    with_current(add).unwrap_or(0)
}

#[track_caller]
pub(super) fn shape_of(handle: Handle) -> Result<Shape> {
    let shape = with_current(|recording| Some(recording.graph[recording.node_of(handle).ok()?].shape));
    shape.flatten().ok_or_else(stale).at_caller()
}

pub(super) fn note_mistake(error: Error) {
    with_current(|recording| _ = recording.mistake.get_or_insert(error));
}

/// Adds a node. `describe` gets the shapes of the operands, and any error of it is the caller's mistake.
#[track_caller]
pub(super) fn record(
    dtype: DType,
    operands: &[Handle],
    describe: impl FnOnce(&[Shape]) -> Result<(Operation, Shape)>,
) -> Handle {
    let look_up = |recording: &mut Recording| {
        let nodes = operands.iter().map(|&operand| recording.node_of(operand)).collect::<Result<Vec<_>>>()?;
        let shapes: Vec<_> = nodes.iter().map(|&node| recording.graph[node].shape).collect();
        Ok((nodes, shapes))
    };
    let found = with_current(|recording| recording.mistake.is_none().then(|| look_up(recording)));
    let Some(found) = found.flatten() else { return Handle::UNUSABLE };
    // The recording is not borrowed while `describe` runs, since a range's bounds are the user's code.
    let added = found.and_then(|(operands, shapes)| {
        let (operation, shape) = describe(&shapes)?;
        let node = Node { operation, dtype, shape, operands };
        with_current(|recording| recording.add(node)).unwrap_or(Ok(Handle::UNUSABLE))
    });
    added.at_caller().unwrap_or_else(|error| {
        note_mistake(error);
        Handle::UNUSABLE
    })
}

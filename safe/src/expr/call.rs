//! Records an expression, and runs it.

use super::operands::Memory;
use super::recording::Recording;
use super::{Expr, Inputs, Outputs, Targets};
use crate::backend::Planner;
use crate::run::{Arrays, Call, Outcome};
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::{Device, Element, Error, Matrix, Operand, Result, Status};
use compiler::ops::Operation;
use std::convert::identity;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::Location;

/// Runs a formula over matrices, as one kernel where it can be.
///
/// `formula` runs once, on the host. It gets an [`Expr`] for each of the [`Inputs`], and returns the
/// [`Outputs`]. The work runs on the stream of the first input, and this waits for it only if a problem can
/// fail: in a solve, a factorisation, a [`repeat_while`](crate::repeat_while) or at an index. The first call
/// with a new formula compiles its kernels.
///
/// # Errors
/// The closure's first mistake, with its line: [`Shape`](Error::Shape) or [`Expression`](Error::Expression).
/// [`DeviceMismatch`](Error::DeviceMismatch) if the inputs are on different devices.
/// [`Singular`](Error::Singular), [`NotFinite`](Error::NotFinite),
/// [`NotPositiveDefinite`](Error::NotPositiveDefinite), [`NotConverged`](Error::NotConverged),
/// [`IllConditioned`](Error::IllConditioned), [`OutOfRange`](Error::OutOfRange) or
/// [`NoDerivative`](Error::NoDerivative) names the first problem that failed.
/// [`Unsupported`](Error::Unsupported) for a generator with one of cuRAND's engines.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[2.0, 0.0, 0.0, 4.0])?;
/// let b = Matrix::from_slice(a.device(), (2, 1), Layout::RowMajor, &[1.0, 1.0])?;
/// let (x, residual) = fuse((&a, &b), |(a, b)| {
///     let x = a.solve(b);
///     (x, b - a.matmul(x))
/// })?;
/// assert_eq!(x.to_vec(Layout::RowMajor)?, [0.5, 0.25]);
/// assert_eq!(residual.to_vec(Layout::RowMajor)?, [0.0, 0.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn fuse<I: Inputs, O: Outputs>(inputs: I, formula: impl FnOnce(I::Exprs) -> O) -> Result<O::Stored> {
    let (outputs, status) = fuse_each(inputs, formula)?;
    status.check().map(|()| outputs)
}

/// [`fuse`] without waiting, unless an operation's own `_each` form waits, or the host drives a
/// [`repeat_while`](crate::repeat_while). Where a solve or a factorisation fails, its own value is NaN, and
/// the status lists the matrix with the first reason.
///
/// # Errors
/// As for [`fuse`], except that a matrix that fails is reported in the status, and is no error here. Its
/// index is that in the failed operation's own batch. A shared matrix that fails lists the whole batch.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse_each};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[0.0, 4.0])?;
/// let (_, status) = fuse_each((&a,), |(a,)| a.inverse() * 2.0)?;
/// assert_eq!(status.failed()?.to_vec(Layout::RowMajor)?, [true, false]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn fuse_each<I: Inputs, O: Outputs>(
    mut inputs: I,
    formula: impl FnOnce(I::Exprs) -> O,
) -> Result<(O::Stored, Status)> {
    let (recorded, outputs) = Recorded::of_inputs(&inputs, formula)?;
    let results = recorded.run(recorded.device()?, identity, &outputs).at_caller()?;
    drop(recorded);
    inputs.advance();
    Ok(results)
}

/// [`fuse_each`] for a formula behind an ordinary method. Like the others, such a method compiles nothing for
/// small work.
#[track_caller]
pub(crate) fn as_operation<I: Inputs, O: Outputs>(
    inputs: I,
    formula: impl FnOnce(I::Exprs) -> O,
) -> Result<(O::Stored, Status)> {
    let (recorded, outputs) = Recorded::of_inputs(&inputs, formula).at_caller()?;
    let for_large_work = |planner: Planner| planner.for_large_work_only(&recorded.recording.graph);
    recorded.run(recorded.device()?, for_large_work, &outputs).at_caller()
}

/// [`fuse`] for a formula with no inputs.
#[track_caller]
pub(crate) fn fuse_on<O: Outputs>(device: &Device, formula: impl FnOnce() -> O) -> Result<O::Stored> {
    let (recorded, outputs) = Recorded::of_inputs(&(), |()| formula())?;
    recorded.run(device, identity, &outputs).map(|(stored, _)| stored).at_caller()
}

/// [`fuse`], with the results written over existing matrices.
///
/// `formula` gets the old values of the [`Targets`] and then the other inputs. It returns the new values,
/// which broadcast to the targets' shapes. All of them are computed from the old ones. The work runs on the
/// stream of the first target. If it is one kernel that reads each matrix of a target before writing it, no
/// matrix is allocated.
///
/// # Errors
/// As for [`fuse`]. A mistake leaves the targets as they were. After a failed solve, they hold the new
/// values, with NaN wherever that solve's value went. After a [device error](Error#device-errors), some
/// targets may be old and others new.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, fuse_into};
///
/// let mut position = Matrix::<f64>::zeros(&Device::best()?, (1, 1))?;
/// let mut velocity = Matrix::<f64>::zeros(position.device(), (1, 1))?;
/// let force = Matrix::full(position.device(), (1, 1), 1.0)?;
/// for _ in 0..3 {
///     fuse_into((&mut position, &mut velocity), (&force,), |(x, v), (force,)| (x + v, v + force))?;
/// }
/// assert_eq!(position.get(0, 0, 0)?, 3.0);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn fuse_into<W: Targets, I: Inputs>(
    targets: W,
    inputs: I,
    formula: impl FnOnce(W::Exprs, I::Exprs) -> W::Exprs,
) -> Result<()> {
    fuse_into_each(targets, inputs, formula)?.check()
}

/// [`fuse_into`] with a status. It waits only where [`fuse_each`] does.
///
/// # Errors
/// As for [`fuse_each`].
///
/// ```
/// use cusafe::{Device, Matrix, fuse_into_each};
///
/// let mut a = Matrix::<f64>::identity(&Device::best()?, (2, 2))?;
/// let status = fuse_into_each((&mut a,), (), |(a,), ()| ((a + a).inverse(),))?;
/// assert!(status.failures()?.is_empty());
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn fuse_into_each<W: Targets, I: Inputs>(
    mut targets: W,
    mut inputs: I,
    formula: impl FnOnce(W::Exprs, I::Exprs) -> W::Exprs,
) -> Result<Status> {
    let (mut recorded, _) = Recorded::new(|memory| {
        // SAFETY: `recorded` holds the aliases, and is dropped before the targets and the inputs.
        let (old, others) = unsafe { (targets.bind(memory), inputs.bind(memory)) };
        formula(old, others)
    })?;
    recorded.aim_at_inputs().at_caller()?;
    let device = recorded.device()?;
    // SAFETY: the overwritten inputs are the targets, which this call has exclusively.
    let (_, status) = unsafe { outcome(device, &recorded.call(device, identity)) }.at_caller()?;
    inputs.advance();
    Ok(status)
}

/// The plan that [`fuse`] would follow on the inputs' device, and the CUDA that it would generate. Nothing is
/// compiled or run. The text is for people, and its form may change.
///
/// # Errors
/// The closure's first mistake, or [`DeviceMismatch`](Error::DeviceMismatch), as for [`fuse`].
///
/// ```
/// use cusafe::{Device, Matrix, explain};
///
/// let x = Matrix::<f32>::zeros(&Device::best()?, (100, 4, 4))?;
/// println!("{}", explain((&x,), |(x,)| x.matmul(x).exp())?);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn explain<I: Inputs, O: Outputs>(inputs: I, formula: impl FnOnce(I::Exprs) -> O) -> Result<String> {
    let (recorded, _) = Recorded::of_inputs(&inputs, formula)?;
    Ok(format!("{:#}", recorded.call(recorded.device()?, identity).program()?))
}

impl<T: Element> Matrix<T> {
    /// [`fuse`] for one operand.
    ///
    /// # Errors
    /// As for [`fuse`].
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let x = Matrix::from_slice(&Device::best()?, (1, 2), Layout::RowMajor, &[8.0, 18.0])?;
    /// assert_eq!(x.map(|x| (x * 0.5).sqrt())?.to_vec(Layout::RowMajor)?, [2.0, 3.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn map<O: Outputs>(&self, formula: impl FnOnce(Expr<T>) -> O) -> Result<O::Stored> {
        fuse(self, formula)
    }
}

impl<T: Element> Operand<'_, T> {
    /// [`fuse`] for this operand.
    ///
    /// # Errors
    /// As for [`fuse`].
    #[track_caller]
    pub fn map<O: Outputs>(self, formula: impl FnOnce(Expr<T>) -> O) -> Result<O::Stored> {
        fuse(self, formula)
    }
}

/// A finished recording, with aliases of the memory of its inputs, which are borrowed for `'a`.
pub(super) struct Recorded<'a> {
    recording: ManuallyDrop<Box<Recording>>,
    memory: Memory,
    inputs: PhantomData<&'a ()>,
}

impl Drop for Recorded<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the field again.
        unsafe { ManuallyDrop::take(&mut self.recording) }.recycle();
    }
}

impl<'a> Recorded<'a> {
    #[track_caller]
    fn new<O: Outputs>(work: impl FnOnce(&mut Memory) -> O) -> Result<(Self, O)> {
        let mut memory = Memory::new();
        let (recording, outputs) = Recording::of(|handles| {
            let outputs = work(&mut memory);
            outputs.add_handles(handles);
            outputs
        })?;
        Ok((Self { recording: ManuallyDrop::new(recording), memory, inputs: PhantomData }, outputs))
    }

    #[track_caller]
    pub(super) fn of_inputs<I: Inputs, O: Outputs>(
        inputs: &'a I,
        formula: impl FnOnce(I::Exprs) -> O,
    ) -> Result<(Self, O)> {
        // SAFETY: the result holds the aliases and borrows the inputs. Its graph overwrites none of them.
        Self::new(|memory| formula(unsafe { inputs.bind(memory) }))
    }

    /// The device of the first input, once it is certain that the others can be used there.
    #[track_caller]
    pub(super) fn device(&self) -> Result<&Device> {
        let Some(first) = self.memory.first() else {
            return Err(Error::expression("an expression needs an input, which says where it runs"));
        };
        let device = first.span.device();
        self.memory
            .iter()
            .try_for_each(|input| device.expect_same(input.span.device()))
            .map(|()| device)
            .at_caller()
    }

    /// Makes each output replace the input with its number.
    #[track_caller]
    fn aim_at_inputs(&mut self) -> Result<()> {
        let graph = &mut self.recording.graph;
        graph.overwrites_inputs = true;
        for (index, &Array { shape, .. }) in self.memory[..graph.outputs.len()].iter().enumerate() {
            let output = graph.outputs[index];
            if graph.shape(output) != shape {
                let broadcast = graph.add(Operation::Broadcast(shape), &[output], Location::caller())?;
                graph.outputs[index] = graph.result(broadcast);
            }
        }
        Ok(())
    }

    /// `adjust` may replace the device's own planner.
    pub(super) fn call<'c>(
        &'c self,
        device: &'c Device,
        adjust: impl FnOnce(Planner) -> Planner,
    ) -> Call<'c> {
        let (place, Recording { graph, numbers, .. }) = (device.place(), &**self.recording);
        Call { place, planner: adjust(Planner::of(place)), graph, inputs: &self.memory, numbers }
    }

    /// For a recording that was not aimed at its inputs.
    pub(super) fn run<O: Outputs>(
        &self,
        device: &Device,
        adjust: impl FnOnce(Planner) -> Planner,
        outputs: &O,
    ) -> Result<(O::Stored, Status)> {
        // SAFETY: the graph overwrites no input.
        let (values, status) = unsafe { outcome(device, &self.call(device, adjust)) }?;
        let stored = outputs.take(&mut values.into_iter());
        Ok((stored.ok_or_else(|| Error::unsupported("the plan loses an output"))?, status))
    }
}

/// # Safety
/// As for [`Call::run`].
unsafe fn outcome(device: &Device, call: &Call<'_>) -> Result<(Arrays, Status)> {
    // SAFETY: as the caller promises.
    let Outcome { outputs, codes, batch } = unsafe { call.run() }?;
    Ok((outputs, Status::new(device, batch, codes)))
}

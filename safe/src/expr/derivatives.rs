//! Derivatives of a function within a formula.

use super::recording::{Handle, Handles, record, try_with_current};
use super::state::{handles_of, with_handles};
use super::{Expr, State, expect};
use crate::{Complex64, Element, Error, Result, Shape, Value};
use compiler::derivative::{Derivative, differentiate};
use compiler::ir;
use compiler::ops::{Hint, Operation};
use std::panic::Location;

/// The value of a function at `x`, and its gradient there, inside the closure of [`fuse`](crate::fuse).
///
/// `x` is an [`Expr`], or a tuple or an array of them, and the gradient has its form. The value is real, and
/// 1×1 for each problem. Each problem has its own gradient, but that of a parameter which the batch shares is
/// summed over it. The gradient of |z|² is 2z, and that of an index or a truth value is zero.
///
/// `function` may hold anything that a formula can, other derivatives too. An `Expr` that it captures is a
/// constant, even `x` itself. The compiler chooses forward or reverse mode. At a kink, the slope is the mean
/// of those on both sides. A problem that needs the derivative of a vector whose eigenvalue or singular value
/// is repeated fails as [`NoDerivative`](crate::Reason::NoDerivative).
///
/// ```
/// use cusafe::{Device, Layout, Matrix, gradient};
///
/// let q = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[3.0f64, 4.0])?;
/// let (energy, slopes) = q.map(|q| gradient(q, |q| q.t().matmul(q) * 0.5))?;
/// assert_eq!((energy.get(0, 0, 0)?, slopes.to_vec(Layout::ColMajor)?), (12.5, vec![3.0, 4.0]));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn gradient<S: State, R: Element<Real = R>>(x: S, function: impl FnOnce(S) -> Expr<R>) -> (Expr<R>, S) {
    let x = begin_function(x, None);
    let value = function(x);
    expect_shape(
        value.known_shape(),
        |shape| shape.size() == 1,
        "a gradient needs a value of 1×1 for each problem",
    );
    with_handles((value, x), &derive([&handles_of(x), &[value.handle], &[]], |_| Derivative::Gradient))
}

/// The value of a function from one column to another, and its Jacobian for each problem.
///
/// With n parameters and m values, the Jacobian is m×n, also for parameters that the batch shares. A column
/// is the slope along the real part of its parameter, which for an analytic function is the complex
/// derivative. A Hessian is the Jacobian of a [`gradient`]. It is a mistake if parameters of one problem
/// reach the value of another.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, gradient, jacobian};
///
/// let p = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[3.0f64, 5.0])?;
/// let (_, hessian) = p.map(|p| jacobian(p, |p| gradient(p, |p| p.at(0, 0).powi(2) * p.at(1, 0)).1))?;
/// assert_eq!(hessian.to_vec(Layout::RowMajor)?, [10.0, 6.0, 6.0, 0.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn jacobian<T: Element, U: Element>(
    x: Expr<T>,
    function: impl FnOnce(Expr<T>) -> Expr<U>,
) -> (Expr<U>, Expr<U>) {
    expect_shape(x.known_shape(), |shape| shape.cols == 1, "a Jacobian needs its parameters in one column");
    let x = begin_function(x, None);
    let value = function(x);
    expect_shape(value.known_shape(), |shape| shape.cols == 1, "a Jacobian needs its values in one column");
    with_handles((value, value), &derive([&[x.handle], &[value.handle], &[]], |_| Derivative::Jacobian))
}

/// The value of a function at `x`, and how fast it changes as `x` moves in a `direction`.
///
/// Both have the form of a [`State`], and broadcast against each other. This is forward mode, and stores
/// nothing.
///
/// ```
/// use cusafe::{Device, Expr, Matrix, jvp};
///
/// let x = Matrix::full(&Device::best()?, (1, 1), 3.0f32)?;
/// let (_, slope) = x.map(|x| jvp(x, Expr::full((1, 1), 1.0), |x| x * x))?;
/// assert_eq!(slope.get(0, 0, 0)?, 6.0);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn jvp<S: State, V: State>(x: S, direction: S, function: impl FnOnce(S) -> V) -> (V, V) {
    let x = begin_function(x, Some(direction));
    let value = function(x);
    with_handles(
        (value, value),
        &derive([&handles_of(x), &handles_of(value), &handles_of(direction)], |own| {
            Derivative::Tangents(own)
        }),
    )
}

/// The value of a function at `x`, and the [`gradient`] of the sum of its elements times these `weights`.
///
/// The weights have the form of the value, and broadcast to it. For complex numbers, that sum is the real
/// part of the inner product. This is reverse mode.
///
/// ```
/// use cusafe::{Device, Expr, Matrix, vjp};
///
/// let a = Matrix::<f64>::identity(&Device::best()?, (2, 2))?;
/// let (_, slopes) = a.map(|a| vjp(a, Expr::identity((2, 2)), |a| a.inverse()))?;
/// assert_eq!(slopes.get(0, 1, 1)?, -1.0);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn vjp<S: State, V: State>(x: S, weights: V, function: impl FnOnce(S) -> V) -> (V, S) {
    let x = begin_function(x, None);
    let value = function(x);
    with_handles(
        (value, x),
        &derive([&handles_of(x), &handles_of(value), &handles_of(weights)], |own| {
            Derivative::Cotangents(own)
        }),
    )
}

impl<T: Value> Expr<T> {
    /// The same values, which count as constants in any derivative.
    ///
    /// ```
    /// use cusafe::{Device, Matrix, gradient};
    ///
    /// let x = Matrix::full(&Device::best()?, (1, 1), 3.0f32)?;
    /// assert_eq!(x.map(|x| gradient(x, |x| x * x.detach()).1)?.get(0, 0, 0)?, 3.0);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn detach(self) -> Self {
        self.with_hint(Hint::Detach, &[])
    }

    #[track_caller]
    pub(super) fn with_hint(self, hint: Hint, others: &[Handle]) -> Self {
        Self::of(Operation::Hint(hint), &[&[self.handle], others].concat())
    }
}

#[track_caller]
fn expect_shape(shape: Shape, holds: impl FnOnce(Shape) -> bool, need: &str) {
    if !holds(shape) {
        expect(Err::<(), _>(Error::shape(format!("{need}, not {shape}"))));
    }
}

/// Opens a derivative, which [`derive`] ends. Returns copies that only its function reads, so that they
/// differ from the same values where it captures those. Each is broadcast against its `partner`.
#[track_caller]
fn begin_function<S: State>(x: S, partners: Option<S>) -> S {
    try_with_current(|recording| {
        recording.open_derivatives += 1;
        Ok(())
    });
    let (shape_of, mut copies) = (|handle| Expr::<bool>::new(handle).known_shape(), Handles::new());
    for (handle, partner) in handles_of(x).into_iter().zip(handles_of(partners.unwrap_or(x))) {
        let shape = shape_of(handle).broadcast(shape_of(partner)).unwrap_or(shape_of(partner));
        copies.extend(record::<1>(Operation::Broadcast(shape), &[handle]));
    }
    with_handles(x, &copies)
}

/// Takes the inputs, the outputs and the directions or weights. Returns the outputs and the derivatives, or
/// nothing after a mistake.
#[track_caller]
fn derive(handles: [&[Handle]; 3], wanted: impl FnOnce(&[ir::Value]) -> Derivative<'_>) -> Handles {
    let line = Location::caller();
    let results = try_with_current(|recording| {
        let [inputs, outputs, others] = handles
            .map(|own| own.iter().map(|&handle| recording.value_of(handle)).collect::<Result<Vec<_>>>());
        let (mut numbers, known): (Vec<_>, _) =
            (recording.numbers.iter().map(|own| own.re).collect(), recording.graph.instructions().len());
        let results = differentiate(
            (&mut recording.graph, &mut numbers),
            [&inputs?, &outputs?],
            (wanted(&others?), recording.open_derivatives),
            line,
        )?;
        recording.open_derivatives -= 1;
        recording.numbers.extend(numbers[recording.numbers.len()..].iter().map(Complex64::from));
        recording.uncounted += recording.graph.instructions().len() - known;
        Ok(results.into_iter().map(|value| recording.handle_of(value)).collect())
    });
    results.unwrap_or_default()
}

//! Expressions: formulas over matrices that are recorded, and then run as one kernel where they can be.

mod arithmetic;
mod call;
mod derivatives;
mod draws;
mod full_svd;
mod functions;
mod general;
mod index_ranges;
mod indexing;
#[cfg(feature = "__internals")]
pub(crate) mod internals;
mod linear_algebra;
mod logic;
mod loop_recording;
mod loops;
mod operands;
mod orthogonal;
mod recording;
mod reductions;
mod shaping;
mod spectral;
mod state;

pub use call::{explain, fuse, fuse_each, fuse_into, fuse_into_each};
pub use derivatives::{gradient, jacobian, jvp, vjp};
pub use draws::Draws;
pub use general::EigExpr;
pub use linear_algebra::{CholeskyExpr, LuExpr, TriangularExpr};
pub use loops::{repeat, repeat_while, scan, scan_back};
pub use operands::{Inputs, Outputs, Targets};
pub use orthogonal::{LeastSquaresExpr, QrExpr};
pub use spectral::{EighExpr, SvdExpr};
pub use state::State;

pub(crate) use call::{as_operation, fuse_on};
pub(crate) use operands::{Memory, sealed::Inputs as SealedInputs};

use crate::types::error::AtCaller;
use crate::{Axis, Complex64, Element, Error, Result, Shape, Value};
use compiler::functions::Function;
use compiler::ops::{Constant, Operation};
use compiler::types::Type;
use recording::{Handle, record};
use std::fmt;
use std::marker::PhantomData;

/// A batch of matrices inside the closure of [`fuse`] or [`Matrix::map`](crate::Matrix::map).
///
/// It holds no data: its methods record what to compute. They return no `Result`, since the first mistake
/// comes back from the call that runs the closure, with its line. An `Expr` is of no use outside that call.
///
/// Operators work element by element, and any extent of 1 broadcasts. A number is an operand for every
/// element type. Comparisons give an `Expr<bool>`, and indices are an `Expr<u32>`, whose arithmetic wraps. An
/// index over 0 is `u32::MAX`, and modulo 0 it is itself.
///
/// ```
/// use cusafe::{Axis, Device, Element, Expr, Layout, Matrix};
///
/// fn softmax<T: Element>(x: Expr<T>) -> Expr<T> {
///     let weights = (x - x.max_over(Axis::Rows)).exp();
///     weights / weights.sum(Axis::Rows)
/// }
///
/// let x = Matrix::from_slice(&Device::best()?, (2, 1), Layout::ColMajor, &[7.0f32, 7.0])?;
/// assert_eq!(x.map(softmax)?.to_vec(Layout::ColMajor)?, [0.5, 0.5]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing unless the closure returns it"]
pub struct Expr<T> {
    handle: Handle,
    /// The recording belongs to one thread, so this is neither `Send` nor `Sync`.
    value: PhantomData<*const T>,
}

/// An operand beside an `Expr<T>`: another one, or a plain value that stands for each element.
///
/// A number of any element type suits an expression of any other, and is rounded to it. Only an imaginary
/// part beside a real expression is a mistake. A number reaches the kernel as an argument, so a new value
/// compiles nothing.
///
/// ```
/// use cusafe::{Element, Expr, IntoExpr};
///
/// fn decay<T: Element>(x: Expr<T>, rate: impl IntoExpr<T>) -> Expr<T> {
///     (-x * rate).exp()
/// }
/// ```
#[expect(private_bounds, reason = "sealed")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of an `Expr<{T}>`",
    note = "a closure cannot capture a `Matrix`: pass it as an input, as in `fuse((&a, &b), |(a, b)| ..)`",
    note = "an `Expr` of another type needs `cast`"
)]
pub trait IntoExpr<T>: sealed::IntoExpr<T> + Copy {}

/// Only `Expr<T>` has this trait. It lets the compiler say what to do with a [`Matrix`](crate::Matrix) that a
/// closure has captured: pass it as an input.
///
/// ```compile_fail
/// let a = cusafe::Matrix::<f64>::identity(&cusafe::Device::best()?, (2, 2))?;
/// a.map(|x| x.matmul(&a))?;
/// # Ok::<(), cusafe::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of an `Expr<{T}>`",
    note = "a closure cannot capture a `Matrix`: pass it as an input, as in `fuse((&a, &b), |(a, b)| ..)`",
    note = "an `Expr` of another type needs `cast`"
)]
pub trait IsExpr<T>: IntoExpr<T> {}

impl<T: Value> IsExpr<T> for Expr<T> {}

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be an operand of an `Expr<{T}>`",
        note = "a closure cannot capture a `Matrix`: pass it as an input, as in `fuse((&a, &b), |(a, b)| ..)`",
        note = "an `Expr` of another type needs `cast`"
    )]
    pub(crate) trait IntoExpr<T> {
        #[track_caller]
        fn into_expr(self) -> super::Expr<T>;
    }
}

impl<T: Value> IntoExpr<T> for Expr<T> {}
#[diagnostic::do_not_recommend]
impl<T: Element, Number: Element> IntoExpr<T> for Number {}
impl IntoExpr<bool> for bool {}
impl IntoExpr<u32> for u32 {}

impl<T: Value> sealed::IntoExpr<T> for Expr<T> {
    fn into_expr(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, Number: Element> sealed::IntoExpr<T> for Number {
    fn into_expr(self) -> Expr<T> {
        Expr::number(self.widen())
    }
}

impl sealed::IntoExpr<bool> for bool {
    fn into_expr(self) -> Expr<bool> {
        Expr::number(f64::from(self).into())
    }
}

impl sealed::IntoExpr<u32> for u32 {
    fn into_expr(self) -> Expr<u32> {
        Expr::number(f64::from(self).into())
    }
}

impl<T: Value> Expr<T> {
    fn new(handle: Handle) -> Self {
        Self { handle, value: PhantomData }
    }

    /// Records an operation with one result, whose element type is `T`.
    #[track_caller]
    fn of(operation: Operation, operands: &[Handle]) -> Self {
        let [result] = record(operation, operands);
        Self::new(result)
    }

    #[track_caller]
    fn number(value: Complex64) -> Self {
        if value.im != 0.0 && !T::TYPE.is_complex() {
            let name = T::TYPE.name();
            recording::note_mistake(Error::expression(format!(
                "{value} is no {name}; cast the expression to a complex type"
            )));
        }
        Self::new(recording::add_number(value, Type::new(T::TYPE, (1, 1))))
    }

    #[track_caller]
    fn constant(constant: Constant, shape: Shape) -> Self {
        Self::of(Operation::Constant(constant, Type::new(T::TYPE, shape)), &[])
    }

    #[track_caller]
    fn unary<R: Value>(self, function: Function) -> Expr<R> {
        Expr::of(Operation::Map(function), &[self.handle])
    }

    #[track_caller]
    fn binary<R: Value>(self, function: Function, other: impl IntoExpr<T>) -> Expr<R> {
        Expr::of(Operation::Map(function), &[self.handle, other.into_expr().handle])
    }

    /// Matrices of zeros, or of `false`. They take no memory. Their zeros are structural: a product with them
    /// is zero, element by element or as matrices, even if the other operand is NaN or infinite.
    #[track_caller]
    pub fn zeros(shape: impl Into<Shape>) -> Self {
        Self::constant(Constant::Zero, shape.into())
    }

    /// Matrices with `value` in each element. An expression is broadcast to the shape.
    #[track_caller]
    pub fn full(shape: impl Into<Shape>, value: impl IntoExpr<T>) -> Self {
        Self::of(Operation::Broadcast(shape.into()), &[value.into_expr().handle])
    }

    /// Matrices with ones on the diagonal and zeros elsewhere. They take no memory, and their zeros are
    /// structural, as those of [`zeros`](Self::zeros) are.
    #[track_caller]
    pub fn identity(shape: impl Into<Shape>) -> Self {
        Self::of(Operation::Identity(Type::new(T::TYPE, shape)), &[])
    }

    /// The same values in another type, rounded to the nearest.
    ///
    /// A complex number loses its imaginary part, a truth value is 0 or 1, and any value but 0 is `true`. A
    /// cast to `u32` drops the fraction and saturates, as `as` does.
    #[track_caller]
    pub fn cast<U: Value>(self) -> Expr<U> {
        Expr::of(Operation::Cast(U::TYPE), &[self.handle])
    }

    /// Each element's row, column or position in the batch, from 0, with an extent of 1 along the other axes.
    #[track_caller]
    pub fn index(self, axis: Axis) -> Expr<u32> {
        Expr::of(Operation::Index(axis, axis.extent(self.known_shape())), &[])
    }

    /// After a mistake, this is one 1×1 matrix.
    #[track_caller]
    fn known_shape(self) -> Shape {
        recording::shape_of(self.handle).unwrap_or_else(|error| {
            recording::note_mistake(error);
            (1, 1).into()
        })
    }

    /// `(batch, rows, cols)`. Each of them is 1 for the value of a mistake, and for all later values.
    #[track_caller]
    pub fn shape(self) -> (usize, usize, usize) {
        self.known_shape().extents().into()
    }

    /// The number of matrices.
    #[track_caller]
    pub fn batch(self) -> usize {
        self.known_shape().batch
    }

    /// The rows of each matrix.
    #[track_caller]
    pub fn rows(self) -> usize {
        self.known_shape().rows
    }

    /// The columns of each matrix.
    #[track_caller]
    pub fn cols(self) -> usize {
        self.known_shape().cols
    }
}

/// Notes an error as the recording's mistake.
#[track_caller]
fn expect<R: Default>(outcome: Result<R, impl Into<Error>>) -> R {
    outcome.map_err(Into::into).at_caller().map_err(recording::note_mistake).unwrap_or_default()
}

impl<T: Value> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match recording::shape_of(self.handle) {
            Ok(shape) => write!(f, "Expr<{}>({shape})", T::TYPE.name()),
            Err(_) => write!(f, "Expr<{}>(unusable)", T::TYPE.name()),
        }
    }
}

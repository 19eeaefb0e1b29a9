//! Expressions: formulas over matrices that are recorded, and then run as one kernel where they can be.

mod arithmetic;
mod call;
mod functions;
#[cfg(feature = "__internals")]
pub(crate) mod internals;
mod linear_algebra;
mod logic;
mod operands;
mod orthogonal;
mod recording;
mod reductions;
mod shaping;
mod spectral;

pub use call::{explain, fuse, fuse_each, fuse_into, fuse_into_each};
pub use linear_algebra::{CholeskyExpr, TriangularExpr};
pub use operands::{Inputs, Outputs, Targets};
pub use orthogonal::{LeastSquaresExpr, QrExpr};
pub use spectral::{EighExpr, SvdExpr};

pub(crate) use call::{as_operation, fuse_on};

use crate::backend::expression::{Constant, Function, Operation};
use crate::types::{DType, expect_indexable};
use crate::{Axis, Complex64, Element, Error, Result, Shape, Value};
use recording::{Handle, record};
use std::fmt;
use std::marker::PhantomData;

/// A batch of matrices inside the closure of [`fuse`] or [`Matrix::map`](crate::Matrix::map).
///
/// It holds no data: its methods record what to compute. They return no `Result`, since the first mistake
/// comes back from the call that runs the closure, with its line. An `Expr` is of no use outside that call.
///
/// Operators work element by element, and any extent of 1 broadcasts. A number is an operand for every
/// element type. Comparisons give an `Expr<bool>`, and indices are an `Expr<u32>`.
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
pub trait IntoExpr<T>: sealed::IntoExpr<T> + Copy {}

mod sealed {
    pub(crate) trait IntoExpr<T> {
        #[track_caller]
        fn into_expr(self) -> super::Expr<T>;
    }
}

impl<T: Value> IntoExpr<T> for Expr<T> {}
impl<T: Element, Number: Element> IntoExpr<T> for Number {}
impl IntoExpr<bool> for bool {}
impl IntoExpr<u32> for u32 {}

impl<T: Value> sealed::IntoExpr<T> for Expr<T> {
    fn into_expr(self) -> Self {
        self
    }
}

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

    /// Records a node. `describe` gets the shapes of the operands, and checks them.
    #[track_caller]
    fn node(operands: &[Handle], describe: impl FnOnce(&[Shape]) -> Result<(Operation, Shape)>) -> Self {
        Self::new(record(T::TYPE, operands, describe))
    }

    #[track_caller]
    fn number(value: Complex64) -> Self {
        let constant = Constant::Number(recording::add_number(value));
        Self::node(&[], |_| match value.im == 0.0 || T::TYPE.is_complex() {
            true => Ok((Operation::Constant(constant), (1, 1).into())),
            false => Err(Error::expression(format!(
                "{value} is no {}; cast the expression to a complex type",
                T::TYPE.name()
            ))),
        })
    }

    #[track_caller]
    fn constant(constant: Constant, shape: Shape) -> Self {
        Self::node(&[], |_| Ok((Operation::Constant(constant), shape)))
    }

    /// Applies `function` to operands that broadcast to one shape. The last of them has the type
    /// `operand_type`.
    #[track_caller]
    fn applied(function: Function, operand_type: DType, operands: &[Handle]) -> Self {
        Self::node(operands, |shapes| {
            if function.needs_order() {
                expect_ordered(operand_type, function.name())?;
            }
            let shape = shapes.iter().try_fold(Shape::from((1, 1)), |common, &shape| {
                common.broadcast(shape).ok_or_else(|| {
                    let name = function.name();
                    Error::shape(format!(
                        "`{name}` cannot combine {common} and {shape}; only an extent of 1 broadcasts"
                    ))
                })
            })?;
            Ok((Operation::Map(function), shape))
        })
    }

    #[track_caller]
    fn unary<R: Value>(self, function: Function) -> Expr<R> {
        Expr::applied(function, T::TYPE, &[self.handle])
    }

    #[track_caller]
    fn binary<R: Value>(self, function: Function, other: impl IntoExpr<T>) -> Expr<R> {
        Expr::applied(function, T::TYPE, &[self.handle, other.into_expr().handle])
    }

    /// Matrices of zeros, or of `false`. They take no memory, and sums and products with them fold away.
    #[track_caller]
    pub fn zeros(shape: impl Into<Shape>) -> Self {
        Self::constant(Constant::Zero, shape.into())
    }

    /// Matrices with `value` in each element. An expression is broadcast to the shape.
    #[track_caller]
    pub fn full(shape: impl Into<Shape>, value: impl IntoExpr<T>) -> Self {
        let shape = shape.into();
        Self::node(&[value.into_expr().handle], |own| {
            own[0].expect_fits(shape).map(|()| (Operation::Map(Function::Cast), shape))
        })
    }

    /// Matrices with ones on the diagonal and zeros elsewhere. They take no memory, and products with them
    /// fold away.
    #[track_caller]
    pub fn identity(shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        Self::node(&[], |_| Ok((Operation::Map(Function::Identity), shape)))
    }

    /// The same values in another type, rounded to the nearest.
    ///
    /// A complex number loses its imaginary part, a truth value is 0 or 1, and any value but 0 is `true`. A
    /// cast to `u32` drops the fraction and saturates, as `as` does.
    #[track_caller]
    pub fn cast<U: Value>(self) -> Expr<U> {
        self.unary(Function::Cast)
    }

    /// Each element's row, column or position in the batch, from 0, with an extent of 1 along the other axes.
    #[track_caller]
    pub fn index(self, axis: Axis) -> Expr<u32> {
        let shape = recording::shape_of(self.handle);
        Expr::node(&[], |_| {
            let function = match axis {
                Axis::Batch => Function::BatchIndex,
                Axis::Rows => Function::RowIndex,
                Axis::Cols => Function::ColIndex,
                Axis::All => {
                    return Err(Error::shape("an index goes along the batch, the rows or the columns"));
                }
            };
            let extent = expect_indexable(axis.extent(shape?))?;
            Ok((Operation::Map(function), axis.resized((1, 1).into(), extent)))
        })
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

fn expect_ordered(dtype: DType, operation: &str) -> Result<()> {
    if dtype.is_complex() {
        return Err(Error::expression(format!(
            "`{operation}` needs real numbers; take `abs` or `real` of complex ones first"
        )));
    }
    Ok(())
}

impl<T: Value> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match recording::shape_of(self.handle) {
            Ok(shape) => write!(f, "Expr<{}>({shape})", T::TYPE.name()),
            Err(_) => write!(f, "Expr<{}>(unusable)", T::TYPE.name()),
        }
    }
}

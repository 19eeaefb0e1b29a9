//! The types of the values in an expression: numbers, truth values and indices.

use super::DType;
use crate::Element;

/// What an [`Expr`](crate::Expr) can hold: an [`Element`], `bool`, or `u32` for an index.
///
/// ```
/// use cusafe::{Expr, Value};
///
/// fn first_row<T: Value>(e: Expr<T>) -> Expr<T> {
///     e.block(..1, ..)
/// }
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Value: sealed::Value + Copy + 'static {}

/// A [`Value`] that has `+`, `-`, `*`, `/` and `%`: an [`Element`] or `u32`.
///
/// ```
/// use cusafe::{Arithmetic, Expr};
///
/// fn square<T: Arithmetic>(x: Expr<T>) -> Expr<T> {
///     x * x
/// }
/// ```
pub trait Arithmetic: Value {}

impl<T: Element> Arithmetic for T {}
impl Arithmetic for u32 {}

pub(crate) mod sealed {
    pub(crate) trait Value {
        const TYPE: super::DType;
    }
}

impl<T: Element> Value for T {}
impl Value for bool {}
impl Value for u32 {}

impl<T: Element> sealed::Value for T {
    const TYPE: DType = T::DTYPE;
}

impl sealed::Value for bool {
    const TYPE: DType = DType::Bool;
}

impl sealed::Value for u32 {
    const TYPE: DType = DType::Index;
}

//! Comparisons, truth values, and choices between values.

use super::{Expr, IntoExpr};
use crate::Value;
use compiler::functions::Function;
use compiler::ops::Operation;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not};

/// Comparisons of each element. One with NaN is false, except for `ne`. Complex numbers have no order, so for
/// them all but `eq` and `ne` are mistakes.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let x = Matrix::from_slice(&Device::best()?, (1, 3), Layout::RowMajor, &[-1.0, 4.0, 25.0])?;
/// let roots = x.map(|x| (x.ge(0.0) & x.lt(10.0)).select(x.sqrt(), 0.0))?;
/// assert_eq!(roots.to_vec(Layout::RowMajor)?, [0.0, 2.0, 0.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Value> Expr<T> {
    /// `self < other`.
    #[track_caller]
    pub fn lt(self, other: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Function::Less, other)
    }

    /// `self ≤ other`.
    #[track_caller]
    pub fn le(self, other: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Function::LessOrEqual, other)
    }

    /// `self > other`.
    #[track_caller]
    pub fn gt(self, other: impl IntoExpr<T>) -> Expr<bool> {
        other.into_expr().lt(self)
    }

    /// `self ≥ other`.
    #[track_caller]
    pub fn ge(self, other: impl IntoExpr<T>) -> Expr<bool> {
        other.into_expr().le(self)
    }

    /// `self = other`.
    #[track_caller]
    pub fn eq(self, other: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Function::Equal, other)
    }

    /// `self ≠ other`.
    #[track_caller]
    pub fn ne(self, other: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Function::NotEqual, other)
    }

    /// The lesser of the two. Unlike [`f64::min`], it is NaN if either is.
    #[track_caller]
    pub fn min(self, other: impl IntoExpr<T>) -> Self {
        self.binary(Function::Min, other)
    }

    /// The greater of the two, or NaN if either is.
    #[track_caller]
    pub fn max(self, other: impl IntoExpr<T>) -> Self {
        self.binary(Function::Max, other)
    }

    /// `self.max(least).min(greatest)`.
    #[track_caller]
    pub fn clamp(self, least: impl IntoExpr<T>, greatest: impl IntoExpr<T>) -> Self {
        self.max(least).min(greatest)
    }
}

impl Expr<bool> {
    /// `if_true` where this is true, and `if_false` elsewhere. A NaN on the side that is not taken has no
    /// effect.
    #[track_caller]
    pub fn select<T: Value>(self, if_true: impl IntoExpr<T>, if_false: impl IntoExpr<T>) -> Expr<T> {
        let operands = [self.handle, if_true.into_expr().handle, if_false.into_expr().handle];
        Expr::of(Operation::Select, &operands)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident, $assigning_trait:ident $assigning_method:ident: $function:ident;)*) => {$(
        impl<R: IntoExpr<bool>> $trait<R> for Expr<bool> {
            type Output = Self;

            #[track_caller]
            fn $method(self, rhs: R) -> Self {
                self.binary(Function::$function, rhs)
            }
        }

        impl<R: IntoExpr<bool>> $assigning_trait<R> for Expr<bool> {
            #[track_caller]
            fn $assigning_method(&mut self, rhs: R) {
                *self = self.$method(rhs);
            }
        }
    )*};
}

operators! {
    BitAnd bitand, BitAndAssign bitand_assign: Min;
    BitOr bitor, BitOrAssign bitor_assign: Max;
    BitXor bitxor, BitXorAssign bitxor_assign: NotEqual;
}

impl Not for Expr<bool> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.eq(Self::zeros((1, 1)))
    }
}

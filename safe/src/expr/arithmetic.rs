//! The arithmetic operators.

use super::sealed::IntoExpr as _;
use super::{Expr, IntoExpr};
use crate::Element;
use crate::backend::expression::Function;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

macro_rules! operators {
    ($($trait:ident $method:ident, $assigning_trait:ident $assigning_method:ident: $function:ident;)*) => {$(
        impl<T: Element, R: IntoExpr<T>> $trait<R> for Expr<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, rhs: R) -> Self {
                self.binary(Function::$function, rhs)
            }
        }

        impl<T: Element, R: IntoExpr<T>> $assigning_trait<R> for Expr<T> {
            #[track_caller]
            fn $assigning_method(&mut self, rhs: R) {
                *self = self.binary(Function::$function, rhs);
            }
        }

        operators!(@left $trait $method $function: f32, f64);
    )*};
    (@left $trait:ident $method:ident $function:ident: $($number:ty),*) => {$(
        impl<T: Element> $trait<Expr<T>> for $number {
            type Output = Expr<T>;

            #[track_caller]
            fn $method(self, rhs: Expr<T>) -> Expr<T> {
                let lhs: Expr<T> = self.into_expr();
                lhs.binary(Function::$function, rhs)
            }
        }
    )*};
}

operators! {
    Add add, AddAssign add_assign: Add;
    Sub sub, SubAssign sub_assign: Subtract;
    Mul mul, MulAssign mul_assign: Multiply;
    Div div, DivAssign div_assign: Divide;
}

impl<T: Element> Neg for Expr<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.unary(Function::Negate)
    }
}

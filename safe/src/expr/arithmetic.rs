//! The arithmetic operators.

use super::sealed::IntoExpr as _;
use super::{Expr, IntoExpr};
use crate::{Arithmetic, Element};
use compiler::functions::Function;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

macro_rules! operators {
    ($($trait:ident $method:ident, $assigning_trait:ident $assigning_method:ident: $function:ident;)*) => {$(
        impl<T: Arithmetic, R: IntoExpr<T>> $trait<R> for Expr<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, rhs: R) -> Self {
                self.binary(Function::$function, rhs)
            }
        }

        impl<T: Arithmetic, R: IntoExpr<T>> $assigning_trait<R> for Expr<T> {
            #[track_caller]
            fn $assigning_method(&mut self, rhs: R) {
                *self = self.binary(Function::$function, rhs);
            }
        }

        operators!(@left $trait $method $function: f32, f64);

        impl $trait<Expr<u32>> for u32 {
            type Output = Expr<u32>;

            #[track_caller]
            fn $method(self, rhs: Expr<u32>) -> Expr<u32> {
                let lhs: Expr<u32> = self.into_expr();
                lhs.binary(Function::$function, rhs)
            }
        }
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
    Rem rem, RemAssign rem_assign: Remainder;
}

impl<T: Element> Neg for Expr<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.unary(Function::Negate)
    }
}

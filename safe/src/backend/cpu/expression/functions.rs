//! Applies a function to each element of some operands of one shape.

use super::complex;
use crate::Complex64;
use crate::backend::cpu::value::{Stored, with_stored_type};
use crate::backend::expression::Function::{self, *};
use crate::storage::Array;
use crate::types::DType;
use num_complex::Complex;
use num_traits::Float;
use std::f64::consts::{LN_2, LN_10};

/// A positional function takes the place of the first element as `corner`.
pub(super) fn apply(function: Function, out: &mut Array, operands: &[&Array], corner: [usize; 3]) {
    let Some(last) = operands.last() else {
        return with_stored_type!(out.dtype, T => positional::<T>(function, out, corner));
    };
    let mut work = Elements { out, operands };
    match (function, last.dtype) {
        (Cast, from) => with_stored_type!(from, From => with_stored_type!(work.out.dtype, To => {
            work.unary(|value: From| To::from_wide(value.to_wide()))
        })),
        (Select, dtype) => with_stored_type!(dtype, T => work.select::<T>()),
        (Equal, dtype) => with_stored_type!(dtype, T => work.binary(|a: T, b| u8::from(a == b))),
        (NotEqual, dtype) => with_stored_type!(dtype, T => work.binary(|a: T, b| u8::from(a != b))),
        (_, DType::F32) => work.real::<f32>(function),
        (_, DType::F64) => work.real::<f64>(function),
        (_, DType::C32) => work.complex::<f32>(function),
        (_, DType::C64) => work.complex::<f64>(function),
        (_, DType::Bool) => work.ordered::<u8>(function),
        (_, DType::Index) => work.ordered::<u32>(function),
    }
}

fn positional<T: Stored>(
    function: Function,
    out: &mut Array,
    [first_matrix, first_row, first_col]: [usize; 3],
) {
    let shape = out.shape;
    for (line, column) in out.span.host_mut::<T>().chunks_exact_mut(shape.rows).enumerate() {
        let (matrix, col) = (first_matrix + line / shape.cols, first_col + line % shape.cols);
        for (row, value) in (first_row..).zip(column) {
            let number = match function {
                BatchIndex => matrix,
                RowIndex => row,
                ColIndex => col,
                _ => usize::from(row == col),
            };
            *value = T::from_wide((number as f64).into());
        }
    }
}

struct Elements<'a> {
    out: &'a mut Array,
    operands: &'a [&'a Array],
}

impl Elements<'_> {
    #[inline(always)]
    fn unary<A: Stored, R: Stored>(&mut self, function: impl Fn(A) -> R) {
        for (out, &a) in self.out.span.host_mut().iter_mut().zip(self.operands[0].span.host()) {
            *out = function(a);
        }
    }

    #[inline(always)]
    fn binary<A: Stored, R: Stored>(&mut self, function: impl Fn(A, A) -> R) {
        let pairs = self.operands[0].span.host().iter().zip(self.operands[1].span.host());
        for (out, (&a, &b)) in self.out.span.host_mut().iter_mut().zip(pairs) {
            *out = function(a, b);
        }
    }

    fn select<T: Stored>(&mut self) {
        let branches = self.operands[1].span.host::<T>().iter().zip(self.operands[2].span.host::<T>());
        let choices = self.operands[0].span.host::<u8>().iter().zip(branches);
        for (out, (&condition, (&if_true, &if_false))) in self.out.span.host_mut().iter_mut().zip(choices) {
            *out = if condition != 0 { if_true } else { if_false };
        }
    }

    /// The recording admits no other function for truth values and indices.
    fn ordered<T: Stored + PartialOrd>(&mut self, function: Function) {
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        match function {
            Min => self.binary(|a: T, b| if b < a || is_nan(b) { b } else { a }),
            Max => self.binary(|a: T, b| if b > a || is_nan(b) { b } else { a }),
            Less => self.binary(|a: T, b| u8::from(a < b)),
            _ => self.binary(|a: T, b| u8::from(a <= b)),
        }
    }

    fn real<R: Stored + Float>(&mut self, function: Function)
    where
        Complex<R>: Stored,
    {
        let in_double = |function: fn(f64) -> f64| move |a: R| R::from_wide(function(a.to_wide().re).into());
        match function {
            Negate => self.unary(|a: R| -a),
            Abs => self.unary(R::abs),
            Phase => self.unary(|a| R::zero().atan2(a)),
            Sign => self.unary(|a: R| if a.is_zero() { a } else { a.signum() }),
            Sqrt => self.unary(R::sqrt),
            Cbrt => self.unary(R::cbrt),
            Exp => self.unary(R::exp),
            ExpM1 => self.unary(R::exp_m1),
            Ln => self.unary(R::ln),
            Ln1p => self.unary(R::ln_1p),
            Log2 => self.unary(R::log2),
            Log10 => self.unary(R::log10),
            Sin => self.unary(R::sin),
            Cos => self.unary(R::cos),
            Tan => self.unary(R::tan),
            Asin => self.unary(R::asin),
            Acos => self.unary(R::acos),
            Atan => self.unary(R::atan),
            Sinh => self.unary(R::sinh),
            Cosh => self.unary(R::cosh),
            Tanh => self.unary(R::tanh),
            // The standard library's forms of these three lose digits, or overflow too soon.
            Asinh => self.unary(in_double(libm::asinh)),
            Acosh => self.unary(in_double(libm::acosh)),
            Atanh => self.unary(in_double(libm::atanh)),
            Floor => self.unary(R::floor),
            Ceil => self.unary(R::ceil),
            Round => self.unary(R::round),
            Trunc => self.unary(R::trunc),
            IsFinite => self.unary(|a: R| u8::from(a.is_finite())),
            IsNan => self.unary(|a: R| u8::from(a.is_nan())),
            Add => self.binary(|a: R, b| a + b),
            Subtract => self.binary(|a: R, b| a - b),
            Multiply => self.binary(|a: R, b| a * b),
            Divide => self.binary(|a: R, b| a / b),
            Pow => self.binary(R::powf),
            Atan2 => self.binary(R::atan2),
            Hypot => self.binary(R::hypot),
            FromParts => self.binary(Complex::<R>::new),
            _ => self.ordered::<R>(function),
        }
    }

    fn complex<R: Stored + Float>(&mut self, function: Function)
    where
        Complex<R>: Stored,
    {
        let in_double = |function: fn(Complex64, Complex64) -> Complex64| {
            move |a: Complex<R>, b: Complex<R>| Complex::<R>::from_wide(function(a.to_wide(), b.to_wide()))
        };
        match function {
            Negate => self.unary(|a: Complex<R>| -a),
            Conjugate => self.unary(|a: Complex<R>| a.conj()),
            ImaginaryPart => self.unary(|a: Complex<R>| a.im),
            Abs => self.unary(Complex::<R>::norm),
            Phase => self.unary(Complex::<R>::arg),
            IsFinite => self.unary(|a: Complex<R>| u8::from(a.to_wide().is_finite())),
            IsNan => self.unary(|a: Complex<R>| u8::from(a.to_wide().is_nan())),
            Add => self.binary(|a: Complex<R>, b| a + b),
            Subtract => self.binary(|a: Complex<R>, b| a - b),
            Multiply => self.binary(|a: Complex<R>, b| a * b),
            Divide => self.binary(in_double(complex::divide)),
            Pow => self.binary(in_double(complex::pow)),
            _ => {
                let function = complex_function(function);
                self.unary(|a: Complex<R>| Complex::<R>::from_wide(function(a.to_wide())));
            }
        }
    }
}

/// The remaining functions that the recording admits for complex numbers.
fn complex_function(function: Function) -> fn(Complex64) -> Complex64 {
    match function {
        Sign => complex::sign,
        Sqrt => complex::sqrt,
        Cbrt => complex::cbrt,
        Exp => complex::exp,
        ExpM1 => complex::exp_m1,
        Ln => complex::ln,
        Ln1p => complex::ln_1p,
        Log2 => |z| complex::ln(z) / LN_2,
        Log10 => |z| complex::ln(z) / LN_10,
        Sin => complex::sin,
        Cos => complex::cos,
        Tan => complex::tan,
        Asin => complex::asin,
        Acos => complex::acos,
        Atan => complex::atan,
        Sinh => complex::sinh,
        Cosh => complex::cosh,
        Tanh => complex::tanh,
        Asinh => complex::asinh,
        Acosh => complex::acosh,
        Atanh => complex::atanh,
        Floor => |z| Complex64::new(z.re.floor(), z.im.floor()),
        Ceil => |z| Complex64::new(z.re.ceil(), z.im.ceil()),
        Round => |z| Complex64::new(z.re.round(), z.im.round()),
        _ => |z| Complex64::new(z.re.trunc(), z.im.trunc()),
    }
}

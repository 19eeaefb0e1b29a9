//! The table of elementwise functions.

use super::complex;
use super::definition::ComplexRule::{Analytic, Analytic2, ByParts, ToScalar, ToScalar2, Undefined};
use super::definition::RealRule::{Binary, Call, Call2, Pair, Unary};
use super::definition::{Codomain, Definition, Domain};
use super::library::*;
use super::notation::Scalar;
use crate::kernel::{Builder, Element, Origin, ScalarType};
use crate::shared_enum;
use crate::types::DType;
use std::sync::LazyLock;

macro_rules! functions {
    ($($variant:ident: $name:literal, $domain:ident -> $codomain:ident, $real:expr, $complex:expr;)*) => {
        shared_enum! {
            /// A function of the elements at one position of one or two operands, which have one type.
            pub enum Function: u32 {
                $($variant,)*
            }
        }

        impl Function {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn definition(self) -> &'static Definition {
                const DEFINITIONS: &[Definition] = &[$(Definition {
                    name: $name,
                    domain: Domain::$domain,
                    codomain: Codomain::$codomain,
                    real: $real,
                    complex: $complex,
                }),*];
                &DEFINITIONS[self as usize]
            }
        }
    };
}

// Each row has the function's name, its types, its rule for real numbers and its rule for complex ones. A
// rule is a formula in the notation of `notation.rs`, or a function that CUDA and the host both have.
// `library!` takes CUDA's name, a rough count of its instructions, and the host's function. The CPU calls
// that for each element, unless `cpu/expression/arithmetic.rs` has a version in lanes. A new row renumbers
// the functions, so run `cargo xtask ptx`; a test fails while the committed PTX is stale.
functions! {
    Negate: "negate", Numbers -> Same, Unary(|x| -x), ByParts;
    Conjugate: "conj", Numbers -> Same, Unary(|x| x), Analytic(|z| z.conj());
    ImaginaryPart: "imag", Numbers -> Real, Unary(|x| x.literal(0.0)), ToScalar(|z| z.im);
    Abs: "abs", Numbers -> Real, Unary(|x| x.abs()), ToScalar(|z| z.re.hypot(z.im));
    Phase: "arg", Numbers -> Real, Unary(|x| x.literal(0.0).atan2(x)), ToScalar(|z| z.im.atan2(z.re));
    Sign: "sign", Numbers -> Same, Unary(|x| x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, x))), Analytic(complex::sign);
    Sqrt: "sqrt", Numbers -> Same, Call(SQRT), Analytic(complex::sqrt);
    Cbrt: "cbrt", Numbers -> Same, Call(CBRT), Analytic(complex::cbrt);
    Exp: "exp", Numbers -> Same, Call(EXP), Analytic(complex::exp);
    ExpM1: "exp_m1", Numbers -> Same, Call(EXP_M1), Analytic(complex::exp_m1);
    Ln: "ln", Numbers -> Same, Call(LN), Analytic(complex::ln);
    Ln1p: "ln_1p", Numbers -> Same, Call(LN_1P), Analytic(complex::ln_1p);
    Log2: "log2", Numbers -> Same, Call(library!("log2", 25, |x| x.log2())), Analytic(complex::log2);
    Log10: "log10", Numbers -> Same, Call(library!("log10", 25, |x| x.log10())), Analytic(complex::log10);
    Sin: "sin", Numbers -> Same, Call(SIN), Analytic(complex::sin);
    Cos: "cos", Numbers -> Same, Call(COS), Analytic(complex::cos);
    Tan: "tan", Numbers -> Same, Call(library!("tan", 80, |x| x.tan())), Analytic(complex::tan);
    Asin: "asin", Numbers -> Same, Call(library!("asin", 25, |x| x.asin())), Analytic(complex::asin);
    Acos: "acos", Numbers -> Same, Call(library!("acos", 25, |x| x.acos())), Analytic(complex::acos);
    Atan: "atan", Numbers -> Same, Call(library!("atan", 25, |x| x.atan())), Analytic(complex::atan);
    Sinh: "sinh", Numbers -> Same, Call(SINH), Analytic(complex::sinh);
    Cosh: "cosh", Numbers -> Same, Call(COSH), Analytic(complex::cosh);
    Tanh: "tanh", Numbers -> Same, Call(library!("tanh", 20, |x| x.tanh())), Analytic(complex::tanh);
    Asinh: "asinh", Numbers -> Same, Call(ASINH), Analytic(complex::asinh);
    Acosh: "acosh", Numbers -> Same, Call(library!("acosh", 50, in double acosh)), Analytic(complex::acosh);
    Atanh: "atanh", Numbers -> Same, Call(library!("atanh", 40, in double libm::atanh)), Analytic(complex::atanh);
    Erf: "erf", Numbers -> Same, Call(library!("erf", 25, in double libm::erf)), Undefined;
    Erfc: "erfc", Numbers -> Same, Call(library!("erfc", 50, in double libm::erfc)), Undefined;
    LnGamma: "ln_gamma", Numbers -> Same, Call(library!("lgamma", 300, in double libm::lgamma)), Undefined;
    Floor: "floor", Numbers -> Same, Call(FLOOR), ByParts;
    Ceil: "ceil", Numbers -> Same, Call(CEIL), ByParts;
    Round: "round", Numbers -> Same, Call(ROUND), ByParts;
    Trunc: "trunc", Numbers -> Same, Call(TRUNC), ByParts;
    IsFinite: "is_finite", Numbers -> Truth, Unary(|x| x.is_finite()), ToScalar(|z| z.re.is_finite() & z.im.is_finite());
    IsNan: "is_nan", Numbers -> Truth, Unary(|x| x.is_nan()), ToScalar(|z| z.re.is_nan() | z.im.is_nan());

    Add: "add", WithIndices -> Same, Binary(|a, b| a + b), ByParts;
    Subtract: "subtract", WithIndices -> Same, Binary(|a, b| a - b), ByParts;
    Multiply: "multiply", WithIndices -> Same, Binary(|a, b| a * b), Analytic2(|a, b| a * b);
    Scale: "scale", Numbers -> Same, Binary(|a, b| (a.eq(0.0) | b.eq(0.0)).select(0.0, a * b)), Analytic2(complex::scale);
    Divide: "divide", WithIndices -> Same, Binary(divide), Analytic2(complex::divide);
    Remainder: "remainder", WithIndices -> Same, Binary(remainder), Undefined;
    Pow: "pow", Numbers -> Same, Call2(library!("pow", 80, |x, y| x.powf(y))), Analytic2(complex::pow);
    Atan2: "atan2", Numbers -> Same, Call2(ATAN2), Undefined;
    Hypot: "hypot", Numbers -> Same, Call2(HYPOT), Undefined;
    Min: "min", WithIndicesAndTruths -> Same, Binary(|a, b| a.min(b)), Undefined;
    Max: "max", WithIndicesAndTruths -> Same, Binary(|a, b| a.max(b)), Undefined;
    Less: "less", WithIndicesAndTruths -> Truth, Binary(|a, b| a.lt(b)), Undefined;
    LessOrEqual: "less_or_equal", WithIndicesAndTruths -> Truth, Binary(|a, b| a.le(b)), Undefined;
    Equal: "equal", WithIndicesAndTruths -> Truth, Binary(|a, b| a.eq(b)), ToScalar2(|a, b| a.re.eq(b.re) & a.im.eq(b.im));
    NotEqual: "not_equal", WithIndicesAndTruths -> Truth, Binary(|a, b| a.ne(b)), ToScalar2(|a, b| a.re.ne(b.re) | a.im.ne(b.im));
    FromParts: "from_parts", Numbers -> Complex, Pair, Undefined;
}

/// libm's version gives −∞ for some large negative numbers.
fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

/// An index over 0 is the greatest index, which is out of range for any matrix.
fn divide<'b>(a: Scalar<'b>, b: Scalar<'b>) -> Scalar<'b> {
    if a.scalar_type() != ScalarType::U32 {
        return a / b;
    }
    b.eq(0.0).select(f64::from(u32::MAX), a / b.eq(0.0).select(1.0, b))
}

/// It has the sign of `a`, as in Rust. An index modulo 0 is itself.
fn remainder<'b>(a: Scalar<'b>, b: Scalar<'b>) -> Scalar<'b> {
    if a.scalar_type() != ScalarType::U32 {
        return a.call(library!("fmod", 60, |x, y| x % y), [b]);
    }
    b.eq(0.0).select(a, a % b.eq(0.0).select(1.0, b))
}

impl Function {
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    pub fn arity(self) -> usize {
        self.definition().arity()
    }

    /// The type of the result for operands of `dtype`, if the function takes those.
    pub fn result(self, dtype: DType) -> Option<DType> {
        self.definition().result(dtype)
    }

    pub(crate) fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Multiply | Self::Equal | Self::NotEqual)
    }

    /// Adds the statements that apply the function to operands that it takes.
    pub(crate) fn lower(self, builder: &mut Builder, operands: &[Element]) -> Element {
        self.definition().lower(builder, operands)
    }

    /// Lowers the function by itself. The parts of its operands are the kernel's first numbers.
    pub(crate) fn lower_alone(self, dtype: DType) -> (Builder, Element) {
        let mut builder = Builder::new();
        let operand = |index| {
            let mut part =
                |is_imaginary| builder.given(ScalarType::of(dtype), Origin::Number { index, is_imaginary });
            Element { re: part(false), im: dtype.is_complex().then(|| part(true)) }
        };
        let operands: Vec<_> = (0..self.arity()).map(operand).collect();
        let result = self.lower(&mut builder, &operands);
        (builder, result)
    }

    /// Roughly the instructions for one element of single precision on a GPU.
    pub(crate) fn cost(self, is_complex: bool) -> usize {
        static COSTS: LazyLock<Vec<[usize; 2]>> = LazyLock::new(|| {
            let cost = |function: Function, dtype| {
                function.result(dtype).map_or(0, |_| function.lower_alone(dtype).0.instructions.max(1))
            };
            Function::ALL
                .iter()
                .map(|&function| [DType::F32, DType::C32].map(|dtype| cost(function, dtype)))
                .collect()
        });
        COSTS[self as usize][usize::from(is_complex)]
    }
}

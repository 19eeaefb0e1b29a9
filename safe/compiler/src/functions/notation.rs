//! Writes the kernel IR with operators, so that a definition reads as the formula that it is.

use super::library;
use crate::kernel::{Builder, Element, Library, Primitive, Register, ScalarType};
use crate::operators::operators;
use crate::types::{DType, Extreme};
use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Rem, Sub};

/// A builder that many scalars can add to.
trait Sink {
    fn compute(&self, primitive: Primitive, operands: &[Register]) -> Register;
    fn literal(&self, scalar_type: ScalarType, value: f64) -> Register;
    fn type_of(&self, register: Register) -> ScalarType;
}

impl Sink for RefCell<&mut Builder> {
    fn compute(&self, primitive: Primitive, operands: &[Register]) -> Register {
        self.borrow_mut().compute(primitive, operands)
    }

    fn literal(&self, scalar_type: ScalarType, value: f64) -> Register {
        self.borrow_mut().literal(scalar_type, value)
    }

    fn type_of(&self, register: Register) -> ScalarType {
        self.borrow().type_of(register)
    }
}

/// A real number, an integer or a truth value.
#[derive(Clone, Copy)]
pub(super) struct Scalar<'b> {
    sink: &'b dyn Sink,
    register: Register,
}

#[derive(Clone, Copy)]
pub(super) struct Complex<'b> {
    pub(super) re: Scalar<'b>,
    pub(super) im: Scalar<'b>,
}

/// Calls `formula` with the parts of `operands`, in order.
pub(super) fn evaluate(
    builder: &mut Builder,
    operands: &[Element],
    formula: impl for<'b> FnOnce(&[Scalar<'b>]) -> Element,
) -> Element {
    let sink = RefCell::new(builder);
    let parts = operands.iter().flat_map(|operand| operand.parts());
    formula(&parts.map(|register| Scalar { sink: &sink, register }).collect::<Vec<_>>())
}

/// A scalar, or a number that takes the type of the scalar beside it.
pub(super) trait Operand<'b>: Copy {
    fn beside(self, other: Scalar<'b>) -> Scalar<'b>;
}

impl<'b> Operand<'b> for Scalar<'b> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Scalar<'b>) -> Scalar<'b> {
        other.literal(self)
    }
}

macro_rules! binary_methods {
    ($($name:ident: $primitive:expr,)*) => {$(
        pub(super) fn $name(self, other: impl Operand<'b>) -> Self {
            self.with($primitive, [other.beside(self)])
        }
    )*};
}

macro_rules! library_methods {
    ($($name:ident: $library:ident,)*) => {$(
        pub(super) fn $name(self) -> Self {
            self.call(library::$library, [])
        }
    )*};
}

impl<'b> Scalar<'b> {
    pub(super) fn scalar_type(self) -> ScalarType {
        self.sink.type_of(self.register)
    }

    /// A literal of this scalar's type.
    pub(super) fn literal(self, value: f64) -> Self {
        Self { register: self.sink.literal(self.scalar_type(), value), ..self }
    }

    /// A literal of this scalar's type, whose value depends on the precision.
    pub(super) fn by_precision(self, single: f64, double: f64) -> Self {
        self.literal(if self.scalar_type() == ScalarType::F32 { single } else { double })
    }

    fn with<const N: usize>(self, primitive: Primitive, others: [Self; N]) -> Self {
        let operands: Vec<_> = [self].iter().chain(&others).map(|operand| operand.register).collect();
        Self { register: self.sink.compute(primitive, &operands), ..self }
    }

    pub(super) fn call<const N: usize>(self, function: &'static Library, others: [Self; N]) -> Self {
        self.with(Primitive::Call(function), others)
    }

    binary_methods! {
        lt: Primitive::Less,
        le: Primitive::LessOrEqual,
        eq: Primitive::Equal,
        ne: Primitive::NotEqual,
        copysign: Primitive::CopySign,
        atan2: Primitive::Call(library::ATAN2),
        hypot: Primitive::Call(library::HYPOT),
    }

    library_methods! {
        sqrt: SQRT,
        cbrt: CBRT,
        exp: EXP,
        exp_m1: EXP_M1,
        ln: LN,
        ln_1p: LN_1P,
        sin: SIN,
        cos: COS,
        sinh: SINH,
        cosh: COSH,
        asinh: ASINH,
    }

    pub(super) fn gt(self, other: impl Operand<'b>) -> Self {
        other.beside(self).lt(self)
    }

    pub(super) fn abs(self) -> Self {
        self.with(Primitive::Abs, [])
    }

    pub(super) fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub(super) fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// `self · factor + addend`, with one rounding.
    pub(super) fn mul_add(self, factor: impl Operand<'b>, addend: Self) -> Self {
        self.with(Primitive::MultiplyAdd, [factor.beside(self), addend])
    }

    /// `if_true` where this holds, and `if_false` elsewhere. Both are always computed.
    pub(super) fn select(self, if_true: impl Operand<'b>, if_false: Self) -> Self {
        self.with(Primitive::Select, [if_true.beside(if_false), if_false])
    }

    /// It is NaN if either is.
    pub(super) fn min(self, other: Self) -> Self {
        other.with(Primitive::Beats(Extreme::Least), [self]).select(other, self)
    }

    /// It is NaN if either is.
    pub(super) fn max(self, other: Self) -> Self {
        other.with(Primitive::Beats(Extreme::Greatest), [self]).select(other, self)
    }

    fn binary(self, primitive: Primitive, other: impl Operand<'b>) -> Self {
        self.with(primitive, [other.beside(self)])
    }

    pub(super) fn convert(self, target: ScalarType) -> Self {
        self.with(Primitive::Convert(target), [])
    }
}

operators! {
    Scalar::binary,
    Add add: Primitive::Add,
    Sub sub: Primitive::Subtract,
    Mul mul: Primitive::Multiply,
    Div div: Primitive::Divide,
    Rem rem: Primitive::Remainder,
    BitAnd bitand: Primitive::And,
    BitOr bitor: Primitive::Or,
}

impl Neg for Scalar<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.with(Primitive::Negate, [])
    }
}

impl Not for Scalar<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.eq(0.0)
    }
}

impl<'b> Complex<'b> {
    pub(super) fn new(re: Scalar<'b>, im: Scalar<'b>) -> Self {
        Self { re, im }
    }

    /// Applies a real function to each part.
    pub(super) fn map(self, function: impl Fn(Scalar<'b>) -> Scalar<'b>) -> Self {
        Self::new(function(self.re), function(self.im))
    }

    pub(super) fn scaled(self, factor: impl Operand<'b>) -> Self {
        self.map(|part| part * factor)
    }

    pub(super) fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub(super) fn is_zero(self) -> Scalar<'b> {
        self.re.eq(0.0) & self.im.eq(0.0)
    }

    /// The larger of the parts' magnitudes.
    pub(super) fn size(self) -> Scalar<'b> {
        let (re, im) = (self.re.abs(), self.im.abs());
        re.lt(im).select(im, re)
    }

    /// `other` where `condition` holds, and this number elsewhere.
    pub(super) fn unless(self, condition: Scalar<'b>, other: Self) -> Self {
        Self::new(condition.select(other.re, self.re), condition.select(other.im, self.im))
    }
}

impl Mul for Complex<'_> {
    type Output = Self;

    fn mul(self, rhs: Self) -> Self {
        Self::new(self.re * rhs.re - self.im * rhs.im, self.re * rhs.im + self.im * rhs.re)
    }
}

impl From<Scalar<'_>> for Element {
    fn from(scalar: Scalar<'_>) -> Self {
        scalar.register.into()
    }
}

impl From<Complex<'_>> for Element {
    fn from(z: Complex<'_>) -> Self {
        Self { re: z.re.register, im: Some(z.im.register) }
    }
}

/// The value in another type, rounded to the nearest.
pub(crate) fn cast(builder: &mut Builder, value: Element, target: DType) -> Element {
    evaluate(builder, &[value], |parts| {
        let (re, im, part_type) = (parts[0], parts.get(1).copied(), ScalarType::of(target));
        let is_float = matches!(re.scalar_type(), ScalarType::F32 | ScalarType::F64);
        match target {
            DType::Bool => im.map_or(re.ne(0.0), |im| re.ne(0.0) | im.ne(0.0)).into(),
            DType::Index if is_float => {
                let converted = re.convert(part_type);
                let saturated = (!re.lt(2f64.powi(32))).select(f64::from(u32::MAX), converted);
                // The comparison is false for NaN.
                re.gt(0.0).select(saturated, converted.literal(0.0)).into()
            }
            DType::Index | DType::F32 | DType::F64 => re.convert(part_type).into(),
            DType::C32 | DType::C64 => {
                let re = re.convert(part_type);
                Complex::new(re, im.map_or(re.literal(0.0), |im| im.convert(part_type))).into()
            }
        }
    })
}

pub(crate) fn select(
    builder: &mut Builder,
    condition: Register,
    if_true: Element,
    if_false: Element,
) -> Element {
    let mut choose = |(a, b)| builder.compute(Primitive::Select, &[condition, a, b]);
    Element { re: choose((if_true.re, if_false.re)), im: if_true.im.zip(if_false.im).map(choose) }
}

/// `sum + a · b`, by fused multiply-adds, as in the products of the device routines.
pub(crate) fn multiply_add(builder: &mut Builder, a: Element, b: Element, sum: Element) -> Element {
    evaluate(builder, &[a, b, sum], |parts| match *parts {
        [a_re, a_im, b_re, b_im, re, im] => {
            let re = (-a_im).mul_add(b_im, a_re.mul_add(b_re, re));
            Complex::new(re, a_im.mul_add(b_re, a_re.mul_add(b_im, im))).into()
        }
        _ => parts[0].mul_add(parts[1], parts[2]).into(),
    })
}

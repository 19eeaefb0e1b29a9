//! What a row of the table of functions says.

use super::notation::{Complex, Scalar, evaluate};
use crate::kernel::{Builder, Element, Library};
use crate::types::DType;

/// A function on real numbers, and on truth values and indices if it takes them.
#[derive(Clone, Copy)]
pub(super) enum RealRule {
    /// A library function of one argument.
    Call(&'static Library),
    /// A library function of two arguments.
    Call2(&'static Library),
    Unary(fn(Scalar<'_>) -> Scalar<'_>),
    Binary(for<'b> fn(Scalar<'b>, Scalar<'b>) -> Scalar<'b>),
    /// The two operands are the parts of the result.
    Pair,
}

/// The same function on complex numbers.
#[derive(Clone, Copy)]
pub(super) enum ComplexRule {
    Undefined,
    /// The real rule applies to each part.
    ByParts,
    Analytic(fn(Complex<'_>) -> Complex<'_>),
    Analytic2(for<'b> fn(Complex<'b>, Complex<'b>) -> Complex<'b>),
    /// It gives a real number or a truth value.
    ToScalar(fn(Complex<'_>) -> Scalar<'_>),
    ToScalar2(for<'b> fn(Complex<'b>, Complex<'b>) -> Scalar<'b>),
}

/// What a function takes beside floating-point numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Domain {
    Numbers,
    WithIndices,
    WithIndicesAndTruths,
}

/// The type of a function's result.
#[derive(Clone, Copy)]
pub(super) enum Codomain {
    Same,
    Real,
    Truth,
    Complex,
}

#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub(super) name: &'static str,
    pub(super) domain: Domain,
    pub(super) codomain: Codomain,
    pub(super) real: RealRule,
    pub(super) complex: ComplexRule,
}

impl Definition {
    pub(super) fn arity(self) -> usize {
        match self.real {
            RealRule::Call(_) | RealRule::Unary(_) => 1,
            RealRule::Call2(_) | RealRule::Binary(_) | RealRule::Pair => 2,
        }
    }

    /// The type of the result for operands of `dtype`, if the function takes those.
    pub(super) fn result(self, dtype: DType) -> Option<DType> {
        let is_taken = match dtype {
            DType::F32 | DType::F64 => true,
            DType::C32 | DType::C64 => !matches!(self.complex, ComplexRule::Undefined),
            DType::Index => self.domain != Domain::Numbers,
            DType::Bool => self.domain == Domain::WithIndicesAndTruths,
        };
        let result = match self.codomain {
            Codomain::Same => Some(dtype),
            Codomain::Real => Some(dtype.real()),
            Codomain::Truth => Some(DType::Bool),
            Codomain::Complex => dtype.complex(),
        };
        result.filter(|_| is_taken)
    }

    /// Adds the statements that apply the function to operands that it takes.
    pub(super) fn lower(self, builder: &mut Builder, operands: &[Element]) -> Element {
        evaluate(builder, operands, |parts| {
            let real = |a: usize, b: usize| match self.real {
                RealRule::Call(function) => parts[a].call(function, []).into(),
                RealRule::Call2(function) => parts[a].call(function, [parts[b]]).into(),
                RealRule::Unary(formula) => formula(parts[a]).into(),
                RealRule::Binary(formula) => formula(parts[a], parts[b]).into(),
                RealRule::Pair => Element::from(Complex::new(parts[a], parts[b])),
            };
            if operands[0].im.is_none() {
                return real(0, 1);
            }
            let operand = |index: usize| Complex::new(parts[2 * index], parts[2 * index + 1]);
            match self.complex {
                ComplexRule::Undefined => {
                    unreachable!("the type rule refuses complex operands of {}", self.name)
                }
                ComplexRule::ByParts => Element { re: real(0, 2).re, im: Some(real(1, 3).re) },
                ComplexRule::Analytic(formula) => formula(operand(0)).into(),
                ComplexRule::Analytic2(formula) => formula(operand(0), operand(1)).into(),
                ComplexRule::ToScalar(formula) => formula(operand(0)).into(),
                ComplexRule::ToScalar2(formula) => formula(operand(0), operand(1)).into(),
            }
        })
    }
}

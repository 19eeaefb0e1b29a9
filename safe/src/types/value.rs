//! The types of the values in an expression: numbers, truth values and indices.

use super::element::Kind;
use super::shared_enum;
use crate::{Complex64, Element};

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

pub(crate) mod sealed {
    pub(crate) trait Value {
        const TYPE: super::ValueType;
    }
}

impl<T: Element> Value for T {}
impl Value for bool {}
impl Value for u32 {}

impl<T: Element> sealed::Value for T {
    const TYPE: ValueType = ValueType::of(T::KIND);
}

impl sealed::Value for bool {
    const TYPE: ValueType = ValueType::Bool;
}

impl sealed::Value for u32 {
    const TYPE: ValueType = ValueType::Index;
}

shared_enum! {
    /// A [`Value`] type as a value. A `Bool` is stored as a byte that is 0 or 1.
    pub(crate) enum ValueType: u32 {
        F32,
        F64,
        C32,
        C64,
        Bool,
        Index,
    }
}

impl ValueType {
    pub(crate) const fn of(kind: Kind) -> Self {
        match kind {
            Kind::F32 => Self::F32,
            Kind::F64 => Self::F64,
            Kind::C32 => Self::C32,
            Kind::C64 => Self::C64,
        }
    }

    /// The element type, if this is one.
    pub(crate) fn kind(self) -> Option<Kind> {
        match self {
            Self::F32 => Some(Kind::F32),
            Self::F64 => Some(Kind::F64),
            Self::C32 => Some(Kind::C32),
            Self::C64 => Some(Kind::C64),
            Self::Bool | Self::Index => None,
        }
    }

    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F32 | Self::Index => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// `value` as this type, in the leading bytes of 16 aligned ones.
    pub(crate) fn encode(self, value: Complex64) -> u128 {
        match self.kind() {
            Some(kind) => kind.encode(value),
            None => (value.re as u32).into(),
        }
    }

    /// The type's name in Rust.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::C32 => "Complex32",
            Self::C64 => "Complex64",
            Self::Bool => "bool",
            Self::Index => "u32",
        }
    }
}

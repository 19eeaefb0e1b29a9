//! The type of an array's elements, as a value. It keeps the backends free of generics, so they compile once.

use super::error::Error;
use super::shared_enum;
use num_complex::Complex64;

shared_enum! {
    /// Linear algebra takes only the first four, which are the numbers.
    pub(crate) enum DType: u32 {
        F32,
        F64,
        C32,
        C64,
        /// A byte that is 0 or 1.
        Bool,
        /// A `u32`.
        Index,
    }
}

impl DType {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F32 | Self::Index => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    pub(crate) fn is_number(self) -> bool {
        !matches!(self, Self::Bool | Self::Index)
    }

    /// The error of an operation on numbers that is given this type.
    pub(crate) fn refused_as_number(self) -> Error {
        Error::unsupported(format!("linear algebra needs numbers, not {}", self.name()))
    }

    pub(crate) const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The type of a complex number's parts. Any other type is its own real type.
    pub(crate) fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            _ => self,
        }
    }

    /// The distance from 1 to the next number.
    pub(crate) fn ulp(self) -> f64 {
        if self.real() == Self::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// `value` as this type, in the leading bytes of 16 aligned ones.
    pub(crate) fn encode(self, value: Complex64) -> u128 {
        match self {
            Self::F32 | Self::C32 => bytemuck::cast([value.re as f32, value.im as f32, 0.0, 0.0]),
            Self::F64 | Self::C64 => bytemuck::cast(value),
            Self::Bool | Self::Index => (value.re as u32).into(),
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

//! The type of an array's elements, as a value. It keeps the backends free of generics, so they compile once.

use super::Shape;
use crate::shared_enum;
use std::fmt;

shared_enum! {
    /// Linear algebra takes only the first four, which are the numbers.
    pub enum DType: u32 {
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
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F32 | Self::Index => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    #[inline]
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Bool | Self::Index)
    }

    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The type of a complex number's parts. Any other type is its own real type.
    #[inline]
    pub fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            _ => self,
        }
    }

    /// The distance from 1 to the next number.
    #[inline]
    pub fn ulp(self) -> f64 {
        if self.real() == Self::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// The complex type whose parts have this type.
    pub(crate) fn complex(self) -> Option<Self> {
        [Self::C32, Self::C64].into_iter().find(|complex| complex.real() == self)
    }

    /// The complex type with the precision of this type of number.
    #[inline]
    pub fn as_complex(self) -> Self {
        self.real().complex().unwrap_or(self)
    }

    /// The type's name in Rust.
    pub fn name(self) -> &'static str {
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

/// The type of a batch of matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub dtype: DType,
    pub shape: Shape,
}

impl Type {
    pub fn new(dtype: DType, shape: impl Into<Shape>) -> Self {
        Self { dtype, shape: shape.into() }
    }

    pub fn matrix_bytes(self) -> usize {
        self.shape.size() * self.dtype.size()
    }

    pub fn bytes(self) -> usize {
        self.shape.len() * self.dtype.size()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.shape, self.dtype.name())
    }
}

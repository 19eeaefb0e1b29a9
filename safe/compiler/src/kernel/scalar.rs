//! The scalars of the kernel IR, and what is computed on them.

use crate::types::{DType, Extreme};
use std::hash::{Hash, Hasher};

/// There are no complex scalars. A complex number is a pair of real ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarType {
    F32,
    F64,
    Bool,
    /// Its arithmetic wraps.
    U32,
    /// A row, a column or a count within one matrix. It is out of range only under a guard that is false.
    Coordinate,
    /// The number of a matrix or of an element within a batch.
    Offset,
}

impl ScalarType {
    /// The type of each part of an element.
    #[inline]
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::F32 | DType::C32 => Self::F32,
            DType::F64 | DType::C64 => Self::F64,
            DType::Bool => Self::Bool,
            DType::Index => Self::U32,
        }
    }

    #[inline]
    pub fn is_address(self) -> bool {
        matches!(self, Self::Coordinate | Self::Offset)
    }
}

/// A scalar that is defined once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub(super) u32);

impl Register {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a register gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Statement,
    /// The bits of an `f64`, which is converted to the register's type.
    Literal(u64),
    /// A part of one of [`Kernel::numbers`](super::Kernel::numbers).
    Number {
        index: usize,
        is_imaginary: bool,
    },
    /// One of [`Kernel::arguments`](super::Kernel::arguments).
    Argument(usize),
    /// The problem's position in the batch.
    Problem,
    /// False for the threads past the end of the batch, which repeat the last problem.
    IsInBatch,
    /// Whether this is the thread that writes what all threads of the problem have.
    IsLeader,
}

impl Origin {
    pub(super) fn literal(self) -> Option<f64> {
        if let Self::Literal(bits) = self { Some(f64::from_bits(bits)) } else { None }
    }
}

/// One element of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub re: Register,
    /// Only a complex number has one.
    pub im: Option<Register>,
}

impl Element {
    #[inline]
    pub fn parts(self) -> impl Iterator<Item = Register> {
        [self.re].into_iter().chain(self.im)
    }
}

impl From<Register> for Element {
    fn from(re: Register) -> Self {
        Self { re, im: None }
    }
}

/// An operation on scalars of one type. Only coordinates and offsets may be mixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Negate,
    Abs,
    Add,
    Subtract,
    Multiply,
    /// An integer divisor is never 0.
    Divide,
    /// For integers.
    Remainder,
    /// `a · b + c` with one rounding. No other product is ever fused with a sum.
    MultiplyAdd,
    CopySign,
    /// For coordinates and indices.
    Min,
    /// For coordinates.
    ShiftRight,
    Less,
    LessOrEqual,
    /// Whether the first operand is more extreme than the second. NaN is more extreme than any number.
    Beats(Extreme),
    Equal,
    NotEqual,
    And,
    Or,
    /// `condition ? a : b`.
    Select,
    /// A value that is converted to `U32` is within its range, or has no effect on any result.
    Convert(ScalarType),
    Call(&'static Library),
}

/// A real function that both CUDA and the host have in their libraries.
#[derive(Debug)]
pub struct Library {
    /// Its name in CUDA.
    pub name: &'static str,
    /// Roughly its instructions for one `f32` on a GPU.
    pub cost: usize,
    /// The host's versions. A function of one argument ignores the second.
    pub single: fn(f32, f32) -> f32,
    pub double: fn(f64, f64) -> f64,
}

impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Library {}

impl Hash for Library {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Primitive {
    /// Roughly its instructions on a GPU, for operands of this type.
    pub(crate) fn cost(self, operands: ScalarType) -> usize {
        let in_single_precision = match self {
            Self::Call(library) => library.cost,
            Self::Divide | Self::Remainder if operands.is_address() => 5,
            Self::Divide | Self::Remainder => 10,
            Self::Negate | Self::Abs => 0,
            Self::Beats(_) => 2,
            Self::Add | Self::Subtract | Self::Multiply | Self::MultiplyAdd | Self::CopySign | Self::Min => 1,
            Self::Less | Self::LessOrEqual | Self::Equal | Self::NotEqual | Self::And | Self::Or => 1,
            Self::Select | Self::Convert(_) | Self::ShiftRight => 1,
        };
        // Double precision needs longer polynomials, and has less help from the hardware.
        let is_longer = operands == ScalarType::F64 && (10..80).contains(&in_single_precision);
        in_single_precision * if is_longer { 3 } else { 1 }
    }
}

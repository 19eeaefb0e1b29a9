//! The kinds of reduction.

use super::DType;
use crate::shared_enum;

shared_enum! {
    /// Whether a search looks for the minimum or the maximum.
    pub enum Extreme: u32 {
        Least,
        Greatest,
    }
}

/// How a run of elements becomes one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Mean,
    SumAbs,
    MaxAbs,
    /// The root of the sum of squares.
    Hypot,
    /// NaN counts as more extreme than any number.
    Value(Extreme),
    /// The first index that has that value.
    Index(Extreme),
}

impl Fold {
    /// The type of the result, for terms of `dtype`.
    pub fn result(self, dtype: DType) -> DType {
        match self {
            Self::Sum | Self::Mean | Self::Value(_) => dtype,
            Self::SumAbs | Self::MaxAbs | Self::Hypot => dtype.real(),
            Self::Index(_) => DType::Index,
        }
    }
}

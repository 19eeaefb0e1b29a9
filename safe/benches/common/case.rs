//! One operation on one shape, and its short notation.

use super::full_batch;
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::Serialize;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Operation {
    Inverse,
    Solve,
    Lu,
    Cholesky,
    LuSolve,
    CholeskySolve,
    TriangularSolve,
    LuInverse,
    CholeskyInverse,
    Determinant,
    LogDeterminant,
    Rcond,
    Product,
    Gemm,
    Add,
    Scaled,
    Diagonal,
    Transpose,
    SumAll,
    SumRows,
    SumCols,
    MeanBatch,
    NormOne,
    NormInfinity,
    NormFrobenius,
    NormMax,
    Uniform,
    Normal,
    Qr,
    FormQ,
    ApplyQ,
    LeastSquares,
    /// Least squares with two equal rows and two equal columns.
    DeficientFit,
    Eigh,
    Eigvalsh,
    Svd,
    SingularValues,
    PseudoInverse,
    FullSvd,
    Eig,
    Eigvals,
    /// The matrices have 1-norms near 1.
    Expm,
    /// The columns are the diagonals, of which the middle one is the main one and dominates.
    Banded,
}

/// What an operation's extents mean.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    /// Square matrices of order `rows`.
    Square,
    /// Systems of order `rows`, with `cols` right-hand sides each.
    System,
    /// Results of `rows` × `cols`, whose sums have `depth` terms.
    Product,
    /// One pass over matrices of `rows` × `cols`.
    Elementwise,
    /// The same, but it only reads them.
    Reduction,
    /// Matrices of `rows` × `cols`, with `depth` right-hand sides each if the operation takes any.
    Oblong,
}

impl Operation {
    pub(crate) fn family(self) -> Family {
        use Operation::*;
        match self {
            Inverse | Lu | Cholesky | LuInverse | CholeskyInverse | Determinant | LogDeterminant | Rcond => {
                Family::Square
            }
            Eigh | Eigvalsh | Eig | Eigvals | Expm => Family::Square,
            Svd | SingularValues | PseudoInverse | FullSvd | Banded => Family::Oblong,
            Solve | LuSolve | CholeskySolve | TriangularSolve => Family::System,
            Qr | FormQ | ApplyQ | LeastSquares | DeficientFit => Family::Oblong,
            Product | Gemm => Family::Product,
            Add | Scaled | Diagonal | Transpose | Uniform | Normal => Family::Elementwise,
            SumAll | SumRows | SumCols | MeanBatch | NormOne | NormInfinity | NormFrobenius | NormMax => {
                Family::Reduction
            }
        }
    }

    pub(crate) fn has_two_operands(self) -> bool {
        matches!(self.family(), Family::System | Family::Product)
            || matches!(
                self,
                Self::Add | Self::ApplyQ | Self::LeastSquares | Self::DeficientFit | Self::Banded
            )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ElementType {
    F32,
    F64,
    C32,
    C64,
}

impl ElementType {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }
}

/// Written as in `product f64 100000x4x128x128+sb`: the batch, rows, columns and depth, of which the last
/// two default to 1. A batch of 0 fills the card. `+ta` and `+tb` read the first and the second operand as
/// an adjoint, and `+sa` and `+sb` make it one matrix for the whole batch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Case {
    pub(crate) operation: Operation,
    pub(crate) element: ElementType,
    pub(crate) batch: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) depth: usize,
    pub(crate) is_adjoint: [bool; 2],
    pub(crate) is_shared: [bool; 2],
}

const FLAGS: [&str; 4] = ["ta", "tb", "sa", "sb"];

impl Case {
    /// The shapes of the two operands as they are stored. An operation with one operand ignores the second.
    pub(crate) fn operand_shapes(self) -> [(usize, usize, usize); 2] {
        let Self { rows, cols, depth, .. } = self;
        let extents = match self.operation.family() {
            Family::Square | Family::System => [(rows, rows), (rows, cols)],
            Family::Product => [(rows, depth), (depth, cols)],
            Family::Elementwise | Family::Reduction => [(rows, cols); 2],
            Family::Oblong => [(rows, cols), (rows, depth)],
        };
        [0, 1].map(|operand| {
            let batch = if self.is_shared[operand] { 1 } else { self.batch };
            let (rows, cols) = extents[operand];
            if self.is_adjoint[operand] { (batch, cols, rows) } else { (batch, rows, cols) }
        })
    }
}

impl FromStr for Case {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let [operation, element, shape] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("{text:?} is not an operation, an element type and a shape");
        };
        let parts: Vec<_> = shape.split('+').collect();
        if let Some(unknown) = parts[1..].iter().find(|flag| !FLAGS.contains(flag)) {
            bail!("{unknown:?} is none of {FLAGS:?}");
        }
        let [adjoint_a, adjoint_b, shared_a, shared_b] = FLAGS.map(|flag| parts.contains(&flag));
        let extents = parts[0].split('x').map(str::parse).collect::<Result<Vec<usize>, _>>();
        let extents = extents.with_context(|| format!("{shape:?} is not a shape"))?;
        let [batch, rows, cols, depth] = std::array::from_fn(|at| extents.get(at).copied().unwrap_or(1));
        Ok(Self {
            operation: ValueEnum::from_str(operation, true).map_err(anyhow::Error::msg)?,
            element: ValueEnum::from_str(element, true).map_err(anyhow::Error::msg)?,
            batch: if batch == 0 { full_batch(rows) } else { batch },
            rows,
            cols,
            depth,
            is_adjoint: [adjoint_a, adjoint_b],
            is_shared: [shared_a, shared_b],
        })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for name in [self.operation.to_possible_value(), self.element.to_possible_value()].iter().flatten() {
            write!(f, "{} ", name.get_name())?;
        }
        write!(f, "{}x{}", self.batch, self.rows)?;
        match self.operation.family() {
            Family::Square => {}
            Family::Product | Family::Oblong => write!(f, "x{}x{}", self.cols, self.depth)?,
            Family::System | Family::Elementwise | Family::Reduction => write!(f, "x{}", self.cols)?,
        }
        let flags = FLAGS.iter().zip([self.is_adjoint, self.is_shared].concat());
        flags.filter(|flag| flag.1).try_for_each(|(name, _)| write!(f, "+{name}"))
    }
}

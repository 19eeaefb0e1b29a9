//! The enums, structs and constants that several kernel files use. The kernels know them as
//! `shared_types.cuh`.

use super::{Declared, Divisor, Extents, In, Matrices, Out, Scalar, Spacing, cuda_struct};
use crate::Triangle;
use crate::backend::screen::{self, BandedLimits};
use crate::backend::{
    Extreme, MOST_AMPLIFIED_ROUNDING, RightHandSides, Spectral, first_judged_squaring, most_underflow_gain,
    taylor_degree,
};
use crate::cuda::FailureFlag;
use crate::storage::Codes;
use crate::types::{Code, DType, Op, shared_enum};
use std::fmt::Debug;

shared_enum! {
    /// The entries of a square matrix that are read. The numbers are sets of flags.
    pub(crate) enum Uplo: u32 {
        Nothing = 0,
        StrictLower = 1,
        Diagonal = 2,
        Lower = 3,
        StrictUpper = 4,
        Upper = 6,
        Whole = 7,
        /// The lower triangle, and only the real part of the diagonal.
        Hermitian = 11,
    }
}

impl From<Triangle> for Uplo {
    fn from(triangle: Triangle) -> Self {
        match (triangle.is_lower(), triangle.is_unit()) {
            (true, false) => Self::Lower,
            (true, true) => Self::StrictLower,
            (false, false) => Self::Upper,
            (false, true) => Self::StrictUpper,
        }
    }
}

shared_enum! {
    /// The kind of factors that a kernel is given.
    pub(crate) enum Form: u32 {
        Lu = 0,
        Cholesky = 1,
        Triangular = 2,
    }
}

shared_enum! {
    /// Substitution goes forward through a lower triangle, and backward through an upper one.
    pub(crate) enum Direction: u32 {
        Forward = 0,
        Backward = 1,
    }
}

shared_enum! {
    /// Whether a triangle's diagonal is read, or taken to be ones.
    pub(crate) enum Diagonal: u32 {
        Stored = 0,
        Unit = 1,
    }
}

cuda_struct! {
    /// One triangle of each of a batch of square matrices, or a block on its diagonal.
    pub(crate) struct TriangleBatch {
        a: SubmatrixBatch,
        order: i32,
        op: Op,
        /// The direction of substitution, after `op` is applied.
        direction: Direction,
        diagonal: Diagonal,
    }

    /// Where a kernel reports how each matrix went.
    pub(crate) struct Outcomes {
        codes: Out<Code>,
        /// A word of host memory that any failure sets.
        failure_flag: Out<u32>,
    }

    /// The same block of each matrix of a batch.
    pub(crate) struct SubmatrixBatch {
        corner: Out<Scalar>,
        /// The leading dimension.
        pitch: usize,
        /// The elements from one matrix's corner to the next one's.
        stride: usize,
    }

    /// The solutions and right-hand sides of a batch of linear systems.
    pub(crate) struct Systems {
        x: Out<Scalar>,
        b: In<Scalar>,
        /// Zero if all systems share one `b`.
        b_stride: usize,
        cols: usize,
        /// Whether the right-hand side is the identity, so that `b` is not read.
        is_identity: bool,
    }

    /// The factors of a batch of square matrices.
    pub(crate) struct FactorBatch {
        a: In<Scalar>,
        /// LU only.
        pivots: In<i32>,
        shifts: Out<i16>,
        /// The status codes of the factorisation. The pointer is null for a triangle, and may be null for a
        /// Cholesky factor.
        codes: In<Code>,
        form: Form,
        uplo: Uplo,
        op: Op,
        /// Whether one factor serves every system.
        is_shared: bool,
        has_shifts: bool,
    }
}

/// The text of `shared_types.cuh`.
pub(super) fn header() -> String {
    let declarations = [
        Code::declaration(),
        Op::declaration(),
        Uplo::declaration(),
        Form::declaration(),
        Direction::declaration(),
        Diagonal::declaration(),
        Extreme::declaration(),
        Divisor::declaration(),
        Extents::declaration(),
        Spacing::declaration(),
        Outcomes::declaration(),
        SubmatrixBatch::declaration(),
        TriangleBatch::declaration(),
        Systems::declaration(),
        FactorBatch::declaration(),
        format!("constexpr int MOST_SWEEPS = {};\n", Spectral::MOST_SWEEPS),
        format!("constexpr int MIXED_EXPONENTS = {};\n", screen::MIXED_EXPONENTS),
        format!("constexpr float MOST_SPREAD_PER_BIT = {:?};\n", screen::MOST_SPREAD_PER_BIT),
        format!("constexpr int BALANCED_EXPONENTS = {};\n", screen::BALANCED_EXPONENTS),
        format!("constexpr int FEW_RHS = {};\n", screen::FEW_RHS),
        format!("constexpr Real SUSPECT_ERROR = {:?};\n", screen::SUSPECT_ERROR),
        format!("constexpr Real MOST_ERROR = {:?};\n", screen::MOST_ERROR),
        format!("constexpr Real CONVERGED_ERROR = {:?};\n", screen::CONVERGED_ERROR),
        format!("constexpr Real GROWTH_PER_ORDER = {:?};\n", screen::GROWTH_PER_ORDER),
        format!("constexpr int MOST_BANDED_REFINEMENTS = {};\n", BandedLimits::REFINEMENTS),
        by_precision("Real MOST_BANDED_PROBE", |dtype| BandedLimits::of(dtype).probe),
        by_precision("Real MOST_BANDED_INVERSE_PIVOT", |dtype| BandedLimits::of(dtype).inverse_pivot),
        by_precision("Real MOST_BANDED_GROWTH", |dtype| BandedLimits::of(dtype).growth),
        by_precision("int TAYLOR_DEGREE", taylor_degree),
        by_precision("int FIRST_JUDGED_SQUARING", first_judged_squaring),
        by_precision("int MOST_UNDERFLOW_GAIN", most_underflow_gain),
        format!("constexpr Real MOST_AMPLIFIED_ROUNDING = {MOST_AMPLIFIED_ROUNDING:?};\n"),
    ];
    format!("#pragma once\n#include \"scalar.cuh\"\ntypedef u64 FourWords[4];\n{}", declarations.concat())
}

fn by_precision<V: Debug>(declaration: &str, value: impl Fn(DType) -> V) -> String {
    format!("constexpr {declaration} = DOUBLE ? {:?} : {:?};\n", value(DType::F64), value(DType::F32))
}

/// Where an operation records its failures.
#[derive(Clone, Copy)]
pub(crate) struct Statuses<'a> {
    /// One [`Code`] for each matrix.
    pub(crate) codes: Matrices<'a>,
    pub(crate) failure_flag: u64,
}

impl<'a> Statuses<'a> {
    pub(crate) fn of(codes: &'a Codes) -> Self {
        Self {
            codes: Matrices::columns(&codes.span, codes.span.bytes(), 1),
            failure_flag: codes.failure_flag.as_ref().map_or(0, FailureFlag::address),
        }
    }
}

impl From<Statuses<'_>> for Outcomes {
    fn from(statuses: Statuses<'_>) -> Self {
        Self { codes: statuses.codes.into(), failure_flag: statuses.failure_flag.into() }
    }
}

impl Outcomes {
    /// For a launch that reports nothing.
    pub(crate) fn unused() -> Self {
        Self { codes: None.into(), failure_flag: None.into() }
    }
}

impl Systems {
    pub(crate) fn new(x: Matrices<'_>, b: RightHandSides<Matrices<'_>>) -> Self {
        Self {
            x: x.into(),
            b: b.stored().into(),
            b_stride: b.stored().map_or(0, Matrices::stride),
            cols: x.shape.cols,
            is_identity: matches!(b, RightHandSides::Identity),
        }
    }
}

/// What goes with the packed factors of a decomposition.
#[derive(Clone, Copy)]
pub(crate) enum Factors<'a> {
    /// With `shifts`, the factors are those of the equilibrated matrices.
    Lu {
        pivots: Matrices<'a>,
        shifts: Option<Matrices<'a>>,
    },
    Cholesky,
    Triangular(Triangle, Op),
}

impl Factors<'_> {
    /// The kind of the factors, the entries that are read, and how they are read.
    pub(crate) fn reading(self) -> (Form, Uplo, Op) {
        match self {
            Self::Lu { .. } => (Form::Lu, Uplo::Whole, Op::Plain),
            Self::Cholesky => (Form::Cholesky, Uplo::Lower, Op::Plain),
            Self::Triangular(triangle, op) => (Form::Triangular, triangle.into(), op),
        }
    }
}

impl FactorBatch {
    pub(crate) fn new(a: Matrices<'_>, factors: Factors<'_>, codes: Option<Matrices<'_>>) -> Self {
        let (form, uplo, op) = factors.reading();
        let (pivots, shifts) = match factors {
            Factors::Lu { pivots, shifts } => (Some(pivots), shifts),
            Factors::Cholesky | Factors::Triangular(..) => (None, None),
        };
        Self {
            a: a.into(),
            pivots: pivots.into(),
            shifts: shifts.into(),
            codes: codes.into(),
            form,
            uplo,
            op,
            is_shared: a.shape.batch == 1,
            has_shifts: shifts.is_some(),
        }
    }
}

//! The limits by which both backends decide whether to trust an elimination.
//!
//! Every inverse and solve passes a cheap screen, which estimates its error from the sizes of the matrix, its
//! pivots and its inverse. The few suspects are then examined with residuals in twice the precision. That
//! either confirms the result, or refuses it as singular, or shows that partial pivoting was at fault, in
//! which case the matrix is equilibrated and eliminated again with complete pivoting.

use crate::types::DType;

/// A matrix is suspect if the estimate of its relative error is above this. The true error is at most about
/// the estimate, and the estimate for a singular matrix is 1 or more.
pub(crate) const SUSPECT_ERROR: f64 = 1.0 / 16.0;

/// The largest measured error that is accepted. It lies between one correct digit and two.
pub(crate) const MOST_ERROR: f64 = 1.0 / 16.0;

/// Refinement has converged below this error. It never shrinks a component in the null space, so there is
/// none.
pub(crate) const CONVERGED_ERROR: f64 = 1.0 / 4096.0;

/// A pivot has grown if it exceeds the largest entry of its column by more than this times the order.
/// Random and orthogonal matrices stay below the order itself.
pub(crate) const GROWTH_PER_ORDER: f64 = 32.0;

/// Partial pivoting is stable for rows whose exponents are no further apart than this. That goes for the
/// greatest exponent of each row and for the mean, since one large column can make all the greatest alike.
pub(crate) const BALANCED_EXPONENTS: i32 = 4;

/// With rows whose exponents are further apart than this, a probe can overlook the errors in some columns of
/// an inverse. So the probe's tolerance halves for each further power of two in the spread, until it demands
/// three quarters of the digits.
pub(crate) const MIXED_EXPONENTS: i32 = 12;

/// Refinement cannot mend a solve from partial pivoting if the rows' exponents are further apart than this
/// times the bits of precision. The residual of a small row is then lost in the rounding of a large one's.
pub(crate) const MOST_SPREAD_PER_BIT: f64 = 1.5;

/// A suspect with at most this many right-hand sides has them all refined, without a test of whether they
/// need it.
pub(crate) const FEW_RHS: usize = 8;

/// A banded system whose rows have their largest entries near 1 is suspect beyond any of these.
pub(crate) struct BandedLimits {
    /// The largest entry of a probe's solution.
    pub(crate) probe: f64,
    pub(crate) inverse_pivot: f64,
    /// The largest entry of U.
    pub(crate) growth: f64,
}

impl BandedLimits {
    /// The most steps by which the solutions of a suspect are refined.
    pub(crate) const REFINEMENTS: usize = 8;

    /// How many probes screen a system. They are consecutive runs of one sequence. A probe misses a null
    /// vector that is all but orthogonal to it, which in single precision is a few in a million.
    #[inline(always)]
    pub(crate) fn probe_count(dtype: DType) -> usize {
        if dtype.real() == DType::F32 { 2 } else { 1 }
    }

    #[inline(always)]
    pub(crate) fn of(dtype: DType) -> Self {
        let (probe, pivot_exponent) = if dtype.real() == DType::F32 { (340.0, 12) } else { (4.5e7, 26) };
        Self { probe, inverse_pivot: f64::from(1 << pivot_exponent), growth: 64.0 }
    }
}

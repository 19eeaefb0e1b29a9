//! Householder's QR factorisation of one matrix, with faer's products for blocks of reflectors.
//!
//! faer's own factorisation skips a column whose remainder is below a threshold that grows with the number of
//! rows, which loses independent columns of a tall matrix. The reflectors are LAPACK's, as in the GPU's
//! `reflector.cuh`.

use super::product::multiply_pairwise;
use super::scalar::Scalar;
use crate::Result;
use crate::backend::cores;
use crate::storage::zeroed_vec;
use crate::types::{DType, Op};
use faer::linalg::matmul::matmul;
use faer::{Accum, Conj, MatMut, MatRef, Par};

/// The number of reflectors in a block.
const BLOCK: usize = 32;
/// With fewer reflectors or columns than this, or few rows, products do not repay their set-up.
const LEAST_BLOCKED: usize = 8;
/// The most terms that a product adds one after another. Equal terms, as in a column of ones, all round the
/// same way, so a longer run would leave a dependent column outside the cut-off.
const LEAF_TERMS: usize = 32;

/// The sum of `conj(x) y`, added pairwise, so that its error grows only with the logarithm of the length.
pub(super) fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    const LANES: usize = 8;
    if x.len() > 16 * LANES {
        let half = (x.len() / 2).next_multiple_of(LANES);
        return dot(&x[..half], &y[..half]) + dot(&x[half..], &y[half..]);
    }
    let ((x_runs, x_rest), (y_runs, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let rest = x_rest.iter().zip(y_rest).fold(T::of(0.0), |sum, (&x, &y)| sum + x.conjugated() * y);
    if x_runs.is_empty() {
        return rest;
    }
    let mut sums = [T::of(0.0); LANES];
    for (x, y) in x_runs.iter().zip(y_runs) {
        sums = std::array::from_fn(|lane| sums[lane] + x[lane].conjugated() * y[lane]);
    }
    sums.into_iter().fold(rest, |total, sum| total + sum)
}

/// Subtracts `weight` times `x` from `y`.
#[inline(always)]
pub(super) fn subtract_multiple<T: Scalar>(y: &mut [T], weight: T, x: &[T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y -= x * weight);
}

/// If a sum of squares has overflowed or lost digits, a power of two for its terms that brings it into range.
fn rescuing_factor<T: Scalar>(squares: f64) -> Option<f64> {
    let [least, most, up, down] = match T::DTYPE.real() {
        DType::F32 => [-80, 100, 88, -72],
        _ => [-900, 900, 600, -600],
    }
    .map(|exponent: i64| f64::from_bits(((1023 + exponent) as u64) << 52));
    (!(least..=most).contains(&squares)).then_some(if squares < 1.0 { up } else { down })
}

/// The Euclidean norm. It overflows only if the norm does in double precision.
pub(super) fn norm_of<T: Scalar>(x: &[T]) -> f64 {
    let squares = dot(x, x).widen().re;
    let Some(factor) = rescuing_factor::<T>(squares) else { return squares.sqrt() };
    x.iter().map(|value| (value.widen() * factor).norm_sqr()).sum::<f64>().sqrt() / factor
}

/// Turns `x` into β and the reflector's vector under it, and gives τ.
pub(super) fn make_reflector<T: Scalar>(x: &mut [T]) -> T {
    let mut squares = dot(x, x).widen().re;
    let factor = rescuing_factor::<T>(squares);
    if let Some(factor) = factor {
        x.iter_mut().for_each(|value| *value *= T::of(factor));
        squares = dot(x, x).widen().re;
    }
    if squares == 0.0 {
        return T::of(0.0);
    }
    let alpha = x[0].widen();
    // With the opposite sign to α, the difference does not cancel.
    let beta = -squares.sqrt().copysign(alpha.re);
    let head = alpha - beta;
    let scale = T::narrow(if T::DTYPE.is_complex() { head.inv() } else { head.re.recip().into() });
    x[1..].iter_mut().for_each(|value| *value *= scale);
    x[0] = T::of(beta / factor.unwrap_or(1.0));
    T::narrow(-head / beta)
}

/// Multiplies `column` by I − τ v vᴴ. The first entry of `v` is taken to be 1.
#[inline(always)]
pub(super) fn reflect<T: Scalar>(column: &mut [T], v: &[T], tau: T) {
    let weight = tau * (column[0] + dot(&v[1..], &column[1..]));
    column[0] -= weight;
    subtract_multiple(&mut column[1..], weight, &v[1..]);
}

/// Factors `a`, which has `rows` rows, in place. There is a τ for each step.
pub(super) fn factor<T: Scalar>(a: &mut [T], rows: usize, taus: &mut [T], par: Par) -> Result<()> {
    factor_from(a, rows, 0, taus, par)
}

/// As `factor`, for columns whose rows before `top` are finished.
fn factor_from<T: Scalar>(a: &mut [T], rows: usize, top: usize, taus: &mut [T], par: Par) -> Result<()> {
    // A panel is itself factored in narrower ones, and those one column at a time.
    let width = [BLOCK, LEAST_BLOCKED].into_iter().find(|&width| width < taus.len()).unwrap_or(1);
    for (first, taus) in (0..).step_by(width).zip(taus.chunks_mut(width)) {
        let (panel, trailing) = a[first * rows..].split_at_mut(taus.len() * rows);
        match taus {
            [tau] => *tau = make_reflector(&mut panel[top + first..]),
            _ => factor_from(panel, rows, top + first, taus, par)?,
        }
        Block { columns: panel, rows, top: top + first, taus }.apply(trailing, Op::Adjoint, par)?;
    }
    Ok(())
}

/// Copies the upper triangle of some factors to `r`, as far as that has rows and columns. Nothing under it is
/// written.
pub(super) fn copy_r<T: Scalar>(r: &mut [T], r_rows: usize, factors: &[T], rows: usize) {
    for (col, column) in r.chunks_exact_mut(r_rows.max(1)).enumerate() {
        let height = r_rows.min(col + 1);
        column[..height].copy_from_slice(&factors[col * rows..][..height]);
    }
}

/// The Q of some factors.
#[derive(Clone, Copy)]
pub(super) struct Q<'a, T> {
    pub(super) factors: &'a [T],
    pub(super) rows: usize,
    pub(super) taus: &'a [T],
}

impl<'a, T: Scalar> Q<'a, T> {
    fn blocks(self) -> impl DoubleEndedIterator<Item = Block<'a, T>> {
        let Self { factors, rows, taus } = self;
        let block = move |(index, taus)| Block {
            columns: &factors[index * BLOCK * rows..],
            rows,
            top: index * BLOCK,
            taus,
        };
        taus.chunks(BLOCK).enumerate().map(block)
    }

    pub(super) fn apply_adjoint(self, b: &mut [T], par: Par) -> Result<()> {
        self.blocks().try_for_each(|block| block.apply(b, Op::Adjoint, par))
    }

    pub(super) fn apply(self, b: &mut [T], par: Par) -> Result<()> {
        self.blocks().rev().try_for_each(|block| block.apply(b, Op::Plain, par))
    }

    /// Multiplies `b` by Qᴴ, and packs the first `taus.len()` rows of the result at the start of `b`. The
    /// norm of each column's other rows is added to its residual norm, in quadrature.
    pub(super) fn project(self, b: &mut [T], residuals: &mut [f64], par: Par) -> Result<()> {
        let (rows, kept) = (self.rows, self.taus.len());
        self.apply_adjoint(&mut b[..rows * residuals.len()], par)?;
        for (rhs, residual) in residuals.iter_mut().enumerate() {
            *residual = residual.hypot(norm_of(&b[rhs * rows..][kept..rows]));
            b.copy_within(rhs * rows..rhs * rows + kept, rhs * kept);
        }
        Ok(())
    }

    /// Writes the thin Q times `b` to `x`. There is at least one reflector.
    pub(super) fn apply_thin(self, x: &mut [T], b: &[T], par: Par) -> Result<()> {
        for (column, top) in x.chunks_exact_mut(self.rows).zip(b.chunks_exact(self.taus.len())) {
            column[..top.len()].copy_from_slice(top);
            column[top.len()..].fill(T::of(0.0));
        }
        self.apply(x, par)
    }

    /// Multiplies a diagonal `b` by Q. Each block skips the columns to its left, which are still zero in its
    /// rows.
    pub(super) fn apply_to_diagonal(self, b: &mut [T], par: Par) -> Result<()> {
        self.blocks().rev().try_for_each(|block| block.apply(&mut b[block.top * self.rows..], Op::Plain, par))
    }
}

/// Neighbouring reflectors, the first of which starts in row `top` of its column.
#[derive(Clone, Copy)]
struct Block<'a, T> {
    columns: &'a [T],
    rows: usize,
    top: usize,
    taus: &'a [T],
}

impl<T: Scalar> Block<'_, T> {
    /// The reflectors in the order in which `op` applies them, each with its τ.
    fn steps(self, op: Op) -> impl Iterator<Item = (usize, T)> {
        let count = self.taus.len();
        (0..count).map(move |step| match op {
            Op::Plain => (count - 1 - step, self.taus[count - 1 - step]),
            _ => (step, self.taus[step].conjugated()),
        })
    }

    #[inline(always)]
    fn apply(self, b: &mut [T], op: Op, par: Par) -> Result<()> {
        let Self { columns, rows, top, taus } = self;
        if taus.len() >= LEAST_BLOCKED && b.len() >= LEAST_BLOCKED * rows && rows - top >= 4 * LEAST_BLOCKED {
            return self.apply_together(b, op, par);
        }
        for column in b.chunks_exact_mut(rows) {
            for (k, tau) in self.steps(op) {
                reflect(&mut column[top + k..], &columns[k * rows..][top + k..rows], tau);
            }
        }
        Ok(())
    }

    /// Applies the block with matrix products. The weights of each reflector are its row of Vᴴ `b`, corrected
    /// through Vᴴ V for the reflectors that are applied before it.
    #[inline(never)]
    fn apply_together(self, b: &mut [T], op: Op, par: Par) -> Result<()> {
        let Self { columns, rows, top, taus } = self;
        let (height, width, cols) = (rows - top, taus.len(), b.len() / rows);
        let mut v = zeroed_vec::<T>(height * width)?;
        for (k, vector) in v.chunks_exact_mut(height).enumerate() {
            vector[k] = T::of(1.0);
            vector[k + 1..].copy_from_slice(&columns[k * rows..][top + k + 1..rows]);
        }
        let v = MatRef::from_column_major_slice(&v, height, width);

        // The products are transposed, so that the weights of one reflector are contiguous.
        let mut overlaps = zeroed_vec::<T>(width * width)?;
        multiply_pairwise(&mut overlaps, v.transpose(), (v, Conj::Yes), LEAF_TERMS, par)?;
        let update = |b: &mut [T], par: Par| {
            let cols = b.len() / rows;
            let b = MatMut::from_column_major_slice_mut(b, rows, cols).subrows_mut(top, height);
            let mut weights = zeroed_vec::<T>(cols * width)?;
            multiply_pairwise(&mut weights, b.as_ref().transpose(), (v, Conj::Yes), LEAF_TERMS, par)?;
            for (step, (k, tau)) in self.steps(op).enumerate() {
                for (earlier, _) in self.steps(op).take(step) {
                    let runs = [k, earlier].map(|reflector| reflector * cols..(reflector + 1) * cols);
                    if let Ok([own, others]) = weights.get_disjoint_mut(runs) {
                        subtract_multiple(own, overlaps[k * width + earlier], others);
                    }
                }
                weights[k * cols..][..cols].iter_mut().for_each(|weight| *weight *= tau);
            }
            let weights = MatRef::from_column_major_slice(&weights, cols, width).transpose();
            matmul(b, Accum::Add, v, weights, T::of(-1.0), par);
            Ok(())
        };
        if height * width * cols < 1 << 20 {
            return update(b, Par::Seq);
        }
        // Many columns are split among the threads. With few columns, each product runs in parallel instead.
        match cols.div_ceil(par.degree()) {
            part @ BLOCK.. => cores::try_for_each(b.chunks_mut(part * rows), |b| update(b, Par::Seq)),
            _ => update(b, par),
        }
    }
}

//! The Schur form of a general matrix whose largest entry is about 1: Householder's reduction to Hessenberg
//! form, and then Francis's QR steps with two shifts. A real matrix keeps a 2×2 block for each pair of
//! complex eigenvalues. The GPU has the same in `schur.cuh`.

use super::square::Square;
use crate::Complex64;
use crate::backend::cpu::scalar::Scalar;
use std::ops::Range;

const ULP: f64 = f64::EPSILON;
/// The steps for one eigenvalue: until a coupling is compared with the whole matrix, and in all.
const PATIENT_STEPS: usize = 30;
const MOST_STEPS: usize = 300;
const STEPS_FOR_EXCEPTION: usize = 10;
/// A number below this is too small to divide by.
const LEAST_SIZE: f64 = 1e-135;

/// Makes `t` its own Schur form, and writes any `z` and the eigenvalues. Of a pair, the one with the negative
/// imaginary part comes first. Gives whether they have converged.
pub(super) fn decompose<W: Scalar>(
    t: &mut Square<W>,
    mut z: Option<&mut Square<W>>,
    values: &mut [Complex64],
) -> bool {
    if let Some(z) = z.as_deref_mut() {
        z.entries.fill(W::of(0.0));
        (0..z.n).for_each(|k| z[(k, k)] = W::of(1.0));
    }
    let mut schur = Schur { block: 0..t.n, t, z };
    schur.make_hessenberg();
    schur.iterate(values)
}

/// Replaces `x` by the vector v of the reflector I − τ v vᴴ whose adjoint takes it to β e₁, and gives τ and
/// β.
#[inline(always)]
fn make_reflector<W: Scalar>(x: &mut [W]) -> [W; 2] {
    let size: f64 = x.iter().map(|entry| entry.size()).sum();
    if size < f64::MIN_POSITIVE / ULP {
        return [W::of(0.0); 2];
    }
    let inverse = size.recip();
    let alpha = x[0].widen() * inverse;
    let norm =
        x.iter().map(|entry| (entry.widen() * inverse).norm_sqr()).sum::<f64>().sqrt().copysign(alpha.re);
    let head = alpha + norm;
    let scale = W::narrow(head.conj() * (inverse / head.norm_sqr()));
    x.iter_mut().for_each(|entry| *entry *= scale);
    x[0] = W::of(1.0);
    [W::narrow(head / norm), W::of(-norm * size)]
}

/// y becomes y − τ v (vᴴ y).
#[inline(always)]
fn reflect_column<W: Scalar>(y: &mut [W], tau: W, v: &[W]) {
    let weight = tau * y.iter().zip(v).fold(W::of(0.0), |sum, (&y, v)| sum + v.conjugated() * y);
    y.iter_mut().zip(v).for_each(|(y, &v)| *y -= v * weight);
}

/// Multiplies some `rows` of N columns from `first` on by a reflector from the right.
#[inline(always)]
fn reflect_rows<W: Scalar, const N: usize>(
    matrix: &mut Square<W>,
    rows: Range<usize>,
    first: usize,
    tau: W,
    v: [W; N],
) {
    let mut columns = matrix.columns_mut(first);
    let mut columns: [&mut [W]; N] =
        std::array::from_fn(|_| columns.next().map_or(&mut [][..], |column| &mut column[rows.clone()]));
    let v = v.map(W::conjugated);
    for row in 0..rows.len() {
        let mut y: [W; N] = std::array::from_fn(|at| columns[at][row]);
        reflect_column(&mut y, tau, &v);
        columns.iter_mut().zip(y).for_each(|(column, entry)| column[row] = entry);
    }
}

struct Schur<'a, W> {
    t: &'a mut Square<W>,
    /// Without Z, nothing of T is updated outside the block.
    z: Option<&'a mut Square<W>>,
    /// The rows of the unreduced block that is being worked on.
    block: Range<usize>,
}

impl<W: Scalar> Schur<'_, W> {
    fn make_hessenberg(&mut self) {
        let (n, zero) = (self.t.n, W::of(0.0));
        let (mut v, mut weights) = (Vec::new(), vec![zero; n]);
        for first in 1..n.saturating_sub(1) {
            let x = &mut self.t.entries[(first - 1) * n..first * n][first..];
            if x[1..].iter().all(|&entry| entry == zero) {
                continue;
            }
            x.clone_into(&mut v);
            let [tau, beta] = make_reflector(&mut v);
            x.fill(zero);
            x[0] = beta;
            self.t
                .columns_mut(first)
                .for_each(|column| reflect_column(&mut column[first..], tau.conjugated(), &v));
            for matrix in std::iter::once(&mut *self.t).chain(self.z.as_deref_mut()) {
                weights.fill(zero);
                for (column, &of_v) in matrix.columns_mut(first).zip(&v) {
                    weights.iter_mut().zip(column).for_each(|(weight, entry)| *weight += *entry * of_v);
                }
                for (column, of_v) in matrix.columns_mut(first).zip(&v) {
                    let factor = tau * of_v.conjugated();
                    column.iter_mut().zip(&weights).for_each(|(entry, &weight)| *entry -= weight * factor);
                }
            }
        }
    }

    fn iterate(&mut self, values: &mut [Complex64]) -> bool {
        let mut steps = 1;
        while self.block.end > 0 && steps <= MOST_STEPS {
            self.find_block(steps);
            let (top, bottom) = (self.block.start, self.block.end - 1);
            if self.block.len() > 2 {
                self.sweep(steps);
                steps += 1;
                continue;
            }
            if top == bottom {
                values[top] = self.t[(top, top)].widen();
            } else {
                values[top..=bottom].copy_from_slice(&self.split());
            }
            (self.block.end, steps) = (top, 1);
        }
        self.block.end == 0
    }

    /// Moves the start of the block up to the first negligible coupling.
    fn find_block(&mut self, steps: usize) {
        let (t, least) = (&*self.t, if steps < PATIENT_STEPS { ULP * ULP } else { ULP });
        let is_negligible = |&row: &usize| {
            t[(row, row - 1)].size()
                <= (ULP / 2.0 * (t[(row - 1, row - 1)].size() + t[(row, row)].size())).max(least)
        };
        let top = (1..self.block.end).rfind(is_negligible);
        top.into_iter().for_each(|top| self.t[(top, top - 1)] = W::of(0.0));
        self.block.start = top.unwrap_or(0);
    }

    /// The eigenvalues of the block's last 2×2 corner, less its last entry. The second is the nearer to that.
    fn corner_offsets(&self) -> [Complex64; 2] {
        let last = self.block.end - 1;
        let [a, b, c, d] = [(last - 1, last - 1), (last - 1, last), (last, last - 1), (last, last)]
            .map(|at| self.t[at].widen());
        let unit = ((a - d) / 2.0).l1_norm() + b.l1_norm().sqrt() * c.l1_norm().sqrt();
        let unit = if unit > LEAST_SIZE { unit } else { 1.0 };
        let (half_gap, product) = ((a - d) / (2.0 * unit), (b / unit) * (c / unit));
        let square = half_gap * half_gap + product;
        // The root's larger part comes first, and the other from that, so that nothing cancels.
        let large = ((square.norm_sqr().sqrt() + square.re.abs()) / 2.0).sqrt();
        let small = if large > 0.0 { square.im / (2.0 * large) } else { 0.0 };
        let root = if square.re >= 0.0 { Complex64::new(large, small) } else { Complex64::new(small, large) };
        let far = if (half_gap.conj() * root).re < 0.0 { half_gap - root } else { half_gap + root };
        let near = if !W::DTYPE.is_complex() && far.im != 0.0 {
            far.conj()
        } else if far.l1_norm() > LEAST_SIZE {
            -product / far
        } else {
            far
        };
        [far * unit, near * unit]
    }

    /// Gives the eigenvalues of a 2×2 block, and makes it triangular unless they are a real matrix's pair.
    fn split(&mut self) -> [Complex64; 2] {
        let (top, offsets) = (self.block.start, self.corner_offsets());
        let values = offsets.map(|offset| self.t[(top + 1, top + 1)].widen() + offset);
        if !W::DTYPE.is_complex() && offsets[0].im != 0.0 {
            return [-1.0, 1.0].map(|sign| Complex64::new(values[0].re, sign * offsets[0].im.abs()));
        }
        // This is an eigenvector of the block.
        self.reflect(top, [W::narrow(offsets[0]), self.t[(top + 1, top)]]);
        self.t[(top, top)] = W::narrow(values[0]);
        self.t[(top + 1, top + 1)] = W::narrow(values[1]);
        values
    }

    /// The two shifts, less the block's last entry.
    fn shifts(&self, steps: usize) -> [Complex64; 2] {
        let (last, [far, near]) = (self.block.end - 1, self.corner_offsets());
        if steps.is_multiple_of(STEPS_FOR_EXCEPTION) {
            // Where the usual shifts stall, as on a cyclic shift, LAPACK's exceptional ones break the
            // symmetry.
            let shift = Complex64::new(0.75, 0.6614)
                * (self.t[(last, last - 1)].size() + self.t[(last - 1, last - 2)].size());
            return [shift, if W::DTYPE.is_complex() { shift } else { shift.conj() }];
        }
        // Two shifts may each cancel the other's progress, if they lie symmetrically among the eigenvalues.
        let takes_one_twice =
            if W::DTYPE.is_complex() { steps > STEPS_FOR_EXCEPTION / 2 } else { far.im == 0.0 };
        [if takes_one_twice { near } else { far }, near]
    }

    fn sweep(&mut self, steps: usize) {
        let (top, last, [first, second]) = (self.block.start, self.block.end - 1, self.shifts(steps));
        let [corner, next] = [top, top + 1].map(|k| (self.t[(k, k)] - self.t[(last, last)]).widen());
        let inverse = 1.0 / ((corner - second).l1_norm() + self.t[(top + 1, top)].size());
        let coupling = self.t[(top + 1, top)] * W::of(inverse);
        // This is the start of the first column of (T − s₁ I) (T − s₂ I), up to a factor.
        let column = [
            W::narrow((corner - first) * ((corner - second) * inverse)) + coupling * self.t[(top, top + 1)],
            coupling * W::narrow((corner - first) + (next - second)),
            coupling * self.t[(top + 2, top + 1)],
        ];
        self.reflect(top, column);
        (top + 1..last - 1).for_each(|k| self.chase::<3>(k));
        self.chase::<2>(last - 1);
    }

    /// Moves the bulge out of the column before `k`.
    fn chase<const N: usize>(&mut self, k: usize) {
        let bulge: [W; N] =
            std::array::from_fn(|at| std::mem::replace(&mut self.t[(k + at, k - 1)], W::of(0.0)));
        self.t[(k, k - 1)] = self.reflect(k, bulge);
    }

    /// Applies the reflector that takes `x` to β e₁ in the rows and columns from `k` on, and gives β.
    fn reflect<const N: usize>(&mut self, k: usize, mut x: [W; N]) -> W {
        let [tau, beta] = make_reflector(&mut x);
        let updated = if self.z.is_some() { 0..self.t.n } else { self.block.clone() };
        let columns = self.t.columns_mut(k).take(updated.end - k);
        columns.for_each(|column| reflect_column(&mut column[k..k + N], tau.conjugated(), &x));
        reflect_rows(self.t, updated.start..(k + 4).min(self.block.end), k, tau, x);
        self.z.iter_mut().for_each(|z| reflect_rows(z, updated.clone(), k, tau, x));
        beta
    }
}

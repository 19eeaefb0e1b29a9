//! Eigenvalues and eigenvectors of one large general matrix by faer's methods.

use super::square::Square;
use crate::backend::cpu::scalar::Scalar;
use crate::storage::zeroed_vec;
use crate::{Complex64, Error, Result};
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::{MatMut, MatRef, Par};

/// The types in double precision.
pub(super) trait Precise: Scalar {
    /// Writes the values, and any vectors at any length. Of a real matrix's pair, the value with the negative
    /// imaginary part comes first. faer does not say if it has not converged, but then leaves a value NaN.
    fn decompose(
        a: &Square<Self>,
        values: &mut [Complex64],
        vectors: Option<&mut Square<Complex64>>,
        par: Par,
    ) -> Result<()>;
}

fn stack_for<W: Scalar>(n: usize, has_vectors: bool, par: Par) -> Result<MemBuffer> {
    let right = if has_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let need = evd::evd_scratch::<W>(n, ComputeEigenvectors::No, right, par, Default::default());
    MemBuffer::try_new(need).map_err(|_| Error::host_is_full(need.size_bytes()))
}

fn writable<W>(square: &mut Square<W>) -> MatMut<'_, W> {
    MatMut::from_column_major_slice_mut(&mut square.entries, square.n, square.n)
}

impl Precise for Complex64 {
    fn decompose(
        a: &Square<Self>,
        values: &mut [Complex64],
        vectors: Option<&mut Square<Complex64>>,
        par: Par,
    ) -> Result<()> {
        let mut stack = stack_for::<Self>(a.n, vectors.is_some(), par)?;
        let a = MatRef::from_column_major_slice(&a.entries, a.n, a.n);
        values.fill(Self::not_a_number());
        // Its only error is for a matrix that is not finite.
        _ = evd::evd_cplx(
            a,
            DiagMut::from_slice_mut(values),
            None,
            vectors.map(writable),
            par,
            MemStack::new(&mut stack),
            Default::default(),
        );
        Ok(())
    }
}

impl Precise for f64 {
    fn decompose(
        a: &Square<Self>,
        values: &mut [Complex64],
        vectors: Option<&mut Square<Complex64>>,
        par: Par,
    ) -> Result<()> {
        let (n, mut stack) = (a.n, stack_for::<Self>(a.n, vectors.is_some(), par)?);
        let mut packed = vectors.as_ref().map(|_| Square::zeros(n)).transpose()?;
        let mut parts = zeroed_vec(2 * n)?;
        parts.fill(f64::NAN);
        let (re, im) = parts.split_at_mut(n);
        let (a, out) = (MatRef::from_column_major_slice(&a.entries, n, n), packed.as_mut().map(writable));
        let [out_re, out_im] = [&mut *re, &mut *im].map(DiagMut::from_slice_mut);
        // As above.
        _ = evd::evd_real(a, out_re, out_im, None, out, par, MemStack::new(&mut stack), Default::default());

        let mut unpacking = vectors.zip(packed);
        let mut first = 0;
        while first < n {
            // A pair's columns have the real and imaginary parts of its first value's vector.
            let signs: &[f64] = if im[first] != 0.0 && first + 1 < n { &[-1.0, 1.0] } else { &[0.0] };
            for (k, &sign) in (first..).zip(signs) {
                values[k] = Complex64::new(re[first], sign * im[first].abs());
                let Some((vectors, packed)) = &mut unpacking else { continue };
                for row in 0..n {
                    let imaginary = sign * im[first].signum() * packed[(row, first + signs.len() - 1)];
                    vectors[(row, k)] = Complex64::new(packed[(row, first)], imaginary);
                }
            }
            first += signs.len();
        }
        Ok(())
    }
}

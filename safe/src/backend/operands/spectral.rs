//! The operands of eigendecompositions and the SVD.

use crate::storage::Array;

/// Which values of a matrix are wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spectral {
    /// The eigenvalues of a Hermitian matrix, from its lower triangle, in ascending order.
    Eigen,
    /// The singular values, in descending order.
    Singular,
}

impl Spectral {
    /// The largest test ratio that is accepted where a method's results are checked. The ratios are in
    /// docs/reference/accuracy.md.
    pub(crate) const MOST_RATIO: f64 = 30.0;
    /// The sweep limit for each of the two attempts of Jacobi's method on a GPU. A random matrix takes about
    /// 10, and a large, ill-conditioned one up to 50.
    pub(crate) const MOST_SWEEPS: usize = 60;
}

/// Eigenvalues or singular values, with the vectors that are wanted. An SVD has both factors or neither.
#[derive(Clone, Copy)]
pub(crate) struct Spectrum<A> {
    /// A real column for each matrix.
    pub(crate) values: A,
    /// U, or V if the matrix is wide.
    pub(crate) tall: Option<A>,
    /// The other factor, or the eigenvectors. The leading entry of each of its columns is real and positive.
    pub(crate) square: Option<A>,
}

/// The factors of an SVD in the order of [`Spectrum`].
pub(crate) fn tall_and_square<'a>(u: &'a mut Array, v: &'a mut Array) -> [Option<&'a mut Array>; 2] {
    if u.shape.rows >= v.shape.rows { [u, v] } else { [v, u] }.map(Some)
}

impl<A> Spectrum<A> {
    pub(crate) fn map<B>(self, convert: impl Fn(A) -> B) -> Spectrum<B> {
        Spectrum {
            values: convert(self.values),
            tall: self.tall.map(&convert),
            square: self.square.map(&convert),
        }
    }
}

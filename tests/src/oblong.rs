//! Seeded test matrices of any shape and rank, with their singular value decompositions.

use crate::host::{Host, Number, adjoint, product, rounded, scaled};
use crate::samples::Samples;
use crate::spectra::Named;

/// One kind of matrix.
pub struct Sample {
    pub name: String,
    pub a: Host,
    /// The power of two that the matrix was multiplied by.
    pub scale: f64,
    /// The rank and the pseudo-inverse of the unscaled matrix, if rounding leaves no doubt about them.
    pub known: Option<(usize, Host)>,
}

impl Samples {
    pub fn orthonormal<T: Number>(&mut self, rows: usize, cols: usize) -> Host {
        self.random::<T>(rows, cols).qr().compute_thin_Q()
    }

    /// Every kind of matrix, and some again with squares that overflow and that underflow.
    pub fn oblong<T: Number>(&mut self, rows: usize, cols: usize) -> Vec<Sample> {
        let order = rows.min(cols);
        let dense = [self.orthonormal::<T>(rows, order), self.orthonormal::<T>(cols, order)];
        Self::of_every_spectrum::<T>(dense)
    }

    /// The same kinds as Hermitian matrices. They are positive semi-definite, and then come again with mixed signs.
    pub fn hermitian<T: Number>(&mut self, n: usize) -> Vec<Named> {
        let vectors = self.orthonormal::<T>(n, n);
        let signed = Host::from_fn(n, n, |row, col| vectors[(row, col)] * [-1.0, 1.0, 1.0][col % 3]);
        let definite = Self::of_every_spectrum::<T>([vectors.clone(), vectors.clone()]);
        let indefinite =
            Self::of_every_spectrum::<T>([signed, vectors]).into_iter().filter(|kind| kind.scale == 1.0);
        let indefinite =
            indefinite.map(|kind| Sample { name: format!("{} with mixed signs", kind.name), ..kind });
        let symmetric = |a: Host| rounded::<T>(&scaled(&(adjoint(&a) + a), 0.5));
        definite.into_iter().chain(indefinite).map(|kind| (kind.name, symmetric(kind.a))).collect()
    }

    /// `dense` has the left and the right singular vectors of the dense kinds.
    fn of_every_spectrum<T: Number>(dense: [Host; 2]) -> Vec<Sample> {
        let ((rows, order), cols) = (dense[0].shape(), dense[1].nrows());
        let axes = [Host::identity(rows, order), Host::identity(cols, order)];
        let share = |k: usize| k as f64 / (order - 1).max(1) as f64;
        type Spectrum<'a> = &'a dyn Fn(usize) -> f64;
        let kinds: [(&str, _, Spectrum<'_>); 9] = [
            ("even", &dense, &|k| 1.0 - 0.75 * share(k)),
            ("half the rank", &dense, &|k| if 2 * k < order { 1.0 - 0.75 * share(k) } else { 0.0 }),
            ("geometric", &dense, &|k| (2.0 * T::EPS).powf(share(k))),
            ("zero", &axes, &|_| 0.0),
            ("identity", &axes, &|_| 1.0),
            ("diagonal", &axes, &|k| [-0.5, 0.0, 1.0][k % 3]),
            ("rank one", &dense, &|k| f64::from(k == 0)),
            ("clustered", &dense, &|k| 1.0 + 2.0 * T::EPS * (k % 4) as f64),
            ("repeated", &dense, &|k| [1.0, 0.5][k % 2]),
        ];

        let far = 2f64.powi(if T::EPS > 1e-10 { 80 } else { 600 });
        let mut all = Vec::new();
        for (index, (name, [u, v], value)) in kinds.into_iter().enumerate() {
            let weighted = |u: &Host, weight: &dyn Fn(f64) -> f64| {
                Host::from_fn(u.nrows(), order, |row, k| u[(row, k)] * weight(value(k)))
            };
            let a = product(&weighted(u, &|value| value), &adjoint(v));
            let inverse =
                product(&weighted(v, &|value| if value == 0.0 { 0.0 } else { 1.0 / value }), &adjoint(u));
            let rank = (0..order).filter(|&k| value(k) != 0.0).count();
            let known = (name != "geometric").then_some((rank, inverse));
            for scale in [1.0, far, 1.0 / far].into_iter().take(if index < 3 { 3 } else { 1 }) {
                let (name, a) = (format!("{name} times {scale:.0e}"), rounded::<T>(&scaled(&a, scale)));
                all.push(Sample { name, a, scale, known: known.clone() });
            }
        }
        all
    }
}

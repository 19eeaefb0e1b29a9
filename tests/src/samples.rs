//! Seeded test matrices, in the manner of LAPACK's.

use crate::host::{Host, Number, adjoint, product, rounded, scaled};
use cusafe::{Complex64, PhiloxRng, Reason};
use rand_core::Rng;
use std::f64::consts::TAU;

/// Ones on the diagonal and in the last column, and −`below` under the diagonal.
///
/// With a `below` of 1 this is Wilkinson's matrix, whose last column doubles at each step. Just above 1,
/// that happens only if the pivot search takes the diagonal for as large as the entries under it.
pub fn growth_matrix(n: usize, below: f64) -> Host {
    Host::from_fn(n, n, |row, col| {
        if row > col { -below } else { f64::from(row == col || col == n - 1) }.into()
    })
}

pub struct Samples(PhiloxRng);

impl Samples {
    pub fn new(seed: usize) -> Self {
        Self(PhiloxRng::new(seed as u64, 0, 0))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.next_u64() as usize % end
    }

    fn number<T: Number>(&mut self) -> Complex64 {
        let [re, im] = [(); 2].map(|()| self.0.next_u64() as i64 as f64 / i64::MAX as f64);
        T::of(Complex64::new(re, im)).wide()
    }

    pub fn random<T: Number>(&mut self, rows: usize, cols: usize) -> Host {
        Host::from_fn(rows, cols, |_, _| self.number::<T>())
    }

    pub fn batch<T: Number>(&mut self, (batch, rows, cols): (usize, usize, usize)) -> Vec<Host> {
        (0..batch).map(|_| self.random::<T>(rows, cols)).collect()
    }

    /// Well conditioned, and so is each of its triangles.
    pub fn dominant<T: Number>(&mut self, n: usize) -> Host {
        rounded::<T>(&(scaled(&self.random::<T>(n, n), 0.5 / n as f64) + Host::identity(n, n)))
    }

    /// The Hartley transform with random phases, then a few random reflections: dense, in n² steps.
    pub fn unitary<T: Number>(&mut self, n: usize) -> Host {
        let phases: Vec<_> =
            (0..n).map(|_| self.number::<T>()).map(|z| z / z.norm() / (n as f64).sqrt()).collect();
        let waves: Vec<_> =
            (0..n).map(|step| TAU * step as f64 / n as f64).map(|angle| angle.cos() + angle.sin()).collect();
        (0..3).fold(Host::from_fn(n, n, |row, col| phases[row] * waves[row * col % n]), |q, _| {
            let v = self.random::<T>(n, 1);
            &q - product(&scaled(&v, 2.0 / product(&adjoint(&v), &v)[(0, 0)].re), &product(&adjoint(&v), &q))
        })
    }

    /// Condition 2, √(0.1/eps) and 0.1/eps in three spreads, and condition 2 near underflow and overflow.
    fn conditioned<T: Number>(u: &Host, v: &Host) -> Vec<(String, Host)> {
        let n = u.nrows();
        let with = |value: &dyn Fn(usize) -> f64| {
            product(&Host::from_fn(n, n, |row, col| u[(row, col)] * value(col)), v)
        };
        let mut all = Vec::new();
        for condition in [2.0, (0.1 / T::EPS).sqrt(), 0.1 / T::EPS] {
            all.push((
                format!("geometric, {condition:.0e}"),
                with(&|k| condition.powf(-(k as f64) / (n - 1).max(1) as f64)),
            ));
            all.push((
                format!("one small, {condition:.0e}"),
                with(&|k| if k == n - 1 { 1.0 / condition } else { 1.0 }),
            ));
            all.push((
                format!("one large, {condition:.0e}"),
                with(&|k| if k == 0 { 1.0 } else { 1.0 / condition }),
            ));
        }
        let tiny = 0.125 * T::LEAST_NORMAL / T::EPS;
        all.extend(
            [("near underflow", tiny), ("near overflow", 1.0 / tiny)]
                .map(|(name, scale)| (name.to_owned(), scaled(&all[0].1, scale))),
        );
        all
    }

    /// Whether an inverse or a solve of the kind with this name meets LAPACK's ratio. At the greatest condition, an
    /// elimination may have no correct digit, so that may be refused instead.
    pub fn accepts<T: Number>(name: &str, ratio: Result<f64, Reason>) -> bool {
        match ratio {
            Ok(ratio) => ratio < crate::accuracy::LIMIT,
            Err(reason) => reason == Reason::Singular && name.ends_with(&format!(", {:.0e}", 0.1 / T::EPS)),
        }
    }

    /// Every kind of invertible matrix, with its name.
    pub fn invertible<T: Number>(&mut self, n: usize) -> Vec<(String, Host)> {
        let mut all = Self::conditioned::<T>(&self.unitary::<T>(n), &self.unitary::<T>(n));
        let (dominant, random) = (self.dominant::<T>(n), self.random::<T>(n, n));
        let masked = |a: &Host, keep: fn(usize, usize) -> bool| {
            Host::from_fn(n, n, |row, col| a[(row, col)] * f64::from(keep(row, col)))
        };
        all.push(("diagonal".into(), masked(&dominant, |row, col| row == col)));
        all.push(("lower".into(), masked(&dominant, |row, col| row >= col)));
        all.push(("upper".into(), masked(&dominant, |row, col| row <= col)));
        all.extend((n > 1).then(|| ("zero diagonal".into(), masked(&random, |row, col| row != col))));
        all.push(("growth by near-ties".into(), growth_matrix(n, 1.0001)));
        all.push(("growth by last bits".into(), growth_matrix(n, 1.0 + 2.0 * T::EPS)));
        all.push(("random".into(), random));
        all.into_iter().map(|(name, a)| (name, rounded::<T>(&a))).collect()
    }

    /// Every kind of positive definite matrix, with its name.
    pub fn definite<T: Number>(&mut self, n: usize) -> Vec<(String, Host)> {
        let u = self.unitary::<T>(n);
        let mut all = Self::conditioned::<T>(&u, &adjoint(&u));
        all.push((
            "diagonal".into(),
            Host::from_fn(n, n, |row, col| if row == col { 1.0 + row as f64 } else { 0.0 }.into()),
        ));
        all.into_iter().map(|(name, a)| (name, rounded::<T>(&scaled(&(&a + adjoint(&a)), 0.5)))).collect()
    }

    /// A zero column first, in the middle and last.
    pub fn singular<T: Number>(&mut self, n: usize) -> Vec<Host> {
        let with_zero = |zero| Host::from_fn(n, n, |_, col| self.number::<T>() * f64::from(col != zero));
        [0, n / 2, n - 1].map(with_zero).into()
    }
}

//! The operands of a case, and the calls that it times.

use super::case::{Case, ElementType, Operation};
use super::{Number, seeded};
use anyhow::Result;
use cusafe::{
    Axis, Cholesky, Complex32, Complex64, Device, Generator, Lu, Matrix, Norm, Operand, Qr, Status, Triangle,
};

/// A case with its operands on a device, whatever its element type.
pub(crate) trait Work {
    /// Does the operation through the public API, and reads its status.
    fn run(&mut self) -> Result<()>;

    /// Some evenly spread elements of the result, in parts, on which every route should agree.
    fn sample(&mut self) -> Result<Vec<f64>>;
}

pub(crate) fn prepare(device: &Device, case: Case) -> Result<Box<dyn Work>> {
    Ok(match case.element {
        ElementType::F32 => Box::new(Operands::<f32>::new(device, case)?),
        ElementType::F64 => Box::new(Operands::<f64>::new(device, case)?),
        ElementType::C32 => Box::new(Operands::<Complex32>::new(device, case)?),
        ElementType::C64 => Box::new(Operands::<Complex64>::new(device, case)?),
    })
}

/// Whether two samples are the same result. Random matrices can be ill-conditioned, so this only catches
/// a wrong answer, and leaves accuracy to the tests.
pub(crate) fn agree(ours: &[f64], theirs: &[f64]) -> bool {
    // Some parts are zero but for rounding, such as the imaginary ones on a Hermitian diagonal.
    let noise =
        1e-6 * theirs.iter().map(|part| part.abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
    let is_close = |&(a, b): &(&f64, &f64)| {
        a == b || (a - b).abs() <= noise + 0.1 * a.abs().max(b.abs()) || (a.is_nan() && b.is_nan())
    };
    ours.len() == theirs.len() && 10 * ours.iter().zip(theirs).filter(is_close).count() >= 9 * ours.len()
}

enum Factors<T> {
    None,
    Lu(Lu<T>),
    Cholesky(Cholesky<T>),
    Qr(Qr<T>),
}

enum Outcome<T: Number> {
    Elements(Matrix<T>),
    Reals(Matrix<T::Real>),
    Complexes(Matrix<T::Complex>),
    OnHost(Vec<T::Real>),
    Factored(Factors<T>),
    /// The result is in the operands' `out`.
    Written,
}

struct Operands<T> {
    case: Case,
    a: Matrix<T>,
    b: Matrix<T>,
    /// For the operations that write to an existing matrix.
    out: Matrix<T>,
    /// For the operations that start from factors.
    factors: Factors<T>,
}

fn read<T>((result, status): (T, Status)) -> Result<T> {
    // Among millions of random matrices in single precision, one may be singular.
    status.failures()?;
    Ok(result)
}

impl<T: Number> Operands<T> {
    fn new(device: &Device, case: Case) -> Result<Self> {
        use Operation::*;
        let [a_shape, b_shape] = case.operand_shapes();
        let mut a = seeded::<T>(device, a_shape, 1)?;
        if matches!(case.operation, Cholesky | CholeskySolve | CholeskyInverse) {
            a = a.add(&a.adjoint().to_matrix()?)?;
        }
        if matches!(case.operation, Cholesky | CholeskySolve | CholeskyInverse | TriangularSolve) {
            a.add_to_diagonal(T::of(2.0 * case.rows as f32 + 20.0))?;
        }
        if case.operation == DeficientFit {
            let distinct = a.block(1.., 1..)?;
            let taller = Matrix::concat(Axis::Rows, &[&distinct, &distinct.block(..1, ..)?])?;
            a = Matrix::concat(Axis::Cols, &[&taller, &taller.block(.., ..1)?])?;
        }
        if case.operation == Expm {
            a = a.scaled(T::of(1.0 / case.rows as f32))?;
        }
        if case.operation == Banded {
            let (middle, weight) = (case.cols as u32 / 2, 3.0 * case.cols as f64);
            a = a.map(|a| a + a.index(Axis::Cols).eq(middle).select::<T>(weight, 0.0))?;
        }
        let factors = match case.operation {
            LuSolve | LuInverse | Rcond => Factors::Lu(a.lu_each()?.0),
            CholeskySolve | CholeskyInverse => Factors::Cholesky(a.cholesky()?),
            FormQ | ApplyQ => Factors::Qr(a.qr()?),
            _ => Factors::None,
        };
        let has_b = case.operation.has_two_operands();
        let has_out = matches!(case.operation, Gemm | Uniform | Normal);
        let b = seeded(device, if has_b { b_shape } else { (1, 1, 1) }, 2)?;
        let out = seeded(device, if has_out { (case.batch, case.rows, case.cols) } else { (1, 1, 1) }, 3)?;
        Ok(Self { case, a, b, out, factors })
    }

    fn compute(&mut self) -> Result<Outcome<T>> {
        use Operation::*;
        use Outcome::*;
        let Self { case, a, b, out, factors } = self;
        let [left, right] = [(&*a, case.is_adjoint[0]), (&*b, case.is_adjoint[1])]
            .map(|(matrix, is_adjoint)| if is_adjoint { matrix.adjoint() } else { Operand::from(matrix) });
        Ok(match (case.operation, &*factors) {
            (LuSolve, Factors::Lu(lu)) => Elements(read(lu.solve_each(b)?)?),
            (LuInverse, Factors::Lu(lu)) => Elements(read(lu.inverse_each()?)?),
            (Rcond, Factors::Lu(lu)) => OnHost(lu.rcond()?),
            (CholeskySolve, Factors::Cholesky(l)) => Elements(read(l.solve_each(b)?)?),
            (CholeskyInverse, Factors::Cholesky(l)) => Elements(read(l.inverse_each()?)?),
            (FormQ, Factors::Qr(qr)) => Elements(qr.q()?),
            (ApplyQ, Factors::Qr(qr)) => Elements(qr.apply_q_adjoint(&*b)?),
            (LuSolve | LuInverse | Rcond | CholeskySolve | CholeskyInverse | FormQ | ApplyQ, _) => {
                unreachable!("`new` gave these operations their factors")
            }
            (Inverse, _) => Elements(read(a.inverse_each()?)?),
            (Solve, _) => Elements(read(a.solve_each(b)?)?),
            (Lu, _) => Factored(Factors::Lu(read(a.lu_each()?)?)),
            (Cholesky, _) => Factored(Factors::Cholesky(read(a.cholesky_each()?)?)),
            (Qr, _) => Factored(Factors::Qr(read(a.qr_each()?)?)),
            (LeastSquares | DeficientFit, _) => Elements(read(a.least_squares_each(&*b)?)?.into_solution()),
            (Eigh, _) => Elements(read(a.eigh_each()?)?.into_parts().1),
            (Eigvalsh, _) => Reals(read(a.eigvalsh_each()?)?),
            (Svd, _) => Elements(read(a.svd_each()?)?.into_parts().0),
            (SingularValues, _) => Reals(read(a.singular_values_each()?)?),
            (PseudoInverse, _) => Elements(read(a.pseudo_inverse_each()?)?),
            (FullSvd, _) => Reals(read(a.full_svd_each()?)?.into_parts().1),
            (Eig, _) => Complexes(read(a.eig_each()?)?.into_parts().0),
            (Eigvals, _) => Complexes(read(a.eigvals_each()?)?),
            (Expm, _) => Elements(read(a.expm_each()?)?),
            (Banded, _) => Elements(read(a.solve_banded_each(case.cols / 2, (case.cols - 1) / 2, &*b)?)?),
            (TriangularSolve, _) => Elements(read(left.triangular(Triangle::Lower).solve_each(&*b)?)?),
            (Determinant, _) => Elements(read(a.determinant_each()?)?),
            (LogDeterminant, _) => Reals(read(a.log_determinant_each()?)?.1),
            (Product, _) => Elements(left.matmul(right)?),
            (Gemm, _) => out.gemm(T::of(2.0), left, right, T::of(0.5)).map(|()| Written)?,
            (Add, _) => Elements(a.add(b)?),
            (Scaled, _) => Elements(a.scaled(T::of(2.0))?),
            (Diagonal, _) => Elements(a.diagonal()?),
            (Transpose, _) => Elements(a.t().to_matrix()?),
            (SumAll, _) => Elements(a.sum(Axis::All)?),
            (SumRows, _) => Elements(a.sum(Axis::Rows)?),
            (SumCols, _) => Elements(a.sum(Axis::Cols)?),
            (MeanBatch, _) => Elements(a.mean(Axis::Batch)?),
            (NormOne, _) => Reals(a.norm(Norm::One)?),
            (NormInfinity, _) => Reals(a.norm(Norm::Infinity)?),
            (NormFrobenius, _) => Reals(a.norm(Norm::Frobenius)?),
            (NormMax, _) => Reals(a.norm(Norm::Max)?),
            (Uniform, _) => Generator::new(a.device(), 1)?.fill_uniform(out).map(|()| Written)?,
            (Normal, _) => Generator::new(a.device(), 1)?.fill_normal(out, 0, 1).map(|()| Written)?,
        })
    }
}

impl<T: Number> Work for Operands<T> {
    fn run(&mut self) -> Result<()> {
        self.compute().map(drop)
    }

    fn sample(&mut self) -> Result<Vec<f64>> {
        match self.compute()? {
            // The further columns of the full Q differ between routes.
            Outcome::Elements(result) if self.case.operation == Operation::ApplyQ => {
                sample_of(&result.block(..self.case.rows.min(self.case.cols), ..)?)
            }
            Outcome::Elements(result) => sample_of(&result),
            Outcome::Reals(result) => sample_of(&result),
            Outcome::Complexes(result) => sample_of(&result),
            Outcome::OnHost(values) => Ok(values.into_iter().map(Into::into).collect()),
            // Near-ties may give two routes different pivots, but not different determinants.
            Outcome::Factored(Factors::Lu(lu)) => sample_of(&lu.log_determinant()?.1),
            Outcome::Factored(Factors::Cholesky(l)) => sample_of(&l.l()),
            Outcome::Factored(Factors::Qr(qr)) => sample_of(&qr.r()?),
            Outcome::Factored(Factors::None) | Outcome::Written => sample_of(&self.out),
        }
    }
}

/// Short runs of elements from the first to the last.
fn sample_of<T: cusafe::Element>(matrices: &Matrix<T>) -> Result<Vec<f64>> {
    const RUN: usize = 256;
    const STEPS: usize = 7;
    let buffer = matrices.as_buffer();
    let run = RUN.min(buffer.len());
    let mut parts = Vec::new();
    for step in 0..=STEPS {
        let start = (buffer.len() - run) * step / STEPS;
        let elements = buffer.view(start..start + run)?.to_vec()?;
        parts.extend(bytemuck::cast_slice::<T, T::Real>(&elements).iter().map(|&part| part.into()));
    }
    Ok(parts)
}

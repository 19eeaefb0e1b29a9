//! Programs that need derivatives in their parameters.

use crate::workloads::curve_fit;
use cusafe::Axis::{Cols, Rows};
use cusafe::{Expr, Matrix, Result, fuse, gradient, jacobian, repeat};

pub(super) const SIDE: u32 = 11;
pub(super) const STEPS: usize = 1000;

/// A Gaussian spot on a background, with the pixels in one column.
fn spot(parameters: Expr<f32>) -> Expr<f32> {
    let [height, x, y, width, background] = [0, 1, 2, 3, 4].map(|k| parameters.at(k, 0));
    let pixel = Expr::<u32>::zeros(((SIDE * SIDE) as usize, 1)).index(Rows);
    let distance = ((pixel % SIDE).cast::<f32>() - x).powi(2) + ((pixel / SIDE).cast::<f32>() - y).powi(2);
    height * (distance * (-0.5f32 / (width * width))).exp() + background
}

fn typical_spot() -> Expr<f32> {
    Expr::concat(Rows, &[10.0, 5.0, 5.0, 1.5, 1.0].map(|value| Expr::full((1, 1), value)))
}

/// Images of spots whose parameters are a little off the typical ones.
pub(super) fn spots(offsets: &Matrix<f32>, noise: &Matrix<f32>) -> Result<Matrix<f32>> {
    fuse((offsets, noise), |(offsets, noise)| spot(typical_spot() + offsets * 0.2) + noise * 0.1)
}

/// 10 steps of Levenberg and Marquardt's method.
pub(super) fn fit_spots(images: &Matrix<f32>) -> Result<Matrix<f32>> {
    images.map(|image| {
        let start = (curve_fit::evaluate(spot, image, typical_spot()), Expr::full((1, 1), 0.1));
        repeat(10, start, |progress, _| curve_fit::step(spot, image, progress)).0[0]
    })
}

/// The energy that is left in a recurrent network of 10 units, which has 100 weights.
fn recurrence(weights: Expr<f32>) -> Expr<f32> {
    let (weights, start) = (weights * 0.2, Expr::full((weights.rows(), 1), 0.5));
    let end = repeat(STEPS, start, |x, _| x + (weights.matmul(x).tanh() - x + 0.1) * 0.01);
    end.t().matmul(end)
}

pub(super) fn recurrence_value(weights: &Matrix<f32>) -> Result<Matrix<f32>> {
    weights.map(recurrence)
}

pub(super) fn recurrence_gradient(weights: &Matrix<f32>) -> Result<(Matrix<f32>, Matrix<f32>)> {
    weights.map(|weights| gradient(weights, recurrence))
}

/// A Gaussian process's negative log-likelihood, and its gradient in the scale, the length and the noise.
pub(super) fn process_gradient(
    places: &Matrix<f64>,
    values: &Matrix<f64>,
) -> Result<(Matrix<f64>, [Matrix<f64>; 3])> {
    fuse((places, values), |(x, y)| {
        gradient([1.0, 0.5, 0.1].map(|value| Expr::<f64>::full((1, 1), value)), |[scale, length, noise]| {
            let kernel = (((x - x.t()) / length).powi(2) * -0.5).exp() * scale;
            let factor = (kernel + Expr::identity(kernel.shape()) * noise).cholesky();
            (y.t().matmul(factor.solve(y)) + factor.log_determinant()) * 0.5
        })
    })
}

/// 8 Newton steps of a penalised logistic regression. Each row of `signed` is a sample times its label.
pub(super) fn logistic(signed: &Matrix<f32>) -> Result<Matrix<f32>> {
    signed.map(|signed| {
        let loss = |w: Expr<f32>| (-signed.matmul(w)).exp().ln_1p().sum(Rows) + w.t().matmul(w) * 0.5;
        repeat(8, Expr::zeros((signed.batch(), signed.cols(), 1)), |w, _| {
            let (slope, hessian) = jacobian(w, |w| gradient(w, loss).1);
            w - hessian.cholesky().solve(slope)
        })
    })
}

/// The corotated elastic energy of each deformation, and its gradient, which is the stress.
pub(super) fn stress(strains: &Matrix<f32>) -> Result<(Matrix<f32>, Matrix<f32>)> {
    strains.map(|strain| {
        gradient(strain * 0.1 + Expr::identity((3, 3)), |f| {
            (f - f.nearest_orthogonal()).powi(2).sum(Rows).sum(Cols) + (f.determinant() - 1.0).powi(2)
        })
    })
}

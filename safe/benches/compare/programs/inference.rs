//! Programs that estimate from data.

use cusafe::Axis::{Batch, Cols, Rows};
use cusafe::{Draws, Expr, Generator, Indices, Matrix, Result, Triangle, fuse, repeat, scan, scan_back};

pub(super) const COMPONENTS: usize = 8;

/// A bootstrap filter with systematic resampling, on Gordon, Salmond and Smith's model. It gives the mean at
/// each step.
pub(super) fn filter_particles(
    generator: &mut Generator,
    observed: &Matrix<f32>,
    count: usize,
) -> Result<Matrix<f32>> {
    fuse((observed, generator), |(observed, random): (_, Draws)| {
        let noise = || random.normal::<f32>((count, 1, 1));
        let (_, means) = scan(observed.cols(), noise(), |x, t| {
            let x = x * 0.5 + x * 25.0 / (x * x + 1.0) + (t.cast::<f32>() * 1.2).cos() * 8.0 + noise() * 3.0;
            let log_weights = (observed.take(Cols, t) - x * x * 0.05).powi(2) * -0.5;
            let weights = (log_weights - log_weights.max_over(Batch)).exp();
            let total = weights.sum(Batch);
            let points =
                (x.index(Batch).cast::<f32>() + random.uniform::<f32>((1, 1))) * (total / count as f32);
            let parents = weights.cumsum(Batch).search_sorted(Batch, points).min(count as u32 - 1);
            (x.take(Batch, parents), (weights * x).sum(Batch) / total)
        });
        means
    })
}

/// A weight, a mean and a covariance.
type Component = [Expr<f32>; 3];

/// 20 steps of expectation and maximisation for a mixture of Gaussians. Each point is a problem.
pub(super) fn fit_mixture(points: &Matrix<f32>) -> Result<[[Matrix<f32>; 3]; COMPONENTS]> {
    points.map(|x| {
        let start = |k: usize| {
            [Expr::full((1, 1), 1.0 / COMPONENTS as f32), x.take(Batch, k as u32), Expr::identity((3, 3))]
        };
        repeat(20, std::array::from_fn(start), |components: [Component; COMPONENTS], _| {
            let log_densities = components.map(|[weight, mean, covariance]| {
                let factor = covariance.cholesky().l();
                let whitened = factor.triangular(Triangle::Lower).solve(x - mean);
                weight.ln() - factor.diagonal().ln().sum(Rows) - whitened.t().matmul(whitened) * 0.5
            });
            let log_densities = Expr::concat(Rows, &log_densities);
            let densities = (log_densities - log_densities.max_over(Rows)).exp();
            let shares = densities / densities.sum(Rows);
            std::array::from_fn(|k| {
                let share = shares.at(k, 0);
                let total = share.sum(Batch);
                let mean = (share * x).sum(Batch) / total;
                let covariance = (share * (x - mean).matmul((x - mean).t())).sum(Batch) / total;
                [total / x.batch() as f32, mean, covariance]
            })
        })
    })
}

/// The likeliest path of a hidden Markov model for each signal. State k emits k/2 − 2 plus normal noise, and
/// `costs` has a column for each state that a transition goes to.
pub(super) fn viterbi(signals: &Matrix<f32>, costs: &Matrix<f32>) -> Result<Indices> {
    fuse((signals, costs), |(signal, costs)| {
        let levels = costs.index(Rows).cast::<f32>() * 0.5 - 2.0;
        let (last, predecessors) = scan(signal.cols(), Expr::zeros((costs.rows(), 1)), |so_far, t| {
            let (routes, misfit) = (so_far + costs, (signal.take(Cols, t) - levels).powi(2) * 0.5);
            (routes.min_over(Rows).t() + misfit, routes.argmin(Rows).t())
        });
        let (_, path) = scan_back(signal.cols(), last.argmin(Rows), |state, t| {
            (predecessors.take(Cols, t).take(Rows, state), state)
        });
        path
    })
}

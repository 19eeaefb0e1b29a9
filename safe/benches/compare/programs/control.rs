//! Programs that optimise.

use cusafe::Axis::{Cols, Rows};
use cusafe::{Expr, Matrix, Result, jacobian, repeat, repeat_while, scan, scan_back};

pub(super) const KNOTS: usize = 50;
const INTERVAL: f32 = 0.05;
const MOST_TORQUE: f32 = 4.0;
/// The weights of the squared torque and of the squared last state, beside 1 for each other state.
const EFFORT: f32 = 0.1;
const TERMINAL: f32 = 50.0;

/// A pendulum's angle from the top and its speed, one knot later.
fn advance(x: Expr<f32>, torque: Expr<f32>) -> Expr<f32> {
    x + Expr::concat(Rows, &[x.at(1, 0), x.at(0, 0).sin() * 9.81 + torque]) * INTERVAL
}

/// The states and the torques at each knot, the last state, and the cost.
type Trajectory = [Expr<f32>; 4];

fn roll_out(start: Expr<f32>, mut policy: impl FnMut(Expr<f32>, Expr<u32>) -> Expr<f32>) -> Trajectory {
    let ([end, cost], [states, torques]) = scan(KNOTS, [start, Expr::zeros((1, 1))], |[x, cost], t| {
        let torque = policy(x, t).clamp(-MOST_TORQUE, MOST_TORQUE);
        ([advance(x, torque), cost + x.t().matmul(x) + torque * torque * EFFORT], [x, torque])
    });
    [states, torques, end, cost + end.t().matmul(end) * TERMINAL]
}

/// 20 iterations of iLQR, each of which is kept if it lowers the cost. It gives the torques and the cost.
pub(super) fn swing_up(starts: &Matrix<f32>) -> Result<[Matrix<f32>; 2]> {
    starts.map(|start| {
        let (identity, one) = (Expr::identity((2, 2)), Expr::full((1, 1), 1.0));
        let resting = roll_out(start, |_, _| Expr::zeros((start.batch(), 1, 1)));
        let ([_, torques, _, cost], _) = repeat(20, (resting, one), |(best, damping), _| {
            let [states, torques, end, cost] = best;
            let (_, [feedforward, feedback]) =
                scan_back(KNOTS, [end * TERMINAL, identity * TERMINAL], |[slope, curvature], t| {
                    let (x, torque) = (states.take(Cols, t), torques.take(Cols, t));
                    let (a, b) = (
                        jacobian(x, |x| advance(x, torque)).1,
                        jacobian(torque, |torque| advance(x, torque)).1,
                    );
                    let (q_x, q_u) = (x + a.t().matmul(slope), torque * EFFORT + b.t().matmul(slope));
                    let (q_xx, q_xu) =
                        (identity + a.t().matmul(curvature).matmul(a), a.t().matmul(curvature).matmul(b));
                    let inverse = (b.t().matmul(curvature).matmul(b) + EFFORT + damping).recip();
                    let (k, gain) = (-q_u * inverse, -q_xu * inverse);
                    ([q_x + q_xu * k, q_xx + q_xu.matmul(gain.t())], [k, gain])
                });
            let trial = roll_out(start, |x, t| {
                let correction = feedback.take(Cols, t).t().matmul(x - states.take(Cols, t));
                torques.take(Cols, t) + feedforward.take(Cols, t) + correction
            });
            let is_better = trial[3].lt(cost);
            (
                std::array::from_fn(|part| is_better.select(trial[part], best[part])),
                damping * is_better.select(0.5, 4.0),
            )
        });
        [torques, cost]
    })
}

/// Scales the rows and columns of exp(−costs) until each sums to 1, by Sinkhorn's iteration. It gives the
/// cost of that transport plan.
pub(super) fn sinkhorn(costs: &Matrix<f32>) -> Result<Matrix<f32>> {
    costs.map(|costs| {
        let (kernel, ones) = ((costs * -2.0).exp(), Expr::full((costs.rows(), 1), 1.0));
        let is_unbalanced = |[_, _, miss]: [Expr<f32>; 3]| miss.gt(1e-4);
        let [u, v, _] = repeat_while(1000, [ones, ones, ones.at(0, 0)], is_unbalanced, |[u, v, _], _| {
            let row_sums = kernel.matmul(v);
            let miss = (u * row_sums - 1.0).abs().max_over(Rows);
            let u = row_sums.recip();
            [u, kernel.t().matmul(u).recip(), miss]
        });
        u.t().matmul((kernel * costs).matmul(v))
    })
}

//! Whole steps of real methods, as expressions and as ordinary calls. `compare/expressions.py` has their twins.

use cusafe::{Axis, Device, Element, Expr, Generator, Layout, Matrix, Result, Status, bytemuck};
use cusafe::{fuse, fuse_each, fuse_into_each};

const PROCESS_NOISE: f32 = 0.01;
const MEASUREMENT_NOISE: f32 = 0.25;

fn normal(device: &Device, shape: (usize, usize, usize), deviation: f32, seed: u64) -> Result<Matrix<f32>> {
    let mut a = Matrix::zeros(device, shape)?;
    Generator::new(device, seed)?.fill_normal(&mut a, 0.0, deviation).map(|()| a)
}

/// A real number in any element type.
fn number<T: Element>(value: f32) -> T {
    let mut number = T::zeroed();
    let parts = std::slice::from_mut(&mut number);
    match size_of::<T::Real>() {
        4 => bytemuck::cast_slice_mut(parts)[0] = value,
        _ => bytemuck::cast_slice_mut(parts)[0] = f64::from(value),
    }
    number
}

pub(crate) type Pair<T> = (T, T);
type Five<T> = (T, T, T, T, T);

/// The new state and covariance, from the motion, the observation, the old state and covariance, and the measurement.
pub(crate) fn kalman_step<T: Element>((f, h, x, p, z): Five<Expr<T>>) -> Pair<Expr<T>> {
    let (states, measurements) = (f.rows(), h.rows());
    let (x, p) = (f.matmul(x), f.matmul(p).matmul(f.t()) + Expr::identity((states, states)) * PROCESS_NOISE);
    let hp = h.matmul(p);
    let gain =
        (hp.matmul(h.t()) + Expr::identity((measurements, measurements)) * MEASUREMENT_NOISE).solve(hp).t();
    (x + gain.matmul(z - h.matmul(x)), p - gain.matmul(hp))
}

pub(crate) fn kalman_step_by_calls<T: Element>([f, h, x, p, z]: [&Matrix<T>; 5]) -> Result<Pair<Matrix<T>>> {
    let (mut x, mut p) = (f.matmul(x)?, f.matmul(p)?.matmul(f.t())?);
    p.add_to_diagonal(number(PROCESS_NOISE))?;
    let hp = h.matmul(&p)?;
    let mut s = hp.matmul(h.t())?;
    s.add_to_diagonal(number(MEASUREMENT_NOISE))?;
    let (transposed_gain, _) = s.solve_each(&hp)?;
    let innovation = z.sub(&h.matmul(&x)?)?;
    x.gemm(number(1.0), transposed_gain.t(), &innovation, number(1.0))?;
    p.gemm(number(-1.0), transposed_gain.t(), &hp, number(1.0))?;
    Ok((x, p))
}

/// Fits of a peak with a height, a centre, a width and a base to 64 samples each.
pub(crate) struct Fits {
    pub(crate) truth: Matrix<f32>,
    pub(crate) parameters: Matrix<f32>,
    pub(crate) damping: Matrix<f32>,
    pub(crate) times: Matrix<f32>,
    pub(crate) samples: Matrix<f32>,
}

/// The peak at the times `t`, and its Jacobian.
fn peak(parameters: Expr<f32>, t: Expr<f32>) -> Pair<Expr<f32>> {
    let [height, centre, width, base] = [0, 1, 2, 3].map(|k| parameters.block(k..=k, ..));
    let distance = (t - centre) / width;
    let bell = (distance * distance * -0.5).exp();
    let slope = height * bell * distance / width;
    (
        height * bell + base,
        Expr::concat(Axis::Cols, &[bell, slope, slope * distance, Expr::full((1, 1), 1.0)]),
    )
}

/// One step of Levenberg and Marquardt's method, which each fit accepts or rejects.
pub(crate) fn fit_step((parameters, damping): Pair<Expr<f32>>, (t, y): Pair<Expr<f32>>) -> Pair<Expr<f32>> {
    let cost = |residual: Expr<f32>| (residual * residual).sum(Axis::Rows);
    let (model, jacobian) = peak(parameters, t);
    let normal_matrix = jacobian.t().matmul(jacobian) + Expr::identity((4, 4)) * damping;
    let trial = parameters + normal_matrix.solve(jacobian.t().matmul(y - model));
    let is_better = cost(y - peak(trial, t).0).lt(cost(y - model));
    (is_better.select(trial, parameters), damping * is_better.select(0.1, 10.0))
}

impl Fits {
    pub(crate) fn new(device: &Device, count: usize) -> Result<Self> {
        let guess = Matrix::from_slice(device, (4, 1), Layout::ColMajor, &[2.0, 0.0, 1.0, 0.5])?;
        let truth = normal(device, (count, 4, 1), 0.1, 1)?.add(&guess)?;
        let noise = normal(device, (count, 64, 1), 0.01, 2)?;
        let times = noise.map(|noise| noise.index(Axis::Rows).cast::<f32>() / 8.0 - 4.0)?;
        let samples = fuse((&truth, &times, &noise), |(truth, t, noise)| peak(truth, t).0 + noise)?;
        let parameters = Matrix::zeros(device, truth.shape())?.add(&guess)?;
        Ok(Self { truth, parameters, damping: Matrix::full(device, (count, 1, 1), 1.0)?, times, samples })
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        let [truth, parameters, damping, times, samples] =
            [&self.truth, &self.parameters, &self.damping, &self.times, &self.samples]
                .map(|a| a.to_device(device));
        Ok(Self {
            truth: truth?,
            parameters: parameters?,
            damping: damping?,
            times: times?,
            samples: samples?,
        })
    }

    /// The next parameters and damping.
    pub(crate) fn next(&self) -> Result<(Pair<Matrix<f32>>, Status)> {
        let inputs = ((&self.parameters, &self.damping), (&self.times, &self.samples));
        fuse_each(inputs, |(state, data)| fit_step(state, data))
    }
}

/// Systems with 12 states, 6 measurements and 4 inputs. A step filters each one's state, takes its Riccati equation
/// one step further, and computes its command.
pub(crate) struct Regulators {
    motion: Matrix<f32>,
    actuation: Matrix<f32>,
    observation: Matrix<f32>,
    state: Matrix<f32>,
    covariance: Matrix<f32>,
    cost_to_go: Matrix<f32>,
    pub(crate) command: Matrix<f32>,
}

impl Regulators {
    pub(crate) fn new(device: &Device, count: usize) -> Result<Self> {
        Ok(Self {
            motion: normal(device, (count, 12, 12), 0.2, 1)?,
            actuation: normal(device, (count, 12, 4), 0.3, 2)?,
            observation: normal(device, (count, 6, 12), 0.3, 3)?,
            state: Matrix::zeros(device, (count, 12, 1))?,
            covariance: Matrix::identity(device, (count, 12, 12))?,
            cost_to_go: Matrix::identity(device, (count, 12, 12))?,
            command: Matrix::zeros(device, (count, 4, 1))?,
        })
    }

    pub(crate) fn step(&mut self, measured: &Matrix<f32>) -> Result<Status> {
        let targets = (&mut self.state, &mut self.covariance, &mut self.cost_to_go, &mut self.command);
        fuse_into_each(
            targets,
            (&self.motion, &self.actuation, &self.observation, measured),
            |(x, p, s, u), (a, b, h, z)| {
                // The filter sees the measurement without the last command's share.
                let pushed = b.matmul(u);
                let (x, p) = kalman_step((a, h, x, p, z - h.matmul(pushed)));
                let (x, bs) = (x + pushed, b.t().matmul(s));
                let gain = (bs.matmul(b) + Expr::identity((4, 4))).solve(bs.matmul(a));
                let s = a.t().matmul(s).matmul(a - b.matmul(gain)) + Expr::identity((12, 12));
                (x, p, s, -gain.matmul(x))
            },
        )
    }

    pub(crate) fn step_by_calls(&mut self, measured: &Matrix<f32>) -> Result<()> {
        let Self {
            motion: a,
            actuation: b,
            observation: h,
            state: x,
            covariance: p,
            cost_to_go: s,
            command: u,
        } = self;
        let pushed = b.matmul(&*u)?;
        (*x, *p) = kalman_step_by_calls([a, h, x, p, &measured.sub(&h.matmul(&pushed)?)?])?;
        x.add_scaled(1.0, &pushed)?;
        let bs = b.t().matmul(&*s)?;
        let mut curvature = bs.matmul(&*b)?;
        curvature.add_to_diagonal(1.0)?;
        let (gain, _) = curvature.solve_each(&bs.matmul(&*a)?)?;
        *s = a.t().matmul(&*s)?.matmul(&a.sub(&b.matmul(&gain)?)?)?;
        s.add_to_diagonal(1.0)?;
        u.gemm(-1.0, &gain, &*x, 0.0)
    }
}

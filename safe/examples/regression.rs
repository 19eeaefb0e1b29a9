//! Linear regression with standard errors, and principal components, of 1,000,000 samples of 50 variables. One QR
//! factorisation gives both. The variables are so nearly dependent that normal equations would lose all digits.

use anyhow::{Result, ensure};
use cusafe::{Axis, Device, Expr, Generator, Matrix, Triangle, fuse};

pub(crate) const VARIABLES: usize = 50;
const NOISE: f64 = 0.1;

/// Gives the intercept and the coefficients, their standard errors, and the deviations and directions of the components.
pub(crate) fn analyse(x: &Matrix<f64>, y: &Matrix<f64>) -> cusafe::Result<[Matrix<f64>; 4]> {
    let (samples, unknowns) = (x.rows() as f64, x.cols() + 1);
    fuse((x, y), |(x, y)| {
        // The last column of R is Qᵀ y, and ends in the norm of the residual.
        let r = Expr::concat(Axis::Cols, &[Expr::full((1, 1), 1.0), x, y]).qr().r();
        let solve = |b| r.block(..unknowns, ..unknowns).solve_triangular(Triangle::Upper, b);
        let noise = r.block(unknowns.., unknowns..) / (samples - unknowns as f64).sqrt();
        let standard_errors = solve(Expr::identity((unknowns, unknowns))).norm_over(Axis::Cols) * noise;
        // The column of ones has taken the means, so this block is the R of the centred variables.
        let components = r.block(1..unknowns, 1..unknowns).svd();
        let deviations = components.values() / (samples - 1.0).sqrt();
        [solve(r.block(..unknowns, unknowns..)), standard_errors, deviations, components.v()]
    })
}

/// Samples whose components have deviations from 1 down to about 10⁻⁹, and what `analyse` should find.
struct Data {
    x: Matrix<f64>,
    y: Matrix<f64>,
    truth: [Matrix<f64>; 3],
}

impl Data {
    fn new(device: &Device, samples: usize) -> Result<Self> {
        let mut generator = Generator::new(device, 1)?;
        let mut normal = |rows, cols| generator.normal::<f64>((rows, cols), 0.0, 1.0);
        let (coefficients, directions) = (normal(VARIABLES, 1)?, normal(VARIABLES, VARIABLES)?.qr()?.q()?);
        let deviations = coefficients.map(|c| (c.index(Axis::Rows).cast::<f64>() * -0.42).exp())?;
        let (scores, noise) = (normal(samples, VARIABLES)?, normal(samples, 1)?);
        let x = fuse((&scores, &deviations, &directions), |(z, s, v)| z.matmul(s * v.t()) + 5.0)?;
        let y = fuse((&x, &coefficients, &noise), |(x, c, noise)| x.matmul(c) + 3.0 + noise * NOISE)?;
        Ok(Self { x, y, truth: [coefficients, deviations, directions] })
    }
}

fn main() -> Result<()> {
    run(&Device::best()?, 1_000_000)
}

pub(crate) fn run(device: &Device, samples: usize) -> Result<()> {
    let Data { x, y, truth } = Data::new(device, samples)?;
    let found = analyse(&x, &y)?;
    println!("on {device}: the deviations of the components are {}", found[2].t().to_matrix()?);

    // Each estimate may miss by five times its sampling error.
    let root = (samples as f64).sqrt();
    let checks =
        fuse((found.each_ref(), truth.each_ref()), |([c, errors, s, v], [true_c, true_s, true_v])| {
            let true_errors = (true_v / true_s.t()).norm_over(Axis::Cols) * (NOISE / root);
            let is_near_one = |ratio: Expr<f64>| (ratio - 1.0).abs().lt(5.0 / root);
            [
                (c.block(1.., ..) - true_c).abs().lt(true_errors * 5.0),
                is_near_one(errors.block(1.., ..) / true_errors),
                is_near_one(s / true_s),
                is_near_one(v.t().matmul(true_v).diagonal().abs()),
            ]
        })?;
    for (name, is_right) in ["coefficients", "standard errors", "deviations", "directions"].iter().zip(checks)
    {
        ensure!(is_right.count()? == VARIABLES, "some {name} are off");
    }
    Ok(())
}

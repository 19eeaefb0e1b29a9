//! Follows Lorenz's 1996 model of the weather on a ring of 20,000 points with a local ensemble transform Kalman filter. Each point
//! has an analysis of its own, with 40 members and the observations near it. Nothing in the loop waits for the device.

use anyhow::{Result, ensure};
use cusafe::{Axis, Buffer, Device, Expr, Generator, Matrix, Status, fuse, fuse_each};

pub(crate) const MEMBERS: usize = 40;
/// An analysis takes the observations up to so many points away, and trusts the distant ones less.
const RADIUS: usize = 12;
const NEARBY: usize = 2 * RADIUS + 1;
const NOISE: f32 = 1.0;
const INFLATION: f32 = 1.05;
const CYCLES: usize = 20;

/// The observations that the analysis of each point takes, one point after another.
pub(crate) fn neighbours(device: &Device, points: usize) -> cusafe::Result<Buffer<u32>> {
    let around = |point| (0..NEARBY).map(move |offset| ((point + points + offset - RADIUS) % points) as u32);
    Buffer::from_slice(device, &(0..points).flat_map(around).collect::<Vec<_>>())
}

/// The ensemble is a batch with a column of members for each point, and each point has one observation.
pub(crate) fn analyse(
    ensemble: &Matrix<f32>,
    observed: &Matrix<f32>,
    neighbours: &Buffer<u32>,
) -> cusafe::Result<(Matrix<f32>, Status)> {
    let departures =
        fuse((ensemble, observed), |(x, y)| Expr::concat(Axis::Rows, &[x, y]) - x.mean(Axis::Rows))?;
    // A missing observation would count for nothing.
    let local = departures.gather_or(Axis::Batch, neighbours, 0.0)?;
    let local = local.reshape((ensemble.batch(), MEMBERS + 1, NEARBY))?;
    fuse_each((ensemble, &local), |(x, local)| {
        let (spread, innovation) = (local.block(..MEMBERS, ..), local.block(MEMBERS.., ..).t());
        let distance = (local.index(Axis::Cols).cast::<f32>() - RADIUS as f32) / (RADIUS as f32 / 2.0);
        let weighted = spread * (distance.powi(2) * -0.5).exp() / NOISE.powi(2);
        let freedom = MEMBERS as f32 - 1.0;
        let precision =
            weighted.matmul(spread.t()) + Expr::identity((MEMBERS, MEMBERS)) * (freedom / INFLATION);

        // Among the eigenvectors of the precision, its inverse and its inverse root are both diagonal.
        let (e, mean) = (precision.eigh(), x.mean(Axis::Rows));
        let (w, v) = (e.values(), e.vectors());
        let anomalies = v.t().matmul(x - mean);
        let correction = (anomalies * v.t().matmul(weighted.matmul(innovation)) / w).sum(Axis::Rows);
        mean + correction + v.matmul(anomalies * (freedom / w).sqrt())
    })
}

/// Takes the model six hours further, by two steps of the midpoint rule.
fn forecast(state: &Matrix<f32>) -> cusafe::Result<Matrix<f32>> {
    let (points, members, _) = state.shape();
    let tendency = |x: Expr<f32>| {
        let ahead = |by: usize| Expr::concat(Axis::Cols, &[x.block(.., by..), x.block(.., ..by)]);
        (ahead(1) - ahead(points - 2)) * ahead(points - 1) - x + 8.0
    };
    let step = |x: Expr<f32>| x + tendency(x + tendency(x) * 0.0125) * 0.025;
    let ring = state.reshape((members, points))?;
    Ok(ring.map(step)?.map(step)?.into_shape(state.shape())?)
}

fn main() -> Result<()> {
    run(&Device::best()?, 20_000)
}

pub(crate) fn run(device: &Device, points: usize) -> Result<()> {
    let (mut generator, neighbours) = (Generator::new(device, 1)?, neighbours(device, points)?);
    let mut noise = |rows| generator.normal::<f32>((points, rows, 1), 0.0, NOISE);
    // Weather develops within a few weeks.
    let mut truth = (0..100).try_fold(noise(1)?, |state, _| forecast(&state))?;
    let mut ensemble = noise(MEMBERS)?.add(&truth.add(&noise(1)?)?)?;
    let mut log = Vec::new();
    for _ in 0..CYCLES {
        truth = forecast(&truth)?;
        let (analysis, status) = analyse(&forecast(&ensemble)?, &truth.add(&noise(1)?)?, &neighbours)?;
        ensemble = analysis;
        log.push(status);
    }
    log.iter().try_for_each(Status::check)?;

    let [error, spread] = fuse((&ensemble, &truth), |(x, truth)| {
        let mean = x.mean(Axis::Rows);
        [mean - truth, x - mean].map(|difference| difference.powi(2).mean(Axis::All).sqrt())
    })?;
    let (error, spread) = (error.get(0, 0, 0)?, spread.get(0, 0, 0)?);
    println!(
        "on {device}: the analyses are off by {error:.3}, and expect {spread:.3}; observations are off by {NOISE}"
    );
    ensure!(error < 0.4 * NOISE && (0.7..1.4).contains(&(spread / error)), "the filter has lost track");
    Ok(())
}

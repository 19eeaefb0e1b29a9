//! Finds the surface normal of each of 100,000 patches of 32 points, and the rigid motion that aligns it with a second scan.
//! On a GPU, all of that is one kernel.

use anyhow::{Result, ensure};
use cusafe::{Axis, Device, Expr, Generator, Matrix, Norm, fuse};

pub(crate) const POINTS: usize = 32;

/// The points of a patch are its columns. Gives its unit normal, and the rotation and the shift that take it to `moved`.
pub(crate) fn register(patches: &Matrix<f32>, moved: &Matrix<f32>) -> cusafe::Result<[Matrix<f32>; 3]> {
    fuse((patches, moved), |(p, q)| {
        let (p_centre, q_centre) = (p.mean(Axis::Cols), q.mean(Axis::Cols));
        let (p, q) = (p - p_centre, q - q_centre);
        // The normal is the direction in which the points spread least.
        let normal = p.matmul(p.t()).eigh().vectors().block(.., ..1);
        let rotation = q.matmul(p.t()).nearest_rotation();
        [normal, rotation, q_centre - rotation.matmul(p_centre)]
    })
}

/// Patches on random planes, the same after a random motion, and what `register` should find.
struct Scans {
    patches: Matrix<f32>,
    moved: Matrix<f32>,
    truth: [Matrix<f32>; 3],
    /// The spread of each patch across its plane, where that along it is 1.
    thickness: Matrix<f32>,
}

impl Scans {
    fn new(device: &Device, count: usize) -> Result<Self> {
        let mut generator = Generator::new(device, 1)?;
        // From a hundredth down to far below the rounding of the coordinates.
        let thickness = generator.uniform::<f32>((count, 1, 1))?.map(|u| (u * -20.0).exp() * 0.01)?;
        let mut normal = |cols| generator.normal::<f32>((count, 3, cols), 0.0, 1.0);
        let (frame, rotation) = (normal(3)?.nearest_rotation()?, normal(3)?.nearest_rotation()?);
        let (points, centre, shift) = (normal(POINTS)?, normal(1)?, normal(1)?);
        let patches = fuse((&points, &thickness, &frame, &centre), |(points, thickness, frame, centre)| {
            let flattened =
                Expr::concat(Axis::Rows, &[points.block(..2, ..), points.block(2.., ..) * thickness]);
            frame.matmul(flattened) + centre * 10.0
        })?;
        let moved = rotation.matmul(&patches)?.add(&shift)?;
        Ok(Self { patches, moved, truth: [frame.block(.., 2..)?, rotation, shift], thickness })
    }
}

fn main() -> Result<()> {
    run(&Device::best()?, 100_000)
}

pub(crate) fn run(device: &Device, count: usize) -> Result<()> {
    let Scans { patches, moved, truth, thickness } = Scans::new(device, count)?;
    let found = register(&patches, &moved)?;
    let is_right = fuse((found.each_ref(), truth.each_ref(), &thickness), |(found, truth, thickness)| {
        let distance = |a: Expr<f32>, b| (a - b).norm(Norm::Max);
        // A normal may point to either side.
        let tilt = distance(found[0], truth[0]).min(distance(-found[0], truth[0]));
        tilt.lt(thickness * 2.0 + 1e-5)
            & distance(found[1], truth[1]).lt(1e-5)
            & distance(found[2], truth[2]).lt(1e-3)
    })?;
    let right = is_right.count()?;
    println!("on {device}: {right} of {count} normals and motions are right");
    ensure!(right == count, "some are off");
    Ok(())
}

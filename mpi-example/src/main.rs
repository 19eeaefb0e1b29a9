//! Estimates E[det(A)²] = 4! for normal 4×4 matrices, with the same result for any number of ranks:
//! `mpirun -n 4 cusafe-mpi-example`.

use anyhow::{Context, Result, ensure};
use cusafe::{Axis, Device, Generator, Layout, Matrix};
use mpi::collective::SystemOperation;
use mpi::traits::*;
use std::io::Write;

const CHUNKS: usize = 64;
const MATRICES_A_CHUNK: usize = 1 << 14;
/// An `f64` takes two of the generator's words.
const WORDS_A_CHUNK: usize = 2 * 16 * MATRICES_A_CHUNK;

fn main() -> Result<()> {
    let universe = mpi::initialize().context("MPI is initialised already")?;
    let world = universe.world();
    // Each rank gets the GPU that its local rank picks.
    let device = Device::best()?;
    // In one write, so that the ranks' lines do not mix.
    std::io::stderr().write_all(format!("rank {} runs on {device}\n", world.rank()).as_bytes())?;

    let (mut generator, mut own) = (Generator::new(&device, 42)?, [0.0; CHUNKS]);
    let mut a = Matrix::<f64>::zeros(&device, (MATRICES_A_CHUNK, 4, 4))?;
    for chunk in (world.rank() as usize..CHUNKS).step_by(world.size() as usize) {
        generator.set_offset((chunk * WORDS_A_CHUNK) as u64)?;
        generator.fill_normal(&mut a, 0.0, 1.0)?;
        let determinants = a.lu()?.determinant()?;
        own[chunk] = determinants.matmul(&determinants)?.mean(Axis::All)?.to_vec(Layout::ColMajor)?[0];
    }

    // The other ranks add zeros, so the chunks are summed in one order however they were shared out.
    let mut all = [0.0; CHUNKS];
    world.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
    let mean = all.iter().sum::<f64>() / CHUNKS as f64;
    if world.rank() == 0 {
        println!("{mean}");
    }
    ensure!((mean - 24.0).abs() < 0.5, "{mean} is too far from 24");
    Ok(())
}

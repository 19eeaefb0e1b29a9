//! The CPU backend beside faer and rand_distr.

use crate::common::{Number, random};
use crate::expressions::{Filters, PROBLEMS};
use crate::table::{ORDINARY_CALLS, OURS, Table};
use anyhow::Result;
use cusafe::{Buffer, Device, Generator, Layout};
use faer::MatRef;
use faer::linalg::solvers::DenseSolveCore;
use rand::{SeedableRng, rngs::StdRng};
use rand_distr::{Distribution, StandardNormal};

pub(crate) fn run(table: &mut Table) -> Result<()> {
    let device = &Device::cpu()?;
    for (batch, n) in [(1, 2048), (1 << 17, 4)] {
        let a = random::<f64>(device, (batch, n, n))?;
        let data = a.to_vec(Layout::ColMajor)?;
        let invert = |a| {
            drop(std::hint::black_box(MatRef::from_column_major_slice(a, n, n).partial_piv_lu().inverse()))
        };
        // Threads only slow faer down on tiny matrices.
        faer::set_global_parallelism(if batch > 1 { faer::Par::Seq } else { faer::Par::rayon(0) });
        let row = table.row("cpu inverse", "f64", n, batch).time(OURS, device, || Ok(a.inverse()?))?;
        row.time("faer", device, || {
            data.chunks(n * n).for_each(invert);
            Ok(())
        })?;
    }
    for count in [1 << 17, PROBLEMS] {
        let filters = Filters::new(device, count, count)?;
        let row = table.row("cpu kalman", "f32", 6, count).time(OURS, device, || Ok(filters.step()?))?;
        row.time(ORDINARY_CALLS, device, || filters.step_by_calls())?;
    }
    normals::<f32>(device, table)?;
    normals::<f64>(device, table)
}

fn normals<T: Number>(device: &Device, table: &mut Table) -> Result<()>
where
    StandardNormal: Distribution<T>,
{
    let (len, one_core) = (1 << 22, rayon::ThreadPoolBuilder::new().num_threads(1).build()?);
    let (mut generator, mut out) = (Generator::new(device, 1)?, Buffer::<T>::zeros(device, len)?);
    let row = table.row("cpu normal on one core", T::NAME, len, 1);
    one_core.install(|| row.time(OURS, device, || Ok(generator.fill_normal(&mut out, 0, 1)?)).map(drop))?;
    let (mut rng, mut out) = (StdRng::seed_from_u64(1), out.to_vec()?);
    row.time("rand_distr", device, || {
        std::hint::black_box(&mut out).fill_with(|| StandardNormal.sample(&mut rng));
        Ok(())
    })?;
    Ok(())
}

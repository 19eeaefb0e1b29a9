//! Fills, beside every pseudo-random engine and ordering of cuRAND.

use crate::common::Number;
use crate::table::{CEILING, OURS, Row, Table};
use anyhow::Result;
use cusafe::curand_sys::*;
use cusafe::{Buffer, Device, Engine, Generator, cuda_sys};

const LEN: usize = 1 << 28;
const ENGINES: [(Engine, curandRngType); 5] = [
    (Engine::CurandPhilox, curandRngType::CURAND_RNG_PSEUDO_PHILOX4_32_10),
    (Engine::Xorwow, curandRngType::CURAND_RNG_PSEUDO_XORWOW),
    (Engine::Mrg32k3a, curandRngType::CURAND_RNG_PSEUDO_MRG32K3A),
    (Engine::Mtgp32, curandRngType::CURAND_RNG_PSEUDO_MTGP32),
    (Engine::Mt19937, curandRngType::CURAND_RNG_PSEUDO_MT19937),
];
const ORDERINGS: [(&str, curandOrdering); 4] = [
    ("default", curandOrdering::CURAND_ORDERING_PSEUDO_DEFAULT),
    ("best", curandOrdering::CURAND_ORDERING_PSEUDO_BEST),
    ("legacy", curandOrdering::CURAND_ORDERING_PSEUDO_LEGACY),
    ("dynamic", curandOrdering::CURAND_ORDERING_PSEUDO_DYNAMIC),
];

pub(crate) fn run(device: &Device, table: &mut Table) -> Result<()> {
    ["uniform", "normal"]
        .into_iter()
        .try_for_each(|law| fills::<f32>(device, law, table).and_then(|()| fills::<f64>(device, law, table)))
}

fn fills<T: Number>(device: &Device, law: &str, table: &mut Table) -> Result<()> {
    let out = &mut Buffer::<T>::zeros(device, LEN)?;
    let ours = |row: &mut Row, engine, out: &mut Buffer<T>| {
        let mut generator = Generator::with_engine(device, engine, 1)?;
        row.time(OURS, device, || {
            Ok(if law == "normal" { generator.fill_normal(out, 0, 1) } else { generator.fill_uniform(out) }?)
        })
        .map(drop)
    };
    let row = table.row(law, T::NAME, LEN, 1);
    ours(row, Engine::Philox, out)?;
    row.work = Some(((LEN * size_of::<T>()) as f64 / 1e9, "GB/s"));
    let fill = |scope: &cusafe::cuda::Scope<'_>, [out]: [u64; 1]| {
        // SAFETY: these are the buffer's own bytes.
        Ok(unsafe { cuda_sys::cuMemsetD8Async(out, 1, LEN * size_of::<T>(), scope.stream()) }?)
    };
    row.time(CEILING, device, || Ok(device.stream()?.with_raw((&mut *out,), fill)?))?;
    for (engine, raw) in ENGINES {
        for (name, ordering) in
            ORDERINGS.into_iter().filter(|&(name, _)| engine != Engine::Mt19937 || name != "dynamic")
        {
            time_raw(row, &format!("raw {engine:?} {name}"), (raw, ordering), law, out)?;
        }
    }
    for (engine, raw) in ENGINES {
        let row = table.row(&format!("{law} {engine:?}"), T::NAME, LEN, 1);
        ours(row, engine, out)?;
        time_raw(row, "raw", (raw, ORDERINGS[0].1), law, out)?;
    }
    Ok(())
}

fn time_raw<T: Number>(
    row: &mut Row,
    who: &str,
    (engine, ordering): (curandRngType, curandOrdering),
    law: &str,
    out: &mut Buffer<T>,
) -> Result<()> {
    let device = out.device().clone();
    // SAFETY: the generator lives from here to its destruction, and `out` holds `LEN` values of `T`.
    device.stream()?.with_raw((out,), |scope, [out]| unsafe {
        let mut generator = std::ptr::null_mut();
        curandCreateGenerator(&mut generator, engine)?;
        curandSetGeneratorOrdering(generator, ordering)?;
        curandSetStream(generator, scope.stream())?;
        // Part of the set-up runs on the default stream, for which ours does not wait.
        curandGenerateSeeds(generator)?;
        cuda_sys::cuCtxSynchronize()?;
        let timed = row.time(who, &device, || {
            Ok(match (law, T::NAME) {
                ("uniform", "f32") => curandGenerateUniform(generator, out as _, LEN),
                ("uniform", _) => curandGenerateUniformDouble(generator, out as _, LEN),
                (_, "f32") => curandGenerateNormal(generator, out as _, LEN, 0.0, 1.0),
                _ => curandGenerateNormalDouble(generator, out as _, LEN, 0.0, 1.0),
            }?)
        });
        curandDestroyGenerator(generator)?;
        Ok(timed.map(drop))
    })?
}

//! cuRAND's engines. On the CPU they need the library too.

use crate::philox::{assert_poisson_of_zero_is_zeros, drawn, in_pieces};
use crate::statistics::{COUNT, assert_follows, assert_mean, assert_multivariate, normal_below};
use cusafe::{Buffer, Complex32, CurandOrdering, Device, Engine, Generator, Result};
use cusafe_tests::host::Number;
use cusafe_tests::{assert_fails, on_each_backend};

on_each_backend!(
    laws,
    each_poisson_mean_meets_its_own_table,
    odd_lengths_and_views,
    seeds_rewind_and_offsets_skip,
    philox_equals_curands,
    orderings,
    sobol
);

const PSEUDO: [Engine; 5] =
    [Engine::CurandPhilox, Engine::Xorwow, Engine::Mrg32k3a, Engine::Mtgp32, Engine::Mt19937];

fn generator(device: &Device, engine: Engine) -> Result<Generator> {
    #[cfg(feature = "toolkit")]
    cusafe::add_search_folder(cusafe_tests::TOOLKITS[1]);
    Generator::with_engine(device, engine, 21)
}

fn words(generator: &mut Generator, len: usize) -> Result<Vec<u32>> {
    drawn(generator, len, |generator, out| generator.fill_bits(out))
}

fn laws(device: &Device) -> Result<()> {
    fn check<T: Number + Into<f64>>(generator: &mut Generator) -> Result<()> {
        assert_follows(drawn::<T>(generator, COUNT, |generator, out| generator.fill_uniform(out))?, |x| x);
        assert_follows(
            drawn::<T>(generator, COUNT, |generator, out| generator.fill_uniform_range(out, 2, 4))?,
            |x| x / 2.0 - 1.0,
        );
        assert_follows(
            drawn::<T>(generator, COUNT, |generator, out| generator.fill_normal(out, 1, 2))?,
            |x| normal_below(x / 2.0 - 0.5),
        );
        assert_follows(
            drawn::<T>(generator, COUNT, |generator, out| generator.fill_log_normal(out, 0, 1))?,
            |x| normal_below(x.ln()),
        );
        Ok(())
    }
    for engine in PSEUDO {
        let generator = &mut generator(device, engine)?;
        check::<f32>(generator)?;
        check::<f64>(generator)?;
        let circular =
            drawn::<Complex32>(generator, COUNT, |generator, out| generator.fill_normal(out, 3, 1))?;
        assert_follows(circular.iter().map(|z| (z - 3.0).norm_sqr()).collect(), |x| 1.0 - (-x).exp());
        for lambda in [4.0, 900.0] {
            assert_mean(
                drawn(generator, COUNT, |generator, out| generator.fill_poisson(out, lambda))?
                    .into_iter()
                    .map(f64::from),
                lambda,
                lambda,
            );
        }
        assert_fails!(
            drawn(generator, 1, |generator, out| generator.fill_poisson(out, 1e6)),
            InvalidArgument,
            "`lambda`"
        );
        assert_poisson_of_zero_is_zeros(generator)?;
        assert_fails!(generator.state(), Unsupported, "Philox");
    }
    Ok(())
}

/// cuRAND uploads a table for each new mean. A kernel that ran before that would use the last one.
fn each_poisson_mean_meets_its_own_table(device: &Device) -> Result<()> {
    let generator = &mut generator(device, Engine::Xorwow)?;
    for lambda in [5.0, 400_000.0, 3_000.0].into_iter().cycle().take(60) {
        let counts = drawn(generator, 4096, |generator, out| generator.fill_poisson(out, lambda))?;
        assert_mean(counts.into_iter().map(f64::from), lambda, lambda);
    }
    Ok(())
}

fn odd_lengths_and_views(device: &Device) -> Result<()> {
    for (engine, len) in PSEUDO.into_iter().flat_map(|engine| [(engine, 1), (engine, 1001)]) {
        let normals = |start| {
            in_pieces::<f32>(&mut generator(device, engine)?, &[start, start + len], |generator, out| {
                generator.fill_normal(out, 100, 1)
            })
        };
        let aligned = normals(0)?;
        assert!(bytemuck::pod_collect_to_vec::<u8, f32>(&aligned).iter().all(|&x| x > 90.0));
        assert_eq!(normals(1)?, aligned, "{engine:?}");
    }
    Ok(())
}

fn seeds_rewind_and_offsets_skip(device: &Device) -> Result<()> {
    for engine in PSEUDO {
        let generator = &mut generator(device, engine)?;
        let first = words(generator, 9000)?;
        generator.set_seed(22)?;
        assert_ne!(words(generator, 9000)?, first);
        generator.set_seed(21)?;
        let mut elsewhere = Buffer::zeros(&device.new_stream()?, 9000)?;
        generator.fill_bits::<u32>(&mut elsewhere)?;
        assert_eq!(elsewhere.to_vec()?, first);
        if matches!(engine, Engine::Mtgp32 | Engine::Mt19937) {
            assert_fails!(generator.set_offset(5), Unsupported, "offsets");
        } else {
            generator.set_offset(4101)?;
            assert_eq!(words(generator, 100)?, first[4101..4201], "{engine:?}");
        }
    }
    Ok(())
}

fn philox_equals_curands(device: &Device) -> Result<()> {
    let (ours, theirs) =
        (&mut generator(device, Engine::Philox)?, &mut generator(&Device::cpu()?, Engine::CurandPhilox)?);
    for (seed, offset) in [
        (0, 0),
        (1, 3),
        (u64::MAX, 262_141),
        (1 << 40, (1 << 34) - 7),
        (5, (1 << 50) - 2),
        (6, (1 << 63) + 1),
    ] {
        let [found, right] = [&mut *ours, &mut *theirs].map(|generator| {
            generator.set_seed(seed)?;
            generator.set_offset(offset)?;
            let bits = words(generator, 300_000)?;
            generator.set_offset(offset)?;
            drawn::<f32>(generator, 5000, |generator, out| generator.fill_uniform(out))
                .map(|uniforms| (bits, uniforms))
        });
        assert!(found? == right?, "seed {seed}, offset {offset}");
    }
    Ok(())
}

fn orderings(device: &Device) -> Result<()> {
    let xorwow = &mut generator(device, Engine::Xorwow)?;
    let default = words(xorwow, COUNT)?;
    for ordering in
        [CurandOrdering::Seeded].into_iter().chain(device.is_cuda().then_some(CurandOrdering::Dynamic))
    {
        xorwow.set_ordering(ordering)?;
        let other = words(xorwow, COUNT)?;
        assert!(other != default, "{ordering:?}");
        assert_follows(other, |x| x / 2f64.powi(32));
    }
    xorwow.set_ordering(CurandOrdering::Default)?;
    assert!(words(xorwow, COUNT)? == default);
    PSEUDO
        .into_iter()
        .try_for_each(|engine| generator(device, engine)?.set_ordering(CurandOrdering::Legacy))?;
    assert_fails!(
        generator(device, Engine::Mt19937)?.set_ordering(CurandOrdering::Dynamic),
        InvalidArgument,
        "`ordering`"
    );
    Ok(())
}

fn sobol(device: &Device) -> Result<()> {
    let uniforms = |generator: &mut Generator, len| {
        drawn::<f64>(generator, len, |generator, out| generator.fill_uniform(out))
    };
    for engine in [Engine::Sobol32, Engine::Sobol64, Engine::ScrambledSobol32, Engine::ScrambledSobol64] {
        let generator = &mut generator(device, engine)?;
        generator.set_dimensions(3)?;
        assert_fails!(uniforms(generator, 10), Shape, "3 dimensions");
        assert_fails!(generator.set_dimensions(0), InvalidArgument, "`dimensions`");
        let points = uniforms(generator, 3 * 64)?;
        for dimension in points.chunks(64) {
            let cells = dimension.iter().fold(0u64, |cells, x| cells | 1 << (x * 64.0) as u32);
            assert_eq!(cells, u64::MAX, "{engine:?} puts one point in each of 64 cells");
        }
        generator.set_offset(5)?;
        assert_eq!(uniforms(generator, 3)?, [points[5], points[69], points[133]]);
        assert_multivariate(generator, 0.002)?;
    }
    let near_the_end = &mut generator(device, Engine::Sobol32)?;
    near_the_end.set_offset((1 << 32) - 3)?;
    uniforms(near_the_end, 2)?;
    assert_fails!(uniforms(near_the_end, 2), InvalidArgument, "last point");
    uniforms(near_the_end, 1)?;
    crate::examples::basket_option::run(device, Engine::ScrambledSobol64, 1 << 16).unwrap();
    let corner = drawn::<f32>(&mut generator(device, Engine::Sobol32)?, 1, |generator, out| {
        generator.fill_normal(out, 0, 1)
    })?;
    assert!((corner[0] + 6.34).abs() < 0.01);
    let long =
        drawn::<u64>(&mut generator(device, Engine::Sobol64)?, 2, |generator, out| generator.fill_bits(out))?;
    assert_eq!(long, [0, 1 << 63]);
    Ok(())
}

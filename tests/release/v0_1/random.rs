use cusafe::bytemuck::{Pod, cast_slice};
use cusafe::{
    Buffer, Complex32, Complex64, CurandOrdering, Device, Engine, Error, Generator, GeneratorState,
    Indicator, Integer, Layout, Matrix, PhiloxRng, Result, Storage,
};
use rand_core::{Rng, SeedableRng};
use serde_json::Value;

/// The first three values of a fill, as hexadecimal 32-bit words.
fn draw<T: Pod>(device: &Device, fill: impl FnOnce(&mut Buffer<T>) -> Result<()>) -> Result<String> {
    let mut out = Buffer::zeros(device, 3)?;
    fill(&mut out)?;
    let values = out.to_vec()?;
    let words: Vec<_> = cast_slice::<T, u32>(&values).iter().map(|word| format!("{word:08x}")).collect();
    Ok(words.join(" "))
}

/// What the fill with this name in `states.json` gives from `state`.
fn values_after(device: &Device, state: GeneratorState, fill: &str) -> Result<String> {
    let mut generator = Generator::from_state(device, state)?;
    match fill {
        "bits u32" => draw::<u32>(device, |out| generator.fill_bits(out)),
        "bits i64" => draw::<i64>(device, |out| generator.fill_bits(out)),
        "uniform f32" => draw::<f32>(device, |out| generator.fill_uniform(out)),
        "uniform f64 in (-3, 5]" => draw::<f64>(device, |out| generator.fill_uniform_range(out, -3, 5.0)),
        "normal f32" => draw::<f32>(device, |out| generator.fill_normal(out, 0, 1)),
        "normal f64" => draw::<f64>(device, |out| generator.fill_normal(out, 0.0, 1.0f32)),
        "normal c32" => draw::<Complex32>(device, |out| generator.fill_normal(out, 0, 1)),
        "normal c64" => draw::<Complex64>(device, |out| generator.fill_normal(out, 0, 1)),
        "log-normal f32" => draw::<f32>(device, |out| generator.fill_log_normal(out, 0, 1)),
        "log-normal f64" => draw::<f64>(device, |out| generator.fill_log_normal(out, 0, 1)),
        "exponential f64 of rate 2" => draw::<f64>(device, |out| generator.fill_exponential(out, 2)),
        "integers i32 in -9..=9" => draw::<i32>(device, |out| generator.fill_integers(out, -9..=9)),
        "bernoulli u32 of 0.5" => draw::<u32>(device, |out| generator.fill_bernoulli(out, 0.5)),
        "poisson of 30" => draw::<u32>(device, |out| generator.fill_poisson(out, 30)),
        _ => panic!("{fill} is no fill"),
    }
}

/// The file holds states of version 1, with the values that cusafe 0.1.0 drew next.
#[test]
fn saved_states_go_on_with_the_same_values() -> Result<()> {
    let saved: Vec<Value> = serde_json::from_str(include_str!("states.json")).unwrap();
    assert_eq!(saved.len(), 8);
    for entry in saved {
        let state: GeneratorState = serde_json::from_value(entry["state"].clone()).unwrap();
        assert_eq!(toml::from_str(entry["as_toml"].as_str().unwrap()).ok(), Some(state.clone()));
        for (fill, values) in entry["next"].as_object().unwrap() {
            for device in [Device::cpu()?, Device::best()?] {
                assert_eq!(values_after(&device, state.clone(), fill)?, *values, "{fill} after {state:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_generator_can_be_placed() -> Result<()> {
    let mut generator = Generator::with_engine(&Device::best()?, Engine::default(), 1)?;
    assert_eq!(generator.engine(), Engine::Philox);
    generator.set_seed(5)?;
    generator.set_substream(6)?;
    generator.set_offset(7)?;
    let state = generator.state()?;
    assert_eq!((state.seed(), state.substream(), state.offset()), (5u64, 6u32, 7u64));
    let stored = serde_json::to_string(&state).unwrap();
    assert_eq!(serde_json::from_str(&stored).ok(), Some(state));

    let mut on_host = PhiloxRng::new(5, 6, 7);
    let mut word = Buffer::<u32>::zeros(generator.device(), 1)?;
    generator.fill_bits(&mut word)?;
    assert_eq!(word.to_vec()?, [on_host.next_u32()]);
    assert_eq!(on_host.offset(), 8);
    assert_eq!(PhiloxRng::seed_from_u64(0).next_u64(), 0xe169_c58d_6627_e8d5);
    assert_eq!(PhiloxRng::from_seed([0; 8]).next_u32(), 0x6627_e8d5);

    assert!(matches!(generator.set_dimensions(2), Err(Error::Unsupported { .. })));
    generator.set_ordering(CurandOrdering::default())?;
    for ordering in [CurandOrdering::Legacy, CurandOrdering::Seeded, CurandOrdering::Dynamic] {
        assert!(matches!(generator.set_ordering(ordering), Err(Error::InvalidArgument { .. })));
    }
    generator.set_ordering(CurandOrdering::Default)
}

#[test]
fn generic_code_takes_every_target() -> Result<()> {
    fn ones<T: Indicator>(generator: &mut Generator) -> Result<Vec<T>> {
        let mut out = Buffer::zeros(generator.device(), 1)?;
        generator.fill_bernoulli(&mut out, 1)?;
        out.to_vec()
    }
    fn only<T: Integer>(generator: &mut Generator, value: T) -> Result<Vec<T>> {
        let mut out = Buffer::zeros(generator.device(), 1)?;
        generator.fill_integers(&mut out.view_mut(..)?, value..=value)?;
        out.to_vec()
    }
    fn sevens(generator: &mut Generator, out: &mut impl Storage<f64>) -> Result<()> {
        generator.fill_normal(out, 7, 0)
    }
    let device = Device::best()?;
    let generator = &mut Generator::new(&device, 1)?;
    assert_eq!((ones::<u8>(generator)?, ones::<u32>(generator)?), (vec![1], vec![1]));
    assert_eq!((ones::<i32>(generator)?, ones::<u64>(generator)?), (vec![1], vec![1]));
    assert_eq!((ones::<i64>(generator)?, ones::<f32>(generator)?), (vec![1], vec![1.0]));
    assert_eq!(ones::<f64>(generator)?, [1.0]);
    assert_eq!((only(generator, 3u32)?, only(generator, -3i32)?), (vec![3], vec![-3]));
    assert_eq!((only(generator, 3u64)?, only(generator, -3i64)?), (vec![3], vec![-3]));

    let mut mean = Matrix::zeros(&device, (2, 1))?;
    sevens(generator, &mut mean)?;
    sevens(generator, &mut mean.view_mut(..)?)?;
    let factor = Matrix::identity(&device, (2, 2))?.scaled(1e-60)?.cholesky()?;
    let mut samples = Matrix::zeros(&device, (2, 2))?;
    generator.fill_multivariate_normal(&mut samples, &mean, &factor)?;
    generator.fill_multivariate_normal(samples.view_mut(..)?, &mean, &factor)?;
    assert_eq!(samples.to_vec(Layout::RowMajor)?, [7.0; 4]);
    Ok(())
}

#[cfg_attr(feature = "gpu", test)]
#[allow(dead_code)]
fn curands_engines() -> Result<()> {
    let device = Device::cuda(0)?;
    let pseudo = [Engine::CurandPhilox, Engine::Xorwow, Engine::Mrg32k3a, Engine::Mtgp32, Engine::Mt19937];
    let quasi = [Engine::Sobol32, Engine::ScrambledSobol32, Engine::Sobol64, Engine::ScrambledSobol64];
    for engine in pseudo.into_iter().chain(quasi) {
        let mut uniforms = Buffer::<f64>::zeros(&device, 4)?;
        Generator::with_engine(&device, engine, 1)?.fill_uniform(&mut uniforms)?;
        assert!(uniforms.to_vec()?.iter().all(|&x| 0.0 < x && x <= 1.0), "{engine:?}");
    }
    Ok(())
}

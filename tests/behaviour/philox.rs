//! The default engine's sequence, which is a promise.

use bytemuck::Pod;
use cusafe::{Buffer, Complex32, Complex64, Device, Generator, Layout, Matrix, PhiloxRng, Result, ViewMut};
use cusafe_tests::{assert_fails, on_each_backend};
use rand_core::Rng;

on_each_backend!(
    golden_values,
    any_split_gives_the_same_values,
    new_matrices_have_the_values_of_fills,
    no_word_feeds_two_distributions,
    seeds_offsets_and_substreams,
    state_survives_storage,
    bad_parameters_leave_it_in_place,
    poisson_of_zero,
    an_exponential_can_be_zero,
    a_failed_factor_gives_nan_samples,
);

pub fn drawn<T: Pod>(
    generator: &mut Generator,
    len: usize,
    fill: impl Fn(&mut Generator, &mut ViewMut<T>) -> Result<()>,
) -> Result<Vec<T>> {
    let mut out = Buffer::zeros(generator.device(), len)?;
    fill(generator, &mut out.view_mut(..)?)?;
    out.to_vec()
}

/// Fills the pieces between `cuts` of one buffer in turn, and gives the bytes from first cut to last.
type Pieces = fn(&mut Generator, cuts: &[usize]) -> Result<Vec<u8>>;

pub fn in_pieces<T: Pod>(
    generator: &mut Generator,
    cuts: &[usize],
    fill: impl Fn(&mut Generator, &mut ViewMut<T>) -> Result<()>,
) -> Result<Vec<u8>> {
    let (first, last) = (cuts[0], cuts[cuts.len() - 1]);
    let all = drawn(generator, last + 9, |generator, all| {
        cuts.windows(2).try_for_each(|cut| fill(generator, &mut all.view_mut(cut[0]..cut[1])?))
    })?;
    assert!(
        [&all[..first], &all[last..]]
            .iter()
            .all(|outside| bytemuck::cast_slice::<T, u8>(outside).iter().all(|&byte| byte == 0))
    );
    Ok(bytemuck::cast_slice(&all[first..last]).to_vec())
}

macro_rules! portable {
    ($($type:ty: $fill:ident($($argument:expr),*) => $digest:literal,)*) => {
        [$((stringify!($type: $fill($($argument),*)), |generator, cuts| in_pieces::<$type>(generator, cuts, |generator, out| generator.$fill(out $(, $argument)*)), $digest)),*]
    };
}

/// Each distribution, with the FNV-1a digest of its first 10,000 values for seed 2024.
const PORTABLE: &[(&str, Pieces, u64)] = &portable![
    u32: fill_bits() => 0x0da2639997dedccd,
    i64: fill_bits() => 0xf69c1f725156969e,
    f32: fill_uniform() => 0x4b561b5945a33860,
    f64: fill_uniform() => 0x5843911eb346fc84,
    f32: fill_uniform_range(-3, 0.1) => 0x17a35fa936ec6cf6,
    Complex64: fill_uniform_range(1e-3, 1e9) => 0xc131ff920500c234,
    f32: fill_normal(0, 1) => 0xcc03b01056a8232e,
    f64: fill_normal(-1.5, 0.3) => 0xe5e41264dac81e24,
    Complex32: fill_normal(2, 3) => 0x446b4bc0b92fa147,
    Complex64: fill_normal(0, 1) => 0xb51438746b78ee86,
    f32: fill_log_normal(-20, 30) => 0x92f0b6062d488653,
    f64: fill_log_normal(0.5, 200) => 0xc195e9a0d9dc1e03,
    f32: fill_exponential(3) => 0x6077506a6f8755a3,
    f64: fill_exponential(0.1) => 0xdc8ff8b3bc35b58b,
    u32: fill_integers(..3_000_000_000) => 0xc5dacb0dfbcdc374,
    i32: fill_integers(-3..=3) => 0xbc3fbe5ebdbee075,
    i64: fill_integers(i64::MIN / 3..) => 0x86449249b5bcc93f,
    u64: fill_integers(..) => 0xf69c1f725156969e,
    u8: fill_bernoulli(0.3) => 0xabb86d1865cd8c1b,
    f32: fill_bernoulli(0.9) => 0x49b6836d59fb0ce5,
    f64: fill_bernoulli(0.5) => 0x0ac05fc6e5e57998,
    u32: fill_poisson(3.5) => 0x751ede3dc542dd36,
    u32: fill_poisson(1e6) => 0xe7393d1918d77895,
];

fn golden_values(device: &Device) -> Result<()> {
    let words = drawn::<u32>(&mut Generator::new(device, 0)?, 8, |generator, out| generator.fill_bits(out))?;
    assert_eq!(
        words,
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8, 0x844515e1, 0xf08d6eaa, 0x0f19c053, 0x83f875f0]
    );
    let mut changed = Vec::new();
    for &(name, pieces, golden) in PORTABLE {
        let bytes = pieces(&mut Generator::new(device, 2024)?, &[0, 10_000])?;
        let digest = bytes.iter().fold(0xcbf2_9ce4_8422_2325u64, |digest, &byte| {
            (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        changed.extend((digest != golden).then(|| format!("{name} => {digest:#018x},")));
    }
    assert!(changed.is_empty(), "the sequence has changed:\n{}", changed.join("\n"));
    Ok(())
}

#[test]
#[cfg(feature = "gpu")]
fn both_backends_give_the_same_2_to_the_26_values() -> Result<()> {
    use rayon::prelude::*;
    PORTABLE.par_iter().try_for_each(|(name, pieces, _)| {
        let [cpu, gpu] = [Device::cpu()?, Device::cuda(0)?]
            .map(|device| pieces(&mut Generator::new(&device, 7)?, &[0, 1 << 26]));
        assert!(cpu? == gpu?, "{name}");
        Ok(())
    })
}

fn any_split_gives_the_same_values(device: &Device) -> Result<()> {
    for (name, pieces, _) in PORTABLE {
        let whole = pieces(&mut Generator::new(device, 5)?, &[0, 70_001])?;
        assert!(
            whole == pieces(&mut Generator::new(device, 5)?, &[1, 2, 2, 5, 12, 9_000, 9_003, 70_002])?,
            "{name}"
        );
        assert!(whole == pieces(&mut Generator::new(device, 5)?, &[0, 3, 70_001])?, "{name}");
    }
    Ok(())
}

fn new_matrices_have_the_values_of_fills(device: &Device) -> Result<()> {
    let (mut making, mut filling) = (Generator::new(device, 5)?, Generator::new(device, 5)?);
    let normals = drawn::<f64>(&mut filling, 45, |generator, out| generator.fill_normal(out, 2.0, 3.0))?;
    let uniforms = drawn::<f32>(&mut filling, 7, |generator, out| generator.fill_uniform(out))?;
    assert_eq!(making.normal::<f64>((3, 5, 3), 2.0, 3.0)?.into_buffer().to_vec()?, normals);
    assert_fails!(making.normal::<f64>((2, 2), 0.0, -1.0), InvalidArgument);
    assert_eq!(making.uniform::<f32>((0, 7))?.shape(), (1, 0, 7));
    assert_eq!(making.uniform::<f32>((7, 1))?.into_buffer().to_vec()?, uniforms);
    Ok(())
}

fn no_word_feeds_two_distributions(device: &Device) -> Result<()> {
    let generator = &mut Generator::new(device, 1)?;
    let mut after = |fill: Pieces| fill(generator, &[0, 1]).and_then(|_| Ok(generator.state()?.offset()));
    let [word, normal, wide_normal, log_normal, wide_uniform] =
        [0, 6, 7, 10, 3].map(|index| PORTABLE[index].1);
    let offsets = [word, normal, word, wide_normal, wide_uniform, normal, log_normal, log_normal, word]
        .map(|fill| after(fill).unwrap());
    assert_eq!(offsets, [1, 3, 5, 10, 14, 15, 17, 18, 19]);
    Ok(())
}

fn seeds_offsets_and_substreams(device: &Device) -> Result<()> {
    let generator = &mut Generator::new(device, 9)?;
    let words =
        |generator: &mut Generator| drawn::<u32>(generator, 600, |generator, out| generator.fill_bits(out));
    let first = words(generator)?;
    generator.set_seed(9)?;
    assert_eq!(words(generator)?, first);
    for (substream, offset) in [(0, 3), (0, 262_143), (7, (1 << 50) - 5), (u32::MAX, u64::MAX - 600)] {
        generator.set_substream(substream)?;
        generator.set_offset(offset)?;
        let mut host = PhiloxRng::new(9, substream, offset);
        assert_eq!(words(generator)?, [(); 600].map(|()| host.next_u32()));
    }
    assert_fails!(words(generator), InvalidArgument, "offset");

    // A rank can take its share by offset, also from the middle of a pair.
    let normals = |generator: &mut Generator, len| {
        drawn::<f64>(generator, len, |generator, out| generator.fill_normal(out, 0, 1))
    };
    let generator = &mut Generator::new(device, 3)?;
    let all = normals(generator, 10)?;
    generator.set_offset(2 * 3)?;
    assert_eq!(normals(generator, 7)?, all[3..]);
    generator.set_offset(15_281_378)?;
    assert_eq!(drawn::<f32>(generator, 1, |generator, out| generator.fill_uniform(out))?, [1.0]);
    Ok(())
}

fn state_survives_storage(device: &Device) -> Result<()> {
    let (generator, normals) = (&mut Generator::new(device, u64::MAX)?, PORTABLE[6].1);
    generator.set_substream(2)?;
    normals(generator, &[0, 3])?;
    let stored =
        r#"{"version":1,"seed":"18446744073709551615","substream":2,"offset":"3","after":"normal_f32"}"#;
    assert_eq!(serde_json::to_string(&generator.state()?).unwrap(), stored);
    assert_eq!(toml::from_str(&toml::to_string(&generator.state()?).unwrap()).ok(), Some(generator.state()?));
    let restored = &mut Generator::from_state(&Device::cpu()?, serde_json::from_str(stored).unwrap())?;
    assert_eq!(normals(restored, &[0, 5])?, normals(generator, &[0, 5])?);
    let later = serde_json::from_str::<cusafe::GeneratorState>(&stored.replace(":1,", ":2,"));
    assert!(later.unwrap_err().to_string().contains("version 2"));
    Ok(())
}

/// It also moves the generator on as far as any other mean does.
pub fn assert_poisson_of_zero_is_zeros(generator: &mut Generator) -> Result<()> {
    let mut counts = Buffer::from_slice(generator.device(), &[7u32; 1000])?;
    let mut words_after = |lambda: f64| {
        generator.set_seed(1)?;
        generator.fill_poisson(&mut counts, lambda)?;
        drawn::<u32>(generator, 8, |generator, out| generator.fill_bits(out))
    };
    assert_eq!(words_after(3.0)?, words_after(0.0)?);
    assert_eq!(counts.to_vec()?, [0; 1000]);
    Ok(())
}

fn poisson_of_zero(device: &Device) -> Result<()> {
    assert_poisson_of_zero_is_zeros(&mut Generator::new(device, 1)?)
}

fn an_exponential_can_be_zero(device: &Device) -> Result<()> {
    let generator = &mut Generator::new(device, 3)?;
    // The uniform at this offset is exactly 1.
    generator.set_offset(15_281_378)?;
    assert_eq!(drawn::<f32>(generator, 1, |generator, out| generator.fill_exponential(out, 1))?, [0.0]);
    Ok(())
}

fn a_failed_factor_gives_nan_samples(device: &Device) -> Result<()> {
    let (factor, _) =
        Matrix::from_slice(device, (2, 1, 1), Layout::RowMajor, &[-1.0f32, 1.0])?.cholesky_each()?;
    let mut samples = Matrix::zeros(device, (2, 1, 1))?;
    Generator::new(device, 1)?.fill_multivariate_normal(
        &mut samples,
        &Matrix::zeros(device, (1, 1))?,
        &factor,
    )?;
    assert_eq!(
        samples.to_vec(Layout::RowMajor)?.iter().map(|x| x.is_nan()).collect::<Vec<_>>(),
        [true, false]
    );
    Ok(())
}

fn bad_parameters_leave_it_in_place(device: &Device) -> Result<()> {
    let (mut generator, reals, words) = (
        Generator::new(device, 1)?,
        &mut Buffer::<f32>::zeros(device, 4)?,
        &mut Buffer::<u32>::zeros(device, 4)?,
    );
    let before = generator.state()?;
    assert_fails!(generator.fill_normal(reals, f64::NAN, 1), InvalidArgument, "`mean`");
    assert_fails!(generator.fill_normal(reals, 1e300, 1), InvalidArgument, "`mean`");
    assert_fails!(generator.fill_normal(reals, 0, -1), InvalidArgument, "`std_dev`");
    assert_fails!(generator.fill_log_normal(reals, 0, f64::NAN), InvalidArgument, "`std_dev`");
    assert_fails!(generator.fill_uniform_range(reals, 1, 1), InvalidArgument, "`high`");
    assert_fails!(generator.fill_uniform_range(reals, f32::MIN, f32::MAX), InvalidArgument, "`high`");
    assert_fails!(generator.fill_exponential(reals, 0), InvalidArgument, "`rate`");
    assert_fails!(generator.fill_bernoulli(reals, 1.5), InvalidArgument, "`p`");
    assert_fails!(generator.fill_integers(words, 3..3), InvalidArgument, "`range`");
    for lambda in [f64::NAN, -1e-300, -1.0, 1e10] {
        assert_fails!(generator.fill_poisson(words, lambda), InvalidArgument, "`lambda`");
    }
    assert_fails!(generator.set_dimensions(2), Unsupported, "Sobol");
    assert_eq!((generator.state()?, reals.to_vec()?, words.to_vec()?), (before, vec![0.0; 4], vec![0; 4]));
    Ok(())
}

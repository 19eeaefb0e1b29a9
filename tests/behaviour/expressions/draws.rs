//! The draws of a formula follow docs/reference/random-sequence.md, on every backend and under every plan.

use cusafe::Axis::{All, Batch, Cols};
use cusafe::{
    Complex32, Device, Draws, Engine, Expr, Generator, Layout, Matrix, Result, explain, fuse, fuse_into,
    repeat, repeat_while, scan, scan_back,
};
use cusafe_tests::{assert_fails, on_each_backend, under_each_schedule};

under_each_schedule!(
    words_follow_the_definition,
    numbers_are_pinned,
    a_draw_is_one_value_wherever_it_is_read,
    briefly
);

mod by_any_plan {
    use super::*;

    on_each_backend!(values_are_independent, the_generator_moves_on, shards_agree_with_the_whole);

    /// Each axis of the samples is one of: problems, elements, steps, outer steps, draws and calls.
    fn values_are_independent(device: &Device) -> Result<()> {
        let (generator, mut samples) = (&mut Generator::new(device, 3)?, Vec::new());
        for _call in 0..2 {
            let draws = fuse(&mut *generator, |random: Draws| {
                let inner = || scan(8, (), |(), _| ((), random.normal::<f32>((512, 8, 1)))).1;
                scan(8, (), |(), _| ((), [inner(), inner()])).1
            })?;
            for draw in draws {
                samples.extend(draw.to_vec(Layout::ColMajor)?.into_iter().map(f64::from));
            }
        }
        let count = samples.len() as f64;
        let moment = |power| samples.iter().map(|x| x.powi(power)).sum::<f64>() / count;
        // Each bound is five standard errors.
        for (power, mean, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
            assert!((moment(power) - mean).abs() < 5.0 * (variance / count).sqrt(), "moment {power}");
        }
        for lag in (0..20).map(|power| 1 << power) {
            let pairs = || samples.iter().zip(&samples[lag..]);
            let (bound, pair_count) = (5.0 / (count - lag as f64).sqrt(), count - lag as f64);
            let correlation = pairs().map(|(a, b)| a * b).sum::<f64>() / pair_count;
            let of_squares =
                pairs().map(|(a, b)| (a * a - 1.0) * (b * b - 1.0) / 2.0).sum::<f64>() / pair_count;
            assert!(
                correlation.abs() < bound && of_squares.abs() < bound,
                "lag {lag}: {correlation}, {of_squares}"
            );
        }
        let means = fuse(generator, |random: Draws| {
            let z = random.normal::<Complex32>((1 << 18, 1, 1));
            [
                z.abs().powi(2).cast(),
                (z * z).real().cast::<f64>() + 1.0,
                random.uniform::<f64>((1 << 18, 1, 1)) * 2.0,
            ]
            .map(|own| own.mean(Batch))
        })?;
        means
            .iter()
            .try_for_each(|mean| mean.get(0, 0, 0).map(|mean| assert!((mean - 1.0).abs() < 0.01, "{mean}")))
    }

    fn the_generator_moves_on(device: &Device) -> Result<()> {
        let (mut generator, mut x) = (Generator::new(device, 5)?, Matrix::<f32>::zeros(device, (3, 1))?);
        generator.fill_uniform(&mut x)?;
        let saved = generator.state()?;
        explain(&mut generator, |random| random.bits((1, 1)))?;
        assert_fails!(fuse(&mut generator, |random| random.bits((2, 1)) + random.bits((3, 1))), Shape);
        assert_eq!(generator.state()?, saved);

        let first = fuse(&mut generator, |random| random.uniform::<f32>((3, 1)))?.to_vec(Layout::ColMajor)?;
        fuse_into(&mut x, &mut generator, |_, random| random.uniform((3, 1)))?;
        assert_ne!(x.to_vec(Layout::ColMajor)?, first);
        assert_eq!(generator.state()?.offset(), 12);
        fuse_into(&mut x, [&mut Generator::from_state(device, saved)?], |_, [random]| {
            random.uniform((3, 1))
        })?;
        assert_eq!(x.to_vec(Layout::ColMajor)?, first);

        let mut escaped = None;
        fuse(&mut generator, |random| escaped.insert(random).bits((1, 1)))?;
        assert_fails!(
            fuse(&mut generator, |_| escaped.unwrap().bits((1, 1))),
            Expression,
            "not made in the current call"
        );
        if device.is_cuda() {
            let mut other = Generator::with_engine(device, Engine::Xorwow, 1)?;
            assert_fails!(
                fuse(&mut other, |random| random.bits((1, 1))),
                Unsupported,
                "Xorwow",
                "use Engine::Philox"
            );
            let mut elsewhere = Generator::new(&Device::cpu()?, 1)?;
            assert_fails!(fuse((&x, &mut elsewhere), |(x, _)| x), DeviceMismatch);
        }
        Ok(())
    }

    fn shards_agree_with_the_whole(device: &Device) -> Result<()> {
        let walks = |first, count| {
            let walks = fuse(&mut Generator::new(device, 1)?, |random: Draws| {
                let step = |x, _| {
                    x + random.starting_at(first).normal::<f64>((count, 2, 1)) * random.uniform::<f64>((1, 1))
                };
                repeat(20, Expr::zeros((1, 1)), step)
            })?;
            walks.to_vec(Layout::ColMajor)
        };
        let first = (1 << 32) - 50;
        assert_eq!(
            [walks(first, 33)?, walks(first + 33, 1)?, walks(first + 34, 66)?].concat(),
            walks(first, 100)?
        );
        assert_ne!(walks(1 << 32, 9)?, walks(0, 9)?);
        Ok(())
    }
}

/// Philox4x32-10, written from its paper.
fn philox([mut a, mut b, mut c, mut d]: [u32; 4], [mut low, mut high]: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (left, right) = (u64::from(a) * 0xd251_1f53, u64::from(c) * 0xcd9e_8d57);
        [a, b, c, d] =
            [(right >> 32) as u32 ^ b ^ low, right as u32, (left >> 32) as u32 ^ d ^ high, left as u32];
        [low, high] = [low.wrapping_add(0x9e37_79b9), high.wrapping_add(0xbb67_ae85)];
    }
    [a, b, c, d]
}

/// Word number `at` of a problem's matrix, in the first call with this seed.
fn defined_word(seed: u32, draw: u32, steps: &[u32], problem: u32, at: u32) -> u32 {
    let first_two = |[low, high, ..]: [u32; 4]| [low, high];
    let words = philox([0; 4], [seed, 0]);
    let key = first_two(philox([draw, 0, words[2], words[3]], first_two(words)));
    let (&step, outer_steps) = steps.split_last().unwrap_or((&0, &[]));
    let key = outer_steps.iter().fold(key, |key, &step| first_two(philox([0, 0, 0, step], key)));
    philox([problem, 0, at / 4, step], key)[at as usize % 4]
}

fn check_words(device: &Device, batch: u32, rows: u32) -> Result<()> {
    let shape = (batch as usize, rows as usize, 1);
    let (plain, nested, after) = fuse(&mut Generator::new(device, 7)?, |random: Draws| {
        let plain = random.bits(shape);
        // The states widen, so the bodies are recorded again, and their draws still count once.
        let (sum, nested) = scan_back(2, Expr::zeros((1, 1)), |sum, _| {
            let (sum, history) = scan(3, sum, |sum, _| (sum + plain, random.bits(shape)));
            (sum, history)
        });
        (sum.eq(plain * 6).select(plain, 0), nested, random.bits(shape))
    })?;
    let words = |draw, steps: &[Vec<u32>]| -> Vec<_> {
        let of_problem = |problem| {
            steps
                .iter()
                .flat_map(move |steps| (0..rows).map(move |at| defined_word(7, draw, steps, problem, at)))
        };
        (0..batch).flat_map(of_problem).collect()
    };
    let all_steps: Vec<_> = (0..6).map(|step| vec![step / 3, step % 3]).collect();
    assert_eq!((plain.to_vec()?, after.to_vec()?), (words(0, &[vec![]]), words(2, &[vec![]])), "{shape:?}");
    assert_eq!(nested.to_vec()?, words(1, &all_steps), "{shape:?}");
    Ok(())
}

fn words_follow_the_definition(device: &Device) -> Result<()> {
    [(1, 1), (77, 6), (37, 45), (2, 9001)]
        .into_iter()
        .try_for_each(|(batch, rows)| check_words(device, batch, rows))
}

fn briefly(device: &Device) -> Result<()> {
    check_words(device, 77, 6)
}

/// The sum of the bits of many values, each with a weight of its own.
fn fingerprint<T: cusafe::Element + cusafe::bytemuck::Pod>(values: &Matrix<T>) -> Result<u64> {
    let values = values.to_vec(Layout::ColMajor)?;
    let words: &[u32] = cusafe::bytemuck::cast_slice(&values);
    Ok(words.iter().fold(0u64, |sum, &word| sum.wrapping_mul(0x100_0000_01b3).wrapping_add(word.into())))
}

fn numbers_are_pinned(device: &Device) -> Result<()> {
    let (single, double, complex) = fuse(&mut Generator::new(device, 42)?, |random: Draws| {
        let shape = (1000, 5, 1);
        let single = [random.uniform::<f32>(shape), random.normal(shape)];
        let double = scan(3, (), |(), _| ((), [random.uniform::<f64>(shape), random.normal(shape)])).1;
        (single, double, random.normal::<Complex32>((1000, 1, 1)))
    })?;
    assert_eq!(
        single[0].get(0, 1, 0)?,
        (defined_word(42, 0, &[], 0, 1) as f32).mul_add(2f32.powi(-32), 2f32.powi(-33))
    );
    let found = [
        fingerprint(&single[0])?,
        fingerprint(&single[1])?,
        fingerprint(&double[0])?,
        fingerprint(&double[1])?,
        fingerprint(&complex)?,
    ];
    assert_eq!(
        found,
        [
            7688046613452293322,
            2005262194737945133,
            13810885811325629538,
            7768215176025164979,
            16755740547442541979
        ]
    );
    Ok(())
}

fn a_draw_is_one_value_wherever_it_is_read(device: &Device) -> Result<()> {
    for shape in [(77, 3, 2), (37, 3, 45), (2, 130, 201)] {
        let drawn = |formula: &dyn Fn(Draws, Expr<f32>) -> Expr<f32>| {
            fuse(&mut Generator::new(device, 1)?, |random: Draws| formula(random, random.normal(shape)))?
                .to_vec(Layout::ColMajor)
        };
        let plain = drawn(&|_, z| z)?;
        assert_eq!(drawn(&|_, z| scan(shape.2, (), |(), t| ((), z.take(Cols, t))).1)?, plain);
        assert_eq!(drawn(&|_, z| z.matmul(Expr::<f32>::identity((shape.2, shape.2)).abs()))?, plain);
        assert_eq!(drawn(&|_, z| repeat_while(3, z * 0.0, |x| x.ne(z).any(All), |_, _| z))?, plain);
        assert!(drawn(&|random, z| z - random.normal::<f32>(shape))?.iter().all(|&gap| gap != 0.0));
    }
    Ok(())
}

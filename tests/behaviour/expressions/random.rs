//! Seeded random expressions agree with a plain evaluation on the host.

use cusafe::__internals::{emulating, plan_for};
use cusafe::{Device, Result, explain, fuse, settings::Route};
use cusafe_tests::formulas::{Formula, LARGE, MEDIUM, NARROW, Sizes, TINY};
use cusafe_tests::host::Number;
use cusafe_tests::tuning::{BUSY, IN_SHARED_MEMORY, IN_SMALL_GROUPS, tuned, with_plans};
use cusafe_tests::{for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(tiny_matrices, narrow_matrices, medium_matrices, large_matrices, long_formulas, briefly);
under_tuning!(gpu_busy, BUSY: tiny_matrices, narrow_matrices, medium_matrices, large_matrices, briefly);
under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: tiny_matrices, narrow_matrices);
under_tuning!(gpu_in_small_groups, IN_SMALL_GROUPS: tiny_matrices, medium_matrices, briefly);

/// The values stay near 1, so this many roundings allow for the sums and for a chain of steps.
const MOST_ROUNDINGS: f64 = 1000.0;

const SCHEDULES: [&str; 3] = ["Elementwise", "InRegisters", "InSharedMemory"];

/// Each element type gets formulas of its own.
fn seed_for<T: Number>(seed: usize) -> usize {
    64 * seed + size_of::<T>() + usize::from(T::COMPLEX)
}

fn check<T: Number>(device: &Device, sizes: Sizes, seed: usize, length: usize) -> Result<()> {
    let seed = seed_for::<T>(seed);
    let formula = Formula::<T>::new(sizes, seed, length);
    let inputs = formula.upload(device)?;
    let inputs: Vec<_> = inputs.iter().collect();
    let (outputs, followed) = with_plans(|| fuse(&inputs[..], |inputs| formula.record(&inputs)));
    let error = formula.error(&outputs?)?;
    let plan = || explain(&inputs[..], |inputs| formula.record(&inputs));
    assert!(error < MOST_ROUNDINGS, "{sizes:?}, seed {seed}: off by {error:e} roundings\n{}", plan()?);
    // A kernel that the card refuses would give right results too, by the slow route.
    let is_generated =
        |plan: &&String| SCHEDULES.iter().any(|name| plan.starts_with(&format!("expression: {name}")));
    let (launched, plan) = (followed.iter().filter(is_generated).count(), plan()?);
    let planned = plan.matches("// Generated kernel").count();
    assert!(
        launched == planned || (launched > planned && plan.contains("HostLoop")),
        "{sizes:?}, seed {seed}"
    );
    Ok(())
}

/// Without a GPU, this is what tests the schedules. It also shows that the formulas above are fused at all.
#[test]
fn the_kernels_of_a_gpu_are_right_on_the_cpu() -> Result<()> {
    fn emulated<T: Number>(sizes: Sizes, seed: usize, plans: &mut String) -> Result<()> {
        let (formula, card) = (Formula::<T>::new(sizes, seed_for::<T>(seed), 8), "sm_90".parse()?);
        let inputs = formula.upload(&Device::cpu()?)?;
        let inputs: Vec<_> = inputs.iter().collect();
        let (plan, _) = plan_for(card, &inputs[..], |inputs| formula.record(&inputs))?;
        let outputs = emulating(card, Route::Auto, || fuse(&inputs[..], |inputs| formula.record(&inputs)))?;
        let error = formula.error(&outputs)?;
        assert!(error < MOST_ROUNDINGS, "{sizes:?}, seed {seed}: off by {error:e} roundings\n{plan}");
        plans.push_str(&plan);
        Ok(())
    }
    [&[], BUSY, IN_SHARED_MEMORY, IN_SMALL_GROUPS].into_par_iter().try_for_each(|tuning| {
        let mut plans = String::new();
        for (sizes, seeds) in [(TINY, 16), (NARROW, 16), (MEDIUM, 12), (LARGE, 3)] {
            // SAFETY: nothing is launched.
            unsafe {
                tuned(&[tuning], || {
                    (0..seeds).try_for_each(|seed| for_each_type!(emulated(sizes, seed, &mut plans)))
                })
            }?;
        }
        let counts = SCHEDULES.map(|name| plans.matches(&format!(": {name}")).count());
        let has_registers = [&[], BUSY].contains(&tuning);
        assert!(counts[0] >= 20 && counts[2] >= 20 && (counts[1] >= 20 || !has_registers), "{counts:?}");
        Ok(())
    })
}

/// The CPU compiles nothing, and so can take more formulas.
fn check_seeds(device: &Device, sizes: Sizes, seeds: usize, length: usize) -> Result<()> {
    let seeds = if device.is_cuda() { seeds } else { 4 * seeds };
    (0..seeds)
        .into_par_iter()
        .with_max_len(1)
        .try_for_each(|seed| for_each_type!(check(device, sizes, seed, length)))
}

fn tiny_matrices(device: &Device) -> Result<()> {
    check_seeds(device, TINY, 8, 8)
}

fn narrow_matrices(device: &Device) -> Result<()> {
    check_seeds(device, NARROW, 8, 6)
}

fn medium_matrices(device: &Device) -> Result<()> {
    check_seeds(device, MEDIUM, 6, 8)
}

fn large_matrices(device: &Device) -> Result<()> {
    check_seeds(device, LARGE, 4, 8)
}

fn long_formulas(device: &Device) -> Result<()> {
    check_seeds(device, TINY, 1, 60)
}

/// For the sanitizers.
fn briefly(device: &Device) -> Result<()> {
    for sizes in [TINY, NARROW, MEDIUM, LARGE] {
        (0..2).try_for_each(|seed| check::<f32>(device, sizes, seed, 8))?;
    }
    Ok(())
}

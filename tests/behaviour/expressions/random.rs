//! Seeded random expressions agree with a plain evaluation on the host.

use cusafe::{Device, Result, explain, fuse};
use cusafe_tests::formulas::{Formula, LARGE, MEDIUM, NARROW, Sizes, TINY};
use cusafe_tests::host::Number;
use cusafe_tests::tuning::with_plans;
use cusafe_tests::{for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(tiny_matrices, narrow_matrices, medium_matrices, large_matrices, long_formulas, briefly);
under_tuning!(gpu_busy, BUSY: tiny_matrices, narrow_matrices, medium_matrices, large_matrices, briefly);
under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: tiny_matrices, narrow_matrices);
under_tuning!(gpu_in_small_groups, IN_SMALL_GROUPS: tiny_matrices, medium_matrices, briefly);

/// The values stay near 1, so this many roundings allow for the sums and for a chain of steps.
const MOST_ROUNDINGS: f64 = 1000.0;

fn check<T: Number>(device: &Device, sizes: Sizes, seed: usize, length: usize) -> Result<()> {
    // Each element type gets formulas of its own.
    let seed = 64 * seed + size_of::<T>() + usize::from(T::COMPLEX);
    let formula = Formula::<T>::new(sizes, seed, length);
    let inputs = formula.upload(device)?;
    let inputs: Vec<_> = inputs.iter().collect();
    let (outputs, followed) = with_plans(|| fuse(&inputs[..], |inputs| formula.record(&inputs)));
    let error = formula.error(&outputs?)?;
    let plan = || explain(&inputs[..], |inputs| formula.record(&inputs));
    assert!(error < MOST_ROUNDINGS, "{sizes:?}, seed {seed}: off by {error:e} roundings\n{}", plan()?);
    // A kernel that the card refuses would give right results too, by the slow route.
    let is_generated = |plan: &&String| {
        ["Elementwise", "InRegisters", "InSharedMemory"]
            .iter()
            .any(|name| plan.starts_with(&format!("expression: {name}")))
    };
    assert_eq!(
        followed.iter().filter(is_generated).count(),
        plan()?.matches("// The kernel of").count(),
        "{sizes:?}, seed {seed}"
    );
    Ok(())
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

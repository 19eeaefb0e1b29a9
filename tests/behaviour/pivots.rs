//! The pivot is the largest entry of its column, to the last bit.

use cusafe::{Complex64, Device, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::{Samples, growth_matrix};
use cusafe_tests::{for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(the_last_bit_decides, near_ties_cause_no_growth);
under_tuning!(gpu_exact, EXACT: the_last_bit_decides, near_ties_cause_no_growth);

/// The identity, except that column `step` is 1 from the diagonal down and one ulp more in row `winner`.
fn decided_by_the_last_bit<T: Number>(n: usize, step: usize, winner: usize) -> Host {
    let unit = if T::COMPLEX { -Complex64::I } else { -Complex64::ONE };
    Host::from_fn(n, n, |row, col| match (row, col) {
        _ if col != step || row < step => f64::from(row == col).into(),
        _ if row == winner => unit * (1.0 + 2.0 * T::EPS),
        _ => unit,
    })
}

fn the_last_bit_decides(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, batch: usize, n: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let mut choose = |_| {
            let step = samples.below(n - 1);
            (step, step + 1 + samples.below(n - step - 1))
        };
        for _ in 0..4 {
            let choices: Vec<_> = (0..batch).map(&mut choose).collect();
            let matrices: Vec<_> =
                choices.iter().map(|&(step, winner)| decided_by_the_last_bit::<T>(n, step, winner)).collect();
            let a = upload::<T>(device, &matrices)?;
            let permutations = a.lu()?.permutation()?;
            for (&(step, winner), permutation) in choices.iter().zip(permutations.chunks(n)) {
                assert_eq!(permutation[step], winner, "{a:?}, step {step}");
            }
        }
        Ok(())
    }
    // These reach a thread, part of a warp, a warp, a block, a panel and a cluster for each matrix.
    let shapes = [(130, 3), (130, 8), (130, 13), (130, 32), (1, 32), (9, 64), (3, 128), (3, 200), (1, 700)];
    shapes.par_iter().try_for_each(|&(batch, n)| for_each_type!(check(device, batch, n)))
}

/// LAPACK's ratios scale with the computed result, so this bounds the errors themselves.
fn near_ties_cause_no_growth(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let host = rounded::<T>(&growth_matrix(n, 1.0001));
        let solution = Samples::new(n).random::<T>(n, 1);
        let b = upload::<T>(device, &[product(&host, &solution)])?;
        let a = upload::<T>(device, std::slice::from_ref(&host))?;
        let roundings = (8 * n * n) as f64;
        assert_close(&a.solve(&b)?, &[solution], roundings)?;
        assert_close(&a.matmul(&a.inverse()?)?, &[Host::identity(n, n)], roundings)
    }
    [20, 60, 128, 300].par_iter().try_for_each(|&n| for_each_type!(check(device, n)))
}

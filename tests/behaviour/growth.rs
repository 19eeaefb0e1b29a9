//! Well-conditioned matrices come out right even where partial pivoting lets their entries grow.

use cusafe::{Complex64, Device, Result, fuse};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::ways::{self, computed};
use cusafe_tests::{for_each_type, on_each_backend, under_tuning};
use faer::linalg::solvers::DenseSolveCore;
use rayon::prelude::*;

on_each_backend!(inverses_and_solves, determinants, factors_are_right_or_refused, briefly);
under_tuning!(gpu_exact, EXACT: inverses_and_solves, determinants);
under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: small_orders, briefly);
under_tuning!(gpu_in_small_groups, IN_SMALL_GROUPS: small_orders);

/// Wilkinson's matrix, with a last column that is not exact and a diagonal that wins every tie.
fn wilkinson(n: usize) -> Host {
    let entry = |row: usize, col: usize| match col {
        _ if col == n - 1 => 1.0 - 0.3 * (row as f64).sin().abs(),
        _ if row > col => -0.999,
        _ => f64::from(row == col),
    };
    Host::from_fn(n, n, |row, col| entry(row, col).into())
}

/// Multiple shooting for a boundary value problem, from S. J. Wright, SIAM J. Sci. Comput. 14(1), 1993.
fn wright(n: usize) -> Host {
    let step = 0.6f64;
    let [same, other] = [step.cosh(), step.sinh()].map(|entry| entry * (-step / 3.0).exp());
    let entry = |row: usize, col: usize| match (row / 2, col / 2) {
        _ if row == col || row + n - 2 == col => 1.0,
        (below, left) if below == left + 1 => -if row % 2 == col % 2 { same } else { other },
        _ => 0.0,
    };
    Host::from_fn(n, n, |row, col| entry(row, col).into())
}

/// The two kinds, one of them with a short last column, and a harmless neighbour. The order is even.
fn matrices<T: Number>(n: usize) -> Vec<Host> {
    let long = wilkinson(n);
    let short = Host::from_fn(n, n, |row, col| long[(row, col)] * if col == n - 1 { 1e-7 } else { 1.0 });
    [long, wright(n), short, Samples::new(n).dominant::<T>(n)].iter().map(rounded::<T>).collect()
}

/// The largest ones overflow in single precision, and give a pivot of zero in double.
fn at_orders(device: &Device, check: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let orders: &[usize] =
        if device.is_cuda() { &[12, 24, 26, 60, 128, 260, 520] } else { &[12, 26, 60, 260] };
    orders.par_iter().with_max_len(1).try_for_each(|&n| check(n))
}

#[cfg(feature = "gpu")]
fn small_orders(device: &Device) -> Result<()> {
    for_each_type!(check_solutions(device, 24))?;
    for_each_type!(check_determinants(device, 24))
}

fn briefly(device: &Device) -> Result<()> {
    [24, 130]
        .into_iter()
        .try_for_each(|n| check_solutions::<f32>(device, n).and(check_determinants::<f32>(device, n)))
}

fn inverses_and_solves(device: &Device) -> Result<()> {
    at_orders(device, |n| for_each_type!(check_solutions(device, n)))
}

fn check_solutions<T: Number>(device: &Device, n: usize) -> Result<()> {
    let a = matrices::<T>(n);
    let b = Samples::new(n).batch::<T>((a.len(), n, 1));
    let inverses: Vec<_> = a.iter().map(|a| a.full_piv_lu().inverse()).collect();
    for (way, answers) in
        ways::inverses::<T>(device, &a)?.into_iter().chain(ways::solutions::<T>(device, &a, &b)?)
    {
        for (index, answer) in answers.into_iter().enumerate() {
            let right = if way.contains("inverse") {
                inverses[index].clone()
            } else {
                product(&inverses[index], &b[index])
            };
            let roundings = answer.map(|x| one_norm(&(&x - &right)) / one_norm(&right) / T::EPS);
            let name = std::any::type_name::<T>();
            assert!(
                roundings.is_ok_and(|found| found < 100.0 * n as f64),
                "{way} of order {n} in {name}, matrix {index}: {roundings:?}"
            );
        }
    }
    Ok(())
}

/// The sign and the logarithm, from complete pivoting in double precision.
fn log_determinant(a: &Host) -> (Complex64, f64) {
    let lu = a.full_piv_lu();
    let inversions = |order: &[usize]| {
        (0..order.len()).map(|at| order[..at].iter().filter(|&&it| it > order[at]).count()).sum::<usize>()
    };
    let swaps = inversions(lu.P().arrays().0) + inversions(lu.Q().arrays().0);
    let pivots = Vec::from_iter((0..a.nrows()).map(|k| lu.U()[(k, k)]));
    let sign: Complex64 = pivots.iter().map(|pivot| pivot / pivot.norm()).product();
    (if swaps % 2 == 0 { sign } else { -sign }, pivots.iter().map(|pivot| pivot.norm().ln()).sum())
}

fn is_right<T: Number>(a: &Host, sign: Complex64, logarithm: Complex64) -> bool {
    let (right_sign, right_logarithm) = log_determinant(a);
    let allowed = 100.0 * T::EPS * (a.nrows() as f64 + right_logarithm.abs());
    (sign - right_sign).norm() < allowed && (logarithm - right_logarithm).norm() < allowed
}

fn determinants(device: &Device) -> Result<()> {
    at_orders(device, |n| for_each_type!(check_determinants(device, n)))
}

fn check_determinants<T: Number<Real: Number>>(device: &Device, n: usize) -> Result<()> {
    let hosts = matrices::<T>(n);
    let a = upload::<T>(device, &hosts)?;
    for (signs, logarithms) in [a.log_determinant()?, fuse(&a, |a| computed(a).log_determinant())?] {
        for (index, (sign, logarithm)) in numbers(&signs)?.into_iter().zip(numbers(&logarithms)?).enumerate()
        {
            assert!(
                is_right::<T>(&hosts[index], sign, logarithm),
                "{a:?}, matrix {index}: {sign}, {logarithm}"
            );
        }
    }
    Ok(())
}

fn factors_are_right_or_refused(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, n: usize) -> Result<()> {
        let (a, b) = (matrices::<T>(n), Samples::new(n).random::<T>(n, 1));
        let (lu, _) = upload::<T>(device, &a)?.lu_each()?;
        let solutions = ways::answers(lu.solve_each(&upload::<T>(device, std::slice::from_ref(&b))?)?)?;
        let inverses = ways::answers(lu.inverse_each()?)?;
        let (signs, logarithms) = lu.log_determinant()?;
        let (signs, logarithms) = (numbers(&signs)?, numbers(&logarithms)?);
        for (index, a) in a.iter().enumerate() {
            let ratio = solutions[index].as_ref().map(|x| accuracy::solve::<T>(a, x, &b));
            assert!(ratio.ok().is_none_or(|ratio| ratio < LIMIT), "{lu:?}, matrix {index}: {ratio:?}");
            assert_eq!(inverses[index].is_ok(), ratio.is_ok());
            assert!(
                signs[index].is_nan() || is_right::<T>(a, signs[index], logarithms[index]),
                "{lu:?}, matrix {index}"
            );
        }
        assert!(solutions[0].is_err() && solutions[3].is_ok());
        Ok(())
    }
    at_orders(device, |n| for_each_type!(check(device, n)))
}

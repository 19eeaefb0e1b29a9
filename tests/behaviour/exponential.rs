//! The matrix exponential agrees with mpmath on hard matrices, and with closed forms at every order.

use cusafe::{Complex64, Device, Layout, Matrix, Reason, Result, fuse, fuse_each};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;
use serde::Deserialize;

on_each_backend!(
    hard_matrices,
    normal_matrices_of_any_order,
    tiny_matrices_in_whole_warps,
    briefly,
    each_as_if_alone,
    a_failure_stays_in_its_matrix,
    a_result_without_a_digit_is_refused,
    fast_modes_that_die_are_not_refused,
    mixed_units_give_the_result_or_a_refusal,
    empty_and_oblong_matrices
);
under_tuning!(gpu_exact, EXACT: briefly, hard_matrices, tiny_matrices_in_whole_warps, a_failure_stays_in_its_matrix, a_result_without_a_digit_is_refused);
under_tuning!(gpu_by_products, BY_PRODUCTS: briefly);

/// `exponentials.py` writes these.
#[derive(Deserialize)]
struct Case {
    name: String,
    measure: Measure,
    roundings: f64,
    a: Vec<Vec<f64>>,
    exponential: Vec<Vec<f64>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Measure {
    Entry,
    Norm,
}

fn hard_matrices(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, case: &Case) -> Result<()> {
        let n = case.a.len();
        let a = upload::<T>(device, &[Host::from_fn(n, n, |row, col| case.a[row][col].into())])?;
        let right = Host::from_fn(n, n, |row, col| case.exponential[row][col].into());
        for found in [a.expm()?, fuse(&a, |a| (a * 2.0 - a).expm())?] {
            for (found, entry) in elements(&download(&found)?[0]).zip(elements(&right)) {
                let unit = if case.measure == Measure::Entry { entry.norm() } else { right.norm_max() };
                let roundings = (found - entry).norm() / (T::EPS * unit + T::LEAST_NORMAL);
                assert!(
                    roundings <= case.roundings,
                    "{}, {a:?}: {found:e} for {entry:e}, {roundings}",
                    case.name
                );
            }
        }
        Ok(())
    }
    let cases: Vec<Case> = serde_json::from_str(include_str!("exponentials.json")).unwrap();
    cases.par_iter().try_for_each(|case| for_each_type!(check(device, case)))
}

/// The norms in the batch need from no squarings to several.
fn check_normal<T: Number>(device: &Device, n: usize, batch: usize) -> Result<()> {
    let mut samples = Samples::new(n);
    let (q, values) = (samples.unitary::<T>(n), samples.random::<T>(n, 1));
    let with = |value: &dyn Fn(Complex64) -> Complex64| {
        product(&Host::from_fn(n, n, |row, col| q[(row, col)] * value(values[(col, 0)])), &adjoint(&q))
    };
    let norms = [0.0, 0.01, 1.0, 20.0, 3.0].into_iter().cycle().take(batch);
    let a = Vec::from_iter(norms.clone().map(|norm| with(&|value| value * norm)));
    let found = download(&upload::<T>(device, &a)?.expm()?)?;
    for (found, norm) in found.iter().zip(norms) {
        let right = with(&|value| (value * norm).exp());
        let ratio =
            one_norm(&(found - &right)) / one_norm(&right) / (T::EPS * (n as f64).sqrt() * (1.0 + norm));
        assert!(ratio < 30.0, "{} of order {n} at norm {norm}: {ratio}", std::any::type_name::<T>());
    }
    Ok(())
}

fn normal_matrices_of_any_order(device: &Device) -> Result<()> {
    let orders: Vec<_> = (1..=21).chain([31, 32, 33, 47, 60, 63, 64, 65, 130]).collect();
    orders.into_par_iter().try_for_each(|n| for_each_type!(check_normal(device, n, 5)))
}

/// The batch fills more than a block of threads, and ends within a warp.
fn tiny_matrices_in_whole_warps(device: &Device) -> Result<()> {
    (1..=6).into_par_iter().try_for_each(|n| for_each_type!(check_normal(device, n, 170)))
}

fn briefly(device: &Device) -> Result<()> {
    [(3, 40), (10, 5), (35, 5)]
        .into_iter()
        .try_for_each(|(n, batch)| check_normal::<f32>(device, n, batch))?;
    check_mixed_chains::<f32>(device, 10)
}

/// A matrix must not get the scaling of its neighbour.
fn each_as_if_alone(device: &Device) -> Result<()> {
    [2, 7, 20, 70].into_iter().try_for_each(|n| {
        let a = Samples::new(n).random::<f64>(n, n);
        let with_neighbour =
            |factor: f64| download(&upload::<f64>(device, &[scaled(&a, factor), a.clone()])?.expm()?);
        assert!(with_neighbour(0.001)?[1] == with_neighbour(30.0)?[1], "order {n}");
        Ok(())
    })
}

fn a_failure_stays_in_its_matrix(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut a = Samples::new(n).batch::<T>((6, n, n));
        let right = download(&upload::<T>(device, &a)?.expm()?)?;
        a[1][(n - 1, 0)] = f64::NAN.into();
        a[3][(0, 0)] = f64::NEG_INFINITY.into();
        a[4][(0, 0)] = 1000.0.into();
        let a = upload::<T>(device, &a)?;
        let (found, status) = a.expm_each()?;
        let failures =
            Vec::from_iter(status.failures()?.iter().map(|failure| (failure.index, failure.reason)));
        assert_eq!(failures, [1, 3, 4].map(|index| (index, Reason::NotFinite)), "{a:?}");
        for (index, (found, right)) in download(&found)?.iter().zip(right).enumerate() {
            assert!(
                if [1, 3, 4].contains(&index) { is_all_nan(found) } else { *found == right },
                "{a:?}, {index}"
            );
        }
        assert_fails!(a.expm(), NotFinite, "matrix 1");
        assert_fails!(a.map(|a| (-a).t().expm()), NotFinite, "matrix 1");
        Ok(())
    }
    [1, 3, 9, 70].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// A walk around a ring of states soon has the same chance in each. Each later squaring doubles its error, so
/// it is either refused or has a correct digit. Its neighbours in the batch have other times.
fn check_mixed_chains<T: Number>(device: &Device, n: usize) -> Result<()> {
    let step = Host::from_fn(n, n, |row, col| {
        let moves = [1, 2].map(|distance| f64::from((row + distance) % n == col));
        (0.3 * moves[0] + 0.7 * moves[1] - f64::from(row == col)).into()
    });
    let times = [1e-3, 1e6, 1e-2, 0.1, 1.0, 10.0, 1e3].map(|time| time / T::EPS);
    let a = upload::<T>(device, &times.map(|time| scaled(&step, time)))?;
    for (found, status) in [a.expm_each()?, fuse_each(&a, |a| (a * 2.0 - a).expm())?] {
        let failures = status.failures()?;
        assert!(failures.iter().all(|failure| failure.reason == Reason::IllConditioned), "{failures:?}");
        let is_refused = |index| failures.iter().any(|failure| failure.index == index);
        assert!(!is_refused(0) && is_refused(1), "{a:?}: {failures:?}");
        for (index, found) in download(&found)?.iter().enumerate() {
            let has_a_digit = elements(found).all(|entry| (entry * n as f64 - 1.0).norm() < 0.1);
            assert!(if is_refused(index) { is_all_nan(found) } else { has_a_digit }, "{a:?}, {index}");
        }
    }
    assert_fails!(a.expm(), IllConditioned, "matrix 1");
    Ok(())
}

fn a_result_without_a_digit_is_refused(device: &Device) -> Result<()> {
    [3, 9, 70].into_par_iter().try_for_each(|n| for_each_type!(check_mixed_chains(device, n)))?;
    let turns = Matrix::from_slice(device, (2, 2), Layout::RowMajor, &[0.0f32, 1e9, -1e9, 0.0])?;
    assert_fails!(turns.expm(), IllConditioned, "no correct digit");
    Ok(())
}

/// Each state decays at once into the last, which decays slowly.
fn fast_modes_that_die_are_not_refused(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let (fast, last) = (1e6 / T::EPS, n - 1);
        let rate = |row, col| match (row == last, col == last) {
            (true, true) => -1.0,
            (false, true) => fast,
            _ => -fast * f64::from(row == col),
        };
        let a = upload::<T>(device, &[Host::from_fn(n, n, |row, col| rate(row, col).into())])?;
        let right = Host::from_fn(n, n, |_, col| (f64::from(col == last) * (-1f64).exp()).into());
        for found in [a.expm()?, fuse(&a, |a| (a * 2.0 - a).expm())?] {
            let roundings = (&download(&found)?[0] - &right).norm_max() / T::EPS;
            assert!(roundings < 30.0, "{a:?}: {roundings}");
        }
        Ok(())
    }
    [2, 9, 70].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// A damped turn by one radian, whose two coordinates have different units. Any further ones decay so fast
/// that they add to the halvings.
fn mixed_units_give_the_result_or_a_refusal(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let with = |unit: f64, [diagonal, beside]: [f64; 2], further: f64| {
            Host::from_fn(n, n, |row, col| match (row, col) {
                (0, 0) | (1, 1) => diagonal.into(),
                (0, 1) => (beside * unit).into(),
                (1, 0) => (-beside / unit).into(),
                _ => (further * f64::from(row == col)).into(),
            })
        };
        let units: [f64; 20] = std::array::from_fn(|step| T::LEAST_NORMAL.powf(step as f64 / -20.0));
        for damping in [0.0, 30.0] {
            let a = upload::<T>(device, &units.map(|unit| with(unit, [-damping, 1.0], -100.0 * unit)))?;
            let (found, status) = a.expm_each()?;
            let failures = status.failures()?;
            assert!(
                failures.iter().all(|own| own.reason == Reason::IllConditioned && own.index > 8),
                "{failures:?}"
            );
            for (index, found) in download(&found)?.iter().enumerate() {
                let right = scaled(&with(units[index], [1f64.cos(), 1f64.sin()], 0.0), (-damping).exp());
                let is_refused = failures.iter().any(|failure| failure.index == index);
                let error = (found - &right).norm_max() / right.norm_max();
                assert!(if is_refused { is_all_nan(found) } else { error < 1e-2 }, "{a:?}, {index}: {error}");
            }
        }
        Ok(())
    }
    [2, 9, 70].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

fn empty_and_oblong_matrices(device: &Device) -> Result<()> {
    for shape in [(0, 3, 3), (2, 0, 0)] {
        let a = Matrix::<f32>::zeros(device, shape)?;
        assert_eq!([a.expm()?.shape(), a.map(|a| a.expm())?.shape()], [shape; 2]);
    }
    let oblong = Matrix::<f32>::zeros(device, (3, 2))?;
    assert_fails!(oblong.expm(), Shape, "expm", file!());
    assert_fails!(oblong.map(|a| a.expm()), Shape, "expm", file!());
    Ok(())
}

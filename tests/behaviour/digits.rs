//! An inverse or a solve without a correct digit is refused, and one with two never is, whatever the units.

use cusafe::{Complex32, Complex64, Device, Layout, Matrix, Reason, Result};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::ways::{self, Answer};
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use faer::linalg::solvers::DenseSolveCore;
use rayon::prelude::*;

on_each_backend!(
    the_decimals_from_one_to_nine,
    singular_matrices,
    any_units,
    around_the_last_digit,
    triangles_of_any_condition,
    sparse_matrices,
    factors_solve_regardless,
    a_few_refusals_in_a_large_batch,
    briefly
);
under_tuning!(gpu_exact, EXACT: the_decimals_from_one_to_nine, singular_matrices, any_units, around_the_last_digit, briefly);
under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: small_orders, briefly);
under_tuning!(gpu_in_small_groups, IN_SMALL_GROUPS: small_orders, briefly);

/// They reach each kind of thread group, and each size of crew.
fn at_orders(device: &Device, check: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let orders: &[usize] =
        if device.is_cuda() { &[2, 3, 7, 20, 40, 100, 150, 520] } else { &[2, 3, 7, 20, 70] };
    orders.par_iter().with_max_len(1).try_for_each(|&n| check(n))
}

fn count_for(n: usize) -> usize {
    (4000 / (n * n)).clamp(6, 96)
}

#[cfg(feature = "gpu")]
fn small_orders(device: &Device) -> Result<()> {
    [3, 20].into_par_iter().try_for_each(|n| {
        for_each_type!(check_singular(device, n, count_for(n)))?;
        for_each_type!(check_units(device, n, count_for(n)))?;
        check_last_digit::<f32>(device, n)
    })
}

fn briefly(device: &Device) -> Result<()> {
    for n in [3, 20, 40, 130] {
        check_singular::<f32>(device, n, 3)?;
        check_units::<f32>(device, n, 3)?;
    }
    Ok(())
}

fn integers<T: Number>(samples: &mut Samples, rows: usize, cols: usize) -> Host {
    let mut integer = || samples.below(7) as f64 - 3.0;
    Host::from_fn(rows, cols, |_, _| Complex64::new(integer(), if T::COMPLEX { integer() } else { 0.0 }))
}

/// Powers of two for the rows and the columns of a matrix.
struct Units {
    rows: Vec<f64>,
    cols: Vec<f64>,
}

impl Units {
    /// In turn, none are scaled, the rows, the columns, and both.
    fn draw<T: Number>(samples: &mut Samples, n: usize, turn: usize) -> Self {
        let most = if T::EPS > 1e-10 { 20 } else { 150 };
        let mut draw = |is_scaled: bool| -> Vec<f64> {
            let spread = most * usize::from(is_scaled);
            (0..n).map(|_| 2f64.powi(samples.below(2 * spread + 1) as i32 - spread as i32)).collect()
        };
        Self { rows: draw(turn % 2 == 1), cols: draw(turn % 4 >= 2) }
    }

    fn matrix(&self, a: &Host) -> Host {
        Host::from_fn(a.nrows(), a.ncols(), |row, col| a[(row, col)] * self.rows[row] * self.cols[col])
    }

    fn side(&self, b: &Host) -> Host {
        Host::from_fn(b.nrows(), 1, |row, _| b[(row, 0)] * self.rows[row])
    }

    /// A solution or an inverse for the scaled matrix, as one for the plain matrix.
    fn undone(&self, x: &Host, is_inverse: bool) -> Host {
        let of_col = |col: usize| if is_inverse { self.rows[col] } else { 1.0 };
        Host::from_fn(x.nrows(), x.ncols(), |row, col| x[(row, col)] * self.cols[row] * of_col(col))
    }
}

/// Gives `check` the name of each way, the number of a system, and its answer in the plain units.
fn in_all_ways<T: Number>(
    device: &Device,
    systems: &[(Host, Host)],
    units: &[Units],
    mut check: impl FnMut(&str, usize, Answer),
) -> Result<()> {
    let (a, b): (Vec<_>, Vec<_>) =
        systems.iter().zip(units).map(|((a, b), units)| (units.matrix(a), units.side(b))).unzip();
    for (way, answers) in
        ways::inverses::<T>(device, &a)?.into_iter().chain(ways::solutions::<T>(device, &a, &b)?)
    {
        let name = format!("{way} of order {} in {}", a[0].nrows(), std::any::type_name::<T>());
        for (index, answer) in answers.into_iter().enumerate() {
            check(&name, index, answer.map(|x| units[index].undone(&x, way.contains("inverse"))));
        }
    }
    Ok(())
}

/// The relative error of an inverse, or of a solution for `b`.
fn error_of(x: &Host, inverse: &Host, b: &Host) -> f64 {
    let right = if x.ncols() == 1 { product(inverse, b) } else { inverse.clone() };
    one_norm(&(x - &right)) / one_norm(&right)
}

fn the_decimals_from_one_to_nine(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let a = from_rows(&[[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]);
        assert_fails!(upload::<T>(device, std::slice::from_ref(&a))?.inverse(), Singular, "least_squares");
        let units = [Units::draw::<T>(&mut Samples::new(0), 3, 0)];
        in_all_ways::<T>(device, &[(a, from_rows(&[[1.0], [0.0], [0.0]]))], &units, |way, _, answer| {
            assert_eq!(answer.err(), Some(Reason::Singular), "{way}");
        })
    }
    for_each_type!(check(device))
}

fn singular_matrices(device: &Device) -> Result<()> {
    at_orders(device, |n| for_each_type!(check_singular(device, n, count_for(n))))
}

fn check_singular<T: Number>(device: &Device, n: usize, count: usize) -> Result<()> {
    let samples = &mut Samples::new(n);
    let mut system = |index: usize| {
        let rank = if index % 5 == 4 { n / 2 } else { n - 1 };
        let a = product(&integers::<T>(samples, n, rank), &integers::<T>(samples, rank, n));
        // A system with many solutions has no correct digit either.
        let b = integers::<T>(samples, n, 1);
        let b = if index.is_multiple_of(3) { product(&a, &b) } else { b };
        (a, b)
    };
    let systems: Vec<_> = (0..count).map(&mut system).collect();
    let units: Vec<_> = (0..count).map(|turn| Units::draw::<T>(samples, n, turn)).collect();
    in_all_ways::<T>(device, &systems, &units, |way, index, answer| {
        assert_eq!(answer.err(), Some(Reason::Singular), "{way}, matrix {index}");
    })
}

fn any_units(device: &Device) -> Result<()> {
    at_orders(device, |n| for_each_type!(check_units(device, n, count_for(n))))?;
    // Partial pivoting takes the first row, whose large entry then swamps the others.
    let a = from_rows(&[[1.0, 1e20, 1e20], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]);
    for (way, answers) in ways::solutions::<f64>(device, &[a], &[from_rows(&[[2e20], [2.0], [2.0]])])? {
        assert!(
            answers[0].as_ref().is_ok_and(|x| elements(x).all(|x| (x - 1.0).norm() < 1e-12)),
            "{way}: {answers:?}"
        );
    }
    // The same matrix in other units. The largest entries of its rows are now alike.
    let a = from_rows(&[[1.0, 1.0, 1.0], [1.0, 1e-10, 0.0], [1.0, 0.0, 1e-10]]);
    for (way, answers) in ways::solutions::<f32>(device, &[a], &[from_rows(&[[2e10], [2.0], [2.0]])])? {
        let is_right = |x: &Host| (x[(0, 0)] - 1.0).norm() < 1e-5 && (x[(2, 0)] - 1e10).norm() < 1e5;
        assert!(answers[0].as_ref().is_ok_and(is_right), "{way}: {answers:?}");
    }
    // Here the second row's residual is far below the rounding of the first's.
    let a = from_rows(&[[1.0, 3e40], [1.0, 1.0]]);
    for (way, answers) in ways::solutions::<f64>(device, &[a], &[from_rows(&[[1e40], [0.0]])])? {
        let is_right = |x: &Host| (x[(0, 0)] * 3.0 + 1.0).norm() < 1e-12;
        assert!(answers[0].as_ref().is_ok_and(is_right), "{way}: {answers:?}");
    }
    Ok(())
}

fn check_units<T: Number>(device: &Device, n: usize, count: usize) -> Result<()> {
    let samples = &mut Samples::new(n);
    let mut system = |index: usize| {
        let (dominant, whole) = (samples.dominant::<T>(n), integers::<T>(samples, n, n));
        let strong = (4 * n) as f64;
        let a = Host::from_fn(n, n, |row, col| match index % 3 {
            0 => dominant[(row, col)],
            1 => whole[((row + 1) % n, col)] + strong * f64::from((row + 1) % n == col),
            _ => whole[(row, col)] * f64::from(row.abs_diff(col) == 1) + 12.0 * f64::from(row == col),
        });
        (a, samples.random::<T>(n, 1))
    };
    let systems: Vec<_> = (0..count).map(&mut system).collect();
    let units: Vec<_> = (0..count).map(|turn| Units::draw::<T>(samples, n, turn + 1)).collect();
    let inverses: Vec<_> = systems.iter().map(|(a, _)| a.partial_piv_lu().inverse()).collect();
    in_all_ways::<T>(device, &systems, &units, |way, index, answer| {
        let error = answer.map(|x| error_of(&x, &inverses[index], &systems[index].1));
        assert!(error.is_ok_and(|error| error < 0.1), "{way}, matrix {index}: {error:?}");
    })
}

/// Double precision is the reference here, so this takes the other two types.
fn around_the_last_digit(device: &Device) -> Result<()> {
    at_orders(device, |n| {
        check_last_digit::<f32>(device, n).and_then(|()| check_last_digit::<Complex32>(device, n))
    })
}

fn check_last_digit<T: Number>(device: &Device, n: usize) -> Result<()> {
    let (samples, count) = (&mut Samples::new(n), 2 * count_for(n));
    let (u, v) = (samples.unitary::<T>(n), samples.unitary::<T>(n));
    let mut system = |index: usize| {
        // The conditions run from a thousandth of 1 / eps to a hundred times it.
        let least = T::EPS * 10f64.powf(3.0 - 5.0 * index as f64 / count as f64);
        let weighted = Host::from_fn(n, n, |row, col| u[(row, col)] * if col == 0 { least } else { 1.0 });
        let (a, b) = (rounded::<T>(&product(&weighted, &v)), samples.random::<T>(n, 1));
        let b = if index.is_multiple_of(2) { rounded::<T>(&product(&a, &b)) } else { b };
        (a, b)
    };
    let systems: Vec<_> = (0..count).map(&mut system).collect();
    let units: Vec<_> = (0..count).map(|_| Units::draw::<T>(samples, n, 0)).collect();
    let inverses: Vec<_> = systems.iter().map(|(a, _)| a.partial_piv_lu().inverse()).collect();
    in_all_ways::<T>(device, &systems, &units, |way, index, answer| match answer {
        Ok(x) => {
            let error = error_of(&x, &inverses[index], &systems[index].1);
            assert!(error < 0.1, "{way}, matrix {index}: the error is {error}");
        }
        Err(reason) => {
            // The error of an elimination is below the condition times the root of the order, in unit roundoffs.
            let most_error = inverses[index].norm_l2() * (n as f64).sqrt() * T::EPS;
            assert!(
                reason == Reason::Singular && most_error > 0.02,
                "{way}, matrix {index}: {reason:?}, {most_error}"
            );
        }
    })
}

/// The solutions of a chain of springs pass through zero, where a small error is large beside the entry.
fn sparse_matrices(device: &Device) -> Result<()> {
    [100, 120, 300, 600].into_par_iter().try_for_each(|n: usize| {
        let samples = &mut Samples::new(n);
        let mut chain = || {
            let springs = Vec::from_iter((0..=n).map(|_| 1.0 + samples.below(1000) as f64 / 1000.0));
            let entry = |row: usize, col: usize| match row.abs_diff(col) {
                0 => springs[row] + springs[row + 1],
                1 => -springs[row.max(col)],
                _ => 0.0,
            };
            // The units of the columns make it a suspect.
            let unit = |col: usize| if col == n / 2 { 2f64.powi(-24) } else { 1.0 };
            rounded::<f32>(&Host::from_fn(n, n, |row, col| (entry(row, col) * unit(col)).into()))
        };
        let a = Vec::from_iter((0..12).map(|_| chain()));
        let systems = Vec::from_iter(a.into_iter().map(|a| (a, samples.random::<f32>(n, 1))));
        let inverses = Vec::from_iter(systems.iter().map(|(a, _)| a.partial_piv_lu().inverse()));
        let units = Vec::from_iter(systems.iter().map(|_| Units::draw::<f32>(samples, n, 0)));
        in_all_ways::<f32>(device, &systems, &units, |way, index, answer| {
            let error = answer.map(|x| error_of(&x, &inverses[index], &systems[index].1));
            assert!(error.is_ok_and(|error| error < 0.1), "{way}, matrix {index}: {error:?}");
        })
    })
}

/// Substitution is exact here, although the condition is 2ⁿ.
fn triangles_of_any_condition(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let upper = Host::from_fn(n, n, |row, col| (f64::from(row == col) - f64::from(row < col)).into());
        let entry = |row: usize, col: usize| {
            if row < col { 2f64.powi((col - row - 1) as i32) } else { f64::from(row == col) }
        };
        let inverse = Host::from_fn(n, n, |row, col| entry(row, col).into());
        let b = Host::from_fn(n, 1, |_, _| 1.0.into());
        let (systems, inverses) =
            ([(upper.clone(), b.clone()), (adjoint(&upper), b)], [inverse.clone(), adjoint(&inverse)]);
        let units = [0, 0].map(|turn| Units::draw::<T>(&mut Samples::new(0), n, turn));
        in_all_ways::<T>(device, &systems, &units, |way, index, answer| {
            let error = answer.map(|x| error_of(&x, &inverses[index], &systems[index].1));
            assert!(error.is_ok_and(|error| error < 1e3 * T::EPS), "{way}, matrix {index}: {error:?}");
        })
    }
    [24, 70].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// Inverse iteration solves with a matrix that is singular on purpose.
fn factors_solve_regardless(device: &Device) -> Result<()> {
    let hilbert = |n: usize| Host::from_fn(n, n, |row, col| (1.0 / (row + col + 1) as f64).into());
    let b = Host::from_fn(40, 1, |_, _| 1.0.into());
    let (a, sides) =
        (upload::<f64>(device, &[hilbert(40)])?, upload::<f64>(device, std::slice::from_ref(&b))?);
    assert_fails!(a.solve(&sides), Singular);
    assert!(accuracy::solve::<f64>(&hilbert(40), &download(&a.lu()?.solve(&sides)?)?[0], &b) < LIMIT);

    let definite = from_rows(&[[1.0, 1.0], [1.0, 1.0 + f64::EPSILON]]);
    let x = upload::<f64>(device, &[definite])?
        .cholesky()?
        .solve(&upload::<f64>(device, &[from_rows(&[[1.0], [0.0]])])?)?;
    assert_close(&x, &[from_rows(&[[1.0 / f64::EPSILON], [-1.0 / f64::EPSILON]])], 8.0)
}

fn a_few_refusals_in_a_large_batch(device: &Device) -> Result<()> {
    const BATCH: usize = 300_000;
    let mut values = [2.0f32, 1.0, 1.0, 3.0].repeat(BATCH);
    let special = [
        (5, [3.0, 1.0, 9.0, 3.0], Some(Reason::Singular)),
        (77_777, [1.0, 1e20, 1.0, 1.0], None),
        (200_001, [1.0, f32::NAN, 0.0, 1.0], Some(Reason::NotFinite)),
        (200_002, [1.0, 1.0, 1.0, 1.0 + f32::EPSILON], None),
        (BATCH - 1, [0.1, 0.3, 0.3, 0.9], Some(Reason::Singular)),
    ];
    special.iter().for_each(|(index, a, _)| values[4 * index..][..4].copy_from_slice(a));
    let a = Matrix::from_slice(device, (BATCH, 2, 2), Layout::RowMajor, &values)?;
    let expected: Vec<_> = special.iter().filter_map(|&(index, _, reason)| Some((index, reason?))).collect();
    for (x, status) in [a.inverse_each()?, a.solve_each(&Matrix::identity(device, (2, 2))?)?] {
        assert_eq!(Vec::from_iter(status.failures()?.iter().map(|it| (it.index, it.reason))), expected);
        assert!((x.get(77_777, 0, 0)? * 1e20 + 1.0).abs() < 1e-5);
        assert_eq!(x.get(200_002, 1, 1)?, 1.0 / f32::EPSILON);
        assert!((x.get(BATCH - 2, 0, 0)? - 0.6).abs() < 1e-6);
    }
    Ok(())
}

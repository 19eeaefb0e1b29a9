//! The eigenvalues and eigenvectors of general matrices have small residuals, one order and one phase, for every kind of matrix.

use cusafe::{Complex64, Device, Element, Matrix, Reason, Result, fuse};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::spectra::{Named, follows_the_rule_for_phases};
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use rayon::prelude::*;
use std::f64::consts::TAU;

on_each_backend!(
    every_kind_of_matrix,
    large_matrices,
    briefly,
    in_a_formula,
    matrices_on_which_shifts_stall,
    balancing_finds_small_values,
    a_failure_stays_in_its_matrix,
    empty_and_oblong_matrices,
);
under_tuning!(gpu_in_few_lanes, IN_FEW_LANES: briefly, matrices_on_which_shifts_stall);

const LIMIT: f64 = 30.0;

fn real(n: usize, entry: impl Fn(usize, usize) -> f64) -> Host {
    Host::from_fn(n, n, |row, col| entry(row, col).into())
}

fn kinds<T: Number>(n: usize) -> Vec<Named> {
    let mut samples = Samples::new(n);
    let (random, q) = (samples.random::<T>(n, n), samples.unitary::<T>(n));
    let weighted = |weight: &dyn Fn(usize, usize) -> f64| {
        Host::from_fn(n, n, |row, col| random[(row, col)] * weight(row, col))
    };
    let turned = |a: &Host| product(&product(&q, a), &adjoint(&q));
    let grade = |at: usize| T::EPS.powf(at as f64 / n as f64);
    let jordan = real(n, |row, col| f64::from(col == row || col == row + 1));
    let companion = |coefficient: &dyn Fn(usize) -> Complex64| {
        Host::from_fn(
            n,
            n,
            |row, col| if row == 0 { coefficient(col) } else { f64::from(row == col + 1).into() },
        )
    };
    let rotations = real(n, |row, col| f64::from(row == col ^ 1) * if row < col { 1.0 } else { -1.0 });
    let tiny = T::LEAST_NORMAL / T::EPS;
    let all = [
        ("random", random.clone()),
        ("zeros", Host::zeros(n, n)),
        ("ones", Host::ones(n, n)),
        ("Hermitian", &random + adjoint(&random)),
        ("skew", &random - adjoint(&random)),
        ("unitary", q.clone()),
        ("upper", weighted(&|row, col| f64::from(row <= col))),
        ("lower", weighted(&|row, col| f64::from(row >= col))),
        ("Hessenberg", weighted(&|row, col| f64::from(row <= col + 1))),
        ("sparse", weighted(&|row, col| f64::from((row * 7 + col * col) % 5 == 0))),
        ("a Jordan block", jordan.clone()),
        ("a turned Jordan block", turned(&jordan)),
        ("nilpotent", turned(&(&jordan - Host::identity(n, n)))),
        (
            "nearly a Jordan block",
            &jordan + real(n, |row, col| f64::from(row == n - 1 && col == 0) * T::EPS * T::EPS),
        ),
        ("repeated pairs", turned(&rotations)),
        ("defective pairs", &rotations + real(n, |row, col| f64::from(col == row + 2))),
        ("graded", weighted(&|row, col| grade(row) * grade(col))),
        ("graded upwards", weighted(&|row, col| grade(n - row) * grade(n - col))),
        ("graded rows", weighted(&|row, _| grade(row))),
        ("in mixed units", weighted(&|row, col| grade(row) / grade(col))),
        ("nearly triangular", weighted(&|row, col| if row > col { T::EPS } else { f64::from(row < col) })),
        ("companion", companion(&|col| random[(0, col)])),
        ("companion with falling coefficients", companion(&|col| random[(0, col)] * grade(col).powi(3))),
        ("companion with rising coefficients", companion(&|col| random[(0, col)] / grade(col))),
        ("Frank's", real(n, |row, col| if row > col + 1 { 0.0 } else { (n - row.max(col)) as f64 })),
        ("near underflow", scaled(&random, tiny)),
        ("near overflow", scaled(&random, 1.0 / tiny)),
    ];
    all.into_iter().map(|(name, a)| (name.to_owned(), rounded::<T>(&a))).collect()
}

fn complex_hosts<T: Number>(matrices: &Matrix<T::Complex>) -> Result<Vec<Host>> {
    download(&matrices.cast::<Complex64>()?)
}

/// Asserts the order, and for a real matrix the exact pairs.
fn assert_in_order<T: Number>(values: &[Complex64], case: &str) {
    assert!(values.is_sorted_by_key(|value| (value.re, value.im.abs())), "{case}: {values:?}");
    for (k, value) in values.iter().enumerate().filter(|(_, value)| !T::COMPLEX && value.im != 0.0) {
        assert_eq!(values[if value.im < 0.0 { k + 1 } else { k - 1 }], value.conj(), "{case}");
    }
}

fn assert_eigenpairs<T: Number>(a: &Host, values: &[Complex64], vectors: &Host, case: &str) {
    let (n, unit) = (a.nrows(), a.norm_max().max(f64::MIN_POSITIVE));
    let a = scaled(a, unit.recip());
    let residual =
        product(&a, vectors) - Host::from_fn(n, n, |row, col| vectors[(row, col)] * (values[col] / unit));
    let allowed = LIMIT * n as f64 * 2.0 * T::EPS * one_norm(&a);
    assert!(one_norm(&residual) <= allowed, "{case}: {}", LIMIT * one_norm(&residual) / allowed);
    assert_in_order::<T>(values, case);
    for (k, value) in values.iter().enumerate() {
        let vector = vectors.col_as_slice(k);
        let excess = vectors.col(k).norm_l2() - 1.0;
        assert!(excess.abs() < 20.0 * T::EPS, "{case}, {k}: {excess:e}");
        assert!(follows_the_rule_for_phases(vector), "{case}, {k}");
        if !T::COMPLEX && value.im <= 0.0 {
            let partner = vectors.col_as_slice(k + usize::from(value.im < 0.0));
            assert!(vector.iter().zip(partner).all(|(own, other)| *own == other.conj()), "{case}, {k}");
        }
    }
}

/// Checks `eig` and `eigvals` on one batch, and gives the values and vectors of the first.
fn check<T: Number>(device: &Device, kinds: &[Named]) -> Result<Vec<(Vec<Complex64>, Host)>> {
    let a = upload::<T>(device, &Vec::from_iter(kinds.iter().map(|(_, a)| a.clone())))?;
    let (e, alone) = (a.eig_each()?.0, complex_hosts::<T>(&a.eigvals_each()?.0)?);
    let values =
        Vec::from_iter(complex_hosts::<T>(e.values())?.iter().map(|values| Vec::from_iter(elements(values))));
    let vectors = complex_hosts::<T>(e.vectors())?;
    for (at, (name, own)) in kinds.iter().enumerate() {
        let case = format!("{a:?}, {name}");
        assert_eigenpairs::<T>(own, &values[at], &vectors[at], &case);
        assert_in_order::<T>(alone[at].col_as_slice(0), &case);
        // The values of most kinds are ill-conditioned, but their sum is not.
        let excess: Complex64 = (0..own.nrows()).map(|k| alone[at][(k, 0)] - own[(k, k)]).sum();
        assert!(
            excess.norm() <= LIMIT * own.nrows() as f64 * 2.0 * T::EPS * one_norm(own),
            "{case}: {excess}"
        );
    }
    Ok(values.into_iter().zip(vectors).collect())
}

fn check_kinds<T: Number>(device: &Device, n: usize) -> Result<()> {
    check::<T>(device, &kinds::<T>(n)).map(drop)
}

fn every_kind_of_matrix(device: &Device) -> Result<()> {
    [1, 2, 5, 24].into_par_iter().try_for_each(|n| for_each_type!(check_kinds(device, n)))
}

/// The vendor's route is left out, since cuSOLVER takes milliseconds for each matrix.
mod every_kind_at_every_order {
    use super::*;

    fn check_orders(device: &Device) -> Result<()> {
        let orders = (3..=20).into_par_iter().chain([31, 32, 33, 50, 64]);
        orders.try_for_each(|n| for_each_type!(check_kinds(device, n)))
    }

    #[test]
    fn on_the_cpu() -> Result<()> {
        check_orders(&Device::cpu()?)
    }

    #[cfg(feature = "gpu")]
    #[test]
    fn on_the_gpu() -> Result<()> {
        check_orders(&Device::cuda(0)?)
    }
}

/// On a GPU, the batch stays in our kernel and partly in global memory, and the single matrices go to cuSOLVER.
fn large_matrices(device: &Device) -> Result<()> {
    fn check_large<T: Number>(device: &Device) -> Result<()> {
        let kinds = kinds::<T>(100);
        check::<T>(device, &kinds)?;
        kinds.par_chunks(1).step_by(5).try_for_each(|alone| check::<T>(device, alone).map(drop))
    }
    for_each_type!(check_large(device))
}

fn briefly(device: &Device) -> Result<()> {
    [3, 11, 17].into_iter().try_for_each(|n| check::<f32>(device, &kinds::<f32>(n)[14..22]).map(drop))
}

fn in_a_formula(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let kinds = kinds::<T>(n);
        let negated = upload::<T>(device, &Vec::from_iter(kinds.iter().map(|(_, a)| -a)))?;
        let (values, vectors) = fuse(&negated, |a| ((-a).eigvals(), (-a).eig().vectors()))?;
        let alone = complex_hosts::<T>(&fuse(&negated, |a| (-a).eigvals())?)?;
        let (values, vectors) = (complex_hosts::<T>(&values)?, complex_hosts::<T>(&vectors)?);
        for (at, (name, a)) in kinds.iter().enumerate() {
            assert_eigenpairs::<T>(
                a,
                values[at].col_as_slice(0),
                &vectors[at],
                &format!("{negated:?}, {name}"),
            );
        }
        assert!(one_norm(&(&alone[0] - &values[0])) < 1000.0 * T::EPS);
        Ok(())
    }
    [4, 9].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

fn assert_has_values(found: &[Complex64], right: impl Iterator<Item = Complex64>, tolerance: f64) {
    for right in right {
        assert!(
            found.iter().any(|found| (found - right).norm() <= tolerance * right.norm()),
            "{right:e} in {found:?}"
        );
    }
}

fn matrices_on_which_shifts_stall(device: &Device) -> Result<()> {
    fn check_stalling<T: Number>(device: &Device) -> Result<()> {
        let solve = |name: &str, a: Host| {
            check::<T>(device, &[(name.into(), rounded::<T>(&a))]).map(|mut all| all.remove(0))
        };
        for n in [3, 4, 8, 15, 32] {
            let (values, _) = solve("a cyclic shift", real(n, |row, col| f64::from(row == (col + 1) % n)))?;
            assert_has_values(
                &values,
                (0..n).map(|k| Complex64::cis(TAU * k as f64 / n as f64)),
                200.0 * T::EPS,
            );
        }
        let (values, _) = solve(
            "Hadamard's",
            real(8, |row, col| if (row & col).count_ones() % 2 == 0 { 1.0 } else { -1.0 }),
        )?;
        assert_has_values(
            &values,
            [-1.0, 1.0].map(|sign| Complex64::from(sign * 8f64.sqrt())).into_iter(),
            100.0 * T::EPS,
        );
        for (n, coupling) in
            [4, 6, 8, 20].into_iter().flat_map(|n| [1e-1, 1e-3, 1e-6, 1e-9].map(|coupling| (n, coupling)))
        {
            let entry = |row: usize, col: usize| {
                f64::from(row == col ^ 1) + coupling * f64::from(col % 2 == 1 && row == (col + 1) % n)
            };
            solve("a ring of swaps", real(n, entry))?;
        }
        Ok(())
    }
    for_each_type!(check_stalling(device))
}

/// cuSOLVER promises no more than LAPACK does.
mod repeated_values_have_independent_vectors {
    use super::*;

    fn check_repeated<T: Number>(device: &Device) -> Result<()> {
        for n in [3, 4, 7, 20] {
            let q = Samples::new(n).unitary::<T>(n);
            let two_values =
                product(&Host::from_fn(n, n, |row, col| q[(row, col)] * (col % 2) as f64), &adjoint(&q));
            for a in [Host::ones(n, n) + Host::identity(n, n), Host::ones(n, n), two_values] {
                let (_, vectors) = check::<T>(device, &[("repeated".into(), rounded::<T>(&a))])?.remove(0);
                let least = vectors.singular_values().unwrap()[n - 1];
                assert!(least > 0.01, "{} of order {n}: {least}", std::any::type_name::<T>());
            }
        }
        Ok(())
    }

    #[test]
    fn on_the_cpu() -> Result<()> {
        for_each_type!(check_repeated(&Device::cpu()?))
    }

    #[cfg(feature = "gpu")]
    #[test]
    fn on_the_gpu() -> Result<()> {
        for_each_type!(check_repeated(&Device::cuda(0)?))
    }
}

fn balancing_finds_small_values(device: &Device) -> Result<()> {
    fn check_balanced<T: Number>(device: &Device) -> Result<()> {
        // This is the matrix of second differences, with each unknown in units a thousand times those of the last.
        let differences = |row: usize, col: usize| {
            [2.0, -1.0]
                .get(row.abs_diff(col))
                .map_or(0.0, |entry| entry * 1024f64.powi(row as i32 - col as i32))
        };
        let (values, _) = check::<T>(device, &[("in mixed units".into(), real(4, differences))])?.remove(0);
        assert_has_values(
            &values,
            (1..=4).map(|k| (2.0 - 2.0 * (TAU * k as f64 / 10.0).cos()).into()),
            500.0 * T::EPS,
        );
        // The values of any triangle are exact, however ill-conditioned they are.
        let lower = real(
            12,
            |row, col| if row == col { 1.0 + (row % 2) as f64 } else { f64::from(row > col) * 100.0 },
        );
        let (values, _) = check::<T>(device, &[("lower".into(), lower)])?.remove(0);
        assert_eq!(values, [[Complex64::ONE; 6], [Complex64::from(2.0); 6]].concat());
        Ok(())
    }
    for_each_type!(check_balanced(device))
}

fn a_failure_stays_in_its_matrix(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut a = Samples::new(n).batch::<T>((6, n, n));
        let right = complex_hosts::<T>(upload::<T>(device, &a)?.eig()?.vectors())?;
        a[1][(0, n - 1)] = f64::NAN.into();
        a[3][(0, 0)] = f64::INFINITY.into();
        // Its entries are finite, but its largest eigenvalue is not.
        a[4] = scaled(&Host::ones(n, n), 3.0 / T::LEAST_NORMAL);
        let a = upload::<T>(device, &a)?;
        let ((e, status), (alone, status_alone)) = (a.eig_each()?, a.eigvals_each()?);
        for status in [status, status_alone] {
            let failures =
                Vec::from_iter(status.failures()?.iter().map(|failure| (failure.index, failure.reason)));
            assert_eq!(failures, [1, 3, 4].map(|index| (index, Reason::NotFinite)), "{a:?}");
        }
        let results =
            [complex_hosts::<T>(e.vectors())?, complex_hosts::<T>(e.values())?, complex_hosts::<T>(&alone)?];
        for (index, right) in right.iter().enumerate() {
            let has_failed = [1, 3, 4].contains(&index);
            assert!(results.iter().all(|all| is_all_nan(&all[index]) == has_failed), "{a:?}, {index}");
            assert!(has_failed || one_norm(&(&results[0][index] - right)) < 1e4 * T::EPS, "{a:?}, {index}");
        }
        assert_fails!(a.eig(), NotFinite, "matrix 1");
        assert_fails!(a.map(|a| (-a).eigvals()), NotFinite, "matrix 1");
        Ok(())
    }
    [3, 20].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

fn empty_and_oblong_matrices(device: &Device) -> Result<()> {
    for shape @ (batch, n, _) in [(0, 3, 3), (2, 0, 0)] {
        let a = Matrix::<f32>::zeros(device, shape)?;
        let (values, vectors): (Matrix<<f32 as Element>::Complex>, _) = a.eig()?.into_parts();
        assert_eq!(
            [values.shape(), a.eigvals()?.shape(), a.map(|a| a.eigvals())?.shape()],
            [(batch, n, 1); 3]
        );
        assert_eq!(vectors.shape(), shape);
    }
    let oblong = Matrix::<f32>::zeros(device, (3, 2))?;
    assert_fails!(oblong.eig(), Shape, "eig", file!());
    assert_fails!(oblong.eigvals(), Shape, "eigvals", file!());
    assert_fails!(oblong.map(|a| a.eigvals()), Shape, "eig", file!());
    Ok(())
}

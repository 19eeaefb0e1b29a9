//! Banded systems of any width and length have small residuals, and are refused only without a correct digit.

use cusafe::{Axis, Complex32, Complex64, Device, Matrix, Reason, Result, fuse, repeat};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend, under_tuning};
use faer::linalg::solvers::DenseSolveCore;
use rayon::prelude::*;

on_each_backend!(
    any_width_and_length,
    briefly,
    long_systems,
    shared_operands,
    tiny_diagonals_need_pivoting,
    any_units,
    a_decaying_solution_keeps_its_digits,
    singular_systems_are_refused,
    ill_conditioned_systems_have_a_digit_or_fail,
    around_the_last_digit,
    a_solution_may_vanish,
    a_solution_may_underflow,
    a_failure_stays_in_its_system,
    in_a_loop,
    empty_and_misshapen_operands,
);
under_tuning!(gpu_in_order, BANDED_IN_ORDER: briefly, any_units, singular_systems_are_refused);

/// One matrix, whose corners are NaN.
#[derive(Clone)]
struct Banded {
    bands: Host,
    below: usize,
}

impl Banded {
    /// `entry` takes the row and the column.
    fn new<T: Number>(
        n: usize,
        [below, above]: [usize; 2],
        mut entry: impl FnMut(usize, usize) -> Complex64,
    ) -> Self {
        let bands = Host::from_fn(n, below + 1 + above, |row, diagonal| {
            (row + diagonal)
                .checked_sub(below)
                .filter(|&col| col < n)
                .map_or(f64::NAN.into(), |col| T::of(entry(row, col)).wide())
        });
        Self { bands, below }
    }

    fn tridiagonal<T: Number>(n: usize, entries: impl Fn(usize) -> [f64; 3]) -> Self {
        Self::new::<T>(n, [1, 1], |row, col| entries(row)[col + 1 - row].into())
    }

    /// Each row has one dominant entry. If `swaps`, that of most rows is beside the diagonal.
    fn random<T: Number>(
        samples: &mut Samples,
        n: usize,
        widths @ [below, above]: [usize; 2],
        swaps: bool,
    ) -> Self {
        let noise = samples.random::<T>(n, below + 1 + above);
        let partner = |row: usize| if swaps && below.min(above) > 0 && (row ^ 1) < n { row ^ 1 } else { row };
        Self::new::<T>(n, widths, |row, col| {
            noise[(row, col + below - row)] * (0.6 / noise.ncols() as f64) + f64::from(col == partner(row))
        })
    }

    fn times(&self, x: &Host, of: impl Fn(Complex64) -> Complex64) -> Host {
        Host::from_fn(x.nrows(), x.ncols(), |row, side| {
            let cols = row.saturating_sub(self.below)..(row + self.bands.ncols() - self.below).min(x.nrows());
            cols.map(|col| of(self.bands[(row, col + self.below - row)]) * of(x[(col, side)])).sum()
        })
    }

    /// |A| |x|.
    fn sizes(&self, x: &Host) -> Host {
        self.times(x, |value| value.norm().into())
    }

    /// The largest error in a row, as the manual measures it.
    fn error(&self, found: &Host, right: &Host) -> f64 {
        elements(&self.sizes(&(found - right)))
            .zip(elements(&self.sizes(right)))
            .map(|(error, size)| error.re / size.re)
            .fold(0.0, f64::max)
    }

    fn assert_solves<T: Number>(&self, x: &Host, b: &Host, case: &str) {
        let ratio = one_norm(&(b - self.times(x, |value| value))) / (one_norm(&self.sizes(x)) * T::EPS);
        assert!(ratio < 30.0, "{case}, {} of {:?}: {ratio}", std::any::type_name::<T>(), self.bands.shape());
    }

    fn solve<T: Number>(&self, device: &Device, b: &Host) -> Result<Host> {
        solve_all::<T>(device, std::slice::from_ref(self), std::slice::from_ref(b))
            .map(|mut all| all.remove(0))
    }
}

fn upload_bands<T: Number>(device: &Device, all: &[Banded]) -> Result<Matrix<T>> {
    upload(device, &Vec::from_iter(all.iter().map(|own| own.bands.clone())))
}

fn solve_all<T: Number>(device: &Device, all: &[Banded], b: &[Host]) -> Result<Vec<Host>> {
    let (bands, below) = (upload_bands::<T>(device, all)?, all[0].below);
    download(&bands.solve_banded(below, bands.cols() - 1 - below, &upload::<T>(device, b)?)?)
}

fn check<T: Number>(
    device: &Device,
    (batch, n, sides): (usize, usize, usize),
    widths: [usize; 2],
) -> Result<()> {
    let mut samples = Samples::new(n);
    let all =
        Vec::from_iter((0..batch).map(|index| Banded::random::<T>(&mut samples, n, widths, index % 2 == 0)));
    let b = samples.batch::<T>((batch, n, sides));
    for ((own, x), b) in all.iter().zip(solve_all::<T>(device, &all, &b)?).zip(&b) {
        own.assert_solves::<T>(&x, b, &format!("widths {widths:?}"));
    }
    Ok(())
}

fn any_width_and_length(device: &Device) -> Result<()> {
    let widths = [[1, 1], [0, 0], [1, 0], [0, 2], [2, 2], [3, 1], [0, 5], [3, 3], [4, 5], [40, 25]];
    let cases =
        widths.into_iter().flat_map(|widths| [1, 2, 3, 8, 9, 16, 17, 64, 100, 256, 513].map(|n| (n, widths)));
    Vec::from_iter(cases)
        .into_par_iter()
        .try_for_each(|(n, widths)| for_each_type!(check(device, (5, n, 1 + n % 3), widths)))?;
    for_each_type!(check(device, (2, 30, 300), [5, 6]))?;
    check::<f32>(device, (70_000, 5, 1), [4, 4])
}

fn briefly(device: &Device) -> Result<()> {
    [(20, [1, 1]), (600, [2, 1]), (20, [5, 6])]
        .into_iter()
        .try_for_each(|(n, widths)| check::<f32>(device, (3, n, 2), widths))
}

/// These have up to three levels of summaries on a GPU, and the widest goes to the CPU.
fn long_systems(device: &Device) -> Result<()> {
    let cases = [(600_001, [1, 1]), (20_000, [1, 1]), (9000, [2, 2]), (5000, [6, 6])];
    cases.into_par_iter().try_for_each(|(n, widths)| for_each_type!(check(device, (2, n, 1), widths)))
}

fn shared_operands(device: &Device) -> Result<()> {
    for (n, widths) in [(50, [1, 1]), (50, [4, 4]), (5000, [4, 4])] {
        let mut samples = Samples::new(n);
        let all = Vec::from_iter((0..3).map(|_| Banded::random::<f64>(&mut samples, n, widths, true)));
        let b = samples.batch::<f64>((3, n, 2));
        let (of_one_matrix, of_one_side) =
            (solve_all::<f64>(device, &all[..1], &b)?, solve_all::<f64>(device, &all, &b[..1])?);
        for index in 0..3 {
            all[0].assert_solves::<f64>(&of_one_matrix[index], &b[index], "one matrix");
            all[index].assert_solves::<f64>(&of_one_side[index], &b[0], "one right-hand side");
        }
    }
    Ok(())
}

fn tiny_diagonals_need_pivoting(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let (b, noise) = (samples.random::<T>(n, 1), samples.random::<T>(n, 3));
        let mut all = Vec::from(
            [0.0, 1e-20, 1.0 / 3.0].map(|middle| Banded::tridiagonal::<T>(n, |_| [1.0, middle, 1.0])),
        );
        // Such a matrix is too ill-conditioned for single precision if it is long.
        all.extend(
            (n < 100 || T::EPS < 1e-10)
                .then(|| Banded::new::<T>(n, [1, 1], |row, col| noise[(row, col + 1 - row)])),
        );
        all.iter().try_for_each(|a| {
            a.solve::<T>(device, &b).map(|x| a.assert_solves::<T>(&x, &b, "a tiny diagonal"))
        })
    }
    [2, 10, 64, 1000, 6000].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// Powers of two around 1, whose exponents lie up to `range` apart.
fn random_units(samples: &mut Samples, n: usize, range: usize) -> Vec<f64> {
    Vec::from_iter((0..n).map(|_| 2f64.powi(samples.below(range + 1) as i32 - range as i32 / 2)))
}

fn any_units(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize, widths: [usize; 2]) -> Result<()> {
        let mut samples = Samples::new(n);
        let (plain, plain_x) =
            (Banded::random::<T>(&mut samples, n, widths, true), samples.random::<T>(n, 1));
        let b = rounded::<T>(&plain.times(&plain_x, |value| value));
        let range = -(T::LEAST_NORMAL.log2() / 3.0) as usize;
        for [row_range, col_range] in [[2 * range, 0], [0, range], [range, range]] {
            let [of_rows, of_cols] = [row_range, col_range].map(|range| random_units(&mut samples, n, range));
            let a = Banded::new::<T>(n, widths, |row, col| {
                plain.bands[(row, col + widths[0] - row)] * of_rows[row] * of_cols[col]
            });
            let x = a.solve::<T>(device, &Host::from_fn(n, 1, |row, _| b[(row, 0)] * of_rows[row]))?;
            let error = one_norm(&(Host::from_fn(n, 1, |row, _| x[(row, 0)] * of_cols[row]) - &plain_x))
                / one_norm(&plain_x);
            assert!(
                error < 1000.0 * T::EPS,
                "{n} rows, widths {widths:?}, ranges {row_range} and {col_range}: {error:e}"
            );
        }
        Ok(())
    }
    [(12, [1, 1]), (200, [1, 1]), (60, [2, 3])]
        .into_par_iter()
        .try_for_each(|(n, widths)| for_each_type!(check(device, n, widths)))
}

/// The response of a diffusion to one source falls by half from row to row, far below a rounding of its peak.
fn a_decaying_solution_keeps_its_digits(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<()> {
        let a = Banded::tridiagonal::<T>(160, |_| [-1.0, 2.5, -1.0]);
        let right = Host::from_fn(160, 1, |row, _| 0.5f64.powi(row.abs_diff(70) as i32).into());
        let error = a.error(&a.solve::<T>(device, &a.times(&right, |value| value))?, &right);
        assert!(error < 500.0 * T::EPS, "{error:e}");
        Ok(())
    }
    for_each_type!(check(device))
}

fn singular_systems_are_refused(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize) -> Result<()> {
        // A rod with free ends has rows that add up to zero. Its elimination rounds, so no pivot need be zero.
        let stiffness = |at: usize| if at == 0 || at == n { 0.0 } else { (3 + at * at % 7) as f64 };
        let rod = Banded::tridiagonal::<T>(n, |row| {
            [-stiffness(row), stiffness(row) + stiffness(row + 1), -stiffness(row + 1)]
        });
        let without_a_row =
            Banded::tridiagonal::<T>(n, |row| [1.0, 4.0, 1.0].map(|entry| entry * f64::from(row != n / 2)));
        let of_odd_order = Banded::tridiagonal::<T>(n, |_| [3.0, 0.0, 7.0]);
        for a in [rod, without_a_row, of_odd_order] {
            // The second has solutions, but no single one.
            let ramp = Host::from_fn(n, 1, |row, _| ((row % 5) as f64).into());
            for b in [Host::ones(n, 1), a.times(&ramp, |value| value)] {
                assert_fails!(a.solve::<T>(device, &b), Singular, "singular");
            }
        }
        Ok(())
    }
    [3, 7, 33, 301, 5001].into_par_iter().try_for_each(|n| for_each_type!(check(device, n)))
}

/// The condition of the second differences grows with the square of their order, past single precision.
fn ill_conditioned_systems_have_a_digit_or_fail(device: &Device) -> Result<()> {
    [30, 300, 1000, 3000, 10_000, 100_000].into_par_iter().try_for_each(|n| {
        let a = Banded::tridiagonal::<f32>(n, |_| [-1.0, 2.0, -1.0]);
        let right = Host::from_fn(n, 1, |row, _| (((row + 1) * (n - row)) as f64 / 2.0).into());
        assert!(a.error(&a.solve::<f64>(device, &Host::ones(n, 1))?, &right) < 1e-6, "order {n}");
        match a.solve::<f32>(device, &Host::ones(n, 1)) {
            Ok(x) => assert!(a.error(&x, &right) < 0.1, "order {n}: {}", a.error(&x, &right)),
            Err(error) => {
                assert!(n > 3000 && matches!(error, cusafe::Error::Singular { .. }), "order {n}: {error}")
            }
        }
        Ok(())
    })
}

/// Each matrix is shifted to near an eigenvalue. The conditions run from a thousandth of 1 / eps to a hundred
/// times it. The units of its columns lie up to 2^`unit_range` apart.
fn around_the_last_digit(device: &Device) -> Result<()> {
    fn check<T: Number>(
        device: &Device,
        n: usize,
        widths: [usize; 2],
        seed: usize,
        unit_range: usize,
    ) -> Result<()> {
        const COUNT: usize = 60;
        let mut samples = Samples::new(n + 1000 * seed);
        let dense = |a: &Banded| a.times(&Host::identity(n, n), |value| value);
        for index in 0..COUNT {
            let noise = samples.random::<T>(n, widths[0] + 1);
            let hermitian = Banded::new::<T>(n, widths, |row, col| {
                let entry = noise[(row.max(col), row.abs_diff(col))];
                [entry.conj(), entry.re.into(), entry][(row.cmp(&col) as isize + 1) as usize]
            });
            let values = dense(&hermitian).self_adjoint_eigenvalues(faer::Side::Lower).unwrap();
            let shift = values[index % n] + T::EPS * 10f64.powf(3.0 - 5.0 * index as f64 / COUNT as f64);
            let a = Banded::new::<T>(n, widths, |row, col| {
                hermitian.bands[(row, col + widths[0] - row)] - shift * f64::from(row == col)
            });
            let b = samples.random::<T>(n, 1);
            let b = if index % 2 == 0 { rounded::<T>(&a.times(&b, |value| value)) } else { b };

            let inverse = dense(&a).partial_piv_lu().inverse();
            let case = format!("order {n}, widths {widths:?}, seed {seed}, matrix {index}");
            let units =
                if unit_range == 0 { vec![1.0; n] } else { random_units(&mut samples, n, unit_range) };
            let in_units =
                Banded::new::<T>(n, widths, |row, col| a.bands[(row, col + widths[0] - row)] * units[col]);
            match in_units.solve::<T>(device, &b) {
                Ok(x) => {
                    let x = Host::from_fn(n, 1, |row, _| x[(row, 0)] * units[row]);
                    let error = a.error(&x, &product(&inverse, &b));
                    assert!(error < 0.1, "{case}: the error is {error}");
                }
                Err(error) => {
                    let most_error = inverse.norm_l2() * one_norm(&dense(&a)) * T::EPS;
                    let is_singular = matches!(error, cusafe::Error::Singular { .. });
                    let may_be_refused = most_error > 0.02 || unit_range > 0;
                    assert!(is_singular && may_be_refused, "{case}: {error}, {most_error}");
                }
            }
        }
        Ok(())
    }
    let mut cases = vec![(6, [1, 1], 0, 0), (30, [1, 1], 0, 0), (100, [2, 2], 0, 0), (60, [5, 5], 0, 0)];
    // The eigenvectors of these fall off so steeply that they can mislead refinement, in one of a thousand.
    cases.extend((0..60).map(|seed| (60, [1, 1], seed, 0)));
    // One of these has a null vector that is all but orthogonal to the first probe.
    cases.push((30, [1, 1], 602, 0));
    // Such units can make a row look as if the solution vanished in it.
    cases.extend([1512, 2857, 2973].map(|seed| (30, [1, 1], seed, 40)));
    // With these, the factors of either attempt can lose the residual of a row.
    cases.extend([24, 308, 584, 901, 928, 1209].map(|seed| (30, [1, 1], seed, 80)));
    cases.into_par_iter().try_for_each(|(n, widths, seed, unit_range)| {
        check::<f32>(device, n, widths, seed, unit_range)?;
        check::<Complex32>(device, n, widths, seed, unit_range)
    })
}

/// These systems are suspects, and no refinement gives a digit to the half of the solution that is zero.
fn a_solution_may_vanish(device: &Device) -> Result<()> {
    [100, 300, 1000].into_iter().try_for_each(|n| {
        let a = Banded::tridiagonal::<f32>(n, |_| [-1.0, 2.0, -1.0]);
        let right = Host::from_fn(n, 1, |row, _| if row < n / 2 { (row % 13) as f64 } else { 0.0 }.into());
        let x = a.solve::<f32>(device, &a.times(&right, |value| value))?;
        let error = one_norm(&(x - &right)) / one_norm(&right);
        assert!(error < 1e-3, "order {n}: {error:e}");
        Ok(())
    })
}

/// Long steps of a diffusion are suspects. Its tails pass through the subnormal numbers, and are the next step's
/// right-hand side.
fn a_solution_may_underflow(device: &Device) -> Result<()> {
    const ROWS: usize = 20_000;
    let a = Banded::tridiagonal::<f32>(ROWS, |_| [-1e4, 1.0 + 2e4, -1e4]);
    let mut heat = Host::from_fn(ROWS, 1, |row, _| f64::from(row == 0).into());
    for step in 0..3 {
        let next = a.solve::<f32>(device, &heat)?;
        a.assert_solves::<f32>(&next, &heat, &format!("step {step}"));
        assert!(next[(ROWS - 1, 0)].norm() < f32::LEAST_NORMAL);
        heat = next;
    }
    Ok(())
}

fn a_failure_stays_in_its_system(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize, [below, above]: [usize; 2]) -> Result<()> {
        let mut samples = Samples::new(n);
        let mut all =
            Vec::from_iter((0..6).map(|_| Banded::random::<T>(&mut samples, n, [below, above], true)));
        let mut b = samples.batch::<T>((6, n, 2));
        let right = solve_all::<T>(device, &all, &b)?;
        all[1].bands[(n - 1, below)] = f64::NAN.into();
        b[3][(0, 1)] = f64::INFINITY.into();
        all[4].bands.row_mut(1).fill(Complex64::ZERO);
        let (x, status) =
            upload_bands::<T>(device, &all)?.solve_banded_each(below, above, &upload::<T>(device, &b)?)?;
        let failures =
            Vec::from_iter(status.failures()?.iter().map(|failure| (failure.index, failure.reason)));
        assert_eq!(
            failures,
            [(1, Reason::NotFinite), (3, Reason::NotFinite), (4, Reason::Singular)],
            "{x:?}"
        );
        for (index, (found, right)) in download(&x)?.iter().zip(right).enumerate() {
            assert!(
                if [1, 3, 4].contains(&index) { is_all_nan(found) } else { *found == right },
                "{x:?}, {index}"
            );
        }
        Ok(())
    }
    let cases = [(2, [1, 1]), (40, [1, 1]), (700, [2, 1]), (5000, [1, 1]), (40, [5, 5])];
    cases.into_par_iter().try_for_each(|(n, widths)| for_each_type!(check(device, n, widths)))
}

/// A mode of the heat equation decays by one factor at each implicit step.
fn in_a_loop(device: &Device) -> Result<()> {
    for n in [2, 6, 9, 100] {
        let angle = std::f64::consts::PI / (n + 1) as f64;
        let mode = Host::from_fn(n, 1, |row, _| (angle * (row + 1) as f64).sin().into());
        let bands = upload_bands::<f64>(device, &[Banded::tridiagonal::<f64>(n, |_| [-1.0, 3.0, -1.0])])?;
        let last = fuse((&bands, &upload::<f64>(device, &[mode.clone(), -&mode])?), |(bands, u)| {
            repeat(10, u, |u, _| bands.solve_banded(1, 1, u)).sum(Axis::Cols)
        })?;
        let decayed = scaled(&mode, (3.0 - 2.0 * angle.cos()).powi(-10));
        assert_close(&last, &[decayed.clone(), -decayed], 200.0)?;
    }
    Ok(())
}

fn empty_and_misshapen_operands(device: &Device) -> Result<()> {
    let zeros = |shape: (usize, usize, usize)| Matrix::<f32>::zeros(device, shape);
    for shape @ (batch, n, _) in [(0, 5, 1), (2, 0, 1), (2, 20, 0)] {
        let (bands, b) = (zeros((batch, n, 3))?, zeros(shape)?);
        let in_formula = fuse((&bands, &b), |(bands, b)| bands.solve_banded(1, 1, b))?;
        assert_eq!([bands.solve_banded(1, 1, &b)?.shape(), in_formula.shape()], [shape; 2]);
    }
    let (bands, b) = (zeros((2, 5, 3))?, zeros((2, 5, 1))?);
    assert_fails!(bands.solve_banded(1, 2, &b), Shape, "2 above", file!());
    assert_fails!(bands.solve_banded(usize::MAX, 3, &b), Shape, "solve_banded");
    assert_fails!(bands.solve_banded(1, 1, &zeros((2, 4, 1))?), Shape, "5 rows");
    assert_fails!(bands.solve_banded(1, 1, &zeros((3, 5, 1))?), Shape, "batch");
    assert_fails!(fuse((&bands, &b), |(bands, b)| bands.solve_banded(0, 1, b)), Shape, "1 above", file!());
    Ok(())
}

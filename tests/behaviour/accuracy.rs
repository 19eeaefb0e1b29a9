//! Every kind of matrix meets LAPACK's ratios, on both sides of each size at which the route changes.

use cusafe::{Device, Matrix, Reason, Result, Status, Triangle};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{for_each_type, on_each_backend, under_tuning, ways};
use rayon::prelude::*;

on_each_backend!(orders_up_to_70, orders_at_boundaries, triangular_solves, determinants_and_conditions);
under_tuning!(gpu_exact, EXACT: orders_up_to_70, largest_orders_in_registers, triangular_solves);
under_tuning!(gpu_in_warps, IN_WARPS: largest_orders_in_registers, triangular_solves);
under_tuning!(gpu_chained, CHAINED: largest_orders_in_registers, triangular_solves);
under_tuning!(gpu_recursive, RECURSIVE: largest_orders_in_registers, triangular_solves);

fn orders_up_to_70(device: &Device) -> Result<()> {
    (1..71).into_par_iter().with_max_len(1).try_for_each(|n| for_each_type!(all_kinds(device, n, false)))
}

fn orders_at_boundaries(device: &Device) -> Result<()> {
    let orders: &[usize] = if device.is_cuda() {
        &[1, 8, 17, 32, 33, 64, 65, 96, 97, 100, 128, 129, 255, 256, 257, 513]
    } else {
        &[3, 16, 17, 129]
    };
    orders.par_iter().with_max_len(1).try_for_each(|&n| {
        [false, true].into_iter().try_for_each(|alone| for_each_type!(all_kinds(device, n, alone)))
    })
}

#[cfg(feature = "gpu")]
fn largest_orders_in_registers(device: &Device) -> Result<()> {
    [88, 96, 97, 128].into_par_iter().try_for_each(|n| for_each_type!(all_kinds(device, n, false)))
}

/// Checks the kinds as one batch, or each `alone`.
pub fn all_kinds<T: Number>(device: &Device, n: usize, alone: bool) -> Result<()> {
    let (mut samples, most) = (Samples::new(n), if alone { 1 } else { usize::MAX });
    samples.invertible::<T>(n).chunks(most).try_for_each(|kinds| check_general::<T>(device, kinds))?;
    samples.definite::<T>(n).chunks(most).try_for_each(|kinds| check_definite::<T>(device, kinds))?;
    for singular in samples.singular::<T>(n).chunks(most) {
        let (a, b) = (upload::<T>(device, singular)?, upload::<T>(device, &[samples.random::<T>(n, 1)])?);
        for status in [a.inverse_each()?.1, a.lu_each()?.1, a.solve_each(&b)?.1] {
            let reasons: Vec<_> = status.failures()?.iter().map(|failure| failure.reason).collect();
            assert_eq!(reasons, vec![Reason::Singular; singular.len()], "{a:?}");
        }
    }
    Ok(())
}

struct Case<'a, T> {
    kinds: &'a [(String, Host)],
    a: Matrix<T>,
    /// One right-hand side, and three.
    sides: [(Vec<Host>, Matrix<T>); 2],
}

impl<'a, T: Number> Case<'a, T> {
    fn new(device: &Device, kinds: &'a [(String, Host)]) -> Result<Self> {
        let (hosts, mut samples): (Vec<_>, _) =
            (kinds.iter().map(|(_, a)| a.clone()).collect(), Samples::new(0));
        let mut side = |cols| {
            let b: Vec<_> = hosts
                .iter()
                .map(|a| rounded::<T>(&product(a, &samples.random::<T>(a.nrows(), cols))))
                .collect();
            upload(device, &b).map(|matrix| (b, matrix))
        };
        Ok(Self { kinds, sides: [side(1)?, side(3)?], a: upload(device, &hosts)? })
    }

    fn expect(
        &self,
        what: &str,
        result: Result<Matrix<T>>,
        ratio: impl Fn(usize, &Host, &Host) -> f64,
    ) -> Result<()> {
        let result = result
            .unwrap_or_else(|error| panic!("{what} of {:?} from {} on: {error}", self.a, self.kinds[0].0));
        for (index, ((kind, a), x)) in self.kinds.iter().zip(download(&result)?).enumerate() {
            let ratio = ratio(index, a, &x);
            assert!(ratio < LIMIT, "{what} of {:?}, {kind}: the ratio is {ratio:.1}", self.a);
        }
        Ok(())
    }

    /// As `expect`, but the worst conditioned kinds may be refused. `digits.rs` tests which are.
    fn expect_unless_refused(
        &self,
        what: &str,
        result: (Matrix<T>, Status),
        ratio: impl Fn(usize, &Host, &Host) -> f64,
    ) -> Result<()> {
        for (index, ((kind, a), answer)) in self.kinds.iter().zip(ways::answers(result)?).enumerate() {
            let ratio = answer.map(|x| ratio(index, a, &x));
            assert!(Samples::accepts::<T>(kind, ratio), "{what} of {:?}, {kind}: {ratio:.1?}", self.a);
        }
        Ok(())
    }

    fn inverts(&self, what: &str, x: Result<Matrix<T>>) -> Result<()> {
        self.expect(what, x, |_, a, x| accuracy::inverse::<T>(a, x))
    }

    fn solves(&self, what: &str, solve: impl Fn(&Matrix<T>) -> Result<Matrix<T>>) -> Result<()> {
        self.sides.iter().try_for_each(|(hosts, b)| {
            self.expect(what, solve(b), |index, a, x| accuracy::solve::<T>(a, x, &hosts[index]))
        })
    }
}

pub fn check_general<T: Number>(device: &Device, kinds: &[(String, Host)]) -> Result<()> {
    let (case, n) = (Case::<T>::new(device, kinds)?, kinds[0].1.nrows());
    case.expect_unless_refused("inverse", case.a.inverse_each()?, |_, a, x| accuracy::inverse::<T>(a, x))?;
    for (hosts, b) in &case.sides {
        let ratio = |index: usize, a: &Host, x: &Host| accuracy::solve::<T>(a, x, &hosts[index]);
        case.expect_unless_refused("solve", case.a.solve_each(b)?, ratio)?;
    }
    let lu = case.a.lu()?;
    let (u, rows) = (download(&lu.u()?)?, lu.permutation()?);
    case.expect("lu", lu.l(), |index, a, l| {
        accuracy::factors::<T>(&Host::from_fn(n, n, |row, col| a[(rows[index * n + row], col)]), l, &u[index])
    })?;
    case.solves("lu.solve", |b| lu.solve(b))?;
    case.inverts("lu.inverse", lu.inverse())
}

pub fn check_definite<T: Number>(device: &Device, kinds: &[(String, Host)]) -> Result<()> {
    let case = Case::<T>::new(device, kinds)?;
    let cholesky = case.a.cholesky();
    case.expect(
        "cholesky",
        cholesky.as_ref().map_err(Clone::clone).and_then(|factor| factor.l().to_device(device)),
        |_, a, l| accuracy::factors::<T>(a, l, &adjoint(l)),
    )?;
    let cholesky = cholesky?;
    case.solves("cholesky.solve", |b| cholesky.solve(b))?;
    case.inverts("cholesky.inverse", cholesky.inverse())
}

fn triangular_solves(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, n: usize, batch: usize) -> Result<()> {
        let mut samples = Samples::new(n);
        let (full, sides) =
            ((0..batch).map(|_| samples.dominant::<T>(n)).collect::<Vec<_>>(), samples.batch::<T>((3, n, 2)));
        let b = upload::<T>(device, &sides)?;
        for (triangle, lower, unit) in [
            (Triangle::Lower, true, false),
            (Triangle::Upper, false, false),
            (Triangle::UnitLower, true, true),
            (Triangle::UnitUpper, false, true),
        ] {
            let is_read = |row, col| if row == col { !unit } else { (row > col) == lower };
            let masked =
                |a: &Host, other: &dyn Fn(bool) -> f64| {
                    Host::from_fn(n, n, |row, col| {
                        if is_read(row, col) { a[(row, col)] } else { other(row == col).into() }
                    })
                };
            let stored =
                upload::<T>(device, &full.iter().map(|a| masked(a, &|_| f64::NAN)).collect::<Vec<_>>())?;
            let plain = stored.triangular(triangle);
            for (op, triangular) in [plain, plain.t(), plain.adjoint()].into_iter().enumerate() {
                for (index, x) in download(&triangular.solve(&b)?)?.iter().enumerate() {
                    let a = masked(&full[index % batch], &f64::from);
                    let ratio = accuracy::solve::<T>(
                        &[a.clone(), a.transpose().to_owned(), adjoint(&a)][op],
                        x,
                        &sides[index],
                    );
                    assert!(ratio < LIMIT, "{stored:?}, {triangle:?}, op {op}: the ratio is {ratio}");
                }
            }
        }
        Ok(())
    }
    [(1, 3), (5, 1), (5, 3), (20, 3), (40, 1), (300, 3)]
        .par_iter()
        .try_for_each(|&(n, batch)| for_each_type!(check(device, n, batch)))
}

fn determinants_and_conditions(device: &Device) -> Result<()> {
    fn check<T: Number<Real: Number>>(device: &Device, n: usize) -> Result<()> {
        // A triangle with its first and last row swapped, whose determinant is known.
        let dominant = Samples::new(n).dominant::<T>(n);
        let upper = Host::from_fn(n, n, |row, col| dominant[(row, col)] * f64::from(row <= col));
        let swapped =
            Host::from_fn(n, n, |row, col| upper[(if row % (n - 1) == 0 { n - 1 - row } else { row }, col)]);
        let (right, slack) = (-(0..n).map(|k| upper[(k, k)]).product::<cusafe::Complex64>(), 8.0 * n as f64);
        let huge = 2f64.powi(60);
        let lu = upload::<T>(device, &[swapped.clone(), scaled(&swapped, huge)])?.lu()?;
        assert_close(&*lu.determinant()?.view(..1)?, &[single(right)], slack)?;
        let (sign, log) = lu.log_determinant()?;
        let right_log = right.norm().ln() + n as f64 * huge.ln();
        assert_close(&sign, &[(); 2].map(|()| single(right / right.norm())), slack)?;
        assert_close(&*log.view(1..)?, &[single(right_log.into())], slack)?;

        let gram = rounded::<T>(&product(&adjoint(&upper), &upper));
        let cholesky = upload::<T>(device, &[gram.clone(), scaled(&gram, huge * huge)])?.cholesky()?;
        assert_close(&*cholesky.determinant()?.view(..1)?, &[single(right.norm_sqr().into())], slack)?;
        assert_close(&*cholesky.log_determinant()?.view(1..)?, &[single((2.0 * right_log).into())], slack)?;

        for (a, rconds, x) in
            [(swapped, lu.rcond()?, lu.inverse()?), (gram, cholesky.rcond()?, cholesky.inverse()?)]
        {
            let condition = one_norm(&a) * one_norm(&download(&x)?[0]);
            assert!((rconds[0].into() * condition - 1.0).abs() < 1e-4, "{rconds:?} against {condition}");
        }
        Ok(())
    }
    let norm_overflows = upload::<f32>(device, &[from_rows(&[[2e38, 0.0], [2e38, 2e38]])])?;
    assert!((norm_overflows.lu()?.rcond()?[0] - 0.25).abs() < 1e-4);
    [2, 7, 40, 150].par_iter().try_for_each(|&n| for_each_type!(check(device, n)))
}

//! Solves from factors on a GPU, with each plan for substitution.

use cusafe::{Device, Matrix, Reason, Result, Triangle};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::for_each_type;
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::tuning::{CHAINED, IN_WARPS, RECURSIVE, RECURSIVE_CHAINS, Tuning, following, tuned};
use rayon::prelude::*;

/// The batches of the factors and of the right-hand sides, the order, and the columns.
type Extents = (usize, usize, usize, usize);

fn check_each_form<T: Number>(device: &Device, plan: &str, (factors, sides, n, cols): Extents) -> Result<()> {
    let mut samples = Samples::new(n + cols);
    let general = samples.batch::<T>((factors, n, n));
    let definite: Vec<_> =
        general.iter().map(|a| rounded::<T>(&(product(a, &adjoint(a)) + Host::identity(n, n)))).collect();
    let hosts_of_b = samples.batch::<T>((sides, n, cols));
    let b = upload::<T>(device, &hosts_of_b)?;
    let expect = |what: &str, hosts: &[Host], solve: &dyn Fn() -> Result<Matrix<T>>| -> Result<()> {
        let solutions = download(&following(plan, solve)?)?;
        assert_eq!(solutions.len(), factors.max(sides));
        for (index, x) in solutions.iter().enumerate() {
            let ratio = accuracy::solve::<T>(&hosts[index % factors], x, &hosts_of_b[index % sides]);
            assert!(
                ratio < LIMIT,
                "{what} with {factors} factors for {b:?}, system {index}: the ratio is {ratio}"
            );
        }
        Ok(())
    };

    let (lu, cholesky) = (upload::<T>(device, &general)?.lu()?, upload::<T>(device, &definite)?.cholesky()?);
    expect("lu", &general, &|| lu.solve(&b))?;
    expect("cholesky", &definite, &|| cholesky.solve(&b))?;
    let (u, hosts_of_u) = (lu.u()?, download(&lu.u()?)?);
    expect("upper", &hosts_of_u, &|| u.solve_triangular(Triangle::Upper, &b))?;
    let adjoints: Vec<_> = hosts_of_u.iter().map(adjoint).collect();
    expect("adjoint", &adjoints, &|| u.triangular(Triangle::Upper).adjoint().solve(&b))
}

fn check_under(tuning: Tuning, plan: &str, cases: &[Extents]) -> Result<()> {
    let device = &Device::cuda(0)?.new_stream()?;
    // SAFETY: all these plans take any shape, and their limits are only for speed.
    cases.par_iter().try_for_each(|&extents| unsafe {
        tuned(&[tuning], || for_each_type!(check_each_form(device, plan, extents)))
    })
}

#[test]
fn warps_take_each_edge_of_a_block() -> Result<()> {
    let cases = [
        (1, 1, 1, 1),
        (3, 3, 17, 2),
        (2, 1, 32, 1),
        (1, 3, 33, 3),
        (5, 5, 48, 5),
        (2, 2, 97, 8),
        (3, 3, 321, 17),
        // So many warps take four sides each.
        (3, 3, 70, 1603),
    ];
    check_under(IN_WARPS, "substitute: InWarp", &cases)
}

#[test]
fn chains_take_each_edge_of_a_block() -> Result<()> {
    let cases = [
        (1, 1, 1, 1),
        (3, 3, 63, 2),
        (2, 1, 64, 1),
        (1, 3, 65, 3),
        (2, 2, 97, 8),
        (1, 1, 128, 9),
        (3, 3, 321, 17),
        (1, 1, 700, 1),
    ];
    check_under(CHAINED, "substitute: Chained", &cases)
}

#[test]
fn recursion_takes_each_edge_of_a_panel_and_a_strip() -> Result<()> {
    let cases = [
        (5, 5, 1, 50),
        (2, 2, 7, 129),
        (3, 1, 8, 33),
        (1, 300, 9, 1),
        (1, 1, 72, 3),
        (2, 2, 33, 64),
        (70, 70, 64, 130),
        (1, 3, 65, 65),
        (2, 2, 129, 1),
        (1, 1, 321, 300),
    ];
    check_under(RECURSIVE, "substitute: Recursive", &cases)
}

#[test]
fn recursion_ends_in_chains_while_the_card_has_room() -> Result<()> {
    check_under(
        RECURSIVE_CHAINS,
        "substitute: Recursive(Plan { leaf: Chained",
        &[(3, 3, 129, 1), (3, 1, 400, 4)],
    )
}

#[test]
fn the_shape_alone_chooses_each_plan() -> Result<()> {
    check_under(&[], "substitute: InTile", &[(3, 3, 20, 24)])?;
    check_under(&[], "substitute: InWarp", &[(50, 50, 129, 16)])?;
    check_under(&[], "substitute: Chained", &[(2, 2, 129, 1)])?;
    check_under(
        &[],
        "substitute: Recursive",
        &[(3, 3, 20, 25), (2, 2, 5, 300), (1, 20_000, 60, 1), (1, 1, 300, 2500)],
    )
}

/// The chains have more blocks than the card runs at once, so some wait for others to end before they start.
#[test]
fn more_chains_than_the_card_holds() -> Result<()> {
    let (device, batch, n) = (&Device::cuda(0)?.new_stream()?, 3000, 200);
    let (host, side) = (Samples::new(n).dominant::<f32>(n), Samples::new(1).random::<f32>(n, 1));
    let mut a = Matrix::<f32>::zeros(device, (batch, n, n))?;
    a.copy_from(&upload(device, std::slice::from_ref(&host))?)?;
    let (lu, b) = (a.lu()?, upload::<f32>(device, std::slice::from_ref(&side))?);
    // SAFETY: as in `check_under`.
    let solutions = unsafe { tuned(&[CHAINED], || following("substitute: Chained", || lu.solve(&b))) }?;
    let solutions = download(&solutions)?;
    assert!(accuracy::solve::<f32>(&host, &solutions[0], &side) < LIMIT);
    assert!(solutions.iter().all(|x| *x == solutions[0]));
    Ok(())
}

#[test]
fn bad_input_in_a_triangle_outranks_a_zero_pivot() -> Result<()> {
    let (device, n) = (&Device::cuda(0)?.new_stream()?, 100);
    let with = |entries: &[(usize, usize, f64)]| {
        let mut a = Host::identity(n, n);
        entries.iter().for_each(|&(row, col, value)| a[(row, col)] = value.into());
        a
    };
    let hosts = [
        with(&[(70, 70, 0.0)]),
        with(&[(70, 70, 0.0), (99, 2, f64::NAN)]),
        with(&[(2, 99, f64::NAN)]),
        with(&[(99, 99, f64::INFINITY)]),
        with(&[(66, 65, f64::INFINITY)]),
    ];
    let (a, b) = (upload::<f32>(device, &hosts)?, upload::<f32>(device, &[Host::zeros(n, 2)])?);
    for tuning in [&[], IN_WARPS, CHAINED, RECURSIVE] {
        // SAFETY: as in `check_under`.
        let (x, status) = unsafe { tuned(&[tuning], || a.solve_triangular_each(Triangle::Lower, &b)) }?;
        let failures: Vec<_> =
            status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
        let not_finite = [1, 3, 4].map(|index| (index, Reason::NotFinite));
        assert_eq!(failures, [&[(0, Reason::Singular)], &not_finite[..]].concat(), "{tuning:?}");
        assert_eq!(download(&x)?.iter().map(is_all_nan).collect::<Vec<_>>(), [true, true, false, true, true]);
    }
    Ok(())
}

/// Little work, for compute-sanitizer's slowest tools.
mod briefly {
    use super::*;

    #[test]
    fn in_warps() -> Result<()> {
        check_under(IN_WARPS, "substitute: InWarp", &[(3, 3, 70, 3)])
    }

    #[test]
    fn in_chains() -> Result<()> {
        check_under(CHAINED, "substitute: Chained", &[(2, 2, 140, 1), (1, 1, 70, 9)])
    }

    #[test]
    fn by_recursion() -> Result<()> {
        check_under(RECURSIVE, "substitute: Recursive", &[(2, 2, 70, 40), (1, 1, 20, 3)])
    }
}

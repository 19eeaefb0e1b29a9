//! Whole steps of real methods: their values, and the plans that they get.

use cusafe::__internals::plan_for;
use cusafe::{Axis, Device, Expr, Inputs, Matrix, Outputs, Result, explain, fuse, repeat};
use cusafe_tests::host::*;
use cusafe_tests::on_each_backend;
use cusafe_tests::samples::Samples;

#[allow(dead_code, reason = "the benchmarks use the rest")]
#[path = "../../../safe/benches/common/steps.rs"]
mod formulas;

use formulas::{Fits, Regulators, kalman_step, kalman_step_by_calls};

on_each_backend!(
    a_kalman_step_matches_the_ordinary_calls,
    a_control_step_matches_the_ordinary_calls,
    fits_converge,
    large_sums_accumulate,
    products_with_identities_spread_no_nan
);

fn a_kalman_step_matches_the_ordinary_calls(device: &Device) -> Result<()> {
    for (batch, shared, states) in [(1000, 1000, 6), (1000, 1, 6), (700, 700, 12), (2, 2, 200)] {
        let mut samples = Samples::new(states);
        let mut random = |shape| upload::<f32>(device, &samples.batch::<f32>(shape));
        let (f, h) = (random((shared, states, states))?, random((shared, 3, states))?);
        let (x, z, p) = (
            random((batch, states, 1))?,
            random((batch, 3, 1))?,
            Matrix::identity(device, (batch, states, states))?,
        );
        let (fused, ordinary) =
            (fuse((&f, &h, &x, &p, &z), kalman_step)?, kalman_step_by_calls([&f, &h, &x, &p, &z])?);
        assert_close(&fused.0, &download(&ordinary.0)?, 3000.0)?;
        assert_close(&fused.1, &download(&ordinary.1)?, 3000.0)?;
    }
    Ok(())
}

fn a_control_step_matches_the_ordinary_calls(device: &Device) -> Result<()> {
    let (mut fused, mut ordinary) = (Regulators::new(device, 9)?, Regulators::new(device, 9)?);
    let measured = upload::<f32>(device, &Samples::new(1).batch::<f32>((9, 6, 1)))?;
    for _ in 0..3 {
        fused.step(&measured)?.check()?;
        ordinary.step_by_calls(&measured)?;
        assert_close(&fused.command, &download(&ordinary.command)?, 3000.0)?;
    }
    Ok(())
}

fn fits_converge(device: &Device) -> Result<()> {
    let mut fits = Fits::new(device, 500)?;
    for _ in 0..20 {
        let (state, status) = fits.next()?;
        status.check()?;
        (fits.parameters, fits.damping) = state;
    }
    let is_right = fuse((&fits.parameters, &fits.truth), |(found, truth)| {
        (found - truth).abs().lt(0.05).all(Axis::Rows)
    })?;
    assert_eq!(is_right.count()?, 500);
    Ok(())
}

/// The plan of each stage on an H100, without its numbers.
fn stages<I: Inputs, O: Outputs>(inputs: I, formula: impl FnOnce(I::Exprs) -> O) -> Result<Vec<String>> {
    let (plan, _) = plan_for("sm_90".parse()?, inputs, formula)?;
    let names = plan.lines().filter_map(|line| line.strip_prefix("stage ")?.split([' ', '(']).nth(1));
    Ok(names.map(str::to_owned).collect())
}

/// Matrices to plan for. The host maps their memory lazily, and nothing touches it.
fn zeros(shape: (usize, usize, usize)) -> Result<Matrix<f32>> {
    Matrix::zeros(&Device::cpu()?, shape)
}

#[test]
fn size_decides_the_plan() -> Result<()> {
    let kalman = |batch, n| {
        let (square, h) = (zeros((batch, n, n))?, zeros((batch, 3, n))?);
        stages((&square, &h, &zeros((batch, n, 1))?, &square, &zeros((batch, 3, 1))?), kalman_step)
    };
    assert_eq!(kalman(100_000, 6)?, ["InRegisters"]);
    assert_eq!(kalman(100_000, 12)?, ["InSharedMemory"]);
    let (squares, columns) = (zeros((1000, 64, 64))?, zeros((1000, 64, 1))?);
    assert_eq!(stages((&squares, &columns), |(a, v)| (a.exp(), v.exp()))?, ["Elementwise"; 2]);
    assert!(kalman(2, 500)?.contains(&"Ordinary".to_owned()));

    let (samples, parameters, one) =
        (zeros((100_000, 64, 1))?, zeros((100_000, 4, 1))?, zeros((100_000, 1, 1))?);
    assert_eq!(
        stages((&parameters, &one, &zeros((1, 64, 1))?, &samples), |(p, damping, t, y)| formulas::fit_step(
            (p, damping),
            (t, y)
        ))?,
        ["InRegisters"]
    );

    let (design, observed) = (zeros((100_000, 16, 4))?, zeros((100_000, 16, 1))?);
    assert_eq!(
        stages((&design, &observed), |(a, b)| a.exp().least_squares(b).residual_norms())?,
        ["InRegisters"]
    );
    assert_eq!(stages(&design, |a| a.exp().qr().q())?, ["InRegisters"]);
    let patches = zeros((100_000, 3, 32))?;
    let centred = |p: Expr<f32>| p - p.mean(Axis::Cols);
    let normals = stages(&patches, |p| centred(p).matmul(centred(p).t()).eigh().vectors().block(.., ..1))?;
    let rotations =
        stages((&patches, &patches), |(p, q)| centred(q).matmul(centred(p).t()).nearest_rotation())?;
    assert_eq!([normals, rotations], [["InRegisters"]; 2]);

    let large = zeros((1, 2000, 2000))?;
    assert_eq!(stages(&large, |a| (a.block(1.., ..) - a.block(..1, ..)).exp())?, ["Elementwise"]);
    assert_eq!(
        stages(&large, |a| (a * 2.0).exp().matmul(a.t()).tanh() + a.sin())?,
        ["Elementwise", "Ordinary", "Elementwise"]
    );
    // One kernel would compute both powers for each element.
    let powers = |a: Expr<f32>| Expr::concat(cusafe::Axis::Cols, &[a.powf(1.5), a.powf(2.5)]);
    assert_eq!(stages(&large, powers)?, ["Elementwise", "Ordinary"]);
    Ok(())
}

/// A sum takes over the memory of a value only if nothing reads that value afterwards.
fn large_sums_accumulate(device: &Device) -> Result<()> {
    let host = Samples::new(1).random::<f64>(200, 200);
    let (a, square) = (upload::<f64>(device, std::slice::from_ref(&host))?, product(&host, &host));
    let (cube, identity) = (product(&square, &host), Host::identity(200, 200));
    let gram = product(&adjoint(&host), &host);
    let shifted = |e: Expr<f64>| e - Expr::identity((200, 200)) * 3.0;
    type Case<'a> = (&'a dyn Fn(Expr<f64>) -> Expr<f64>, Host, usize);
    let cases: [Case<'_>; 5] = [
        (&|a| shifted(a.matmul(a)), &square - scaled(&identity, 3.0), 0),
        (&|a| a.matmul(a) - a.t().matmul(a), &square - &gram, 0),
        (&|a| a.matmul(a) - a.matmul(a).matmul(a), &square - &cube, 1),
        (
            &|a| shifted(a.matmul(a)).matmul(a.matmul(a)),
            product(&(&square - scaled(&identity, 3.0)), &square),
            1,
        ),
        (&|a| shifted(a) + a.matmul(a), &host + &square - scaled(&identity, 3.0), 1),
    ];
    for (formula, right, fused_stages) in cases {
        assert_close(&a.map(formula)?, &[right], 100.0)?;
        let stages = stages(&a, formula)?;
        assert_eq!(stages.iter().filter(|&stage| stage != "Ordinary").count(), fused_stages, "{stages:?}");
    }
    Ok(())
}

fn products_with_identities_spread_no_nan(device: &Device) -> Result<()> {
    let x = upload::<f32>(device, &[from_rows(&[[1.0], [2.0], [f64::NAN]])])?;
    let products = x.map(|x| {
        let (wide, tall) = (Expr::identity((2, 3)), Expr::identity((2, 4, 3)));
        [wide.matmul(x), x.t().matmul(wide.adjoint()), x.t().matmul(Expr::identity((3, 3))), tall.matmul(x)]
    })?;
    let texts = products.iter().map(|product| Ok(format!("{:?}", product.as_buffer().to_vec()?)));
    assert_eq!(
        texts.collect::<Result<Vec<_>>>()?,
        ["[1.0, 2.0]", "[1.0, 2.0]", "[1.0, 2.0, NaN]", "[1.0, 2.0, NaN, 0.0, 1.0, 2.0, NaN, 0.0]"]
    );
    Ok(())
}

#[test]
fn identities_zeros_and_repeats_fold_away() -> Result<()> {
    let a = zeros((1, 300, 300))?;
    let plan = explain(&a, |a| {
        let same = Expr::identity((300, 300)).matmul(a.t().t()) + Expr::zeros((300, 300)).matmul(a);
        same.exp() + a.exp()
    })?;
    let nodes: Vec<_> =
        plan.lines().filter_map(|line| line.strip_prefix("    ")?.split(':').next()).collect();
    assert_eq!(nodes, ["v1 = exp(v0)", "v2 = add(v1, v1)"], "{plan}");
    Ok(())
}

#[test]
fn equal_parts_of_a_long_formula_share_their_kernels() -> Result<()> {
    let a = Matrix::<f64>::zeros(&Device::cpu()?, (1000, 6, 6))?;
    let (plan, _) = plan_for("sm_90".parse()?, &a, |a| (0..400).fold(a, |x, _| (x.matmul(a) + a).tanh()))?;
    let kernels: Vec<_> = plan
        .split("// Generated kernel")
        .skip(1)
        .map(|text| text.split_once('\n').unwrap().1.trim())
        .collect();
    let distinct = std::collections::HashSet::<_>::from_iter(&kernels).len();
    assert!(
        kernels.len() > 12 && distinct <= 6 && !plan.contains("Ordinary"),
        "{distinct} of {}",
        kernels.len()
    );
    Ok(())
}

#[test]
fn a_new_count_needs_no_new_kernel() -> Result<()> {
    let a = zeros((1000, 3, 3))?;
    let plan =
        |count| plan_for("sm_90".parse()?, &a, |a| repeat(count, a, |x, _| a.solve(x))).map(|(plan, _)| plan);
    assert!(plan(2)?.contains("stage 1: InRegisters") && !plan(2)?.contains("stage 2"));
    assert_eq!(plan(2)?, plan(1_000_000)?);
    Ok(())
}

#[test]
fn new_numbers_sizes_and_offsets_need_no_new_kernel() -> Result<()> {
    let code = |(rows, first, number): (usize, usize, f64)| -> Result<String> {
        let formula = |a: Expr<f32>| (a.block(first..first + 5, ..) * number + 1.0).exp();
        let (plan, _) = plan_for("sm_90".parse()?, &zeros((1, rows, 9))?, formula)?;
        Ok(plan.split_once("// Generated kernel").map(|(_, code)| code.to_owned()).unwrap_or_default())
    };
    let first = code((9, 0, 1.0))?;
    assert!(first.contains("exp("), "{first}");
    for other in [(9, 0, 0.0), (9, 3, 2.5), (7000, 5, -1.0)] {
        assert_eq!(code(other)?, first);
    }
    Ok(())
}

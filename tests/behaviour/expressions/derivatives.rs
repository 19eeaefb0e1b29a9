//! Each operation's derivative matches central differences, and its two modes match each other.

use cusafe::Axis::{All, Batch, Cols, Rows};
use cusafe::Triangle::{Lower, Upper};
use cusafe::{
    Complex32, Complex64, Device, Expr, Norm, Result, fuse, jvp, repeat, repeat_while, scan, scan_back, vjp,
};
use cusafe_tests::formulas::{Formula, MEDIUM, NARROW, Sizes, TINY};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{on_each_backend, under_each_schedule};
use rayon::prelude::*;

on_each_backend!(
    functions_in_each_type,
    arrangements_in_each_type,
    factorings_in_each_type,
    spectra_in_each_type,
    general_matrices_in_each_type,
    loops_in_each_type,
    larger_orders,
    second_derivatives,
    seeded_formulas
);

type Function<T> = fn(Expr<T>) -> Expr<T>;
/// Functions of a square matrix, each with its source text.
type Cases<T> = Vec<(&'static str, Function<T>)>;

macro_rules! cases {
    ($x:ident: $($function:expr;)*) => {
        vec![$((stringify!($function), (|$x| $function) as Function<T>)),*]
    };
}

fn functions<T: Number>() -> Cases<T> {
    let mut cases = cases! { x:
        x.conj() * x.imag().cast() + x.abs().cast() * x.sign() + x.arg().cast() + x.real().cast();
        (x + 2.0).sqrt() * (x + 2.0).cbrt() + x.exp() * x.exp_m1() - (x + 2.0).powf(x) / (x + 3.0).powi(-3);
        (x + 2.0).ln() * (x * 0.5).ln_1p() + (x + 2.0).log2() * (x + 3.0).log10();
        x.sin() * x.cos() + x.tan() + x.sinh() * x.cosh() + x.tanh();
        (x * 0.5).asin() * (x * 0.5).acos() + (x * 0.5).atan() + (x * 0.5).asinh() + (x + 3.0).acosh() + (x * 0.5).atanh();
        x.hypot(x.t() + 1.0).cast() + x.floor() * x + x.ceil() + x.round() + x.trunc();
        x.real().gt(0.1).select(x * x, x.exp()) + x.real().clamp(-0.3, 0.4).max(x.t().real() * 0.5).cast();
    };
    if !T::COMPLEX {
        cases.extend(cases! { x: x.erf() * x.erfc() + (x + 2.0).ln_gamma() + x.atan2(x.t() + 2.0); });
    }
    cases
}

fn arrangements<T: Number>() -> Cases<T> {
    cases! { x:
        x.block(1.., ..2).matmul(x.block(..2, ..).adjoint().t()) + x.trace();
        Expr::concat(Rows, &[x.triangle(Upper), Expr::from_diagonal(x.diagonal())]).reshape((x.batch(), 1, 2 * x.rows() * x.cols())).sin();
        x.sum(Rows) * x.mean(Cols) + (x + 1.0).product(Rows) + x.sum(Batch) * x;
        x * (x.real().max_over(Rows) + x.real().min_over(All) + x.norm(Norm::Frobenius) + x.norm(Norm::One) + x.norm_over(Cols)).cast();
        x.take(Rows, x.block(.., ..1).index(Rows) / 2) * x.put(Cols, 1, x.sum(Cols)) + x.take(Batch, 1);
        x.cumsum(Cols) * x.cumsum(Batch) + x.scatter_add(Rows, x.block(.., ..1).index(Rows) % 2, x.rows());
        x.block(..3, ..1).cross(x.block(..3, 1..2));
    }
}

/// Well conditioned, with rows to exchange.
fn general<T: Number>(x: Expr<T>) -> Expr<T> {
    let n = x.rows();
    (x * (1.0 / n as f64) + Expr::identity((n, n))).take(Rows, (x.block(.., ..1).index(Rows) + 1) % n as u32)
}

/// Its lower triangle is that of a definite matrix, with eigenvalues that lie apart.
fn definite<T: Number>(x: Expr<T>) -> Expr<T> {
    x * (0.3 / x.rows() as f64) + Expr::from_diagonal(x.diagonal().index(Rows).cast::<T>() + 1.0)
}

fn tall<T: Number>(x: Expr<T>) -> Expr<T> {
    definite(x).block(.., 1..)
}

fn factorings<T: Number>() -> Cases<T> {
    cases! { x:
        general(x).solve(x) + general(x).inverse();
        general(x).determinant() + general(x).log_determinant().0 * general(x).log_determinant().1.cast();
        general(x).lu().l() * 2.0 + general(x).lu().u() + general(x).lu().solve(x);
        definite(x).cholesky().l() + definite(x).cholesky().solve(x) + definite(x).cholesky().inverse() * definite(x).cholesky().log_determinant().cast();
        definite(x).triangular(Upper).solve(x) + definite(x).triangular(Lower).adjoint().solve(x);
        tall(x).qr().q().matmul(tall(x).qr().r().powi(2));
        tall(x).t().qr().q().matmul(tall(x).t().qr().r().powi(2));
        tall(x).least_squares(x).solution() + tall(x).least_squares(x + 1.0).residual_norms().sum(All).cast();
        tall(x).t().least_squares(x.block(1.., ..)).solution();
    }
}

/// No sign or phase of a vector shows in these.
fn spectra<T: Number>() -> Cases<T> {
    cases! { x:
        definite(x).eigh().vectors().abs().powi(2).cast() + definite(x).eigvalsh().cast();
        definite(x).map_eigenvalues(|values| values.ln());
        definite(x).generalised_eigh(definite(x.t()) * 0.05 + Expr::identity((x.rows(), x.rows()))).values().cast();
        tall(x).svd().u().matmul(tall(x).svd().v().adjoint() * tall(x).singular_values().ln().cast());
        tall(x).pseudo_inverse() + tall(x).t().nearest_orthogonal();
    }
}

/// Three diagonals, of which the middle one dominates.
fn bands<T: Number>(x: Expr<T>) -> Expr<T> {
    let three = x.block(.., ..3);
    three + three.index(Cols).eq(1).select::<T>(5.0, 0.0)
}

/// Its first two eigenvalues are complex, also in a real type. Their real parts are far from any other's.
fn turning<T: Number>(x: Expr<T>) -> Expr<T> {
    let (row, col) = (x.index(Rows), x.index(Cols));
    definite(x) + (row + col).eq(1).select::<T>(row.cast::<T>() * 2.0 - 1.0, 0.0)
}

fn general_matrices<T: Number>() -> Cases<T> {
    cases! { x:
        (x * (2.0 / x.rows() as f64)).expm();
        bands(x).solve_banded(1, 1, x) + bands(x).block(.., 1..).solve_banded(0, 1, x.diagonal());
        (turning(x).eigvals().powi(2).imag() + turning(x).eig().vectors().real() - turning(x).eig().vectors().imag()).cast();
        definite(x).block(.., ..2).full_svd().u().block(.., 2..);
    }
}

fn loops<T: Number>() -> Cases<T> {
    fn step<T: Number>(x: Expr<T>, state: Expr<T>) -> Expr<T> {
        (x.matmul(state) * (0.4 / x.rows() as f64)).sin() + state * 0.7
    }
    cases! { x:
        repeat(0, x, |state, _| step(x, state)) * repeat(1, x, |state, _| step(x, state)) + x;
        repeat(37, [x, x * 0.0], |[state, sum], t| [step(x, state) + t.cast::<T>() * 0.01, sum + state * 0.1])[1].sin() * x;
        repeat(5, x, |outer, _| repeat(7, outer, |inner, _| step(outer, inner)));
        scan(23, x.diagonal(), |state, t| (step(x, state) + x.take(Cols, t % 3) * 0.2, state * state)).1;
        scan_back(x.cols(), x.diagonal(), |state, t| (step(x, state), state * x.take(Cols, t))).1;
        repeat_while(1000, (x, x.index(Batch).at(0, 0) * 4), |(_, left)| left.gt(0), |(state, left), _| (step(x, state), left - 1)).0;
        repeat_while(9, (x, x.index(Batch).at(0, 0)), |(_, left)| left.gt(0), |(state, left), _| (step(x, state.take(Batch, 0)) + (state * x).mean(Batch), left - 1)).0;
        repeat(6, x, |state, _| general(state).solve(x) * 0.3 + state.mean(Batch) * 0.2);
    }
}

/// The gradient of a sum of a function's values with weights that all differ.
fn pulled_back<T: Number>(x: Expr<T>, function: impl Fn(Expr<T>) -> Expr<T>) -> Expr<T> {
    vjp(x, weights(function(x)), function).1
}

fn weights<T: Number>(like: Expr<T>) -> Expr<T> {
    let place = (like.index(Rows) * 3 + like.index(Cols) * 7 + like.index(Batch)).cast::<T>();
    (place + 1.0).sin() * T::of(Complex64::new(0.8, 0.6))
}

/// `narrow` and `wide` are one function, in the type to test and in double precision.
fn check<T: Number, Wide: Number>(
    device: &Device,
    (batch, n): (usize, usize),
    name: &str,
    narrow: impl Fn(Expr<T>) -> Expr<T>,
    wide: impl Fn(Expr<Wide>) -> Expr<Wide>,
) -> Result<()> {
    const STEP: f64 = 1e-6;
    let mut samples = Samples::new(n);
    let [x, direction] = [(); 2].map(|()| samples.batch::<T>((batch, n, n)));
    let cpu = Device::cpu()?;
    let differences =
        fuse((&upload::<Wide>(&cpu, &x)?, &upload::<Wide>(&cpu, &direction)?), |(x, direction)| {
            (wide(x + direction * STEP) - wide(x - direction * STEP)) / (2.0 * STEP)
        })?;
    let [slopes, forward, reverse] =
        fuse((&upload::<T>(device, &x)?, &upload::<T>(device, &direction)?), |(x, direction)| {
            let slopes = jvp(x, direction, &narrow).1;
            [slopes, slopes * weights(slopes).conj(), direction * pulled_back(x, &narrow).conj()]
        })?;

    let (slopes, differences) = (numbers(&slopes)?, numbers(&differences)?);
    let scale = differences.iter().map(|slope| slope.norm()).fold(1.0, f64::max);
    let allowed = (1e-7 * n as f64).max(200.0 * n as f64 * T::EPS) * scale;
    let miss = slopes
        .iter()
        .zip(&differences)
        .find(|&(slope, difference)| !(..allowed).contains(&(slope - difference).norm()));
    assert!(
        miss.is_none(),
        "{name}, {} at order {n}: slope and difference are {miss:?}",
        std::any::type_name::<T>()
    );

    let (forward, reverse) = (numbers(&forward)?, numbers(&reverse)?);
    let scale: f64 = forward.iter().chain(&reverse).map(|term| term.norm()).sum();
    let [forward, reverse] = [forward, reverse].map(|terms| terms.iter().map(|term| term.re).sum::<f64>());
    assert!(
        (forward - reverse).abs() <= 100.0 * T::EPS * scale,
        "{name}, {} at order {n}: forward {forward}, reverse {reverse}",
        std::any::type_name::<T>()
    );
    Ok(())
}

fn check_all<T: Number, Wide: Number>(
    device: &Device,
    size: (usize, usize),
    narrow: Cases<T>,
    wide: Cases<Wide>,
) -> Result<()> {
    narrow
        .into_par_iter()
        .zip(wide)
        .try_for_each(|((name, narrow), (_, wide))| check(device, size, name, narrow, wide))
}

macro_rules! in_each_type {
    ($($test:ident: $cases:ident;)*) => {$(
        fn $test(device: &Device) -> Result<()> {
            check_all::<f64, f64>(device, (5, 3), $cases(), $cases())?;
            check_all::<Complex64, Complex64>(device, (5, 3), $cases(), $cases())?;
            check_all::<f32, f64>(device, (5, 4), $cases(), $cases())?;
            check_all::<Complex32, Complex64>(device, (2, 3), $cases(), $cases())
        }
    )*};
}

in_each_type! {
    functions_in_each_type: functions;
    arrangements_in_each_type: arrangements;
    factorings_in_each_type: factorings;
    spectra_in_each_type: spectra;
    general_matrices_in_each_type: general_matrices;
    loops_in_each_type: loops;
}

/// These are beyond registers, and then beyond one kernel.
fn larger_orders(device: &Device) -> Result<()> {
    for size in [(2, 18), (2, 140)] {
        for cases in [factorings, spectra, general_matrices, loops] {
            check_all::<f64, f64>(device, size, cases(), cases())?;
        }
    }
    Ok(())
}

fn second_derivatives(device: &Device) -> Result<()> {
    for (name, function) in [functions::<f64>, arrangements, factorings, spectra, general_matrices, loops]
        .into_iter()
        .flat_map(|cases| cases())
    {
        let slopes = |x| pulled_back(x, function);
        check(device, (2, 3), name, slopes, slopes)?;
    }
    Ok(())
}

/// The sum of all outputs with weights has one slope in forward mode, in reverse mode and by differences.
fn check_formula<T: Number<Real = f64>>(device: &Device, sizes: Sizes, seed: usize) -> Result<()> {
    let formula = Formula::<T>::new(sizes, seed, 8);
    let inputs = formula.upload(device)?;
    let slopes = fuse(&Vec::from_iter(&inputs)[..], |inputs| {
        let along = |distance: Expr<f64>| {
            let moved =
                Vec::from_iter(inputs.iter().map(|&input| input + weights(input) * distance.cast::<T>()));
            let sums =
                formula.record(&moved).into_iter().map(|output| (output * weights(output)).real().sum(All));
            sums.fold(Expr::zeros((1, 1)), |total, sum| total + sum)
        };
        let [zero, one, ahead, behind] = [0.0, 1.0, 1e-7, -1e-7].map(|number| Expr::full((1, 1), number));
        let difference = (along(ahead) - along(behind)) / (ahead - behind);
        Expr::concat(Rows, &[jvp(zero, one, along).1, vjp(zero, one, along).1, difference])
    })?;
    let slopes = slopes.to_vec(cusafe::Layout::ColMajor)?;
    let miss = |other: usize| (slopes[other] - slopes[0]).abs() / slopes[0].abs().max(1.0);
    assert!(miss(1) < 1e-10 && miss(2) < 1e-4, "{sizes:?}, seed {seed}: {slopes:?}");
    Ok(())
}

fn seeded_formulas(device: &Device) -> Result<()> {
    // A GPU compiles each formula.
    for seed in 0..if device.is_cuda() { 4 } else { 100 } {
        for sizes in [TINY, NARROW, MEDIUM] {
            check_formula::<f64>(device, sizes, 2 * seed)?;
            check_formula::<Complex64>(device, sizes, 2 * seed + 1)?;
        }
    }
    Ok(())
}

mod schedules {
    use super::*;

    under_each_schedule!(briefly);

    fn briefly(device: &Device) -> Result<()> {
        for (cases, wide, case) in
            [(factorings as fn() -> _, factorings as fn() -> _, 3), (loops, loops, 3), (loops, loops, 5)]
        {
            let ((name, narrow), (_, wide)) = (cases()[case], wide()[case]);
            check::<f32, f64>(device, (9, 3), name, narrow, wide)?;
        }
        Ok(())
    }
}

//! Each function of an element is accurate, and treats special values as it says.

use cusafe::{Axis, Buffer, Complex32, Complex64, Device, Expr, Layout, Mask, Matrix, Result, fuse};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, on_each_backend};
use std::f64::consts::FRAC_PI_4;

on_each_backend!(
    analytic_functions,
    functions_near_zero_keep_their_digits,
    complex_functions_keep_their_range_and_branches,
    functions_at_the_ends_of_the_range,
    special_functions,
    index_arithmetic,
    real_functions_and_nan,
    logic_and_selection,
    casts_and_indices,
    an_element_has_the_same_bits_wherever_it_is_computed,
);

type Case<T> = (&'static str, fn(Expr<T>) -> Expr<T>, fn(Complex64) -> Complex64);

/// Applies all the functions in one call, and compares each element with its own size.
fn check<T: Number>(device: &Device, points: &Host, cases: &[Case<T>], roundings: f64) -> Result<()> {
    let points = rounded::<T>(points);
    let x = upload::<T>(device, std::slice::from_ref(&points))?;
    let results = x.map(|x| cases.iter().map(|case| case.1(x)).collect::<Vec<_>>())?;
    for ((name, _, reference), result) in cases.iter().zip(&results) {
        for (point, found) in elements(&points).zip(numbers(result)?) {
            let right = reference(point);
            assert!(
                (found - right).norm() <= roundings * T::EPS * right.norm(),
                "{name}({point}) of {x:?} is {found}, not {right}"
            );
        }
    }
    Ok(())
}

fn analytic_functions(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device) -> Result<()> {
        // These points are within every real domain, and away from each function's zeros and poles.
        let random = Samples::new(1).random::<T>(40, 3);
        let points = Host::from_fn(40, 3, |row, col| random[(row, col)] * 0.2 + 0.5);
        let cases: [Case<T>; 31] = [
            ("sqrt", Expr::sqrt, |z| z.sqrt()),
            ("cbrt", Expr::cbrt, |z| z.cbrt()),
            ("exp", Expr::exp, |z| z.exp()),
            ("exp_m1", Expr::exp_m1, |z| z.exp() - 1.0),
            ("ln", Expr::ln, |z| z.ln()),
            ("ln_1p", Expr::ln_1p, |z| (z + 1.0).ln()),
            ("log2", Expr::log2, |z| z.log2()),
            ("log10", Expr::log10, |z| z.log10()),
            ("sin", Expr::sin, |z| z.sin()),
            ("cos", Expr::cos, |z| z.cos()),
            ("tan", Expr::tan, |z| z.tan()),
            ("asin", Expr::asin, |z| z.asin()),
            ("acos", Expr::acos, |z| z.acos()),
            ("atan", Expr::atan, |z| z.atan()),
            ("sinh", Expr::sinh, |z| z.sinh()),
            ("cosh", Expr::cosh, |z| z.cosh()),
            ("tanh", Expr::tanh, |z| z.tanh()),
            ("asinh", Expr::asinh, |z| z.asinh()),
            ("acosh", |x| (x + 1.0).acosh(), |z| (z + 1.0).acosh()),
            ("atanh", Expr::atanh, |z| z.atanh()),
            ("recip", Expr::recip, |z| 1.0 / z),
            ("powi", |x| x.powi(5) + x.powi(-2) + x.powi(0), |z| z.powi(5) + z.powi(-2) + 1.0),
            ("powf", |x| x.powf(x + 1.0), |z| z.powc(z + 1.0)),
            ("sign", |x| (-x).sign(), |z| -z / z.norm()),
            ("conj", Expr::conj, |z| z.conj()),
            ("abs", |x| (-x).abs().cast(), |z| z.norm().into()),
            ("arg", |x| (-x.conj()).arg().abs().cast(), |z| (-z).arg().abs().into()),
            ("parts", |x| (x.real() + x.imag() * 0.5).cast(), |z| (z.re + z.im * 0.5).into()),
            ("hypot", |x| x.hypot(2.0).cast(), |z| z.norm().hypot(2.0).into()),
            ("numbers on the left", |x| 3.0f32 - 1.0f64 / (2.0f32 + x), |z| 3.0 - 1.0 / (2.0 + z)),
            (
                "floor",
                |x| (x * 16.0).floor(),
                |z| Complex64::new((z.re * 16.0).floor(), (z.im * 16.0).floor()),
            ),
        ];
        check(device, &points, &cases, 40.0)
    }
    for_each_type!(in_type(device))
}

fn functions_near_zero_keep_their_digits(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device) -> Result<()> {
        let functions =
            [Expr::exp_m1, Expr::ln_1p, Expr::asin, Expr::atan, Expr::asinh, Expr::atanh, Expr::tanh];
        let cases = functions.map(|function| -> Case<T> { ("a function like x", function, |z| z) });
        check(device, &scaled(&Samples::new(2).random::<T>(9, 1), 1e-18), &cases, 10.0)
    }
    for_each_type!(in_type(device))
}

fn complex_functions_keep_their_range_and_branches(device: &Device) -> Result<()> {
    let of = |points: &[Complex32], function: fn(Expr<Complex32>) -> Expr<Complex32>| {
        Matrix::from_slice(device, (points.len(), 1), Layout::ColMajor, points)?
            .map(function)?
            .to_vec(Layout::ColMajor)
    };
    let (huge, tiny) = (Complex32::new(3e38, 3e38), Complex32::new(1e-40, 1e-40));
    assert_eq!(of(&[huge, tiny], |z| z / z.conj())?, [Complex32::I; 2]);
    assert!((of(&[huge], Expr::sqrt)?[0].norm() / 2.059_767e19 - 1.0).abs() < 1e-6);
    assert_eq!(of(&[Complex32::new(1e3, 1.0)], Expr::tanh)?, [Complex32::ONE]);
    let sides = [Complex32::new(-4.0, 0.0), Complex32::new(-4.0, -0.0)];
    assert_eq!(of(&sides, Expr::sqrt)?, [Complex32::new(0.0, 2.0), Complex32::new(0.0, -2.0)]);
    assert_eq!(of(&sides, Expr::asin)?.iter().map(|z| z.im > 0.0).collect::<Vec<_>>(), [true, false]);
    assert_eq!(of(&[Complex32::ZERO], |z| z.powf(2.0) + z.powf(0.0) + z.sign())?, [Complex32::ONE]);
    Ok(())
}

fn functions_at_the_ends_of_the_range(device: &Device) -> Result<()> {
    type Edge = (fn(Expr<Complex64>) -> Expr<Complex64>, [f64; 2], [f64; 2]);
    let edges: [Edge; 9] = [
        (Expr::ln, [1.0, 1e-9], [5e-19, 1e-9]),
        (Expr::ln, [1.5e308, 1.5e308], [709.948_247_340_554_2, FRAC_PI_4]),
        (Expr::ln, [5e-324, 5e-324], [-744.093_498_331_101_3, FRAC_PI_4]),
        (Expr::atan, [-1.0, 0.0], [-FRAC_PI_4, 0.0]),
        (Expr::atan, [1e8, 1.0], [1.570_796_316_794_896_7, 1e-16]),
        (Expr::sinh, [720.0, 0.0], [f64::INFINITY, 0.0]),
        (Expr::exp, [710.0, 0.8], [1.556_439_142_231_316e308, 1.602_569_752_543_758_5e308]),
        (Expr::sqrt, [5e-324, 5e-324], [2.442_109_726_130_830_3e-162, 1.011_554_969_366_634_7e-162]),
        (|z| (z * 3.0) / z.conj(), [5e-324, 1e-323], [-1.8, 2.4]),
    ];
    for (function, [re, im], right) in edges {
        let found = Matrix::full(device, (1, 1), Complex64::new(re, im))?.map(function)?.get(0, 0, 0)?;
        let is_right = |found: f64, right: f64| found.to_bits().abs_diff(right.to_bits()) <= 8;
        assert!(is_right(found.re, right[0]) && is_right(found.im, right[1]), "at {re:e}, {im:e}: {found:e}");
    }
    let (power, outside) =
        Matrix::full(device, (1, 1), 2.0f32)?.map(|x| (x.powi(-130), (-x.powi(24)).acosh()))?;
    assert_eq!((power.get(0, 0, 0)?, outside.get(0, 0, 0)?.is_nan()), (f32::MIN_POSITIVE / 16.0, true));
    Ok(())
}

fn special_functions(device: &Device) -> Result<()> {
    fn in_type<T: Number>(device: &Device) -> Result<()> {
        let results = upload::<T>(device, &[from_rows(&[[0.5, -1.5, 6.0]])])?
            .map(|x| [x.erf(), x.erfc(), x.ln_gamma(), x % 4.0])?;
        let right = [
            [0.520_499_877_813_046_5, -0.966_105_146_475_310_8, 1.0],
            [0.479_500_122_186_953_5, 1.966_105_146_475_310_8, 2.151_973_671_249_891_3e-17],
            [0.572_364_942_924_700_1, 0.860_047_015_376_481, 4.787_491_742_782_046],
            [0.5, -1.5, 2.0],
        ];
        for (result, right) in results.iter().zip(right) {
            for (found, right) in numbers(result)?.into_iter().zip(right) {
                assert!((found.re / right - 1.0).abs() < 20.0 * T::EPS, "{found} is not {right}");
            }
        }
        Ok(())
    }
    in_type::<f32>(device)?;
    in_type::<f64>(device)?;
    assert_fails!(Matrix::<Complex32>::zeros(device, (1, 1))?.map(Expr::erf), Expression, "real numbers");
    Ok(())
}

fn index_arithmetic(device: &Device) -> Result<()> {
    let values = [0, 5, 4_000_000_001, u32::MAX];
    let indices = Buffer::from_slice(device, &values)?;
    let results = fuse(&indices, |i| [(i * 7 + 3) % 17, i * i, 4 - i, i / 3, 20 / i, 20 % i])?;
    let right: [fn(u32) -> u32; 6] = [
        |i| i.wrapping_mul(7).wrapping_add(3) % 17,
        |i| i.wrapping_mul(i),
        |i| 4u32.wrapping_sub(i),
        |i| i / 3,
        |i| 20u32.checked_div(i).unwrap_or(u32::MAX),
        |i| 20u32.checked_rem(i).unwrap_or(20),
    ];
    results
        .iter()
        .zip(right)
        .try_for_each(|(result, right)| result.to_vec().map(|found| assert_eq!(found, values.map(right))))
}

fn row(device: &Device, values: &[f64]) -> Result<Matrix<f64>> {
    Matrix::from_slice(device, (1, values.len()), Layout::RowMajor, values)
}

/// NaN equals NaN here.
fn shown(matrix: &Matrix<f64>) -> Result<String> {
    Ok(format!("{:?}", matrix.to_vec(Layout::RowMajor)?))
}

fn real_functions_and_nan(device: &Device) -> Result<()> {
    let x = row(device, &[-2.5, 0.5, 8.0, f64::NAN])?;
    let results = x.map(|x| {
        [
            x.round(),
            x.ceil(),
            x.trunc(),
            x.min(1.0),
            Expr::full((1, 1), 1.0).max(x),
            x.clamp(0.0, 1.0),
            x.sign(),
            (x * 0.0).atan2(1.0),
        ]
    })?;
    let right = [
        "[-3.0, 1.0, 8.0, NaN]",
        "[-2.0, 1.0, 8.0, NaN]",
        "[-2.0, 0.0, 8.0, NaN]",
        "[-2.5, 0.5, 1.0, NaN]",
        "[1.0, 1.0, 8.0, NaN]",
        "[0.0, 0.5, 1.0, NaN]",
        "[-1.0, 1.0, 1.0, NaN]",
        "[-0.0, 0.0, 0.0, NaN]",
    ];
    for (result, right) in results.iter().zip(right) {
        assert_eq!(shown(result)?, right);
    }
    assert_eq!(
        shown(
            &row(device, &[-8.0, -1.0])?
                .map(|x| x.cbrt().round() + x.block(.., 1..).sqrt().is_nan().cast::<f64>())?
        )?,
        "[-1.0, 0.0]"
    );
    Ok(())
}

fn logic_and_selection(device: &Device) -> Result<()> {
    let x = row(device, &[-1.0, 0.0, 4.0, f64::INFINITY, f64::NAN])?;
    let given = Mask::from_slice(device, (1, 5), Layout::RowMajor, &[true, false, true, false, true])?;
    let masks = fuse((&x, &given), |(x, given)| {
        [
            x.lt(0.0),
            x.le(0.0),
            x.gt(0.0),
            x.ge(0.0),
            x.eq(0.0),
            x.ne(0.0),
            x.is_finite(),
            !given,
            given & x.gt(0.0),
            given | x.gt(0.0),
            given ^ true,
        ]
    })?;
    let right =
        ["10000", "11000", "00110", "01110", "01000", "10111", "11100", "01010", "00100", "10111", "01010"];
    for (mask, right) in masks.iter().zip(right) {
        let digits: String =
            mask.to_vec(Layout::RowMajor)?.iter().map(|&value| if value { '1' } else { '0' }).collect();
        assert_eq!(digits, right);
    }
    let chosen = x.map(|x| (x.ge(0.0) & x.is_finite()).select(x.sqrt(), 7.0))?;
    assert_eq!(chosen.to_vec(Layout::RowMajor)?, [7.0, 0.0, 2.0, 7.0, 7.0]);
    Ok(())
}

fn casts_and_indices(device: &Device) -> Result<()> {
    let x = row(device, &[-1.0, 0.0, 2.9, 1e20, f64::NAN, 0.1])?;
    let (indices, truths, single) =
        x.map(|x| (x.cast::<u32>(), x.cast::<bool>(), x.cast::<f32>().cast::<f64>()))?;
    assert_eq!(indices.to_vec()?, [0, 0, 2, u32::MAX, 0, 0]);
    assert_eq!(truths.to_vec(Layout::RowMajor)?, [true, false, true, true, true, true]);
    assert_eq!(single.get(0, 0, 5)?, f64::from(0.1f32));

    let labels = Buffer::from_slice(device, &[7u32, 1])?;
    let places = fuse((&Matrix::<f32>::zeros(device, (2, 2, 3))?, &labels), |(a, labels)| {
        let [matrix, row, col] =
            [Axis::Batch, Axis::Rows, Axis::Cols].map(|axis| a.index(axis).cast::<f32>());
        Expr::from_parts(matrix * 100.0 + row * 10.0 + col, labels.eq(a.index(Axis::Batch)).cast::<f32>())
    })?;
    let right = [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112]
        .map(|n| Complex32::new(n as f32, f32::from(n >= 100)));
    assert_eq!(places.to_vec(Layout::RowMajor)?, right);
    Ok(())
}

/// A multiply-add that is contracted in one place and not in another would break this.
fn an_element_has_the_same_bits_wherever_it_is_computed(device: &Device) -> Result<()> {
    let x = upload::<f32>(device, &Samples::new(3).batch::<f32>((50, 40, 1)))?;
    let gaps = x.map(|x| ((x * x).max_over(Axis::Rows) - x * x).min_over(Axis::Rows))?;
    assert_eq!(gaps.to_vec(Layout::ColMajor)?, [0.0; 50]);
    Ok(())
}

//! Functions of complex numbers. The GPU has the same formulas in `functions.cuh`.
//!
//! They have the principal branches of C99. The inverse functions follow Kahan, "Branch cuts for complex
//! elementary functions" (1987), and so keep their digits near zero and do not overflow.

use crate::Complex64 as Complex;

fn times_i(z: Complex) -> Complex {
    Complex::new(-z.im, z.re)
}

fn over_i(z: Complex) -> Complex {
    Complex::new(z.im, -z.re)
}

/// Unlike `1.0 - z`, this keeps the sign of a zero imaginary part, which chooses the side of a branch cut.
fn one_minus(z: Complex) -> Complex {
    Complex::new(1.0 - z.re, -z.im)
}

/// Smith's method, which forms no square. Halving keeps its sums in range.
pub(super) fn divide(a: Complex, b: Complex) -> Complex {
    if b.im == 0.0 {
        return a / b.re;
    }
    let (a, b) = if b.re.abs() >= b.im.abs() { (a, b) } else { (over_i(a), over_i(b)) };
    let scale = if b.re.abs() > 1.0 { 0.5 } else { 1.0 };
    let (a, b) = (a * scale, b * scale);
    let ratio = b.im / b.re;
    Complex::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
}

pub(super) fn sign(z: Complex) -> Complex {
    if z == Complex::ZERO { z } else { z / z.norm() }
}

pub(super) fn sqrt(z: Complex) -> Complex {
    if z == Complex::ZERO {
        return Complex::new(0.0, z.im);
    }
    // An even power of two keeps the sum below in range, at both ends.
    let (scale, unscale) = if z.l1_norm() > 1.0 { (0.25, 2.0) } else { (4.0, 0.5) };
    let larger = (((z * scale).norm() + (z.re * scale).abs()) / 2.0).sqrt() * unscale;
    let smaller = z.im.abs() / (2.0 * larger);
    let (re, im) = if z.re >= 0.0 { (larger, smaller) } else { (smaller, larger) };
    Complex::new(re, im.copysign(z.im))
}

pub(super) fn cbrt(z: Complex) -> Complex {
    Complex::from_polar(z.norm().cbrt(), z.arg() / 3.0)
}

pub(super) fn exp(z: Complex) -> Complex {
    if z.im == 0.0 { Complex::new(z.re.exp(), z.im) } else { Complex::from_polar(z.re.exp(), z.im) }
}

pub(super) fn exp_m1(z: Complex) -> Complex {
    let half_sine = (z.im / 2.0).sin();
    Complex::new(z.re.exp_m1() * z.im.cos() - 2.0 * half_sine * half_sine, exp(z).im)
}

pub(super) fn ln(z: Complex) -> Complex {
    Complex::new(z.norm().ln(), z.arg())
}

pub(super) fn ln_1p(z: Complex) -> Complex {
    let plain = ln(z + 1.0);
    if z.l1_norm() < 0.5 {
        Complex::new((z.re * (2.0 + z.re) + z.im * z.im).ln_1p() / 2.0, plain.im)
    } else {
        plain
    }
}

pub(super) fn pow(z: Complex, exponent: Complex) -> Complex {
    match (z == Complex::ZERO, exponent == Complex::ZERO) {
        (_, true) => Complex::ONE,
        (true, false) => 0f64.powf(exponent.re).into(),
        (false, false) => exp(exponent * ln(z)),
    }
}

pub(super) fn sinh(z: Complex) -> Complex {
    Complex::new(z.re.sinh() * z.im.cos(), z.re.cosh() * z.im.sin())
}

pub(super) fn cosh(z: Complex) -> Complex {
    Complex::new(z.re.cosh() * z.im.cos(), z.re.sinh() * z.im.sin())
}

pub(super) fn tanh(z: Complex) -> Complex {
    // Beyond this the real part is ±1 in either precision, and the squares below might overflow.
    if z.re.abs() > 20.0 {
        return Complex::new(1f64.copysign(z.re), 4.0 * z.im.sin() * z.im.cos() * (-2.0 * z.re.abs()).exp());
    }
    let (sinh, cos) = (z.re.sinh(), z.im.cos());
    Complex::new(sinh * z.re.cosh(), z.im.sin() * cos) / (sinh * sinh + cos * cos)
}

pub(super) fn sin(z: Complex) -> Complex {
    over_i(sinh(times_i(z)))
}

pub(super) fn cos(z: Complex) -> Complex {
    cosh(times_i(z))
}

pub(super) fn tan(z: Complex) -> Complex {
    over_i(tanh(times_i(z)))
}

pub(super) fn asin(z: Complex) -> Complex {
    let (below, above) = (sqrt(one_minus(z)), sqrt(z + 1.0));
    Complex::new(z.re.atan2((below * above).re), libm::asinh((below.conj() * above).im))
}

pub(super) fn acos(z: Complex) -> Complex {
    let (below, above) = (sqrt(one_minus(z)), sqrt(z + 1.0));
    Complex::new(2.0 * below.re.atan2(above.re), libm::asinh((above.conj() * below).im))
}

pub(super) fn atan(z: Complex) -> Complex {
    over_i(atanh(times_i(z)))
}

pub(super) fn asinh(z: Complex) -> Complex {
    over_i(asin(times_i(z)))
}

pub(super) fn acosh(z: Complex) -> Complex {
    let (below, above) = (sqrt(z - 1.0), sqrt(z + 1.0));
    Complex::new(libm::asinh((below.conj() * above).re), 2.0 * below.im.atan2(above.re))
}

pub(super) fn atanh(z: Complex) -> Complex {
    (ln_1p(z) - ln_1p(-z)) / 2.0
}

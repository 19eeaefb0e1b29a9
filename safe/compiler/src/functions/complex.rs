//! Functions of complex numbers, with the principal branches of C99.
//!
//! The formulas have no branches, so that SIMD lanes can run them. Each keeps its digits near its zeros, and
//! overflows only if its result does. The inverse functions follow Kahan, "Branch cuts for complex elementary
//! functions" (1987).

use super::notation::{Complex, Scalar};
use crate::kernel::ScalarType;
use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, LOG10_E};

/// Evaluates a long formula in double precision, where its roundings do not add up to a single one's.
fn in_double<'b>(z: Complex<'b>, formula: impl FnOnce(Complex<'b>) -> Complex<'b>) -> Complex<'b> {
    formula(widened(z)).map(|part| part.convert(z.re.scalar_type()))
}

fn widened(z: Complex<'_>) -> Complex<'_> {
    z.map(|part| part.convert(ScalarType::F64))
}

fn times_i(z: Complex<'_>) -> Complex<'_> {
    Complex::new(-z.im, z.re)
}

fn over_i(z: Complex<'_>) -> Complex<'_> {
    Complex::new(z.im, -z.re)
}

/// A number as `scaled` times a power of two, where squares of `scaled` neither overflow nor underflow.
#[derive(Clone, Copy)]
struct Moderated<'b> {
    scaled: Complex<'b>,
    is_huge: Scalar<'b>,
    is_tiny: Scalar<'b>,
}

/// The exponents by which a number is moderated, in single and double precision. They are multiples of 6, so
/// that their square and cube roots are powers of two as well.
const STEPS: [i32; 2] = [90, 600];

impl<'b> Moderated<'b> {
    fn new(z: Complex<'b>) -> Self {
        let size = z.size();
        let is_huge = size.gt(size.by_precision(2f64.powi(40), 2f64.powi(400)));
        let is_tiny = size.lt(size.by_precision(2f64.powi(-40), 2f64.powi(-400)));
        let unscaled = Self { scaled: z, is_huge, is_tiny };
        Self { scaled: z.scaled(unscaled.of_exponent(|exponent| (-exponent).exp2())), ..unscaled }
    }

    /// `function` of the exponent that restores the number.
    fn of_exponent(self, function: impl Fn(f64) -> f64) -> Scalar<'b> {
        let at = |sign: i32| {
            let [single, double] = STEPS.map(|step| function(f64::from(sign * step)));
            self.scaled.re.by_precision(single, double)
        };
        self.is_huge.select(at(1), self.is_tiny.select(at(-1), at(0)))
    }

    fn squared_magnitude(self) -> Scalar<'b> {
        let Complex { re, im } = self.scaled;
        re.mul_add(re, im * im)
    }
}

/// Smith's method, which forms no square, on operands that are kept from both ends of the range.
pub(super) fn divide<'b>(a: Complex<'b>, b: Complex<'b>) -> Complex<'b> {
    let is_real = b.im.eq(0.0);
    let scale_for = |z: Complex<'b>| {
        let size = z.size();
        let is_tiny = size.lt(size.by_precision(2f64.powi(-100), 2f64.powi(-960)));
        let is_huge = size.gt(size.by_precision(2f64.powi(126), 2f64.powi(1022)));
        let lift = size.by_precision(2f64.powi(50), 2f64.powi(110));
        let scale = is_huge.select(0.25, is_tiny.select(lift, size.literal(1.0)));
        is_real.select(1.0, scale)
    };
    let (a_scale, b_scale) = (scale_for(a), scale_for(b));
    let is_turned = b.re.abs().lt(b.im.abs());
    let [a, b] = [a.scaled(a_scale), b.scaled(b_scale)].map(|z| z.unless(is_turned, over_i(z)));

    let ratio = b.im / b.re;
    let numerator = Complex::new(a.re + a.im * ratio, a.im - a.re * ratio);
    // A real divisor divides each part by itself, so that an infinite part does not spoil the other.
    let denominator = is_real.select(b.re, b.re + b.im * ratio);
    numerator.unless(is_real, a).map(|part| part / denominator).scaled(b_scale / a_scale)
}

pub(super) fn sign(z: Complex<'_>) -> Complex<'_> {
    let moderated = Moderated::new(z);
    let magnitude = moderated.squared_magnitude().sqrt();
    moderated.scaled.map(|part| part / magnitude).unless(z.is_zero(), z)
}

pub(super) fn sqrt(z: Complex<'_>) -> Complex<'_> {
    let moderated = Moderated::new(z);
    let half_sum = (moderated.squared_magnitude().sqrt() + moderated.scaled.re.abs()) * 0.5;
    let larger = half_sum.sqrt() * moderated.of_exponent(|exponent| (exponent / 2.0).exp2());
    let height = z.im.abs();
    let smaller = (z.is_zero() | height.eq(f64::INFINITY)).select(height, height / (2.0 * larger));
    let is_left = z.re.lt(0.0);
    Complex::new(is_left.select(smaller, larger), is_left.select(larger, smaller).copysign(z.im))
}

pub(super) fn cbrt(z: Complex<'_>) -> Complex<'_> {
    in_double(z, |z| {
        let moderated = Moderated::new(z);
        let magnitude = moderated.squared_magnitude().sqrt().cbrt();
        let angle = z.im.atan2(z.re) / 3.0;
        Complex::new(angle.cos(), angle.sin())
            .scaled(magnitude * moderated.of_exponent(|exponent| (exponent / 3.0).exp2()))
    })
}

/// Splits e^x into e^`rest` and two more factors, so that a product with it overflows only if its value does.
struct SplitExponential<'b> {
    is_split: Scalar<'b>,
    factors: [Scalar<'b>; 2],
    rest: Scalar<'b>,
}

impl<'b> SplitExponential<'b> {
    fn new(x: Scalar<'b>) -> Self {
        // These are the greatest whole numbers whose exponentials are finite.
        let (limit, factor) = (x.by_precision(88.0, 709.0), x.by_precision(88f64.exp(), 709f64.exp()));
        let (is_split, is_split_twice) = (x.gt(limit), x.gt(limit + limit));
        let factors = [is_split, is_split_twice].map(|applies| applies.select(factor, x.literal(1.0)));
        Self {
            is_split,
            factors,
            rest: is_split_twice.select(x - limit - limit, is_split.select(x - limit, x)),
        }
    }

    /// `weight` times both factors and `last`. A weight of zero gives zero, even if `last` is infinite.
    fn times(&self, weight: Scalar<'b>, last: Scalar<'b>) -> Scalar<'b> {
        let product = weight * self.factors[0] * self.factors[1] * last;
        weight.eq(0.0).select(weight * weight.literal(1.0).copysign(last), product)
    }
}

pub(super) fn exp(z: Complex<'_>) -> Complex<'_> {
    let split = SplitExponential::new(z.re);
    Complex::new(z.im.cos(), z.im.sin()).map(|weight| split.times(weight, split.rest.exp()))
}

pub(super) fn exp_m1(z: Complex<'_>) -> Complex<'_> {
    in_double(z, |z| {
        let (plain, half_sine) = (exp(z), (z.im * 0.5).sin());
        let near_zero = z.re.exp_m1() * z.im.cos() - 2.0 * half_sine * half_sine;
        Complex::new(z.re.abs().lt(1.0).select(near_zero, plain.re - 1.0), plain.im)
    })
}

pub(super) fn ln(z: Complex<'_>) -> Complex<'_> {
    let moderated = Moderated::new(z);
    let square = moderated.squared_magnitude();
    let far_from_one = square.ln() * 0.5 + moderated.of_exponent(|exponent| exponent * LN_2);

    // Near the unit circle, |z|² − 1 cancels. The rounding errors of both squares restore its digits.
    let (larger, smaller) = (z.size(), z.re.abs().min(z.im.abs()));
    let [large, small] = [larger, smaller].map(|part| part * part);
    let errors = larger.mul_add(larger, -large) + smaller.mul_add(smaller, -small);
    let near_one = ((large - 1.0 + small) + errors).ln_1p() * 0.5;
    let is_near_one = larger.gt(0.7) & larger.lt(1.4);
    Complex::new(is_near_one.select(near_one, far_from_one), z.im.atan2(z.re))
}

pub(super) fn ln_1p(z: Complex<'_>) -> Complex<'_> {
    in_double(z, |z| {
        let plain = ln(Complex::new(z.re + 1.0, z.im));
        let near_zero = z.im.mul_add(z.im, z.re.mul_add(z.re, z.re + z.re)).ln_1p() * 0.5;
        Complex::new(z.size().lt(0.5).select(near_zero, plain.re), plain.im)
    })
}

pub(super) fn log2(z: Complex<'_>) -> Complex<'_> {
    ln(z).scaled(LOG2_E)
}

pub(super) fn log10(z: Complex<'_>) -> Complex<'_> {
    ln(z).scaled(LOG10_E)
}

pub(super) fn pow<'b>(z: Complex<'b>, exponent: Complex<'b>) -> Complex<'b> {
    in_double(z, |z| {
        let (exponent, zero) = (widened(exponent), z.re.literal(0.0));
        let undefined = z.re.literal(f64::NAN);
        let of_zero = exponent.re.gt(0.0).select(0.0, exponent.re.lt(0.0).select(f64::INFINITY, undefined));
        exp(exponent * ln(z))
            .unless(z.is_zero(), Complex::new(exponent.re.eq(0.0).select(1.0, of_zero), zero))
            .unless(exponent.is_zero(), Complex::new(z.re.literal(1.0), zero))
    })
}

/// sinh(x) times the first weight, and cosh(x) times the second.
fn hyperbolic<'b>(x: Scalar<'b>, [of_sinh, of_cosh]: [Scalar<'b>; 2]) -> [Scalar<'b>; 2] {
    // Where e^|x| is split, both functions are half of it, up to their sign.
    let mut split = SplitExponential::new(x.abs());
    split.factors[0] = split.is_split.select(split.factors[0] * 0.5, split.factors[0]);
    let growth = split.rest.exp();
    [
        split.times(of_sinh, split.is_split.select(growth.copysign(x), x.sinh())),
        split.times(of_cosh, split.is_split.select(growth, x.cosh())),
    ]
}

pub(super) fn sinh(z: Complex<'_>) -> Complex<'_> {
    let [re, im] = hyperbolic(z.re, [z.im.cos(), z.im.sin()]);
    Complex::new(re, im)
}

pub(super) fn cosh(z: Complex<'_>) -> Complex<'_> {
    let [im, re] = hyperbolic(z.re, [z.im.sin(), z.im.cos()]);
    Complex::new(re, im)
}

pub(super) fn tanh(z: Complex<'_>) -> Complex<'_> {
    in_double(z, |z| {
        let (sinh, sin, cos) = (z.re.sinh(), z.im.sin(), z.im.cos());
        let denominator = sinh.mul_add(sinh, cos * cos);
        let moderate = Complex::new(sinh * z.re.cosh(), sin * cos).map(|part| part / denominator);
        // Beyond this the real part is ±1, and the squares above might overflow.
        let is_saturated = z.re.abs().gt(20.0);
        let decay = (-z.re.abs()).exp();
        let saturated = Complex::new(z.re.literal(1.0).copysign(z.re), 4.0 * sin * cos * decay * decay);
        moderate.unless(is_saturated, saturated)
    })
}

pub(super) fn sin(z: Complex<'_>) -> Complex<'_> {
    over_i(sinh(times_i(z)))
}

pub(super) fn cos(z: Complex<'_>) -> Complex<'_> {
    cosh(times_i(z))
}

pub(super) fn tan(z: Complex<'_>) -> Complex<'_> {
    over_i(tanh(times_i(z)))
}

/// The two roots from which Kahan finds the inverse sine and cosine of a double-precision number.
struct Roots<'b> {
    /// A huge number is divided by 4, so that products of the roots are finite. That changes no angle.
    z: Complex<'b>,
    /// √(1 − z) and √(1 + z).
    below: Complex<'b>,
    above: Complex<'b>,
    is_huge: Scalar<'b>,
}

impl<'b> Roots<'b> {
    fn new(z: Complex<'b>) -> Self {
        let is_huge = z.size().gt(2f64.powi(1000));
        let z = z.unless(is_huge, z.scaled(0.25));
        // Negating the imaginary part keeps the sign of a zero, which chooses the side of the branch cut.
        let (below, above) = (sqrt(Complex::new(1.0 - z.re, -z.im)), sqrt(Complex::new(1.0 + z.re, z.im)));
        Self { z, below, above, is_huge }
    }

    /// The imaginary part of the inverse sine.
    fn height(&self) -> Scalar<'b> {
        let height = (self.below.conj() * self.above).im.asinh();
        self.is_huge.select(height + height.literal(2.0 * LN_2).copysign(height), height).copysign(self.z.im)
    }
}

pub(super) fn asin(z: Complex<'_>) -> Complex<'_> {
    in_double(z, |z| {
        let roots = Roots::new(z);
        Complex::new(roots.z.re.atan2((roots.below * roots.above).re), roots.height())
    })
}

pub(super) fn acos(z: Complex<'_>) -> Complex<'_> {
    in_double(z, |z| {
        let roots = Roots::new(z);
        Complex::new(2.0 * roots.below.re.atan2(roots.above.re), -roots.height())
    })
}

pub(super) fn asinh(z: Complex<'_>) -> Complex<'_> {
    over_i(asin(times_i(z)))
}

pub(super) fn acosh(z: Complex<'_>) -> Complex<'_> {
    let angle = acos(z);
    Complex::new(angle.im.abs(), angle.re.copysign(z.im))
}

pub(super) fn atanh(z: Complex<'_>) -> Complex<'_> {
    in_double(z, |z| {
        // The function is odd, so the formulas need only the right half-plane.
        let (x, y) = (z.re.abs(), z.im);
        let gap = 1.0 - x;
        let growth = (4.0 * x / gap.mul_add(gap, y * y)).ln_1p() * 0.25;
        // Straight above the pole, y² may underflow.
        let is_at_pole = gap.eq(0.0) & y.abs().lt(2f64.powi(-400));
        let re = is_at_pole.select((LN_2 - y.abs().ln()) * 0.5, growth);
        let im = (y + y).atan2(gap.mul_add(1.0 + x, -(y * y))) * 0.5;

        // Far out, it is 1/z ± iπ/2.
        let half_magnitude = (x * 0.5).hypot(y * 0.5);
        let far_re = half_magnitude.eq(f64::INFINITY).select(0.0, x * 0.25 / half_magnitude / half_magnitude);
        let far = Complex::new(far_re, y.literal(FRAC_PI_2).copysign(y));
        let result = Complex::new(re, im).unless(z.size().gt(2f64.powi(200)), far);
        Complex::new(result.re.copysign(z.re), result.im)
    })
}

pub(super) fn atan(z: Complex<'_>) -> Complex<'_> {
    over_i(atanh(times_i(z)))
}

/// The product, in which zero times anything is zero.
pub(super) fn scale<'b>(a: Complex<'b>, b: Complex<'b>) -> Complex<'b> {
    (a * b).unless(a.is_zero() | b.is_zero(), a.map(|part| part.literal(0.0)))
}

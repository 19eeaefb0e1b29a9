//! The commonest functions for all lanes at once. Each is within 2 ulp on its usual range, and calls the
//! scalar library for any lane outside that. The polynomials are Taylor's.

use super::vector::{Lanes, Real};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

/// Σ coefficients[k] xᵏ.
#[inline(always)]
fn polynomial<R: Real, const TERMS: usize>(x: Lanes<R>, coefficients: [f64; TERMS]) -> Lanes<R> {
    let mut sum = Lanes::of(coefficients[TERMS - 1]);
    for k in (0..TERMS - 1).rev() {
        sum = sum.mul_add(x, Lanes::of(coefficients[k]));
    }
    sum
}

/// signᵏ / (first + k · step)! for each k.
const fn over_factorials<const TERMS: usize>(first: usize, step: usize, sign: f64) -> [f64; TERMS] {
    let (mut coefficients, mut term, mut n) = ([0.0; TERMS], 1.0, 0);
    while n < first + (TERMS - 1) * step + 1 {
        if n >= first && (n - first).is_multiple_of(step) {
            coefficients[(n - first) / step] = term;
            term *= sign;
        }
        n += 1;
        term /= n as f64;
    }
    coefficients
}

/// `usual`, except in the lanes that are not within these bounds.
#[inline(always)]
fn or_scalar<R: Real>(usual: Lanes<R>, x: Lanes<R>, [least, most]: [f64; 2], scalar: fn(R) -> R) -> Lanes<R> {
    let is_unusual = !(Lanes::of(least).le(x) & x.le(Lanes::of(most)));
    if !is_unusual.any() {
        return usual;
    }
    Lanes::from_fn(|lane| if is_unusual.0[lane] == 0 { usual.0[lane] } else { scalar(x.0[lane]) })
}

/// Adding 1.5 × 2^(digits − 1) rounds a number to a whole one, which is then in the low bits of the sum.
const SINGLE_ROUNDER: f64 = 12_582_912.0;
const DOUBLE_ROUNDER: f64 = 6_755_399_441_055_744.0;
/// What `LN_2` lacks of ln 2.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

#[inline(always)]
pub(in crate::backend::cpu) fn exp_f32(x: Lanes<f32>) -> Lanes<f32> {
    const LN_2_HEAD: f64 = LN_2 as f32 as f64;
    let rounded = x.mul_add(Lanes::of(LOG2_E), Lanes::of(SINGLE_ROUNDER));
    let twos = rounded - Lanes::of(SINGLE_ROUNDER);
    let rest = twos.mul_add(Lanes::of(LN_2_HEAD - LN_2), twos.mul_add(Lanes::of(-LN_2_HEAD), x));
    let scale = rounded.map(|own| f32::from_bits(own.to_bits().wrapping_add(127) << 23));
    or_scalar(polynomial(rest, const { over_factorials::<8>(0, 1, 1.0) }) * scale, x, [-86.0, 86.0], f32::exp)
}

#[inline(always)]
pub(in crate::backend::cpu) fn exp_f64(x: Lanes<f64>) -> Lanes<f64> {
    let rounded = x.mul_add(Lanes::of(LOG2_E), Lanes::of(DOUBLE_ROUNDER));
    let twos = rounded - Lanes::of(DOUBLE_ROUNDER);
    let rest = twos.mul_add(Lanes::of(-LN_2_REST), twos.mul_add(Lanes::of(-LN_2), x));
    let scale = rounded.map(|own| f64::from_bits(own.to_bits().wrapping_add(1023) << 52));
    or_scalar(
        polynomial(rest, const { over_factorials::<14>(0, 1, 1.0) }) * scale,
        x,
        [-700.0, 700.0],
        f64::exp,
    )
}

/// The sine of x plus this many quarter turns.
#[inline(always)]
fn turned_sine(x: Lanes<f32>, quarter_turns: u32) -> Lanes<f32> {
    // π/2 in three parts. Each product with the count of turns is exact within a fused multiply-add.
    const HEAD: f64 = FRAC_PI_2 as f32 as f64;
    const MIDDLE: f64 = (FRAC_PI_2 - HEAD) as f32 as f64;
    const TAIL: f64 = FRAC_PI_2 - HEAD - MIDDLE + 6.123_233_995_736_766e-17;
    let rounded = x.mul_add(Lanes::of(FRAC_2_PI), Lanes::of(SINGLE_ROUNDER));
    let (turns, mut angle) = (Lanes::of(SINGLE_ROUNDER) - rounded, x);
    for part in [HEAD, MIDDLE, TAIL] {
        angle = turns.mul_add(Lanes::of(part), angle);
    }
    let square = angle * angle;
    let sine =
        (-square * angle).mul_add(polynomial(square, const { over_factorials::<4>(3, 2, -1.0) }), angle);
    let cosine = polynomial(square, const { over_factorials::<6>(0, 2, -1.0) });
    let quadrant = rounded.map(|own| own.to_bits().wrapping_add(quarter_turns));
    let unsigned = (quadrant & Lanes::splat(1)).select(cosine, sine);
    (quadrant & Lanes::splat(2)).select(-unsigned, unsigned)
}

const LARGEST_REDUCED_ANGLE: f64 = 10_000.0;

#[inline(always)]
pub(in crate::backend::cpu) fn sin_f32(x: Lanes<f32>) -> Lanes<f32> {
    // A zero keeps its sign.
    let sine = x.eq(Lanes::of(0.0)).select(x, turned_sine(x, 0));
    or_scalar(sine, x, [-LARGEST_REDUCED_ANGLE, LARGEST_REDUCED_ANGLE], f32::sin)
}

#[inline(always)]
pub(in crate::backend::cpu) fn cos_f32(x: Lanes<f32>) -> Lanes<f32> {
    or_scalar(turned_sine(x, 1), x, [-LARGEST_REDUCED_ANGLE, LARGEST_REDUCED_ANGLE], f32::cos)
}

#[cfg(test)]
mod tests {
    use super::super::LANES;
    use super::*;

    /// The greatest error in ulp, at floats that are spread over all exponents and both signs.
    fn worst_error(vector: fn(Lanes<f32>) -> Lanes<f32>, exact: fn(f64) -> f64) -> f64 {
        let runs = (0..u32::MAX - 8192)
            .step_by(8191)
            .map(|start| Lanes::from_fn(|lane| f32::from_bits(start + 509 * lane as u32)));
        let errors = runs.flat_map(|x| {
            let found = vector(x);
            (0..LANES).map(move |lane| {
                let (found, right) = (found.0[lane], exact(x.0[lane].into()));
                let ulp = (right as f32).abs().next_up() - (right as f32).abs();
                let is_same = found == right as f32 || (found.is_nan() && right.is_nan());
                if is_same { 0.0 } else { (f64::from(found) - right).abs() / f64::from(ulp) }
            })
        });
        errors.fold(0.0, |worst, error| if error.is_nan() { f64::INFINITY } else { worst.max(error) })
    }

    #[test]
    fn single_precision_is_within_two_ulp() {
        let errors =
            [worst_error(exp_f32, f64::exp), worst_error(sin_f32, f64::sin), worst_error(cos_f32, f64::cos)];
        assert!(errors.iter().all(|&error| error <= 2.0), "{errors:?}");
    }

    #[test]
    fn the_exponential_in_double_precision_agrees_with_the_library() {
        for start in -75_000..72_000 {
            let x = Lanes::from_fn(|lane| f64::from(start) / 100.0 + lane as f64 / 1601.0);
            for (found, x) in exp_f64(x).0.into_iter().zip(x.0) {
                assert!(found.to_bits().abs_diff(x.exp().to_bits()) <= 2, "exp({x}) is not {found}");
            }
        }
    }
}

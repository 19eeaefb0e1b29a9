//! Logarithm, exponential, sine and cosine from operations that IEEE 754 defines exactly.

use super::coefficients::*;
use bytemuck::Pod;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::{Add, Mul, Sub};

/// `f32` or `f64`, with the words that a value of it takes.
pub(in crate::backend) trait Real:
    Pod + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    type Word: Pod + Into<u64>;

    fn of(value: f64) -> Self;
    fn word(bits: u64) -> Self::Word;
    fn fma(self, factor: Self, addend: Self) -> Self;
    /// A uniform in (0, 1].
    fn unit(word: Self::Word) -> Self;
    /// For positive normal numbers.
    fn logarithm(self) -> Self;
    fn exponential(self) -> Self;
    /// The sine and cosine of π/2 times `self`, which is within ±½.
    fn quarter_turns(self) -> (Self, Self);
    fn box_muller(length: Self::Word, angle: Self::Word) -> (Self, Self);
}

#[inline(always)]
fn polynomial<R: Real>(coefficients: &[R], x: R) -> R {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.fma(x, coefficient);
    }
    sum
}

macro_rules! reals {
    ($($real:ident: $word:ident, $signed:ident, $limit:literal, [$log:ident, $exp:ident, $sin:ident, $cos:ident], |$bits:ident| $unit:expr;)*) => {$(
        const _: () = {
            const MANTISSA: u32 = $real::MANTISSA_DIGITS - 1;
            const BIAS: $signed = $real::MAX_EXP as $signed - 1;

            #[inline(always)]
            fn power_of_two(exponent: $signed) -> $real {
                $real::from_bits((exponent.wrapping_add(BIAS) as $word) << MANTISSA)
            }

            #[allow(clippy::unnecessary_cast)]
            impl Real for $real {
                type Word = $word;

                #[inline(always)]
                fn of(value: f64) -> Self {
                    value as Self
                }

                #[inline(always)]
                fn word(bits: u64) -> $word {
                    bits as $word
                }

                #[inline(always)]
                fn fma(self, factor: Self, addend: Self) -> Self {
                    self.mul_add(factor, addend)
                }

                #[inline(always)]
                fn unit($bits: $word) -> Self {
                    $unit
                }

                #[inline(always)]
                fn logarithm(self) -> Self {
                    let exponent = self.to_bits().wrapping_sub(Self::of(FRAC_1_SQRT_2).to_bits()) as $signed >> MANTISSA;
                    let f = Self::from_bits(self.to_bits().wrapping_sub((exponent as $word) << MANTISSA)) - 1.0;
                    (exponent as i32 as Self).fma(Self::of(LN_2), (f * f).fma(polynomial($log, f), f))
                }

                #[inline(always)]
                fn exponential(self) -> Self {
                    let (x, rounder) = (self.clamp(-$limit, $limit), 1.5 * power_of_two(MANTISSA as $signed));
                    let shifted = x.fma(Self::of(LOG2_E), rounder);
                    // ln 2 in two parts, the first so short that its product is exact.
                    let k = shifted - rounder;
                    let r = k.fma(Self::of(2.121_944_400_546_905_8e-4), k.fma(Self::of(-0.693_359_375), x));
                    let power = shifted.to_bits().wrapping_sub(rounder.to_bits()) as $signed;
                    r.fma(polynomial($exp, r), 1.0) * power_of_two(power >> 1) * power_of_two(power.wrapping_sub(power >> 1))
                }

                #[inline(always)]
                fn quarter_turns(self) -> (Self, Self) {
                    let square = self * self;
                    (self * polynomial($sin, square), square.fma(polynomial($cos, square), 1.0))
                }

                #[inline(always)]
                fn box_muller(length: $word, angle: $word) -> (Self, Self) {
                    let radius = (-2.0 * Self::unit(length).logarithm()).sqrt();
                    let x = Self::from_bits((BIAS as $word) << MANTISSA | angle >> ($word::BITS - MANTISSA)) - 1.5;
                    let (sine, cosine) = (x + Self::EPSILON / 2.0).quarter_turns();
                    let radius = if angle & 2 == 0 { radius } else { -radius };
                    if angle & 1 == 0 { (radius * cosine, radius * sine) } else { (radius * sine, radius * cosine) }
                }
            }
        };
    )*};
}

/// A number up to 2⁵³ as a float, by steps that AVX2 has.
#[inline(always)]
fn exactly(number: u64) -> f64 {
    let (low, high) = ((1u64 << 52) as f64, (1u128 << 84) as f64);
    f64::from_bits(high.to_bits() | number >> 32) - (high + low)
        + f64::from_bits(low.to_bits() | number & 0xffff_ffff)
}

reals! {
    f32: u32, i32, 150.0, [LOG_F32, EXP_F32, SIN_F32, COS_F32], |word| (word as f32).fma(power_of_two(-32), power_of_two(-33));
    f64: u64, i64, 1000.0, [LOG_F64, EXP_F64, SIN_F64, COS_F64], |word| exactly((word >> 11) + 1) * power_of_two(-53);
}

/// Generates the kernels' `coefficients.cuh`, so that the coefficients are defined only once.
pub(crate) fn polynomials_in_cuda() -> String {
    let all = [
        ("log", LOG_F32, LOG_F64),
        ("exp", EXP_F32, EXP_F64),
        ("sin", SIN_F32, SIN_F64),
        ("cos", COS_F32, COS_F64),
    ];
    let function = |name: &str, real: &str, storage: &str, terms: &[f64]| {
        let (array, list) = (format!("{name}_{real}_terms"), terms.iter().map(|term| format!("{term:e}")));
        let list = list.collect::<Vec<_>>().join(", ");
        let sum =
            (1..terms.len()).fold(format!("{array}[0]"), |sum, at| format!("fma({sum}, x, {array}[{at}])"));
        format!(
            "{storage} {real} {array}[] = {{{list}}};\nINLINE {real} {name}_polynomial({real} x) {{ return {sum}; }}\n"
        )
    };
    let both = |(name, narrow, wide): (&str, &[f32], &[f64])| {
        let narrow: Vec<f64> = narrow.iter().map(|&term| term.into()).collect();
        // A double does not fit into an immediate operand, but its address in constant memory does.
        function(name, "float", "__device__ constexpr", &narrow)
            + &function(name, "double", "__constant__", wide)
    };
    format!("#pragma once\n#include \"numbers.cuh\"\n{}", all.map(both).concat())
}

#[cfg(test)]
mod tests {
    use super::Real;
    use std::f64::consts::{FRAC_PI_2, SQRT_2};

    /// The largest error of log, exp, sine and cosine in units of the last place, against the
    /// system's `f64` functions, which add up to one unit of their own to the figures for `f64`.
    fn worst_errors<R: Real + Into<f64>>(digits: i32, exp_reach: f64) -> [f64; 4] {
        let ulps = |found: R, right: f64| {
            (found.into() - right).abs() / 2f64.powi(right.abs().log2().floor() as i32 + 1 - digits)
        };
        let mut worst = [0f64; 4];
        for step in 1..2_000_000 {
            let share = (f64::from(step) * SQRT_2).fract();
            let (u, x, turn) = (
                R::of(share.powi(1 + step % 3 * 2)),
                R::of((2.0 * share - 1.0) * exp_reach),
                R::of(share - 0.5),
            );
            let ((sine, cosine), angle) = (turn.quarter_turns(), turn.into() * FRAC_PI_2);
            let errors = [
                ulps(u.logarithm(), u.into().ln()),
                ulps(x.exponential(), x.into().exp()),
                ulps(sine, angle.sin()),
                ulps(cosine, angle.cos()),
            ];
            worst = std::array::from_fn(|at| worst[at].max(errors[at]));
        }
        worst
    }

    #[test]
    fn polynomials_are_within_four_ulp() {
        for worst in [worst_errors::<f32>(24, 87.0), worst_errors::<f64>(53, 660.0)] {
            println!("log, exp, sine, cosine: {worst:.2?} ulp");
            assert!(worst.iter().all(|&error| error > 0.0 && error <= 4.0), "{worst:?}");
        }
    }

    #[test]
    fn the_exponential_overflows_and_underflows_gradually() {
        assert_eq!(
            [f32::MAX, 89.0, -103.0, -104.0, f32::MIN].map(Real::exponential),
            [f32::INFINITY, f32::INFINITY, 1e-45, 0.0, 0.0]
        );
        assert_eq!([710.0, -745.0, f64::NEG_INFINITY].map(Real::exponential), [f64::INFINITY, 5e-324, 0.0]);
    }
}

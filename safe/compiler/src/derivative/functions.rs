//! The derivative of each elementwise function. At a kink, it is the mean of the slopes on both sides.

use super::tape::Term;
use super::term::{Change, difference, sum_of};
use crate::functions::Function::{self, *};
use crate::ops::Constant;
use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E, PI};

/// The tangent of `result`, from those of the operands. It may need broadcasting.
pub(super) fn tangent<'t>(
    function: Function,
    operands: &[Term<'t>],
    result: Term<'t>,
    tangents: &[Change<'t>],
) -> Change<'t> {
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    let (dx, dy) = (tangents[0], tangents[tangents.len() - 1]);
    let is_complex = x.dtype().is_complex();
    // A slope may be infinite where the function is not, and then counts only if its operand changes.
    let steep = |slope: &dyn Fn() -> Term<'t>| dx.map(|dx| dx.scaled(slope()));
    let gentle = |slope: &dyn Fn() -> Term<'t>| dx.map(|dx| times(dx, slope()));
    // Each root is taken by itself, which keeps the branch cuts and the range.
    let over_roots = |a: Term<'t>, b: Term<'t>| (a.map(Sqrt) * b.map(Sqrt)).recip();
    let gaussian = || (-(x * x)).map(Exp) * FRAC_2_SQRT_PI;
    match function {
        Negate | Conjugate | ImaginaryPart => dx.map(|dx| dx.map(function)),
        Abs => gentle(&|| x.map(Sign).conj()).map(Term::real),
        Phase if is_complex => steep(&|| recip_or_zero(x)).map(|own| own.map(ImaginaryPart)),
        Sign if is_complex => steep(&|| recip_or_zero(x)).map(|own| own.skew_part() * result),
        Phase | Sign | Floor | Ceil | Round | Trunc => None,
        IsFinite | IsNan | Less | LessOrEqual | Equal | NotEqual => None,
        Sqrt => steep(&|| 0.5 / result),
        Cbrt => steep(&|| (result * result * 3.0).recip()),
        Exp => gentle(&|| result),
        ExpM1 => gentle(&|| x.map(Exp)),
        Ln => steep(&|| x.recip()),
        Ln1p => steep(&|| (x + 1.0).recip()),
        Log2 => steep(&|| LOG2_E / x),
        Log10 => steep(&|| LOG10_E / x),
        Sin => gentle(&|| x.map(Cos)),
        Cos => gentle(&|| -x.map(Sin)),
        Tan if is_complex => gentle(&|| square(recip_or_zero(x.map(Cos)))),
        Tan => gentle(&|| result * result + 1.0),
        Asin => steep(&|| over_roots(1.0 - x, 1.0 + x)),
        Acos => steep(&|| -over_roots(1.0 - x, 1.0 + x)),
        Atan => steep(&|| (x * x + 1.0).recip()),
        Sinh => gentle(&|| x.map(Cosh)),
        Cosh => gentle(&|| x.map(Sinh)),
        // 1 − tanh² has an absolute error of one rounding, as the function has, and needs no other call.
        Tanh => gentle(&|| 1.0 - result * result),
        Asinh if is_complex => steep(&|| result.map(Cosh).recip()),
        Asinh => gentle(&|| x.with(Hypot, 1.0).recip()),
        Acosh => steep(&|| over_roots(x - 1.0, x + 1.0)),
        Atanh => steep(&|| ((1.0 - x) * (1.0 + x)).recip()),
        Erf => gentle(&gaussian),
        Erfc => gentle(&|| -gaussian()),
        LnGamma => steep(&|| digamma(x)),

        Add => sum_of([dx, dy]),
        Subtract => difference(dx, dy),
        Multiply if x.value == y.value && dx.map(|own| own.value) == dy.map(|own| own.value) => {
            gentle(&|| x + x)
        }
        Multiply => sum_of([dx.map(|dx| times(dx, y)), dy.map(|dy| times(dy, x))]),
        Scale => sum_of([dx.map(|dx| dx.scaled(y)), dy.map(|dy| dy.scaled(x))]),
        // A divisor that has overflowed, as in a sigmoid, leaves a quotient of 0 that does not change.
        Divide => difference(dx, dy.map(|dy| dy.scaled(result))).map(|change| change / y),
        Remainder => difference(dx, dy.map(|dy| times(dy, ((x - result) / y).map(Round)))),
        Pow => sum_of([
            steep(&|| y.scaled(x.with(Pow, y - 1.0))),
            dy.map(|dy| dy.scaled(result.scaled(x.map(Ln)))),
        ]),
        Atan2 => {
            let inverse = recip_or_zero(x.with(Hypot, y));
            let change = difference(dx.map(|dx| times(dx, y * inverse)), dy.map(|dy| times(dy, x * inverse)));
            change.map(|change| change * inverse)
        }
        Hypot => {
            let share = |side: Term<'t>| (side / result).only_where(!result.eq(0.0));
            sum_of([dx.map(|dx| times(dx, share(x))), dy.map(|dy| times(dy, share(y)))])
        }
        Min | Max => {
            let [dx, dy] = [dx, dy].map(|own| own.unwrap_or_else(|| x.literal(0.0)));
            let takes_x = if function == Min { x.lt(y) } else { y.lt(x) };
            Some(x.eq(y).select((dx + dy) * 0.5, takes_x.select(dx, dy)))
        }
        FromParts => {
            Some(dx.unwrap_or_else(|| x.literal(0.0)).with(FromParts, dy.unwrap_or_else(|| x.literal(0.0))))
        }
    }
}

/// A tangent times a slope. The direction of a single parameter is often 1.
fn times<'t>(tangent: Term<'t>, slope: Term<'t>) -> Term<'t> {
    if tangent.is(Constant::One) { slope } else { tangent * slope }
}

fn square(x: Term<'_>) -> Term<'_> {
    x * x
}

pub(super) fn recip_or_zero(x: Term<'_>) -> Term<'_> {
    x.eq(0.0).select(0.0, x.recip())
}

/// The reflection and the recurrence move the argument to where the asymptotic series holds.
fn digamma(x: Term<'_>) -> Term<'_> {
    const SHIFT: u32 = 10;
    /// B₂ₖ / 2k for the Bernoulli numbers B, the last first.
    const SERIES: [f64; 7] =
        [1.0 / 12.0, -691.0 / 32760.0, 1.0 / 132.0, -1.0 / 240.0, 1.0 / 252.0, -1.0 / 120.0, 1.0 / 12.0];
    let is_reflected = x.lt(0.0);
    let positive = is_reflected.select(1.0 - x, x);
    let shifted = positive + f64::from(SHIFT);
    let inverse_square = square(shifted.recip());
    let series = SERIES.iter().fold(x.literal(0.0), |sum, &coefficient| (sum + coefficient) * inverse_square);
    let asymptotic = shifted.map(Ln) - 0.5 / shifted - series;
    let value = (0..SHIFT).rev().fold(asymptotic, |value, k| value - (positive + f64::from(k)).recip());
    let cotangent = ((x - x.map(Round)) * PI).map(Tan).recip();
    is_reflected.select(value - cotangent * PI, value)
}

//! Functions of each element.

use super::{Expr, IntoExpr};
use crate::Element;
use compiler::functions::Function;
use compiler::ops::{Constant, Operation};
use num_complex::Complex;

macro_rules! unary_functions {
    ($($(#[$meta:meta])* $name:ident: $function:ident -> $result:ty;)*) => {$(
        $(#[$meta])*
        #[track_caller]
        pub fn $name(self) -> Expr<$result> {
            self.unary(Function::$function)
        }
    )*};
}

/// Functions of each element. Outside its domain, a real function gives NaN, which is no failure. A complex
/// function gives its principal value.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let x = Matrix::from_slice(&Device::best()?, (1, 3), Layout::RowMajor, &[-4.0, 0.0, 9.0])?;
/// let roots = x.map(|x| x.abs().sqrt() * x.sign())?;
/// assert_eq!(roots.to_vec(Layout::RowMajor)?, [-2.0, 0.0, 3.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Element> Expr<T> {
    unary_functions! {
        /// The complex conjugate.
        conj: Conjugate -> T;
        /// The imaginary part.
        imag: ImaginaryPart -> T::Real;
        /// The magnitude.
        abs: Abs -> T::Real;
        /// The angle in the complex plane, from −π to π.
        arg: Phase -> T::Real;
        /// The number over its magnitude, or 0 for 0.
        sign: Sign -> T;
        /// The square root.
        sqrt: Sqrt -> T;
        /// The cube root, which is negative for a negative real number.
        cbrt: Cbrt -> T;
        /// e to this power.
        exp: Exp -> T;
        /// `exp` minus 1, with all its digits near 0.
        exp_m1: ExpM1 -> T;
        /// The natural logarithm.
        ln: Ln -> T;
        /// `ln` of 1 plus the number, with all its digits near 0.
        ln_1p: Ln1p -> T;
        /// The logarithm to base 2.
        log2: Log2 -> T;
        /// The logarithm to base 10.
        log10: Log10 -> T;
        /// The sine, of radians.
        sin: Sin -> T;
        /// The cosine.
        cos: Cos -> T;
        /// The tangent.
        tan: Tan -> T;
        /// The inverse sine.
        asin: Asin -> T;
        /// The inverse cosine.
        acos: Acos -> T;
        /// The inverse tangent.
        atan: Atan -> T;
        /// The hyperbolic sine.
        sinh: Sinh -> T;
        /// The hyperbolic cosine.
        cosh: Cosh -> T;
        /// The hyperbolic tangent.
        tanh: Tanh -> T;
        /// The inverse hyperbolic sine.
        asinh: Asinh -> T;
        /// The inverse hyperbolic cosine.
        acosh: Acosh -> T;
        /// The inverse hyperbolic tangent.
        atanh: Atanh -> T;
        /// The error function. Complex numbers are a mistake.
        erf: Erf -> T;
        /// 1 minus `erf`, with all its digits for large arguments. Complex numbers are a mistake.
        erfc: Erfc -> T;
        /// The logarithm of the gamma function's magnitude. Complex numbers are a mistake.
        ln_gamma: LnGamma -> T;
        /// Each part rounded down.
        floor: Floor -> T;
        /// Each part rounded up.
        ceil: Ceil -> T;
        /// Each part rounded to the nearest whole number, with halves going away from 0.
        round: Round -> T;
        /// Each part rounded towards 0.
        trunc: Trunc -> T;
        /// Whether no part is NaN or infinite.
        is_finite: IsFinite -> bool;
        /// Whether a part is NaN.
        is_nan: IsNan -> bool;
    }

    /// The real part.
    #[track_caller]
    pub fn real(self) -> Expr<T::Real> {
        self.cast()
    }

    /// 1 over the number.
    #[track_caller]
    pub fn recip(self) -> Self {
        Self::constant(Constant::One, (1, 1).into()) / self
    }

    /// A whole power, by repeated squaring. Unlike other numbers, the exponent is a part of the kernel.
    #[track_caller]
    pub fn powi(self, exponent: i32) -> Self {
        let magnitude = exponent.unsigned_abs();
        match exponent {
            0.. => self.power(magnitude),
            -1 => self.recip(),
            // A complex product that overflows is NaN, and not infinite.
            _ if T::DTYPE.is_complex() => self.recip().power(magnitude),
            // The whole power may be out of range although its reciprocal is not.
            _ => self.power(magnitude / 2).recip() / self.power(magnitude - magnitude / 2),
        }
    }

    #[track_caller]
    fn power(self, exponent: u32) -> Self {
        let Some(leading_bit) = exponent.checked_ilog2() else {
            return Self::constant(Constant::One, self.known_shape());
        };
        let mut power = self;
        for bit in (0..leading_bit).rev() {
            power *= power;
            if exponent >> bit & 1 == 1 {
                power *= self;
            }
        }
        power
    }

    /// Any power.
    #[track_caller]
    pub fn powf(self, exponent: impl IntoExpr<T>) -> Self {
        self.binary(Function::Pow, exponent)
    }

    /// The angle of the point (`x`, `self`), from −π to π. Complex numbers are a mistake.
    #[track_caller]
    pub fn atan2(self, x: impl IntoExpr<T>) -> Self {
        self.binary(Function::Atan2, x)
    }

    /// The root of the sum of the two squared magnitudes, without overflow on the way.
    #[track_caller]
    pub fn hypot(self, other: impl IntoExpr<T>) -> Expr<T::Real> {
        self.abs().binary(Function::Hypot, other.into_expr().abs())
    }
}

impl<R: Element> Expr<Complex<R>>
where
    Complex<R>: Element,
{
    /// Complex numbers from their two parts.
    ///
    /// ```
    /// use cusafe::{Complex32, Device, Expr, Layout, Matrix};
    ///
    /// let angles = Matrix::<f32>::zeros(&Device::best()?, (1, 1))?;
    /// let turns = angles.map(|angle| Expr::from_parts(angle.cos(), angle.sin()))?;
    /// assert_eq!(turns.to_vec(Layout::RowMajor)?, [Complex32::ONE]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn from_parts(real: Expr<R>, imag: impl IntoExpr<R>) -> Self {
        Self::of(Operation::Map(Function::FromParts), &[real.handle, imag.into_expr().handle])
    }
}

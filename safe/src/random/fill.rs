//! The fills. Matrices are filled in column-major order.

use super::distribution::{Distribution, require};
use super::{EngineState, Generator, Indicator, Integer, vendor};
use crate::storage::{Array, Span};
use crate::types::error::AtCaller;
use crate::{Element, Error, Matrix, Result, Shape, Storage};
use std::ops::{Bound, RangeBounds};

const GREATEST_LAMBDA: f64 = 1e9;

impl Generator {
    /// Random bits. A 64-bit value is two words, the low one first, except in 64-bit Sobol.
    ///
    /// # Errors
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if `out` is on another device, and
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the fill would pass the end of the sequence.
    /// [`Unsupported`](crate::Error::Unsupported) if a cuRAND engine does not offer the fill, and
    /// [`Shape`](crate::Error::Shape) if its length is no multiple of a Sobol engine's dimensions.
    #[track_caller]
    pub fn fill_bits<T: Integer>(&mut self, out: &mut impl Storage<T>) -> Result<()> {
        self.fill(out, Distribution::Bits { bytes: size_of::<T>() })
    }

    /// Uniform in (0, 1], as in cuRAND: never 0, and sometimes exactly 1. The parts of a complex element are
    /// drawn separately.
    ///
    /// # Errors
    /// As for [`fill_bits`](Self::fill_bits).
    #[track_caller]
    pub fn fill_uniform<T: Element>(&mut self, out: &mut impl Storage<T>) -> Result<()> {
        self.fill_uniform_range(out, 0.0, 1.0)
    }

    /// Uniform in (`low`, `high`]. With cuRAND's engines, a value may round to just outside.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the range is empty or not finite. Otherwise as
    /// for [`fill_bits`](Self::fill_bits).
    #[track_caller]
    pub fn fill_uniform_range<T: Element>(
        &mut self,
        out: &mut impl Storage<T>,
        low: impl Into<f64>,
        high: impl Into<f64>,
    ) -> Result<()> {
        self.fill(out, Distribution::uniform(T::DTYPE, low.into(), high.into())?)
    }

    /// Normal. A complex value is circular around the real `mean`: each part has half the variance.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if a parameter is not finite or the deviation is
    /// negative. Otherwise as for [`fill_bits`](Self::fill_bits).
    #[track_caller]
    pub fn fill_normal<T: Element>(
        &mut self,
        out: &mut impl Storage<T>,
        mean: impl Into<f64>,
        std_dev: impl Into<f64>,
    ) -> Result<()> {
        self.fill(out, Distribution::normal(T::DTYPE, mean.into(), std_dev.into(), false)?)
    }

    /// New matrices, as [`fill_uniform`](Self::fill_uniform) would fill them.
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn uniform<T: Element>(&mut self, shape: impl Into<Shape>) -> Result<Matrix<T>> {
        self.new_matrix(shape.into(), Distribution::uniform(T::DTYPE, 0.0, 1.0)?)
    }

    /// New matrices, as [`fill_normal`](Self::fill_normal) would fill them.
    ///
    /// # Errors
    /// As for that method.
    ///
    /// ```
    /// use cusafe::{Axis, Device, Generator};
    ///
    /// let a = Generator::new(&Device::best()?, 1)?.normal::<f32>((1000, 4, 4), 10.0, 1.0)?;
    /// assert!((a.mean(Axis::All)?.get(0, 0, 0)? - 10.0).abs() < 0.05);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn normal<T: Element>(
        &mut self,
        shape: impl Into<Shape>,
        mean: impl Into<f64>,
        std_dev: impl Into<f64>,
    ) -> Result<Matrix<T>> {
        self.new_matrix(shape.into(), Distribution::normal(T::DTYPE, mean.into(), std_dev.into(), false)?)
    }

    /// The exponential of a normal with these parameters. The parts of a complex element are drawn
    /// separately.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if a parameter is not finite or the deviation is
    /// negative. Otherwise as for [`fill_bits`](Self::fill_bits).
    #[track_caller]
    pub fn fill_log_normal<T: Element>(
        &mut self,
        out: &mut impl Storage<T>,
        mean: impl Into<f64>,
        std_dev: impl Into<f64>,
    ) -> Result<()> {
        self.fill(out, Distribution::normal(T::DTYPE, mean.into(), std_dev.into(), true)?)
    }

    /// Exponential with mean 1 / `rate`. The parts of a complex element are drawn separately. Default engine
    /// only.
    ///
    /// A value is exactly 0 when its uniform is 1, which is about once in 2²⁵ draws of `f32`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the rate is not positive and finite. Otherwise
    /// as for [`fill_bits`](Self::fill_bits).
    #[track_caller]
    pub fn fill_exponential<T: Element>(
        &mut self,
        out: &mut impl Storage<T>,
        rate: impl Into<f64>,
    ) -> Result<()> {
        self.fill(out, Distribution::exponential(T::DTYPE, rate.into())?)
    }

    /// Whole numbers in `range`, each exactly as likely as the others. Default engine only.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the range is empty. Otherwise as for
    /// [`fill_bits`](Self::fill_bits).
    ///
    /// ```
    /// use cusafe::{Buffer, Device, Generator};
    ///
    /// let device = Device::best()?;
    /// let mut dice = Buffer::<u32>::zeros(&device, 100)?;
    /// Generator::new(&device, 1)?.fill_integers(&mut dice, 1..=6)?;
    /// assert!(dice.to_vec()?.iter().all(|die| (1..=6).contains(die)));
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn fill_integers<T: Integer>(
        &mut self,
        out: &mut impl Storage<T>,
        range: impl RangeBounds<T>,
    ) -> Result<()> {
        let inclusive = |bound: Bound<&T>, inwards: i128, unbounded| match bound {
            Bound::Included(&value) => value.into(),
            Bound::Excluded(&value) => value.into() + inwards,
            Bound::Unbounded => unbounded,
        };
        let (low, high) =
            (inclusive(range.start_bound(), 1, T::LEAST), inclusive(range.end_bound(), -1, T::GREATEST));
        if low > high {
            return Err(Error::argument("range", format!("{low}..{} is empty", high + 1)));
        }
        self.fill(out, Distribution::Integers { bytes: size_of::<T>(), low, count: (high - low + 1) as u128 })
    }

    /// One with probability `p`, which is rounded to a multiple of 2⁻³², and else zero. Default engine only.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the probability is not between 0 and 1.
    /// Otherwise as for [`fill_bits`](Self::fill_bits).
    #[track_caller]
    pub fn fill_bernoulli<T: Indicator>(
        &mut self,
        out: &mut impl Storage<T>,
        p: impl Into<f64>,
    ) -> Result<()> {
        let p = p.into();
        require((0.0..=1.0).contains(&p), "p", p, "from 0 to 1")?;
        self.fill(out, Distribution::Bernoulli { bytes: size_of::<T>(), p, one: T::BITS_OF_ONE })
    }

    /// Poisson with mean `lambda`, from 0 to 10⁹, or to 400,000 for cuRAND's engines. A mean of 0 gives
    /// zeros. A `lambda` other than the last one waits for the device.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the mean is negative, not finite or above the
    /// limit. Otherwise as for [`fill_bits`](Self::fill_bits).
    #[track_caller]
    pub fn fill_poisson(&mut self, out: &mut impl Storage<u32>, lambda: impl Into<f64>) -> Result<()> {
        let lambda = lambda.into();
        require((0.0..=GREATEST_LAMBDA).contains(&lambda), "lambda", lambda, "from 0 to 1e9")?;
        self.fill(out, Distribution::Poisson { lambda })
    }

    #[track_caller]
    fn fill<T>(&mut self, out: &mut impl Storage<T>, distribution: Distribution) -> Result<()> {
        self.draw(out.span_mut(), distribution).at_caller()
    }

    #[track_caller]
    fn new_matrix<T: Element>(&mut self, shape: Shape, distribution: Distribution) -> Result<Matrix<T>> {
        let mut out = Array::scratch(self.device.place(), T::DTYPE, shape).at_caller()?;
        self.draw(&mut out.span, distribution).map(|()| Matrix::wrap(out)).at_caller()
    }

    pub(super) fn draw(&mut self, out: &mut Span, distribution: Distribution) -> Result<()> {
        self.device.expect_same(out.device())?;
        match &mut self.engine_state {
            EngineState::Philox(..) if out.bytes() == 0 => Ok(()),
            EngineState::Philox(state, tables) => distribution.draw(out, state, tables),
            EngineState::Vendor(curand) => vendor::draw(distribution, out, curand, self.engine),
        }
    }
}

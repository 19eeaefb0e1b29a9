//! One scalar for each lane. The loops over the lanes are plain, and the compiler turns them into SIMD
//! instructions once they are inlined into a function that is compiled for those.

use num_traits::Float;
use std::cell::Cell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

pub(in crate::backend::cpu) const LANES: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(in crate::backend::cpu) struct Lanes<T>(pub(in crate::backend::cpu) [T; LANES]);

/// A truth value for each lane, as 0 or 1.
pub(in crate::backend::cpu) type Mask = Lanes<u32>;

pub(in crate::backend::cpu) trait Real:
    Float + Default + bytemuck::Pod + Into<f64>
{
    /// The product or quotient of two numbers between this and its reciprocal is far from both ends of the
    /// range.
    const SAFE_MAX: f64;

    fn of(value: f64) -> Self;

    /// The power of two that brings a positive normal number to between 1 and 2.
    fn unit_scale(self) -> Self;
}

impl Real for f32 {
    const SAFE_MAX: f64 = (1u64 << 48) as f64;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn unit_scale(self) -> Self {
        Self::from_bits(0x7f00_0000u32.wrapping_sub(self.to_bits() & 0x7f80_0000))
    }
}

impl Real for f64 {
    const SAFE_MAX: f64 = f64::from_bits((1023 + 448) << 52);

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn unit_scale(self) -> Self {
        Self::from_bits((0x7feu64 << 52).wrapping_sub(self.to_bits() & (0x7ff << 52)))
    }
}

impl<T: Copy + Default> Lanes<T> {
    #[inline(always)]
    pub(in crate::backend::cpu) fn splat(value: T) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn from_fn(value: impl Fn(usize) -> T) -> Self {
        let mut lanes = [T::default(); LANES];
        #[allow(
            clippy::needless_range_loop,
            reason = "with an iterator, the last lanes are loaded one by one"
        )]
        for lane in 0..LANES {
            lanes[lane] = value(lane);
        }
        Self(lanes)
    }

    /// Reads one lane, without a copy of the others.
    #[inline(always)]
    pub(in crate::backend::cpu) fn lane_of(cell: &Cell<Self>, lane: usize) -> T {
        // SAFETY: a cell is not shared between threads, and nothing else runs while this reads it.
        unsafe { (*cell.as_ptr()).0[lane] }
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn map<U: Copy + Default>(self, function: impl Fn(T) -> U) -> Lanes<U> {
        Lanes::from_fn(
            #[inline(always)]
            |lane| function(self.0[lane]),
        )
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn zip<U: Copy + Default>(
        self,
        other: Self,
        function: impl Fn(T, T) -> U,
    ) -> Lanes<U> {
        Lanes::from_fn(
            #[inline(always)]
            |lane| function(self.0[lane], other.0[lane]),
        )
    }
}

impl<T: Copy + Default + PartialOrd> Lanes<T> {
    #[inline(always)]
    pub(in crate::backend::cpu) fn lt(self, other: Self) -> Mask {
        self.zip(other, |a, b| u32::from(a < b))
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn le(self, other: Self) -> Mask {
        self.zip(other, |a, b| u32::from(a <= b))
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn eq(self, other: Self) -> Mask {
        self.zip(other, |a, b| u32::from(a == b))
    }

    /// It passes over a NaN in `other`.
    #[inline(always)]
    pub(in crate::backend::cpu) fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if b > a { b } else { a })
    }
}

impl Mask {
    #[inline(always)]
    pub(in crate::backend::cpu) fn select<T: Copy + Default>(
        self,
        if_true: Lanes<T>,
        if_false: Lanes<T>,
    ) -> Lanes<T> {
        Lanes::from_fn(
            #[inline(always)]
            |lane| std::hint::select_unpredictable(self.0[lane] != 0, if_true.0[lane], if_false.0[lane]),
        )
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn any(self) -> bool {
        self.0.into_iter().fold(0, |any, own| any | own) != 0
    }
}

impl<R: Real> Lanes<R> {
    #[inline(always)]
    pub(in crate::backend::cpu) fn of(value: f64) -> Self {
        Self::splat(R::of(value))
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| self.0[lane].mul_add(factor.0[lane], addend.0[lane]),
        )
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn abs(self) -> Self {
        self.map(R::abs)
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn sqrt(self) -> Self {
        self.map(R::sqrt)
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn recip(self) -> Self {
        Self::of(1.0) / self
    }

    #[inline(always)]
    pub(in crate::backend::cpu) fn copysign(self, sign: Self) -> Self {
        self.zip(sign, R::copysign)
    }

    /// Whether a magnitude is far from both ends of the range. Zero and NaN are not.
    #[inline(always)]
    pub(in crate::backend::cpu) fn is_ordinary(self) -> Mask {
        Self::of(1.0 / R::SAFE_MAX).lt(self) & self.lt(Self::of(R::SAFE_MAX))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident,)*) => {$(
        impl<T: Copy + Default + $trait<Output = T>> $trait for Lanes<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, rhs: Self) -> Self {
                self.zip(rhs, T::$method)
            }
        }
    )*};
}

operators! {
    Add add,
    Sub sub,
    Mul mul,
    Div div,
    BitAnd bitand,
    BitOr bitor,
}

impl<R: Real> Neg for Lanes<R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.map(R::neg)
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self.map(|holds| holds ^ 1)
    }
}

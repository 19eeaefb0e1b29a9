//! Typed arguments for kernel launches and raw calls.

use super::Stream;
use crate::{Error, Result};
use bytemuck::Pod;
use cuda_sys::CUdeviceptr;
use num_complex::{Complex32, Complex64};
use std::ffi::c_void;

/// One argument of a kernel.
///
/// Numbers convert to it by value. References to buffers, matrices and their views convert to a
/// device pointer. [`Arg::plain`] passes a struct.
///
/// ```
/// use cusafe::cuda::Arg;
///
/// let corner = [1.0f32, 2.0, 3.0];
/// let arguments = [Arg::from(7u32), Arg::plain(&corner)];
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a>(Value<'a>);

#[derive(Clone, Copy, Debug)]
enum Value<'a> {
    Scalar {
        bits: u128,
        size: usize,
    },
    Plain(&'a [u8]),
    /// `home` is the memory's home stream, or `None` for host memory.
    Memory {
        address: CUdeviceptr,
        home: Option<&'a Stream>,
    },
}

impl<'a> Arg<'a> {
    /// Passes `value`'s bytes, for a parameter that is a struct.
    pub fn plain<T: Pod>(value: &'a T) -> Self {
        Self::bytes(bytemuck::bytes_of(value))
    }

    pub(crate) fn bytes(bytes: &'a [u8]) -> Self {
        Self(Value::Plain(bytes))
    }

    #[inline]
    pub(crate) fn memory(address: CUdeviceptr, home: Option<&'a Stream>) -> Self {
        Self(Value::Memory { address, home })
    }

    /// The leading `size` bytes of `bits`.
    #[inline]
    pub(crate) fn scalar(bits: u128, size: usize) -> Self {
        Self(Value::Scalar { bits, size })
    }

    /// The device pointer, or 0 for an argument that is not memory.
    pub(super) fn address(&self) -> CUdeviceptr {
        if let Value::Memory { address, .. } = self.0 { address } else { 0 }
    }

    /// Where the driver reads the parameter, and its size.
    #[inline]
    pub(super) fn parameter(&self) -> (*mut c_void, usize) {
        let (start, size): (*const c_void, _) = match &self.0 {
            Value::Scalar { bits, size } => (std::ptr::from_ref(bits).cast(), *size),
            Value::Plain(bytes) => (bytes.as_ptr().cast(), bytes.len()),
            Value::Memory { address, .. } => (std::ptr::from_ref(address).cast(), size_of::<CUdeviceptr>()),
        };
        (start.cast_mut(), size)
    }
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl From<$type> for Arg<'_> {
            #[inline]
            fn from(value: $type) -> Self {
                let mut bytes = [0; 16];
                bytes[..size_of::<$type>()].copy_from_slice(bytemuck::bytes_of(&value));
                Self::scalar(u128::from_ne_bytes(bytes), size_of::<$type>())
            }
        }
    )*};
}
scalars!(bool, u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, f32, f64, Complex32, Complex64);

/// `N` arguments: a tuple of up to 16 values that convert to [`Arg`], or an array of `Arg`.
///
/// ```
/// use cusafe::cuda::Args;
///
/// fn count<'a, const N: usize>(_: impl Args<'a, N>) -> usize {
///     N
/// }
/// assert_eq!(count((1u32, 2.0f32)), 2);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Args<'a, const N: usize>: sealed::Args<'a, N> {}

pub(super) mod sealed {
    pub(crate) trait Args<'a, const N: usize> {
        fn into_args(self) -> [super::Arg<'a>; N];
    }
}

impl<'a, const N: usize, A: sealed::Args<'a, N>> Args<'a, N> for A {}

impl<'a, const N: usize> sealed::Args<'a, N> for [Arg<'a>; N] {
    #[inline]
    fn into_args(self) -> Self {
        self
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        impl<'a, $($name: Into<Arg<'a>>),*> sealed::Args<'a, { <[&str]>::len(&[$(stringify!($name)),*]) }> for ($($name,)*) {
            #[inline]
            #[allow(non_snake_case)]
            fn into_args(self) -> [Arg<'a>; <[&str]>::len(&[$(stringify!($name)),*])] {
                let ($($name,)*) = self;
                [$($name.into()),*]
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);

/// Checks that all memory arguments are on `running`'s GPU, and returns their home streams.
#[inline]
#[track_caller]
pub(super) fn check_homes<'a, const N: usize>(
    running: &Stream,
    args: &[Arg<'a>; N],
) -> Result<[Option<&'a Stream>; N]> {
    let mut homes = [None; N];
    for (slot, arg) in homes.iter_mut().zip(args) {
        match arg.0 {
            Value::Memory { home: Some(home), .. } if home.context() == running.context() => {
                *slot = Some(home)
            }
            Value::Memory { home, .. } => {
                let found = home.map_or_else(|| "cpu".to_owned(), |home| home.context().to_string());
                return Err(Error::device_mismatch(running.context(), found));
            }
            _ => {}
        }
    }
    Ok(homes)
}

//! Typed memory on a device, and views of part of it.

use crate::cuda::{Arg, PinnedBuffer, Transfer};
use crate::storage::{Span, as_bytes_mut, within};
use crate::types::error::{AtCaller, checked_bytes};
use crate::{Device, Error, Refused, Result};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};

/// An array of plain data on a device, freed on drop.
///
/// ```
/// use cusafe::{Buffer, Device};
///
/// let mut words = Buffer::<u32>::zeros(&Device::best()?, 4)?;
/// words.view_mut(1..3)?.copy_from_slice(&[7, 8])?;
/// assert_eq!(words.to_vec()?, [0, 7, 8, 0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) span: Span,
    len: usize,
    element: PhantomData<T>,
}

/// Part of a [`Buffer`], for reading. It dereferences to one.
///
/// ```
/// use cusafe::{Buffer, Device};
///
/// let x = Buffer::from_slice(&Device::best()?, &[1, 2, 3])?;
/// assert_eq!(x.view(1..)?.to_vec()?, [2, 3]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Debug)]
pub struct View<'a, T> {
    part: Buffer<T>,
    borrow: PhantomData<&'a [T]>,
}

/// Part of a [`Buffer`], for writing. It dereferences to one for reading.
///
/// ```
/// use cusafe::{Buffer, Device};
///
/// let mut x = Buffer::from_slice(&Device::best()?, &[1, 2, 3])?;
/// x.view_mut(..1)?.copy_from_slice(&[9])?;
/// assert_eq!(x.to_vec()?, [9, 2, 3]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Debug)]
pub struct ViewMut<'a, T> {
    // Never lent out mutably: swapping it for another buffer would outlive the borrow.
    part: Buffer<T>,
    borrow: PhantomData<&'a mut [T]>,
}

/// Elements of type `T` that may be written: a [`Buffer`], a [`Matrix`](crate::Matrix), or a
/// mutable view of either.
///
/// ```
/// use cusafe::{Buffer, Device, Generator, Matrix};
///
/// let device = Device::best()?;
/// let mut generator = Generator::new(&device, 42)?;
/// generator.fill_uniform(&mut Buffer::<f32>::zeros(&device, 8)?)?;
/// generator.fill_uniform(&mut Matrix::<f32>::zeros(&device, (2, 4))?)?;
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Storage<T>: sealed::Storage<T> {}

pub(crate) mod sealed {
    pub(crate) trait Storage<T> {
        fn span_mut(&mut self) -> &mut super::Span;
    }
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn from_span(span: Span, len: usize) -> Self {
        Self { span, len, element: PhantomData }
    }

    fn allocate(len: usize, allocate: impl FnOnce(usize) -> Result<Span>) -> Result<Self> {
        Ok(Self::from_span(allocate(checked_bytes(len, size_of::<T>())?)?, len))
    }

    /// `len` zeros.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        Self::allocate(len, |bytes| Span::zeros(device.place(), bytes)).at_caller()
    }

    /// `len` elements that are not cleared first.
    ///
    /// # Safety
    /// Each element is written before it is read.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub unsafe fn uninit(device: &Device, len: usize) -> Result<Self> {
        Self::allocate(len, |bytes| Span::scratch(device.place(), bytes)).at_caller()
    }

    /// A copy of `data`, which is finished when this returns.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn from_slice(device: &Device, data: &[T]) -> Result<Self> {
        Self::allocate(data.len(), |_| Span::from_bytes(device.place(), as_bytes(data))).at_caller()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device and stream that the buffer lives on.
    pub fn device(&self) -> &Device {
        self.span.device()
    }

    /// Waits for the work on the buffer, and copies it to the host.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if the host has no room for the copy.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.span.to_vec(self.len).at_caller()
    }

    /// Waits for the work on the buffer, and copies it to `data`, which has the same length.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the lengths differ.
    #[track_caller]
    pub fn copy_to_slice(&self, data: &mut [T]) -> Result<()> {
        self.expect_len(data.len())?;
        self.span.read(as_bytes_mut(data)).at_caller()
    }

    /// A copy on `device`, which may be this one.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self::from_span(self.span.to_place(device.place()).at_caller()?, self.len))
    }

    /// Starts a copy into `host`, which has the same length. The buffer must be on a GPU.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the lengths differ, and [`Unsupported`](crate::Error::Unsupported)
    /// on the CPU. The error hands the pinned buffer back.
    #[track_caller]
    pub fn download_async(&self, host: PinnedBuffer<T>) -> Result<Transfer<T>, Refused<PinnedBuffer<T>>> {
        // SAFETY: a download only reads the buffer.
        unsafe { self.start_transfer(host, false) }
    }

    /// The elements in `range`.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the range is out of bounds.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        // SAFETY: the view borrows `self`, and only reads.
        Ok(View { part: unsafe { self.part(range) }?, borrow: PhantomData })
    }

    /// # Safety
    /// As for [`Span::alias`].
    #[track_caller]
    unsafe fn part(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = within(range, self.len)?;
        // SAFETY: as the caller promises.
        Ok(Self::from_span(
            unsafe { self.span.alias(range.start * size_of::<T>()..range.end * size_of::<T>()) },
            range.len(),
        ))
    }

    /// # Safety
    /// For an upload, the buffer is borrowed exclusively.
    #[track_caller]
    unsafe fn start_transfer(
        &self,
        host: PinnedBuffer<T>,
        upload: bool,
    ) -> Result<Transfer<T>, Refused<PinnedBuffer<T>>> {
        match self.expect_len(host.len()).and_then(|()| self.device().stream()) {
            // SAFETY: the lengths are equal, this is the buffer's home, and the caller allows the write.
            Ok(home) => unsafe { Transfer::start(home, self.span.address(), host, upload) },
            Err(error) => Err(Refused { error, value: host }),
        }
    }

    #[track_caller]
    fn expect_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            Ok(())
        } else {
            Err(Error::shape(format!("the buffer has {} elements, but the other side has {len}", self.len)))
        }
    }
}

impl<T: Pod> View<'_, T> {
    /// # Safety
    /// As for [`Span::alias`], while the view lives.
    pub(crate) unsafe fn over(span: &Span, len: usize) -> Self {
        // SAFETY: as the caller promises.
        Self { part: Buffer::from_span(unsafe { span.alias(0..usize::MAX) }, len), borrow: PhantomData }
    }

    /// # Safety
    /// The memory is borrowed exclusively while the result lives.
    pub(crate) unsafe fn writable<'a>(self) -> ViewMut<'a, T> {
        ViewMut { part: self.part, borrow: PhantomData }
    }
}

fn as_bytes<T: Pod>(data: &[T]) -> &[u8] {
    bytemuck::try_cast_slice(data).unwrap_or_default()
}

/// The methods that write, for a type whose `Buffer` is at `self$(.$field)?`.
macro_rules! writable {
    ($type:ty $(, $field:ident)?) => {
        impl<T: Pod> $type {
            /// Overwrites the elements with `data`, of the same length. The copy is finished on return.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the lengths differ.
            #[track_caller]
            pub fn copy_from_slice(&mut self, data: &[T]) -> Result<()> {
                self.expect_len(data.len())?;
                self$(.$field)?.span.write(as_bytes(data)).at_caller()
            }

            /// Overwrites the elements with `source`, of the same length and on any device.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the lengths differ.
            #[track_caller]
            pub fn copy_from(&mut self, source: &Buffer<T>) -> Result<()> {
                self.expect_len(source.len)?;
                self$(.$field)?.span.copy_from(&source.span).at_caller()
            }

            /// Starts a copy from `host`, which has the same length. The buffer must be on a GPU.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the lengths differ, and
            /// [`Unsupported`](crate::Error::Unsupported) on the CPU. The error hands the pinned buffer back.
            #[track_caller]
            pub fn upload_async(&mut self, host: PinnedBuffer<T>) -> Result<Transfer<T>, Refused<PinnedBuffer<T>>> {
                // SAFETY: the borrow is exclusive.
                unsafe { self.start_transfer(host, true) }
            }

            /// The elements in `range`, for writing.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the range is out of bounds.
            #[track_caller]
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
                // SAFETY: the view borrows `self` exclusively.
                Ok(ViewMut { part: unsafe { self.part(range) }?, borrow: PhantomData })
            }
        }

        impl<T: Pod> Storage<T> for $type {}

        impl<T> sealed::Storage<T> for $type {
            fn span_mut(&mut self) -> &mut Span {
                &mut self$(.$field)?.span
            }
        }
    };
}
writable!(Buffer<T>);
writable!(ViewMut<'_, T>, part);

/// Lets a view dereference to what it is a part of.
macro_rules! views_of {
    ($whole:ident: $($view:ident),*) => {$(
        impl<T> Deref for $view<'_, T> {
            type Target = $whole<T>;

            fn deref(&self) -> &$whole<T> {
                &self.part
            }
        }
    )*};
}
views_of!(Buffer: View, ViewMut);

/// Lets references be kernel arguments, given the path to their span.
macro_rules! kernel_arguments {
    ($path:tt: $($type:ty),*) => {$(kernel_arguments!(@one $path $type);)*};
    (@one [$($field:ident).*] $type:ty) => {
        impl<'a, T> From<$type> for Arg<'a> {
            #[inline]
            fn from(memory: $type) -> Self {
                memory$(.$field)*.as_arg()
            }
        }
    };
}
kernel_arguments!([span]: &'a Buffer<T>, &'a mut Buffer<T>);
kernel_arguments!([part.span]: &'a View<'_, T>, &'a ViewMut<'_, T>, &'a mut ViewMut<'_, T>);

pub(crate) use {kernel_arguments, views_of};

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} elements on {})", std::any::type_name::<T>(), self.len, self.span.device())
    }
}

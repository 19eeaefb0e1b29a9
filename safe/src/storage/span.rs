//! Untyped memory on the host or a GPU: what buffers, matrices and their views are made of.

use super::Place;
use crate::cuda::{Arg, Stream};
use crate::{Error, Result};
use bytemuck::Pod;
use std::any::Any;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

/// A range of one allocation. Only the holder of a `&mut Span` writes to its bytes.
pub(crate) struct Span {
    start: *mut u8,
    bytes: usize,
    owner: Arc<Owner<dyn Any + Send + Sync>>,
}

struct Owner<B: ?Sized> {
    place: Place,
    #[cfg_attr(not(feature = "dlpack"), expect(dead_code, reason = "it only keeps the memory alive"))]
    block: B,
}

// SAFETY: the span keeps its memory alive, and access to the bytes follows `&` and `&mut`.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    /// # Safety
    /// `block` alone owns `bytes` bytes at `start` on `place`. On the host they are initialised;
    /// on a GPU their home is the place's stream.
    pub(crate) unsafe fn new(
        place: &Place,
        start: *mut u8,
        bytes: usize,
        block: impl Any + Send + Sync,
    ) -> Self {
        Self { start, bytes, owner: Arc::new(Owner { place: place.clone(), block }) }
    }

    /// A second span over `range`, in bytes, which is cut to fit.
    ///
    /// # Safety
    /// While the result is in use, `self` stays borrowed: exclusively, if the result is written.
    pub(crate) unsafe fn alias(&self, range: Range<usize>) -> Self {
        let end = range.end.min(self.bytes);
        let start = range.start.min(end);
        Self { start: self.start.wrapping_add(start), bytes: end - start, owner: self.owner.clone() }
    }

    #[inline]
    pub(crate) fn place(&self) -> &Place {
        &self.owner.place
    }

    /// What keeps the memory alive, if that is a `B`.
    #[cfg(feature = "dlpack")]
    pub(crate) fn block<B: Any>(&self) -> Option<&B> {
        self.owner.block.downcast_ref()
    }

    /// Whether no other span shares its allocation.
    pub(crate) fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.owner) == 1
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.start as u64
    }

    pub(crate) fn as_mut_ptr(&mut self) -> *mut u8 {
        self.start
    }

    /// `None` on the host.
    #[inline]
    pub(crate) fn home(&self) -> Option<&Stream> {
        self.place().stream()
    }

    #[inline]
    pub(crate) fn as_arg(&self) -> Arg<'_> {
        Arg::memory(self.address(), self.home())
    }

    /// The elements, or none if they are on a GPU.
    pub(crate) fn host<T: Pod>(&self) -> &[T] {
        if self.bytes == 0 || self.home().is_some() {
            return &[];
        }
        // SAFETY: host memory is initialised, and nothing writes to it during a shared borrow.
        bytemuck::cast_slice(unsafe { std::slice::from_raw_parts(self.start, self.bytes) })
    }

    pub(crate) fn host_mut<T: Pod>(&mut self) -> &mut [T] {
        if self.bytes == 0 || self.home().is_some() {
            return &mut [];
        }
        // SAFETY: host memory is initialised, and the borrow is exclusive.
        bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) })
    }

    pub(crate) fn zeros(place: &Place, bytes: usize) -> Result<Self> {
        place.allocate(bytes, true)
    }

    /// Memory for a result that will be written in full.
    pub(crate) fn scratch(place: &Place, bytes: usize) -> Result<Self> {
        place.allocate(bytes, false)
    }

    pub(crate) fn from_bytes(place: &Place, data: &[u8]) -> Result<Self> {
        let mut span = Self::scratch(place, data.len())?;
        span.write(data).map(|()| span)
    }

    /// Sets every byte to zero.
    pub(crate) fn clear(&mut self) -> Result<()> {
        match self.home() {
            _ if self.bytes == 0 => {}
            // SAFETY: these are the span's own bytes, the borrow is exclusive, and the stream is their home.
            Some(home) => home.enqueue(&[], |scope| unsafe { scope.clear(self.address(), self.bytes) })?,
            None => self.host_mut().fill(0u8),
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, data: &[u8]) -> Result<()> {
        self.expect_bytes(data.len())?;
        match self.home() {
            _ if data.is_empty() => {}
            // SAFETY: the lengths are equal, and the borrow is exclusive.
            Some(home) => unsafe { home.upload(self.address(), data) }?,
            None => self.host_mut().copy_from_slice(data),
        }
        Ok(())
    }

    pub(crate) fn read(&self, data: &mut [u8]) -> Result<()> {
        self.expect_bytes(data.len())?;
        match self.home() {
            _ if data.is_empty() => {}
            // SAFETY: the lengths are equal.
            Some(home) => unsafe { home.download(self.address(), data.as_mut_ptr(), data.len()) }?,
            None => data.copy_from_slice(self.host()),
        }
        Ok(())
    }

    pub(crate) fn to_vec<T: Pod>(&self, len: usize) -> Result<Vec<T>> {
        let Some(home) = self.home().filter(|_| self.bytes > 0) else {
            let mut values = zeroed_vec(len)?;
            return self.read(as_bytes_mut(&mut values)).map(|()| values);
        };
        // Clearing the memory first would take a good part of the download's time.
        self.expect_bytes(len.saturating_mul(size_of::<T>()))?;
        let mut values = Vec::<T>::new();
        values.try_reserve_exact(len).map_err(|_| Error::host_is_full(self.bytes))?;
        // SAFETY: the vector has room for exactly these bytes, the download writes them all, and any bytes
        // are a `T`.
        unsafe {
            home.download(self.address(), values.as_mut_ptr().cast(), self.bytes)?;
            values.set_len(len);
        }
        Ok(values)
    }

    /// Copies from any place.
    pub(crate) fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.expect_bytes(source.bytes)?;
        match (self.home(), source.home()) {
            _ if self.bytes == 0 => Ok(()),
            // SAFETY: the lengths are equal, and the exclusive borrow makes the two disjoint.
            (Some(home), Some(from)) => unsafe {
                home.copy(self.address(), from, source.address(), self.bytes)
            },
            (_, None) => self.write(source.host()),
            (None, _) => source.read(self.host_mut()),
        }
    }

    pub(crate) fn to_place(&self, place: &Place) -> Result<Self> {
        let mut copy = Self::scratch(place, self.bytes)?;
        copy.copy_from(self).map(|()| copy)
    }

    pub(crate) fn expect_bytes(&self, bytes: usize) -> Result<()> {
        if bytes == self.bytes {
            Ok(())
        } else {
            Err(Error::shape(format!("cannot copy between {bytes} and {} bytes", self.bytes)))
        }
    }
}

/// A vector of zeros, which the allocator maps lazily if it is large. Running out of memory is an error, not
/// an abort.
pub(crate) fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = crate::types::error::checked_bytes(len, size_of::<T>())?;
    let mut values = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::host_is_full(bytes))?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(as_bytes_mut(&mut values));
    Ok(values)
}

/// The first touch of each small page is a fault, and those take longer than most operations on the memory
/// do.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(memory: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    if memory.len() >= 2 * HUGE_PAGE {
        let padding = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let len = (memory.len() - padding) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: these are whole pages of the slice, and this advice changes no byte. A kernel without huge
        // pages refuses it, which does no harm.
        unsafe { libc::madvise(memory[padding..].as_mut_ptr().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

pub(crate) fn as_bytes_mut<T: Pod>(values: &mut [T]) -> &mut [u8] {
    bytemuck::try_cast_slice_mut(values).unwrap_or_default()
}

/// `range` as indices within `len` items.
#[track_caller]
pub(crate) fn within(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::shape(format!("the range {start}..{end} is not within 0..{len}")));
    }
    Ok(start as usize..end as usize)
}

//! Batches of matrices: making them, reading them, and viewing part of a batch.

mod array;
mod display;
mod operand;

pub use operand::Operand;

use crate::buffer::{kernel_arguments, sealed, views_of};
use crate::cuda::Arg;
use crate::storage::Array;
use crate::storage::{Span, within};
use crate::types::error::AtCaller;
use crate::{Buffer, Device, Element, Error, Layout, Refused, Result, Shape, Storage, View, ViewMut};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};

/// A batch of matrices of one shape, on a device.
///
/// Operations work on each matrix of the batch, and a batch of one broadcasts against any other.
/// They run on the stream of `self`, and operands may come from any stream of the same device.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let device = Device::best()?;
/// let a = Matrix::from_slice(&device, (2, 2), Layout::RowMajor, &[2.0, 1.0, 0.0, 4.0])?;
/// let b = Matrix::from_slice(&device, (2, 2, 1), Layout::RowMajor, &[3.0, 4.0, 6.0, 8.0])?;
/// assert_eq!(a.solve(&b)?.to_vec(Layout::RowMajor)?, [1.0, 1.0, 2.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Matrix<T> {
    pub(crate) array: Array,
    element: PhantomData<T>,
}

/// Some matrices of a batch, for reading. It dereferences to a [`Matrix`].
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (3, 1, 1), Layout::RowMajor, &[1.0, 2.0, 3.0])?;
/// assert_eq!(a.view(1..)?.to_vec(Layout::RowMajor)?, [2.0, 3.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Debug)]
pub struct MatrixView<'a, T> {
    part: Matrix<T>,
    borrow: PhantomData<&'a [T]>,
}

/// Some matrices of a batch, for writing. It dereferences to a [`Matrix`] for reading.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let mut a = Matrix::from_slice(&Device::best()?, (3, 1, 1), Layout::RowMajor, &[1.0, 2.0, 3.0])?;
/// a.view_mut(1..)?.scale(10.0)?;
/// assert_eq!(a.to_vec(Layout::RowMajor)?, [1.0, 20.0, 30.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Debug)]
pub struct MatrixViewMut<'a, T> {
    // Never lent out mutably: swapping it for another matrix would outlive the borrow.
    pub(crate) part: Matrix<T>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T: Element> Matrix<T> {
    pub(crate) fn wrap(array: Array) -> Self {
        Self { array, element: PhantomData }
    }

    /// Matrices of zeros.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn zeros(device: &Device, shape: impl Into<Shape>) -> Result<Self> {
        Array::zeros(device.place(), T::DTYPE, shape.into()).map(Self::wrap).at_caller()
    }

    /// A copy of `data`, which is finished when this returns.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the data does not have the shape's number of elements.
    #[track_caller]
    pub fn from_slice(device: &Device, shape: impl Into<Shape>, layout: Layout, data: &[T]) -> Result<Self> {
        Array::from_bytes(device, T::DTYPE, shape.into(), layout, bytemuck::cast_slice(data))
            .map(Self::wrap)
            .at_caller()
    }

    /// Takes `buffer` as column-major matrices, without copying.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the buffer does not have the shape's number of elements. The error
    /// hands the buffer back.
    #[track_caller]
    pub fn from_buffer(buffer: Buffer<T>, shape: impl Into<Shape>) -> Result<Self, Refused<Buffer<T>>> {
        let shape = shape.into();
        match array::expect_len(shape, T::DTYPE, buffer.len()) {
            Ok(()) => Ok(Self::wrap(Array { span: buffer.span, dtype: T::DTYPE, shape })),
            Err(error) => Err(Refused { error, value: buffer }),
        }
    }

    /// The elements in column-major order, without copying.
    pub fn into_buffer(self) -> Buffer<T> {
        Buffer::from_span(self.array.span, self.array.shape.len())
    }

    /// The elements in column-major order, for reading.
    pub fn as_buffer(&self) -> View<'_, T> {
        // SAFETY: the view borrows `self`, and only reads.
        unsafe { View::over(&self.array.span, self.array.shape.len()) }
    }

    /// Waits for the work on the matrices, and copies them to the host.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for the copy.
    #[track_caller]
    pub fn to_vec(&self, layout: Layout) -> Result<Vec<T>> {
        self.array.to_vec(layout).at_caller()
    }

    /// A copy on `device`, which may be this one.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.array.to_device(device).map(Self::wrap).at_caller()
    }

    /// A copy on the same device and stream.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        self.to_device(self.device())
    }

    /// Waits for the work on the matrices, and reads one element of matrix `index`.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the index is out of bounds.
    ///
    /// ```
    /// use cusafe::{Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, 2.0, 3.0, 4.0])?;
    /// assert_eq!(a.get(0, 1, 0)?, 3.0);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn get(&self, index: usize, row: usize, col: usize) -> Result<T> {
        let shape = self.array.shape;
        if index >= shape.batch || row >= shape.rows || col >= shape.cols {
            return Err(Error::shape(format!(
                "row {row} and column {col} of matrix {index} are not within {shape}"
            )));
        }
        let (at, mut value) = ((index * shape.cols + col) * shape.rows + row, [T::zeroed()]);
        self.as_buffer().view(at..=at)?.copy_to_slice(&mut value).map(|()| value[0])
    }

    /// The same elements in column-major order, in another shape, without copying. `(rows, cols)` with the
    /// size of one matrix keeps the batch.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the number of elements differs.
    ///
    /// ```
    /// use cusafe::{Device, Matrix};
    ///
    /// let a = Matrix::<f32>::zeros(&Device::best()?, (10, 6, 1))?;
    /// assert_eq!(a.reshape((2, 3))?.shape(), (10, 2, 3));
    /// assert_eq!(a.into_shape((6, 10))?.shape(), (1, 6, 10));
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn reshape(&self, shape: impl Into<Shape>) -> Result<MatrixView<'_, T>> {
        let mut view = MatrixView::of(&self.array);
        view.part.array.shape = self.reshaped(shape.into())?;
        Ok(view)
    }

    /// [`reshape`](Self::reshape), for a result that owns the memory.
    ///
    /// # Errors
    /// As for [`reshape`](Self::reshape). The error hands the matrix back.
    #[track_caller]
    pub fn into_shape(self, shape: impl Into<Shape>) -> Result<Self, Refused<Self>> {
        match self.reshaped(shape.into()) {
            Ok(shape) => Ok(Self::wrap(Array { shape, ..self.array })),
            Err(error) => Err(Refused { error, value: self }),
        }
    }

    #[track_caller]
    fn reshaped(&self, wanted: Shape) -> Result<Shape> {
        let shape = self.array.shape.reshaped(wanted)?;
        array::expect_len(shape, T::DTYPE, self.array.shape.len()).map(|()| shape)
    }

    /// The device and stream that the matrices live on.
    pub fn device(&self) -> &Device {
        self.array.device()
    }

    /// `(batch, rows, cols)`.
    pub fn shape(&self) -> (usize, usize, usize) {
        (self.batch(), self.rows(), self.cols())
    }

    /// The number of matrices.
    pub fn batch(&self) -> usize {
        self.array.shape.batch
    }

    /// The rows of each matrix.
    pub fn rows(&self) -> usize {
        self.array.shape.rows
    }

    /// The columns of each matrix.
    pub fn cols(&self) -> usize {
        self.array.shape.cols
    }

    /// The matrices whose indices in the batch are in `range`.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the range is out of bounds.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<MatrixView<'_, T>> {
        // SAFETY: the view borrows `self`, and only reads.
        Ok(MatrixView { part: unsafe { self.part(range) }?, borrow: PhantomData })
    }

    /// # Safety
    /// As for [`Span::alias`].
    #[track_caller]
    unsafe fn part(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (range, bytes) = (within(range, self.batch())?, self.array.shape.size() * size_of::<T>());
        // SAFETY: as the caller promises.
        let span = unsafe { self.array.span.alias(range.start * bytes..range.end * bytes) };
        Ok(Self::wrap(Array {
            span,
            dtype: T::DTYPE,
            shape: Shape { batch: range.len(), ..self.array.shape },
        }))
    }
}

impl<'a, T: Element> MatrixView<'a, T> {
    pub(crate) fn of(array: &'a Array) -> Self {
        // SAFETY: the view borrows `array`, and only reads.
        let span = unsafe { array.span.alias(0..usize::MAX) };
        Self { part: Matrix::wrap(Array { span, ..*array }), borrow: PhantomData }
    }
}

impl<T: Element> Buffer<T> {
    /// The elements as column-major matrices, for reading.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the length is not the shape's number of elements.
    #[track_caller]
    pub fn as_matrix(&self, shape: impl Into<Shape>) -> Result<MatrixView<'_, T>> {
        let shape = shape.into();
        array::expect_len(shape, T::DTYPE, self.len())?;
        // SAFETY: the view borrows `self`, and only reads.
        let span = unsafe { self.span.alias(0..usize::MAX) };
        Ok(MatrixView { part: Matrix::wrap(Array { span, dtype: T::DTYPE, shape }), borrow: PhantomData })
    }
}

macro_rules! writable_buffer {
    ($type:ty) => {
        impl<T: Element> $type {
            /// The elements as column-major matrices, for writing.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the length is not the shape's number of elements.
            #[track_caller]
            pub fn as_matrix_mut(&mut self, shape: impl Into<Shape>) -> Result<MatrixViewMut<'_, T>> {
                Ok(MatrixViewMut { part: self.as_matrix(shape)?.part, borrow: PhantomData })
            }
        }
    };
}
writable_buffer!(Buffer<T>);
writable_buffer!(ViewMut<'_, T>);

macro_rules! writable {
    ($type:ty $(, $field:ident)?) => {
        impl<T: Element> $type {
            /// The matrices whose indices in the batch are in `range`, for writing.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if the range is out of bounds.
            #[track_caller]
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<MatrixViewMut<'_, T>> {
                // SAFETY: the view borrows `self` exclusively.
                Ok(MatrixViewMut { part: unsafe { self.part(range) }?, borrow: PhantomData })
            }

            /// The elements in column-major order, for writing.
            pub fn as_buffer_mut(&mut self) -> ViewMut<'_, T> {
                // SAFETY: the view borrows `self` exclusively.
                unsafe { self.as_buffer().writable() }
            }
        }

        impl<'a, T: Element> From<&'a mut $type> for MatrixViewMut<'a, T> {
            fn from(matrix: &'a mut $type) -> Self {
                Self { part: MatrixView::of(&matrix.array).part, borrow: PhantomData }
            }
        }

        impl<T: Element> Storage<T> for $type {}

        impl<T> sealed::Storage<T> for $type {
            fn span_mut(&mut self) -> &mut Span {
                &mut self$(.$field)?.array.span
            }
        }
    };
}
writable!(Matrix<T>);
writable!(MatrixViewMut<'_, T>, part);

views_of!(Matrix: MatrixView, MatrixViewMut);
kernel_arguments!([array.span]: &'a Matrix<T>, &'a mut Matrix<T>);
kernel_arguments!([part.array.span]: &'a MatrixView<'_, T>, &'a MatrixViewMut<'_, T>, &'a mut MatrixViewMut<'_, T>);

impl<T> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Matrix<{}>({} on {})", std::any::type_name::<T>(), self.array.shape, self.array.device())
    }
}

//! Copies to and from other crates' matrices on the host.

#![forbid(unsafe_code)]

use crate::storage::zeroed_vec;
use crate::types::error::AtCaller;
use crate::{Device, Element, Error, Layout, Matrix, Result, Shape};

/// What [`Matrix::from_host`] takes, with any strides: ndarray's arrays of two or three axes, the
/// first of three being the batch, and the matrices and views of nalgebra and faer.
///
/// ```
/// # #[cfg(feature = "nalgebra")] {
/// let a = cusafe::Matrix::from_host(&cusafe::Device::best()?, &nalgebra::Matrix2x3::<f64>::zeros())?;
/// assert_eq!(a.shape(), (1, 2, 3));
/// # }
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait ToMatrix<T>: sealed::ToMatrix<T> {}

/// What [`Matrix::to_host`] gives: ndarray's `Array2` and `Array3`, nalgebra's `DMatrix` and faer's `Mat`.
///
/// ```
/// # #[cfg(feature = "nalgebra")] {
/// let a = cusafe::Matrix::<f64>::identity(&cusafe::Device::best()?, (3, 3))?;
/// assert_eq!(a.to_host::<nalgebra::DMatrix<f64>>()?.trace(), 3.0);
/// # }
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait FromMatrix<T>: sealed::FromMatrix<T> {}

impl<T, H: sealed::ToMatrix<T> + ?Sized> ToMatrix<T> for H {}
impl<T, H: sealed::FromMatrix<T>> FromMatrix<T> for H {}

mod sealed {
    use super::*;

    pub(crate) trait ToMatrix<T> {
        fn upload(&self, device: &Device) -> Result<Matrix<T>>;
    }

    pub(crate) trait FromMatrix<T>: Sized {
        fn download(matrix: &Matrix<T>) -> Result<Self>;
    }
}

impl<T: Element> Matrix<T> {
    /// A copy of another crate's matrix.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    ///
    /// ```
    /// # #[cfg(feature = "ndarray")] {
    /// use cusafe::{Device, Matrix};
    /// use ndarray::{Array2, array};
    ///
    /// let a = Matrix::from_host(&Device::best()?, &array![[0.0, 2.0], [4.0, 1.0]])?;
    /// assert_eq!(a.inverse()?.to_host::<Array2<f64>>()?, array![[-0.125, 0.25], [0.5, 0.0]]);
    /// # }
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn from_host(device: &Device, source: &(impl ToMatrix<T> + ?Sized)) -> Result<Self> {
        source.upload(device).at_caller()
    }

    /// Waits for the work on the matrices, and copies them to another crate's type. All but
    /// `Array3` need a batch of one, which [`view`](Self::view) can give.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the host type holds one matrix and the batch is not one.
    #[track_caller]
    pub fn to_host<H: FromMatrix<T>>(&self) -> Result<H> {
        H::download(self).at_caller()
    }
}

fn gather<T: Element>(
    device: &Device,
    shape: Shape,
    layout: Layout,
    values: impl Iterator<Item = T>,
) -> Result<Matrix<T>> {
    let mut packed = zeroed_vec(shape.bytes(1)?)?;
    packed.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    Matrix::from_slice(device, shape, layout, &packed)
}

fn expect_single<T: Element>(matrix: &Matrix<T>) -> Result<&Matrix<T>> {
    match matrix.batch() {
        1 => Ok(matrix),
        batch => {
            Err(Error::shape(format!("a batch of {batch} is not one matrix; take one with `view(i..=i)`")))
        }
    }
}

#[cfg(feature = "ndarray")]
mod in_ndarray {
    use super::*;
    use ndarray::{Array2, Array3, ArrayBase, ArrayRef, Axis, Data, Ix2, Ix3};

    impl<T: Element> sealed::ToMatrix<T> for ArrayRef<T, Ix3> {
        fn upload(&self, device: &Device) -> Result<Matrix<T>> {
            match (self.view().permuted_axes([0, 2, 1]).to_slice(), self.as_slice()) {
                (Some(packed), _) => Matrix::from_slice(device, self.dim(), Layout::ColMajor, packed),
                (_, Some(packed)) => Matrix::from_slice(device, self.dim(), Layout::RowMajor, packed),
                _ => gather(device, self.dim().into(), Layout::RowMajor, self.iter().copied()),
            }
        }
    }

    impl<T: Element> sealed::ToMatrix<T> for ArrayRef<T, Ix2> {
        fn upload(&self, device: &Device) -> Result<Matrix<T>> {
            self.view().insert_axis(Axis(0)).upload(device)
        }
    }

    impl<T: Element, S: Data<Elem = T>, D> sealed::ToMatrix<T> for ArrayBase<S, D>
    where
        ArrayRef<T, D>: sealed::ToMatrix<T>,
    {
        fn upload(&self, device: &Device) -> Result<Matrix<T>> {
            (**self).upload(device)
        }
    }

    impl<T: Element> sealed::FromMatrix<T> for Array3<T> {
        fn download(matrix: &Matrix<T>) -> Result<Self> {
            Self::from_shape_vec(matrix.shape(), matrix.to_vec(Layout::RowMajor)?)
                .map_err(|error| Error::shape(error.to_string()))
        }
    }

    impl<T: Element> sealed::FromMatrix<T> for Array2<T> {
        fn download(matrix: &Matrix<T>) -> Result<Self> {
            Ok(Array3::download(expect_single(matrix)?)?.index_axis_move(Axis(0), 0))
        }
    }
}

#[cfg(feature = "nalgebra")]
mod in_nalgebra {
    use super::*;
    use nalgebra::{DMatrix, Dim, RawStorage};

    impl<T: Element, R: Dim, C: Dim, S: RawStorage<T, R, C>> sealed::ToMatrix<T>
        for nalgebra::Matrix<T, R, C, S>
    {
        fn upload(&self, device: &Device) -> Result<Matrix<T>> {
            gather(device, self.shape().into(), Layout::ColMajor, self.iter().copied())
        }
    }

    impl<T: Element> sealed::FromMatrix<T> for DMatrix<T> {
        fn download(matrix: &Matrix<T>) -> Result<Self> {
            Ok(Self::from_vec(matrix.rows(), matrix.cols(), expect_single(matrix)?.to_vec(Layout::ColMajor)?))
        }
    }
}

#[cfg(feature = "faer")]
mod in_faer {
    use super::*;
    use faer::{Mat, MatMut, MatRef};

    macro_rules! sources {
        ($($type:ty),*) => {$(
            impl<T: Element> sealed::ToMatrix<T> for $type {
                fn upload(&self, device: &Device) -> Result<Matrix<T>> {
                    let values = self.as_ref().col_iter().flat_map(|column| column.iter().copied());
                    gather(device, self.shape().into(), Layout::ColMajor, values)
                }
            }
        )*};
    }
    sources!(Mat<T>, MatRef<'_, T>, MatMut<'_, T>);

    impl<T: Element> sealed::FromMatrix<T> for Mat<T> {
        fn download(matrix: &Matrix<T>) -> Result<Self> {
            let (packed, rows) = (expect_single(matrix)?.to_vec(Layout::ColMajor)?, matrix.rows());
            Ok(Self::from_fn(rows, matrix.cols(), |row, col| packed[col * rows + row]))
        }
    }
}

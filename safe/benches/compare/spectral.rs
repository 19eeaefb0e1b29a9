//! Eigenvalues and singular values with their vectors, through the public API with the status checked, and
//! through cuSOLVER directly.

use crate::common::{Number, seeded};
use crate::raw::call;
use crate::table::{OURS, Row, Table, VALUES_ALONE};
use anyhow::{Result, bail};
use cusafe::cusolver_sys::*;
use cusafe::{Buffer, Complex64, Device, Layout, Matrix};
use rayon::prelude::*;
use std::cell::Cell;
use std::ptr::null_mut;

const BATCHED_ORDERS: [usize; 12] = [3, 4, 5, 8, 13, 16, 20, 32, 40, 64, 100, 128];
/// Optimisers and tight-binding codes have such batches.
const LARGE_BATCHES: [(usize, usize); 6] =
    [(400, 176), (256, 256), (40, 352), (160, 512), (60, 1024), (8, 2048)];
const SINGLE_ORDERS: [usize; 8] = [32, 64, 128, 256, 512, 1024, 2048, 4096];
/// The time of a large SVD depends on its spectrum.
const OTHER_SPECTRA_ORDERS: [usize; 2] = [512, 2048];
const TALL: [(usize, usize); 3] = [(1 << 20, 16), (1 << 20, 64), (1 << 17, 256)];
/// XsyevBatched refuses a batch of 2¹⁶.
const MOST_IN_A_CALL: usize = 1 << 15;

pub(crate) fn run<T: Number>(device: &Device, table: &mut Table) -> Result<()> {
    let batched = BATCHED_ORDERS.map(|n| (((1 << 24) / (n * n)).min(1 << 20), n, n));
    let large = LARGE_BATCHES.map(|(batch, n)| (batch, n, n));
    let squares = [&batched[..], &large, &SINGLE_ORDERS.map(|n| (1, n, n))].concat();
    // Compiling takes far longer than timing, so all cores do that first.
    squares.par_iter().with_max_len(1).filter(|shape| shape.1 <= 512).try_for_each(
        |&shape| -> Result<()> {
            let a = seeded::<T>(device, shape, 1)?;
            let (with_vectors, alone) =
                rayon::join(|| a.eigh().and(a.svd()), || a.eigvalsh().and(a.singular_values()));
            Ok(with_vectors.and(alone).map(drop)?)
        },
    )?;
    for shape @ (batch, rows, cols) in squares.into_iter().chain(TALL.map(|(rows, cols)| (1, rows, cols))) {
        let a = seeded::<T>(device, shape, 1)?;
        if rows == cols {
            let row = table.row(&format!("eigh with {rows} rows"), T::NAME, cols, batch);
            row.time(OURS, device, || Ok(a.eigh()?))?.time(VALUES_ALONE, device, || Ok(a.eigvalsh()?))?;
            let mut raw = Raw::new(&a)?;
            row.time("XsyevBatched", device, || raw.syev_batched(&a))?;
            if batch > 1 && rows <= 32 {
                row.time("syevjBatched", device, || raw.syevj_batched(&a))?;
            }
        }
        if large.contains(&shape) {
            continue;
        }
        let row = table.row(&format!("svd with {rows} rows"), T::NAME, cols, batch);
        row.time(OURS, device, || Ok(a.svd()?))?.time(VALUES_ALONE, device, || Ok(a.singular_values()?))?;
        // PyTorch calls gesvdjBatched for a batch, as far as that goes.
        if batch == 1 {
            time_polar_svd(row, &a)?;
        }
    }
    for n in OTHER_SPECTRA_ORDERS {
        let uncentred = seeded::<T>(device, (1, n, n), 1)?.map(|x| x + 1.0)?;
        for (name, a) in [("uncentred", uncentred), ("ill-conditioned", ill_conditioned::<T>(device, n)?)] {
            let row = table.row(&format!("{name} svd with {n} rows"), T::NAME, n, 1);
            time_polar_svd(row.time(OURS, device, || Ok(a.svd()?))?, &a)?;
        }
    }
    Ok(())
}

/// A matrix whose singular values fall geometrically from 1 to the root of the type's epsilon.
fn ill_conditioned<T: Number>(device: &Device, n: usize) -> Result<Matrix<T>> {
    let epsilon = if size_of::<T::Real>() == size_of::<f32>() { f32::EPSILON } else { f64::EPSILON as f32 };
    let values: Vec<_> = (0..n).map(|k| T::of(epsilon.sqrt().powf(k as f32 / (n - 1) as f32))).collect();
    let values = Matrix::from_diagonal(&Matrix::from_slice(device, (n, 1), Layout::ColMajor, &values)?)?;
    let unitary = |seed| -> Result<_> { Ok(seeded::<T>(device, (1, n, n), seed)?.qr()?.q()?) };
    Ok(unitary(1)?.matmul(&values)?.matmul(&unitary(2)?)?)
}

/// Xgesvdp gives the SVD of another matrix if this one is ill-conditioned for its precision. The fastest
/// right way is then the same routine in double precision. The conversions are not timed.
fn time_polar_svd<T: Number>(row: &mut Row, a: &Matrix<T>) -> Result<()> {
    fn time<U: Number>(row: &mut Row, who: &str, a: &Matrix<U>) -> Result<()> {
        let mut raw = Raw::new(a)?;
        row.time(who, a.device(), || raw.gesvdp(a)).map(drop)
    }
    match T::NAME {
        _ if Raw::new(a)?.gesvdp(a)? == 0.0 => time(row, "Xgesvdp", a),
        "f32" => time(row, "Xgesvdp in double", &a.cast::<f64>()?),
        "c32" => time(row, "Xgesvdp in double", &a.cast::<Complex64>()?),
        _ => bail!("Xgesvdp perturbs this matrix in double precision"),
    }
}

/// All memory for one of the routines. Each run copies the input first, as any caller must who keeps it.
struct Raw<T: Number> {
    copy: Matrix<T>,
    u: Matrix<T>,
    v: Matrix<T>,
    values: Matrix<T::Real>,
    info: Buffer<i32>,
    /// These two grow in the first run, which is not timed.
    workspace: Buffer<u8>,
    host_workspace: Vec<u8>,
}

/// The types of the elements and of the values.
fn data_types<T: Number>() -> (cudaDataType, cudaDataType) {
    match T::NAME {
        "f32" => (cudaDataType::CUDA_R_32F, cudaDataType::CUDA_R_32F),
        "f64" => (cudaDataType::CUDA_R_64F, cudaDataType::CUDA_R_64F),
        "c32" => (cudaDataType::CUDA_C_32F, cudaDataType::CUDA_R_32F),
        _ => (cudaDataType::CUDA_C_64F, cudaDataType::CUDA_R_64F),
    }
}

const VECTORS: cusolverEigMode_t = cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR;
const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

impl<T: Number> Raw<T> {
    fn new(a: &Matrix<T>) -> Result<Self> {
        let (device, (batch, _, cols)) = (a.device(), a.shape());
        Ok(Self {
            copy: a.try_clone()?,
            u: a.try_clone()?,
            v: Matrix::zeros(device, (batch, cols, cols))?,
            values: Matrix::zeros(device, (batch, cols, 1))?,
            info: Buffer::zeros(device, batch)?,
            workspace: Buffer::zeros(device, 0)?,
            host_workspace: Vec::new(),
        })
    }

    /// `routine` gets the addresses of A, U, V, the values, the info and both workspaces, and the sizes of
    /// those. It gives the sizes that it needs, and does its work only if it has them.
    fn run(
        &mut self,
        a: &Matrix<T>,
        routine: impl Fn(cusolverDnHandle_t, [u64; 7], [usize; 2]) -> cusafe::Result<[usize; 2]>,
    ) -> Result<()> {
        self.copy.copy_from(a)?;
        let (sizes, host) =
            ([self.workspace.len(), self.host_workspace.len()], self.host_workspace.as_mut_ptr() as u64);
        let operands =
            (&mut self.copy, &mut self.u, &mut self.v, &mut self.values, &mut self.info, &mut self.workspace);
        let needed = a.device().stream()?.with_raw(operands, |scope, [a, u, v, values, info, work]| {
            routine(scope.cusolver()?, [a, u, v, values, info, work, host], sizes)
        })?;
        if needed == sizes {
            return Ok(());
        }
        a.device().synchronize()?;
        (self.workspace, self.host_workspace) = (Buffer::zeros(a.device(), needed[0])?, vec![0; needed[1]]);
        self.run(a, routine)
    }

    fn syev_batched(&mut self, a: &Matrix<T>) -> Result<()> {
        let ((batch, order, _), (data, real)) = (a.shape(), data_types::<T>());
        let (n, most) = (order as i64, batch.min(MOST_IN_A_CALL));
        self.run(a, |handle, [a, _, _, w, info, work, host], sizes| {
            let [mut device_bytes, mut host_bytes] = [0; 2];
            // SAFETY: the buffers have these extents, and the workspaces the sizes that are asked for.
            unsafe {
                cusolverDnXsyevBatched_bufferSize(
                    handle,
                    null_mut(),
                    VECTORS,
                    LOWER,
                    n,
                    data,
                    a as _,
                    n,
                    real,
                    w as _,
                    data,
                    &mut device_bytes,
                    &mut host_bytes,
                    most as i64,
                )?;
                for first in (0..batch).step_by(most).filter(|_| sizes == [device_bytes, host_bytes]) {
                    let a = a + (first * order * order * size_of::<T>()) as u64;
                    let w = w + (first * order * size_of::<T::Real>()) as u64;
                    let count = most.min(batch - first) as i64;
                    cusolverDnXsyevBatched(
                        handle,
                        null_mut(),
                        VECTORS,
                        LOWER,
                        n,
                        data,
                        a as _,
                        n,
                        real,
                        w as _,
                        data,
                        work as _,
                        device_bytes,
                        host as _,
                        host_bytes,
                        info as _,
                        count,
                    )?;
                }
            }
            Ok([device_bytes, host_bytes])
        })
    }

    fn syevj_batched(&mut self, a: &Matrix<T>) -> Result<()> {
        let (batch, n) = (a.batch() as i32, a.rows() as i32);
        self.run(a, |handle, [a, _, _, w, info, work, _], sizes| {
            let (mut settings, mut len) = (null_mut(), 0);
            // SAFETY: the buffers have these extents, and the workspace the size that is asked for.
            unsafe {
                cusolverDnCreateSyevjInfo(&mut settings)?;
                call!([
                    cusolverDnSsyevjBatched_bufferSize,
                    cusolverDnDsyevjBatched_bufferSize,
                    cusolverDnCheevjBatched_bufferSize,
                    cusolverDnZheevjBatched_bufferSize
                ](
                    handle, VECTORS, LOWER, n, a as _, n, w as _, &mut len, settings, batch
                ));
                if sizes == [len as usize * size_of::<T>(), 0] {
                    call!([
                        cusolverDnSsyevjBatched,
                        cusolverDnDsyevjBatched,
                        cusolverDnCheevjBatched,
                        cusolverDnZheevjBatched
                    ](
                        handle, VECTORS, LOWER, n, a as _, n, w as _, work as _, len, info as _, settings,
                        batch
                    ));
                }
                cusolverDnDestroySyevjInfo(settings)?;
            }
            Ok([len as usize * size_of::<T>(), 0])
        })
    }

    /// Gives the size of the perturbation.
    fn gesvdp(&mut self, a: &Matrix<T>) -> Result<f64> {
        let perturbation = Cell::new(0.0);
        let (m, n, (data, real)) = (a.rows() as i64, a.cols() as i64, data_types::<T>());
        self.run(a, |handle, [a, u, v, s, info, work, host], sizes| {
            let ([mut device_bytes, mut host_bytes], is_thin) = ([0; 2], 1);
            // SAFETY: the buffers have these extents, and the workspaces the sizes that are asked for.
            unsafe {
                cusolverDnXgesvdp_bufferSize(
                    handle,
                    null_mut(),
                    VECTORS,
                    is_thin,
                    m,
                    n,
                    data,
                    a as _,
                    m,
                    real,
                    s as _,
                    data,
                    u as _,
                    m,
                    data,
                    v as _,
                    n,
                    data,
                    &mut device_bytes,
                    &mut host_bytes,
                )?;
                if sizes == [device_bytes, host_bytes] {
                    cusolverDnXgesvdp(
                        handle,
                        null_mut(),
                        VECTORS,
                        is_thin,
                        m,
                        n,
                        data,
                        a as _,
                        m,
                        real,
                        s as _,
                        data,
                        u as _,
                        m,
                        data,
                        v as _,
                        n,
                        data,
                        work as _,
                        device_bytes,
                        host as _,
                        host_bytes,
                        info as _,
                        perturbation.as_ptr(),
                    )?;
                }
            }
            Ok([device_bytes, host_bytes])
        })?;
        Ok(perturbation.get())
    }
}

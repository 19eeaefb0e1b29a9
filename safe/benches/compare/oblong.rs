//! QR and least squares, through the public API with the status checked, and through NVIDIA's libraries directly.

use crate::common::{Number, seeded};
use crate::raw::call;
use crate::table::{OURS, Table};
use anyhow::Result;
use cusafe::cusolver_sys::*;
use cusafe::{Buffer, Device, Matrix};

const BATCHED_ORDERS: [usize; 8] = [3, 4, 8, 11, 16, 32, 64, 128];
const SINGLE_ORDERS: [usize; 8] = [32, 64, 128, 256, 512, 1024, 2048, 4096];
const BATCHED_FITS: [(usize, usize); 4] = [(16, 4), (64, 4), (64, 16), (256, 16)];
const TALL: [(usize, usize); 3] = [(1 << 20, 16), (1 << 20, 64), (1 << 17, 256)];

pub(crate) fn run<T: Number>(device: &Device, table: &mut Table) -> Result<()> {
    let batched = |(rows, cols): (usize, usize)| (((1 << 24) / (rows * cols)).min(1 << 20), rows, cols);
    let tall = TALL.map(|(rows, cols)| (1, rows, cols));
    let squares = [BATCHED_ORDERS.map(|n| batched((n, n))), SINGLE_ORDERS.map(|n| (1, n, n))].concat();
    for shape @ (batch, rows, cols) in squares.into_iter().chain(tall) {
        let a = seeded::<T>(device, shape, 1)?;
        let row = table.row(&format!("qr with {rows} rows"), T::NAME, cols, batch);
        row.time(OURS, device, || Ok(a.qr()?))?;
        let mut raw = Raw::new(&a, 0)?;
        row.time("raw", device, || raw.run(&a, None))?;
    }
    for shape @ (batch, rows, cols) in BATCHED_FITS.map(batched).into_iter().chain(tall) {
        let (a, b) = (seeded::<T>(device, shape, 1)?, seeded::<T>(device, (batch, rows, 1), 2)?);
        let row = table.row(&format!("least squares with {rows} rows"), T::NAME, cols, batch);
        row.time(OURS, device, || Ok(a.least_squares(&b)?))?;
        if batch > 1 {
            let mut raw = Raw::new(&a, 1)?;
            row.time("raw", device, || raw.run(&a, Some(&b)))?;
        }
    }
    Ok(())
}

/// All memory for geqrf, geqrfBatched or gelsBatched.
struct Raw<T> {
    factors: Matrix<T>,
    /// The taus, or the right-hand sides.
    vectors: Matrix<T>,
    /// The addresses of the matrices of `factors`, and then those of `vectors`.
    lists: Buffer<u64>,
    info: Buffer<i32>,
    workspace: Buffer<T>,
}

impl<T: Number> Raw<T> {
    fn new(a: &Matrix<T>, sides: usize) -> Result<Self> {
        let (device, (batch, rows, cols)) = (a.device(), a.shape());
        let len = if sides > 0 { rows } else { cols };
        let (factors, vectors) = (a.try_clone()?, Matrix::zeros(device, (batch, len, 1))?);
        let mut room = 0;
        let addresses = device.stream()?.with_raw((&factors, &vectors), |scope, addresses @ [a, _]| {
            let (m, n) = (rows as i32, cols as i32);
            // SAFETY: the query reads no matrix.
            unsafe {
                call!([
                    cusolverDnSgeqrf_bufferSize,
                    cusolverDnDgeqrf_bufferSize,
                    cusolverDnCgeqrf_bufferSize,
                    cusolverDnZgeqrf_bufferSize
                ](scope.cusolver()?, m, n, a as _, m, &mut room));
            }
            Ok(addresses)
        })?;
        let list = |(first, size): (u64, usize)| {
            (0..batch).map(move |at| first + (at * size * size_of::<T>()) as u64)
        };
        let lists: Vec<_> = addresses.into_iter().zip([rows * cols, len]).flat_map(list).collect();
        let (info, workspace) = (Buffer::zeros(device, batch)?, Buffer::zeros(device, room as usize)?);
        Ok(Self { factors, vectors, lists: Buffer::from_slice(device, &lists)?, info, workspace })
    }

    /// The inputs are copied first, as any caller must who keeps them.
    fn run(&mut self, a: &Matrix<T>, b: Option<&Matrix<T>>) -> Result<()> {
        let [batch, m, n, room] =
            [a.batch(), a.rows(), a.cols(), self.workspace.len()].map(|count| count as i32);
        self.factors.copy_from(a)?;
        b.map_or(Ok(()), |b| self.vectors.copy_from(b))?;
        let operands =
            (&mut self.factors, &mut self.vectors, &self.lists, &mut self.info, &mut self.workspace);
        Ok(a.device().stream()?.with_raw(operands, |scope, [factors, taus, all_a, info, work]| {
            let (all_vectors, plain) = (all_a + 8 * batch as u64, cublasOperation_t::CUBLAS_OP_N);
            // SAFETY: `new` sized every buffer for these extents.
            unsafe {
                match (b, batch) {
                    (Some(_), _) => call!([
                        cublasSgelsBatched,
                        cublasDgelsBatched,
                        cublasCgelsBatched,
                        cublasZgelsBatched
                    ](
                        scope.cublas()?,
                        plain,
                        m,
                        n,
                        1,
                        all_a as _,
                        m,
                        all_vectors as _,
                        m,
                        &mut 0,
                        info as _,
                        batch
                    )),
                    (None, 1) => {
                        call!([cusolverDnSgeqrf, cusolverDnDgeqrf, cusolverDnCgeqrf, cusolverDnZgeqrf](
                            scope.cusolver()?,
                            m,
                            n,
                            factors as _,
                            m,
                            taus as _,
                            work as _,
                            room,
                            info as _
                        ))
                    }
                    (None, _) => {
                        call!([
                            cublasSgeqrfBatched,
                            cublasDgeqrfBatched,
                            cublasCgeqrfBatched,
                            cublasZgeqrfBatched
                        ](
                            scope.cublas()?, m, n, all_a as _, m, all_vectors as _, &mut 0, batch
                        ))
                    }
                }
            }
            Ok(())
        })?)
    }
}

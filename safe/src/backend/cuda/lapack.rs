//! Factorisations and solves in cuSOLVER, and in cuBLAS for batches. They record nothing but `info`.

use super::blas::{MOST_IN_A_CALL, data_type, each_system, is_batched, per_type};
use super::job::{Job, Slab, runs};
use crate::Result;
use crate::element::Kind;
use crate::span::zeroed_vec;
use cusolver_sys::*;
use std::ffi::c_void;

const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;
const PLAIN: cublasOperation_t = cublasOperation_t::CUBLAS_OP_N;

impl Job<'_> {
    /// Factors the square, finite `a`. `pivots` and `info` are `i32`, n and one for each matrix.
    pub(super) fn getrf(self, a: Slab<'_>, pivots: Slab<'_>, info: Slab<'_>) -> Result<()> {
        if is_batched(a, a) {
            if self.kind.is_complex() {
                return self.plain_lu(a, pivots, info);
            }
            let (handle, list, n) = (self.scope.cublas()?, self.pointers(a)?, a.shape.rows as i32);
            for run in runs(a.shape.batch, MOST_IN_A_CALL) {
                let [list, pivots, info] = [list.slab(), pivots, info].map(|slab| slab.part(run.clone()));
                let (pivots, info, count) = (pivots.pointer(), info.pointer(), run.len() as i32);
                // SAFETY: each part is for this run's matrices.
                unsafe {
                    match self.kind {
                        Kind::F32 => cublasSgetrfBatched(handle, n, list.pointer(), n, pivots, info, count),
                        _ => cublasDgetrfBatched(handle, n, list.pointer(), n, pivots, info, count),
                    }
                }?;
            }
            return self.convert_pivots(pivots, None, false);
        }
        let (handle, params, n, data) = (
            self.scope.cusolver()?,
            self.scope.cusolver_params()?,
            a.shape.rows as i64,
            data_type(self.kind),
        );
        let wide = self.workspace(pivots.shape, 8)?;
        self.with_buffers(
            a.shape.batch,
            // SAFETY: the out-pointers are valid.
            |device, host| unsafe {
                cusolverDnXgetrf_bufferSize(handle, params, n, n, data, a.pointer(), n, data, device, host)
            },
            |index, (device, device_bytes), (host, host_bytes)| {
                let [a, wide, info] = [a, wide.slab(), info].map(|slab| slab.at(index));
                // SAFETY: the extents are the slabs' own, and the buffers have the sizes asked for.
                unsafe {
                    cusolverDnXgetrf(
                        handle,
                        params,
                        n,
                        n,
                        data,
                        a.pointer(),
                        n,
                        wide.pointer(),
                        data,
                        device,
                        device_bytes,
                        host,
                        host_bytes,
                        info.pointer(),
                    )
                }
            },
        )?;
        self.convert_pivots(pivots, Some(wide.slab()), true)
    }

    /// Overwrites `x` with the solution for it, or if `inverts` for the identity. `lu` has the batch of `x`, or is one matrix.
    pub(super) fn getrs(self, x: Slab<'_>, lu: Slab<'_>, pivots: Slab<'_>, inverts: bool) -> Result<()> {
        if is_batched(lu, x) {
            return self.getrs_batched(x, lu, pivots, inverts);
        }
        if inverts {
            self.identity(x)?;
        }
        let (handle, params, n, data) = (
            self.scope.cusolver()?,
            self.scope.cusolver_params()?,
            lu.shape.rows as i64,
            data_type(self.kind),
        );
        let (wide, info) = (self.workspace(pivots.shape, 8)?, self.workspace((1, 1), 4)?);
        self.convert_pivots(pivots, Some(wide.slab()), false)?;
        each_system(x, lu, |index, x| {
            let (lu, wide, cols) = (lu.at(index), wide.slab().at(index), x.shape.cols as i64);
            // SAFETY: the extents are the slabs' own, and the pivots are within range.
            Ok(unsafe {
                cusolverDnXgetrs(
                    handle,
                    params,
                    PLAIN,
                    n,
                    cols,
                    data,
                    lu.pointer(),
                    n,
                    wide.pointer(),
                    data,
                    x.pointer(),
                    n,
                    info.slab().pointer(),
                )
            }?)
        })
    }

    fn getrs_batched(self, x: Slab<'_>, lu: Slab<'_>, pivots: Slab<'_>, inverts: bool) -> Result<()> {
        let (handle, n, cols) = (self.scope.cublas()?, lu.shape.rows as i32, x.shape.cols as i32);
        let (factors, solutions, info) =
            (self.pointers(lu)?, self.pointers(x)?, self.workspace((x.shape.batch, 1, 1), 4)?);
        runs(x.shape.batch, MOST_IN_A_CALL).try_for_each(|run| {
            let ([lu, pivots, x, info], count) = (
                [factors.slab(), pivots, solutions.slab(), info.slab()].map(|slab| slab.part(run.clone())),
                run.len() as i32,
            );
            // SAFETY: each part is for this run's matrices, and the pivots are within range. The
            // `info` of getrs is on the host, and that of getri on the device.
            Ok(unsafe {
                match inverts {
                    false => per_type!(
                        self.kind,
                        [cublasSgetrsBatched, cublasDgetrsBatched, cublasCgetrsBatched, cublasZgetrsBatched](
                            handle,
                            PLAIN,
                            n,
                            cols,
                            lu.pointer(),
                            n,
                            pivots.pointer(),
                            x.pointer(),
                            n,
                            &mut 0,
                            count
                        )
                    ),
                    true => per_type!(
                        self.kind,
                        [cublasSgetriBatched, cublasDgetriBatched, cublasCgetriBatched, cublasZgetriBatched](
                            handle,
                            n,
                            lu.pointer(),
                            n,
                            pivots.pointer(),
                            x.pointer(),
                            n,
                            info.pointer(),
                            count
                        )
                    ),
                }
            }?)
        })
    }

    /// Factors the lower triangle of the square, finite `a`, and may overwrite the rest.
    pub(super) fn potrf(self, a: Slab<'_>, info: Slab<'_>) -> Result<()> {
        let handle = self.scope.cusolver()?;
        if is_batched(a, a) {
            let (list, n) = (self.pointers(a)?, a.shape.rows as i32);
            return runs(a.shape.batch, MOST_IN_A_CALL).try_for_each(|run| {
                let [list, info] = [list.slab(), info].map(|slab| slab.part(run.clone()));
                // SAFETY: each part is for this run's matrices.
                Ok(unsafe {
                    per_type!(
                        self.kind,
                        [
                            cusolverDnSpotrfBatched,
                            cusolverDnDpotrfBatched,
                            cusolverDnCpotrfBatched,
                            cusolverDnZpotrfBatched
                        ](
                            handle, LOWER, n, list.pointer(), n, info.pointer(), run.len() as i32
                        )
                    )
                }?)
            });
        }
        let (params, n, data) = (self.scope.cusolver_params()?, a.shape.rows as i64, data_type(self.kind));
        self.with_buffers(
            a.shape.batch,
            // SAFETY: the out-pointers are valid.
            |device, host| unsafe {
                cusolverDnXpotrf_bufferSize(
                    handle,
                    params,
                    LOWER,
                    n,
                    data,
                    a.pointer(),
                    n,
                    data,
                    device,
                    host,
                )
            },
            // SAFETY: the extents are the slabs' own, and the buffers have the sizes asked for.
            |index, (device, device_bytes), (host, host_bytes)| unsafe {
                cusolverDnXpotrf(
                    handle,
                    params,
                    LOWER,
                    n,
                    data,
                    a.at(index).pointer(),
                    n,
                    data,
                    device,
                    device_bytes,
                    host,
                    host_bytes,
                    info.at(index).pointer(),
                )
            },
        )
    }

    /// Runs `call` for each of `batch` matrices, with the device and host buffers that `sizes` asks for.
    fn with_buffers(
        self,
        batch: usize,
        sizes: impl FnOnce(&mut usize, &mut usize) -> Result<(), Error>,
        mut call: impl FnMut(usize, (*mut c_void, usize), (*mut c_void, usize)) -> Result<(), Error>,
    ) -> Result<()> {
        let (mut device_bytes, mut host_bytes) = (0, 0);
        sizes(&mut device_bytes, &mut host_bytes)?;
        let (device, mut host) =
            (self.workspace((device_bytes, 1), 1)?, zeroed_vec::<u128>(host_bytes.div_ceil(16))?);
        for index in 0..batch {
            let outcome =
                call(index, (device.slab().pointer(), device_bytes), (host.as_mut_ptr().cast(), host_bytes));
            // The stream may use the host's buffer until it has caught up.
            if host_bytes > 0
                && let Err(error) = self.scope.running().synchronize()
            {
                std::mem::forget(host);
                return Err(error);
            }
            outcome?;
        }
        Ok(())
    }
}

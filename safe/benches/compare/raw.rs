//! The same jobs through NVIDIA's libraries directly, with all memory allocated beforehand.

use crate::common::Number;
use crate::problem::Problem;
use anyhow::Result;
use cusafe::cusolver_sys::*;
use cusafe::{Buffer, Matrix};

macro_rules! call {
    ([$s:ident, $d:ident, $c:ident, $z:ident] $arguments:tt) => {
        match T::NAME {
            "f32" => $s $arguments,
            "f64" => $d $arguments,
            "c32" => $c $arguments,
            _ => $z $arguments,
        }?
    };
}
pub(crate) use call;

pub(crate) struct Raw<'a, T> {
    a: &'a Matrix<T>,
    b: &'a Matrix<T>,
    factors: Matrix<T>,
    x: Matrix<T>,
    /// The addresses of the matrices of `a`, `factors` and `x`.
    lists: Buffer<u64>,
    /// The pivots, then `info`.
    integers: Buffer<i32>,
    workspace: Buffer<T>,
}

impl<'a, T: Number> Raw<'a, T> {
    pub(crate) fn new(Problem { a, b, .. }: &'a Problem<'_, T>) -> Result<Self> {
        let (device, (batch, n, _)) = (a.device(), a.shape());
        let (factors, x, mut elements) =
            (a.to_device(device)?, Matrix::zeros(device, (batch, n, b.cols()))?, [0; 2]);
        let addresses = device.stream()?.with_raw((a, &factors, &x), |scope, addresses| {
            let (handle, n, [lu, cholesky], null) = (scope.cusolver()?, n as i32, &mut elements, 0usize);
            // SAFETY: the queries read no matrix.
            unsafe {
                call!([
                    cusolverDnSgetrf_bufferSize,
                    cusolverDnDgetrf_bufferSize,
                    cusolverDnCgetrf_bufferSize,
                    cusolverDnZgetrf_bufferSize
                ](handle, n, n, null as _, n, lu));
                call!([
                    cusolverDnSpotrf_bufferSize,
                    cusolverDnDpotrf_bufferSize,
                    cusolverDnCpotrf_bufferSize,
                    cusolverDnZpotrf_bufferSize
                ](handle, LOWER, n, null as _, n, cholesky));
            }
            Ok(addresses)
        })?;
        let list = |(first, cols): (u64, usize)| {
            (0..batch).map(move |index| first + (index * n * cols * size_of::<T>()) as u64)
        };
        let lists = Buffer::from_slice(
            device,
            &addresses.into_iter().zip([n, n, b.cols()]).flat_map(list).collect::<Vec<_>>(),
        )?;
        let (integers, workspace) = (
            Buffer::zeros(device, batch * (n + 1))?,
            Buffer::zeros(device, elements[0].max(elements[1]) as usize)?,
        );
        Ok(Self { a, b, factors, x, lists, integers, workspace })
    }

    /// Inputs that the routines overwrite are copied first, as any caller must.
    pub(crate) fn run(&mut self, operation: &str) -> Result<()> {
        let (batch, n, cols, room) =
            (self.a.batch() as i32, self.a.rows() as i32, self.b.cols() as i32, self.workspace.len() as i32);
        if !["product", "matinv"].contains(&operation) {
            self.factors.copy_from(self.a)?;
        }
        if operation == "solve" || (operation == "inverse" && batch == 1) {
            self.x.copy_from(self.b)?;
        }
        let operands = (
            self.a,
            self.b,
            &mut self.factors,
            &mut self.x,
            &self.lists,
            &mut self.integers,
            &mut self.workspace,
        );
        Ok(self.a.device().stream()?.with_raw(operands, |scope, [a, b, lu, x, all_a, pivots, work]| {
            let (blas, solver, size) = (scope.cublas()?, scope.cusolver()?, i64::from(n) * i64::from(n));
            let (all_lu, all_x, info) =
                (all_a + 8 * batch as u64, all_a + 16 * batch as u64, pivots + 4 * (batch * n) as u64);
            let scales = [T::of(1.0), T::of(0.0)];
            let [one, zero] = scales.each_ref().map(std::ptr::from_ref);
            // SAFETY: `new` sized every buffer for these extents.
            unsafe {
                match (operation, batch) {
                    ("product", _) => call!([
                        cublasSgemmStridedBatched,
                        cublasDgemmStridedBatched,
                        cublasCgemmStridedBatched,
                        cublasZgemmStridedBatched
                    ](
                        blas, PLAIN, PLAIN, n, n, n, one as _, a as _, n, size, b as _, n, size, zero as _,
                        x as _, n, size, batch
                    )),
                    ("matinv", _) => call!([
                        cublasSmatinvBatched,
                        cublasDmatinvBatched,
                        cublasCmatinvBatched,
                        cublasZmatinvBatched
                    ](
                        blas, n, all_a as _, n, all_x as _, n, info as _, batch
                    )),
                    ("cholesky", 1) => {
                        call!([cusolverDnSpotrf, cusolverDnDpotrf, cusolverDnCpotrf, cusolverDnZpotrf](
                            solver, LOWER, n, lu as _, n, work as _, room, info as _
                        ))
                    }
                    ("cholesky", _) => {
                        call!([
                            cusolverDnSpotrfBatched,
                            cusolverDnDpotrfBatched,
                            cusolverDnCpotrfBatched,
                            cusolverDnZpotrfBatched
                        ](solver, LOWER, n, all_lu as _, n, info as _, batch))
                    }
                    (_, 1) => {
                        call!([cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf](
                            solver,
                            n,
                            n,
                            lu as _,
                            n,
                            work as _,
                            pivots as _,
                            info as _
                        ))
                    }
                    _ => call!([
                        cublasSgetrfBatched,
                        cublasDgetrfBatched,
                        cublasCgetrfBatched,
                        cublasZgetrfBatched
                    ](blas, n, all_lu as _, n, pivots as _, info as _, batch)),
                }
                match (operation, batch) {
                    ("inverse" | "solve", 1) => {
                        call!([cusolverDnSgetrs, cusolverDnDgetrs, cusolverDnCgetrs, cusolverDnZgetrs](
                            solver,
                            PLAIN,
                            n,
                            cols,
                            lu as _,
                            n,
                            pivots as _,
                            x as _,
                            n,
                            info as _
                        ))
                    }
                    ("inverse", _) => {
                        call!([
                            cublasSgetriBatched,
                            cublasDgetriBatched,
                            cublasCgetriBatched,
                            cublasZgetriBatched
                        ](
                            blas, n, all_lu as _, n, pivots as _, all_x as _, n, info as _, batch
                        ))
                    }
                    ("solve", _) => call!([
                        cublasSgetrsBatched,
                        cublasDgetrsBatched,
                        cublasCgetrsBatched,
                        cublasZgetrsBatched
                    ](
                        blas,
                        PLAIN,
                        n,
                        cols,
                        all_lu as _,
                        n,
                        pivots as _,
                        all_x as _,
                        n,
                        &mut 0,
                        batch
                    )),
                    _ => {}
                }
            }
            Ok(())
        })?)
    }
}

const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;
const PLAIN: cublasOperation_t = cublasOperation_t::CUBLAS_OP_N;

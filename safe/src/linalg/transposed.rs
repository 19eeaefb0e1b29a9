//! The operations that take a transpose by copying it first.

use crate::{Axis, Buffer, Element, LeastSquares, Lu, Matrix, Operand, Qr, Result, Status, Svd};

/// Defines methods that write the operand out and call the method of [`Matrix`] with the same name.
macro_rules! as_for_a_matrix {
    ($($name:ident$(<$life:lifetime>)?($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl<T: Element> Operand<'_, T> {$(
            #[doc = concat!("As [`Matrix::", stringify!($name), "`].\n\n# Errors\nAs for that method.")]
            #[track_caller]
            pub fn $name$(<$life>)?(self, $($argument: $type),*) -> Result<$result> {
                self.with_matrix(|matrix| matrix.$name($($argument),*))
            }
        )*}
    };
}

as_for_a_matrix! {
    inverse() -> Matrix<T>;
    inverse_each() -> (Matrix<T>, Status);
    solve<'b>(b: impl Into<Operand<'b, T>>) -> Matrix<T>;
    solve_each<'b>(b: impl Into<Operand<'b, T>>) -> (Matrix<T>, Status);
    lu() -> Lu<T>;
    lu_each() -> (Lu<T>, Status);
    qr() -> Qr<T>;
    qr_each() -> (Qr<T>, Status);
    least_squares<'b>(b: impl Into<Operand<'b, T>>) -> LeastSquares<T>;
    least_squares_each<'b>(b: impl Into<Operand<'b, T>>) -> (LeastSquares<T>, Status);
    least_squares_with_cutoff<'b>(b: impl Into<Operand<'b, T>>, cutoff: f64) -> LeastSquares<T>;
    least_squares_with_cutoff_each<'b>(b: impl Into<Operand<'b, T>>, cutoff: f64) -> (LeastSquares<T>, Status);
    svd() -> Svd<T>;
    svd_each() -> (Svd<T>, Status);
    singular_values() -> Matrix<T::Real>;
    singular_values_each() -> (Matrix<T::Real>, Status);
    pseudo_inverse() -> Matrix<T>;
    pseudo_inverse_each() -> (Matrix<T>, Status);
    pseudo_inverse_with_cutoff(cutoff: f64) -> Matrix<T>;
    pseudo_inverse_with_cutoff_each(cutoff: f64) -> (Matrix<T>, Status);
    rank() -> Vec<usize>;
    rank_each() -> (Buffer<u32>, Status);
    rank_with_cutoff(cutoff: f64) -> Vec<usize>;
    rank_with_cutoff_each(cutoff: f64) -> (Buffer<u32>, Status);
    nearest_orthogonal() -> Matrix<T>;
    nearest_orthogonal_each() -> (Matrix<T>, Status);
    gather(axis: Axis, indices: &Buffer<u32>) -> Matrix<T>;
    gather_or(axis: Axis, indices: &Buffer<u32>, missing: T) -> Matrix<T>;
    scaled(factor: T) -> Matrix<T>;
}

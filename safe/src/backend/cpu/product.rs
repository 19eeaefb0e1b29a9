//! Matrix products.

use super::batch::{Inputs, Part};
use super::scalar::Scalar;
use crate::backend::{Op, Side, code};
use crate::matrix::Array;
use crate::{Complex64, Result};
use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, MatMut, MatRef};

pub(super) fn product<T: Scalar>(
    c: &mut Array,
    alpha: Complex64,
    a: Side<'_>,
    b: Side<'_>,
    beta: Complex64,
) -> Result<()> {
    let (shape, lefts, rights) = (c.shape, Inputs::<T>::of(a.array), Inputs::<T>::of(b.array));
    let accumulate = if beta == Complex64::ZERO { Accum::Replace } else { Accum::Add };
    Part::new(shape.batch, c.span.host_mut::<T>()).spread(
        shape.size().saturating_mul(a.shape().cols),
        &|part, par| {
            part.each(|index, c, _| {
                if beta != Complex64::ZERO && beta != Complex64::ONE {
                    c.iter_mut().for_each(|value| *value *= T::narrow(beta));
                }
                let ((a, a_conj), (b, b_conj)) = (read(lefts.at(index), a), read(rights.at(index), b));
                let c = MatMut::from_column_major_slice_mut(c, shape.rows, shape.cols);
                matmul_with_conj(c, accumulate, a, a_conj, b, b_conj, T::narrow(alpha), par);
                code::OK
            });
            Ok(())
        },
    )
}

fn read<'a, T>(values: &'a [T], side: Side<'_>) -> (MatRef<'a, T>, Conj) {
    let stored = MatRef::from_column_major_slice(values, side.array.shape.rows, side.array.shape.cols);
    match side.op {
        Op::Plain => (stored, Conj::No),
        Op::Transposed => (stored.transpose(), Conj::No),
        Op::Adjoint => (stored.transpose(), Conj::Yes),
    }
}

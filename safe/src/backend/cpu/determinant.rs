//! Determinants from a factor's diagonal. The product has an unbounded exponent, so only the final
//! value can overflow.

use super::batch::Inputs;
use super::equilibrate::Shifts;
use super::range::Wide;
use super::scalar::Scalar;
use crate::backend::{Factor, Form, Notation};
use crate::storage::Array;
use crate::storage::Codes;
use crate::types::Code;
use crate::types::element::sealed::Element as _;
use crate::{Complex64, Element, Result};
use std::f64::consts::LN_2;

pub(super) fn determinant<T: Scalar>(
    value: &mut Array,
    mut notation: Notation<&mut Array>,
    factor: Factor<'_>,
    codes: &mut Codes,
) -> Result<()> {
    let codes = codes.span.host_mut::<u8>();
    let factor_codes = factor.codes.map(|codes| Code::from_bytes(codes.host())).transpose()?;
    for (index, value) in value.span.host_mut::<T>().iter_mut().enumerate() {
        let factor_code = factor_codes.map_or(Code::Ok, |codes| codes[index]);
        // The factors of a failed matrix are NaN, which the product passes on.
        let product = if factor_code == Code::Singular {
            Wide::new(0.0, 0)
        } else {
            codes[index] = factor_code as u8;
            diagonal_product::<T>(factor, index)
        };
        match &mut notation {
            Notation::Plain => *value = product.narrow(),
            Notation::Logarithmic(logarithms) => {
                let size = product.fraction.norm();
                let log = size.ln() + f64::from(product.exponent) * LN_2;
                logarithms.span.host_mut()[index] = <T as Element>::Real::narrow(log.into());
                *value = T::narrow(if size == 0.0 { Complex64::ZERO } else { product.fraction / size });
            }
        }
    }
    Ok(())
}

fn diagonal_product<T: Scalar>(factor: Factor<'_>, index: usize) -> Wide {
    let (batch, n) = (factor.array.shape.batch, factor.array.shape.rows);
    let diagonal = Inputs::<T>::of(factor.array).at(index).iter().step_by(n + 1);
    let product = diagonal.fold(Wide::new(1.0, 0), |product, &entry| product * Wide::new(entry, 0));
    match factor.form {
        Form::Lu { pivots, scaling } => {
            let pivots = Inputs::<i32>::new(pivots.host(), batch).at(index);
            let swaps = pivots.iter().zip(1..).filter(|&(&pivot, row)| pivot != row).count();
            let shifts =
                scaling.stored().and_then(|all| Shifts::if_any(Inputs::new(all.host(), batch).at(index)));
            let shift = shifts.map_or(0, |shifts| (0..n).map(|k| shifts.row(k) + shifts.col(k)).sum());
            product * Wide::new(if swaps % 2 == 0 { 1.0 } else { -1.0 }, -shift)
        }
        Form::Cholesky => product * product,
        Form::Triangular(..) => product,
    }
}

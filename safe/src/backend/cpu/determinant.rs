//! Determinants from a factor's diagonal. The product has an unbounded exponent, so only the final
//! value can overflow.

use super::batch::{Chunk, Inputs, PerMatrix, with_order};
use super::careful;
use super::eliminate::Elimination;
use super::range::Wide;
use super::scalar::{Scalar, all_finite};
use super::solve::Factors;
use crate::backend::{Determinand, Factor, Form, Notation};
use crate::storage::{Array, Codes};
use crate::types::Code;
use crate::types::element::sealed::Element as _;
use crate::{Complex64, Element, Result};
use faer::dyn_stack::StackReq;
use std::f64::consts::LN_2;

pub(super) fn determinant<T: Scalar>(
    value: &mut Array,
    notation: Notation<&mut Array>,
    of: Determinand<'_>,
    codes: &mut Codes,
) -> Result<()> {
    let (batch, n, a) = (value.shape.batch, of.array().shape.rows, Inputs::<T>::of(of.array()));
    let logarithms: &mut [<T as Element>::Real] = match notation {
        Notation::Plain => &mut [],
        Notation::Logarithmic(logarithms) => logarithms.span.host_mut(),
    };
    let chunk =
        Chunk::new(batch, value.span.host_mut::<T>()).with_codes(codes, PerMatrix::new(logarithms, batch));
    match of {
        Determinand::Matrices(_) => chunk.spread(n * n * n, &|chunk, par| {
            let elimination = &mut Elimination::<T>::new(n, par, StackReq::EMPTY)?;
            chunk.try_each_with_memory(|index, value, logarithm| {
                let a = a.at(index);
                let product = match with_order!(n, elimination.factor(a, n)).verdict() {
                    Code::Ruined | Code::NotFinite if all_finite(a) => Ok(careful::determinant(a, n)?),
                    verdict => after(verdict, || elimination.factors(n).determinant()),
                };
                Ok(store(product, value, logarithm))
            })
        }),
        Determinand::Factors(Factor { form, codes: verdicts, .. }) => {
            let verdicts = verdicts.map(|codes| Code::from_bytes(codes.host())).transpose()?;
            chunk.spread(16 * n, &|chunk, _| {
                chunk.try_each(|index, value, logarithm| {
                    let product = || match form {
                        Form::Lu { pivots } => {
                            Factors::lu(a.at(index), Inputs::new(pivots.host(), batch).at(index), None)
                                .determinant()
                        }
                        Form::Cholesky => diagonal_product(a.at(index), n) * diagonal_product(a.at(index), n),
                        Form::Triangular(..) => diagonal_product(a.at(index), n),
                    };
                    store(after(verdicts.map_or(Code::Ok, |all| all[index]), product), value, logarithm)
                });
                Ok(())
            })
        }
    }
}

/// The determinant of factors with this verdict, or the reason why they have none.
fn after(verdict: Code, product: impl FnOnce() -> Wide) -> Result<Wide, Code> {
    match verdict {
        Code::Ok | Code::Grown => Ok(product()),
        Code::Singular => Ok(Wide::new(0.0, 0)),
        failure => Err(failure),
    }
}

/// Stores the determinant in `value`. If `logarithm` is not empty, it gets log |det|, and `value` the sign.
fn store<T: Scalar>(
    product: Result<Wide, Code>,
    value: &mut [T],
    logarithm: &mut [<T as Element>::Real],
) -> Code {
    let outcome = product.err().unwrap_or(Code::Ok);
    let product = product.unwrap_or(Wide::new(f64::NAN, 0));
    if let [logarithm] = logarithm {
        let size = product.fraction.norm();
        *logarithm = <T as Element>::Real::narrow((size.ln() + f64::from(product.exponent) * LN_2).into());
        value[0] = T::narrow(if size == 0.0 { Complex64::ZERO } else { product.fraction / size });
    } else {
        value[0] = product.narrow();
    }
    outcome
}

fn diagonal_product<T: Scalar>(a: &[T], n: usize) -> Wide {
    a.iter().step_by(n + 1).fold(Wide::new(1.0, 0), |product, &entry| product * Wide::new(entry, 0))
}

impl<T: Scalar> Factors<'_, T> {
    /// The determinant of the unscaled matrix that has these LU factors.
    pub(super) fn determinant(self) -> Wide {
        let swaps = self.pivots.iter().zip(1..).filter(|&(&pivot, row)| pivot != row).count();
        let shift = self.shifts.map_or(0, |shifts| (0..self.n).map(|k| shifts.row(k) + shifts.col(k)).sum());
        diagonal_product(self.a, self.n) * Wide::new(if swaps % 2 == 0 { 1.0 } else { -1.0 }, -shift)
    }
}

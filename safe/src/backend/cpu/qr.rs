//! QR factors of a batch, and products with them.

use super::batch::{Chunk, Inputs, PerMatrix};
use super::householder::{self, Q};
use super::scalar::{Scalar, all_finite};
use crate::backend::{Application, Input, PhaseStep, Reflectors, RightHandSides, Tiling};
use crate::storage::{Array, Codes};
use crate::types::Code;
use crate::{Result, Shape};

pub(super) fn qr<T: Scalar>(factors: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<Reflectors> {
    let (shape @ Shape { batch, rows, cols }, a) = (factors.shape, Inputs::<T>::if_separate(a));
    let steps = rows.min(cols);
    let mut taus = factors.sibling((batch, steps, 1).into())?;
    let extra_outputs = PerMatrix::<T>::new(taus.span.host_mut(), batch);
    let chunk = Chunk::new(batch, factors.span.host_mut()).with_codes(codes, extra_outputs);
    chunk.spread(shape.size().saturating_mul(2 * steps), &|chunk, par| {
        chunk.try_each_with_memory(|index, factors, taus| {
            a.inspect(|a| factors.copy_from_slice(a.at(index)));
            householder::factor(factors, rows, taus, par)?;
            Ok(if all_finite(factors) { Code::Ok } else { Code::NotFinite })
        })
    })?;
    Ok(Reflectors { taus, tiling: Tiling::Flat })
}

pub(super) fn apply_q<T: Scalar>(
    out: &mut Array,
    source: Input<'_>,
    factors: &Array,
    reflectors: &Reflectors,
    application: Application,
) -> Result<()> {
    let (shape, source) = (out.shape, Inputs::<T>::if_separate(source));
    let (factors, taus) = (Inputs::<T>::of(factors), Inputs::<T>::of(&reflectors.taus));
    let cost = shape.size().saturating_mul(4 * reflectors.taus.shape.rows);
    Chunk::new(shape.batch, out.span.host_mut::<T>()).spread(cost, &|chunk, par| {
        (chunk.first..).zip(chunk.values.chunks_exact_mut(shape.size())).try_for_each(|(index, b)| {
            source.inspect(|source| b.copy_from_slice(source.at(index)));
            let q = Q { factors: factors.at(index), rows: shape.rows, taus: taus.at(index) };
            match application {
                Application::Plain => q.apply(b, par),
                Application::Adjoint => q.apply_adjoint(b, par),
                Application::Forming => q.apply_to_diagonal(b, par),
            }
        })
    })
}

pub(super) fn apply_phases<T: Scalar>(
    out: &mut Array,
    factors: &Array,
    step: PhaseStep<&Array>,
) -> Result<()> {
    let (shape, height) = (out.shape, factors.shape.rows);
    let (steps, factors) = (height.min(factors.shape.cols), Inputs::<T>::of(factors));
    let zero = T::of(0.0);
    Chunk::new(shape.batch, out.span.host_mut::<T>()).spread(shape.size(), &|chunk, _| {
        chunk.each(|index, out| {
            let factors = factors.at(index);
            for (col, column) in out.chunks_exact_mut(shape.rows).enumerate() {
                let top = match step {
                    PhaseStep::R => &factors[col * height..][..steps.min(col + 1)],
                    PhaseStep::BeforeQ(RightHandSides::Identity) => &[],
                    PhaseStep::BeforeQ(RightHandSides::Columns(b)) => {
                        &Inputs::<T>::of(b).at(index)[col * b.shape.rows..][..b.shape.rows]
                    }
                    PhaseStep::AfterAdjoint => continue,
                };
                column[..top.len()].copy_from_slice(top);
                column[top.len()..].fill(zero);
                if matches!(step, PhaseStep::BeforeQ(RightHandSides::Identity)) {
                    column[col] = T::of(1.0);
                }
            }
            // The diagonal is real here, so each phase is a sign, or NaN if the matrix failed.
            for row in 0..steps {
                let diagonal = factors[row * height + row].widen().re;
                let sign = match diagonal {
                    0.0.. => continue,
                    ..0.0 => T::of(-1.0),
                    _ => T::not_a_number(),
                };
                // Adding to zero leaves no negative zeros.
                out[row..].iter_mut().step_by(shape.rows).for_each(|value| *value = zero + *value * sign);
            }
        });
        Ok(())
    })
}

pub(super) fn fail_non_finite<T: Scalar>(x: &mut Array, codes: &mut Codes) -> Result<()> {
    let size = x.shape.size();
    for (matrix, code) in x.span.host_mut::<T>().chunks_exact_mut(size).zip(codes.span.host_mut::<u8>()) {
        if *code == Code::Ok as u8 && !all_finite(matrix) {
            *code = Code::NotFinite as u8;
        }
        if *code != Code::Ok as u8 {
            matrix.fill(T::not_a_number());
        }
    }
    Ok(())
}

//! Hands some matrices of a batch to the CPU, where a GPU has no good way for them.

use crate::Result;
use crate::storage::{Array, Codes};
use compiler::types::Factoring;

/// Whether this build has the CPU's backend.
pub(super) const HAS_HOST: bool = cfg!(feature = "cpu");

/// Writes the results and any failures of the matrices with these `indices`, whose codes are `Ok`. It waits
/// for the device. The operands and results are those of the factoring's type rule.
#[cfg(feature = "cpu")]
pub(super) fn factor(
    factoring: Factoring,
    indices: &[usize],
    operands: &[&Array],
    results: &mut [&mut Array],
    codes: &mut Codes,
) -> Result<()> {
    use crate::Shape;
    use crate::backend::expression::ordinary;
    use crate::storage::{Place, Span};

    if indices.is_empty() {
        return Ok(());
    }
    let one = |whole: &Array| Shape { batch: 1, ..whole.shape };
    let all = |whole: &Array| {
        Array::scratch(&Place::Host, whole.dtype, Shape { batch: indices.len(), ..whole.shape })
    };
    // An operand with a batch of one is shared.
    let elements = |whole: &Array, index: usize| {
        let start = index % whole.shape.batch * whole.shape.size();
        start..start + whole.shape.size()
    };
    let copy = |out: &mut Array, to: usize, source: &Array, from: usize| {
        // SAFETY: both arrays stay borrowed while the aliases live, and `out` exclusively.
        let (mut out, source) = unsafe {
            (out.alias(elements(out, to), one(out)), source.alias(elements(source, from), one(source)))
        };
        out.span.copy_from(&source.span)
    };

    let mut inputs = operands.iter().map(|operand| all(operand)).collect::<Result<Vec<_>>>()?;
    let mut outputs = results.iter().map(|result| all(result)).collect::<Result<Vec<_>>>()?;
    for (position, &index) in indices.iter().enumerate() {
        inputs
            .iter_mut()
            .zip(operands)
            .try_for_each(|(input, operand)| copy(input, position, operand, index))?;
    }
    let mut found = Codes::new(&Place::Host, indices.len())?;
    ordinary::factor(&Place::Host, factoring, &Vec::from_iter(&inputs), &mut outputs, &mut found)?;
    let mut of_batch = vec![0u8; codes.span.bytes()];
    for (position, &index) in indices.iter().enumerate() {
        results
            .iter_mut()
            .zip(&outputs)
            .try_for_each(|(result, output)| copy(result, index, output, position))?;
        of_batch[index] = found.span.host::<u8>()[position];
    }
    let place = operands[0].place();
    place.backend().keep_first_failures(codes, &Span::from_bytes(place, &of_batch)?, None)
}

#[cfg(not(feature = "cpu"))]
pub(super) fn factor(
    _: Factoring,
    indices: &[usize],
    _: &[&Array],
    _: &mut [&mut Array],
    _: &mut Codes,
) -> Result<()> {
    indices.first().map_or(Ok(()), |index| {
        Err(crate::Error::unsupported(format!(
            "cuSOLVER cannot take matrix {index}, and the feature `cpu` is off"
        )))
    })
}

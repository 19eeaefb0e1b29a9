//! Setting, counting and listing true values.

use crate::Result;
use crate::storage::Span;
use crate::types::Code;

pub(super) fn mark_failures(mask: &mut [u8], codes: &[u8]) {
    let repeats = if codes.len() == 1 { mask.len() } else { 1 };
    for (value, &code) in mask.iter_mut().zip(std::iter::repeat_n(codes, repeats).flatten()) {
        *value |= u8::from(code != Code::Ok as u8);
    }
}

pub(super) fn count(mask: &Span) -> usize {
    mask.host::<u8>().iter().filter(|&&value| value != 0).count()
}

pub(super) fn true_indices(mask: &Span) -> Result<Span> {
    let mut indices = Span::scratch(mask.place(), count(mask) * size_of::<u32>())?;
    let found = mask.host::<u8>().iter().enumerate().filter(|&(_, &value)| value != 0);
    for (slot, (index, _)) in indices.host_mut::<u32>().iter_mut().zip(found) {
        *slot = index as u32;
    }
    Ok(indices)
}

pub(super) fn keep_first_failures(first: &mut [u8], later: &[u8]) {
    let repeats = if later.len() == 1 { first.len() } else { 1 };
    for (code, &found) in first.iter_mut().zip(std::iter::repeat_n(later, repeats).flatten()) {
        *code = if *code == Code::Ok as u8 { found } else { *code };
    }
}

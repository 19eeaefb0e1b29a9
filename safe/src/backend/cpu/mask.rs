//! Setting, counting and listing true values.

use crate::Result;
use crate::storage::Span;
use crate::types::Code;

pub(super) fn mark_failures(mask: &mut [u8], codes: &[u8]) {
    let codes = broadcast(codes, mask.len());
    for (value, code) in mask.iter_mut().zip(codes) {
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

pub(super) fn keep_first_failures(first: &mut [u8], later: &[u8], running: &[u8]) {
    let (later, running) = (broadcast(later, first.len()), broadcast(running, first.len()));
    for ((code, found), is_running) in first.iter_mut().zip(later).zip(running) {
        *code = if *code == Code::Ok as u8 && is_running != 0 { found } else { *code };
    }
}

/// The bytes, or `len` copies of the only one.
fn broadcast(bytes: &[u8], len: usize) -> impl Iterator<Item = u8> {
    std::iter::repeat_n(bytes, if bytes.len() == 1 { len } else { 1 }).flatten().copied()
}

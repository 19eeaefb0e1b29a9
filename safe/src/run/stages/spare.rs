//! The memory that one step of a loop has finished with, which the next takes again.

use crate::storage::{Codes, Span};

#[derive(Default)]
pub(super) struct Spare {
    spans: Vec<Span>,
    codes: Vec<Codes>,
}

impl Spare {
    /// Memory that a reshape still shares is kept when that expires.
    pub(super) fn keep_span(&mut self, span: Span) {
        if span.is_unshared() {
            self.spans.push(span);
        }
    }

    pub(super) fn take_span(&mut self, bytes: usize) -> Option<Span> {
        self.spans.iter().rposition(|span| span.bytes() == bytes).map(|position| self.spans.remove(position))
    }

    pub(super) fn keep_codes(&mut self, codes: Codes) {
        self.codes.push(codes);
    }

    /// Their flag may be set, which nothing reads within a loop.
    pub(super) fn take_codes(&mut self, batch: usize) -> Option<Codes> {
        self.codes
            .iter()
            .position(|codes| codes.span.bytes() == batch)
            .map(|position| self.codes.remove(position))
    }
}

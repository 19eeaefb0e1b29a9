//! Where an operation records how each matrix of its batch went.

use super::{Place, Span};
use crate::Result;
use crate::cuda::FailureFlag;
use crate::types::Code;

/// One [`Code`](crate::types::Code) for each matrix of a result.
pub(crate) struct Codes {
    pub(crate) span: Span,
    /// On a GPU, any failure sets this flag, so that success needs no copy of the codes.
    pub(crate) failure_flag: Option<FailureFlag>,
}

impl Codes {
    pub(crate) fn new(place: &Place, batch: usize) -> Result<Self> {
        Self::holding(Span::scratch(place, batch)?)
    }

    pub(crate) fn holding(span: Span) -> Result<Self> {
        let failure_flag =
            span.place().stream().map(|stream| FailureFlag::new(stream.context())).transpose()?;
        Ok(Self { span, failure_flag })
    }

    /// Whether any matrix has failed, once the operation has ended.
    pub(crate) fn has_failure(&self) -> bool {
        match &self.failure_flag {
            Some(flag) => flag.is_set(),
            // Without an early exit, this loop is vectorised.
            None => self.span.host::<u8>().iter().fold(false, |any, &code| any | (code != Code::Ok as u8)),
        }
    }
}

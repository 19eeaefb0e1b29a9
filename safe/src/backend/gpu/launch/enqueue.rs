//! Starts an operation on a GPU's stream.

use super::loading::is_refusal;
use super::{Launcher, UNTYPED};
use crate::Result;
use crate::settings::Route;
use crate::storage::{Array, Gpu, Span};
use crate::types::DType;
use std::cell::Cell;

impl Gpu {
    /// Runs `work` on elements of `dtype`, after all earlier work on the operands. Any other memory that
    /// `work` touches must have this stream, or an operand's, as its home stream.
    ///
    /// If the card refuses one of our kernels, the work is done again on the vendor's route. That is not
    /// possible if `overwrites_input` is set and one of our kernels has been enqueued.
    pub(in crate::backend::gpu) fn enqueue<R, const N: usize>(
        &self,
        dtype: DType,
        operands: [Option<&Array>; N],
        overwrites_input: bool,
        work: impl Fn(Launcher<'_>) -> Result<R>,
    ) -> Result<R> {
        // The kernels would misread booleans or indices as wider numbers, and read past the end of the
        // buffer.
        if !dtype.is_number() {
            return Err(crate::Error::not_a_number_type(dtype));
        }
        let homes = operands.map(|operand| operand?.span.home());
        let has_launched = &Cell::new(false);
        self.stream.enqueue(&homes, |scope| {
            let launcher = Launcher { scope, dtype, route: self.route, has_launched };
            let is_input_intact = || !(overwrites_input && has_launched.get());
            match work(launcher) {
                Err(error) if self.route == Route::Auto && is_refusal(&error) && is_input_intact() => {
                    work(Launcher { route: Route::Vendor, ..launcher })
                }
                outcome => outcome,
            }
        })
    }

    /// Like `enqueue`, for the kernels of untyped files. Every route uses them, so there is no retry.
    pub(in crate::backend::gpu) fn enqueue_untyped<R, const N: usize>(
        &self,
        operands: [Option<&Span>; N],
        work: impl FnOnce(Launcher<'_>) -> Result<R>,
    ) -> Result<R> {
        let has_launched = &Cell::new(false);
        self.stream.enqueue(&operands.map(|operand| operand?.home()), |scope| {
            work(Launcher { scope, dtype: UNTYPED, route: self.route, has_launched })
        })
    }
}

//! What the backends give to run the stages of a formula: kernels for fused regions, and the ordinary
//! operations.

pub(crate) mod ordinary;

use crate::cuda::Source;
use crate::storage::{Array, Codes, Place, Span};
use crate::{Complex64, Result};
use compiler::ops::Constant;
use compiler::plan::StageKernel;
use std::any::Any;

pub(crate) type Program = compiler::plan::Program<dyn FusedKernel>;

/// The memory that a stage works on. The inputs and outputs are in the order of the region's, and have its
/// types.
pub(crate) struct StageOperands<'a> {
    pub(crate) inputs: &'a [&'a Array],
    /// An output is either apart from all inputs, or the same as one that the kernel can overwrite.
    pub(crate) outputs: &'a mut [Array],
    /// The number in each slot of the call.
    pub(crate) numbers: &'a [Complex64],
    /// There is a code for each problem if the region can fail.
    pub(crate) codes: Option<&'a mut Codes>,
    /// The memory that the kernel's [`Needs`] ask for.
    pub(crate) workspace: Option<&'a mut Span>,
    pub(crate) tickets: Option<&'a mut Span>,
}

/// The memory that a kernel needs beside its operands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub(crate) workspace_bytes: usize,
    /// Counters of type `u32`, which are zero before and after each launch.
    pub(crate) tickets: bool,
}

impl Needs {
    pub(crate) const TICKETS: usize = 1024;
}

/// Computes one region.
pub(crate) trait FusedKernel: StageKernel + Any + Send + Sync {
    fn run(&self, place: &Place, operands: StageOperands<'_>) -> Result<()>;

    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// What is compiled for it, if anything is.
    fn source(&self) -> Option<&Source> {
        None
    }
}

pub(crate) fn value_of(constant: Constant, numbers: &[Complex64]) -> Complex64 {
    match constant {
        Constant::Zero => Complex64::ZERO,
        Constant::One => Complex64::ONE,
        Constant::Literal(bits) => f64::from_bits(bits).into(),
        Constant::Number(slot) => numbers[slot as usize],
        Constant::Step(id) => numbers[id.step as usize],
    }
}

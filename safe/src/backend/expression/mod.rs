//! Expressions, as both backends see them.
//!
//! A call records a [`Graph`]. It is simplified, and cut into the stages of a [`Program`], which is kept for
//! the next call with the same graph. A stage is a [`Region`] of nodes that one [`FusedKernel`] computes, or
//! one node that goes to an ordinary operation.

mod accumulation;
mod cache;
mod function;
mod graph;
pub(crate) mod ordinary;
mod partition;
mod program;
mod region;
mod run;
mod simplify;

pub(crate) use cache::ProgramCache;
pub(crate) use function::Function;
pub(crate) use graph::{Constant, Factoring, Fold, Graph, Node, NodeId, Operation};
pub(crate) use program::Program;
pub(crate) use region::Region;
pub(crate) use run::{Call, Outcome};

use crate::storage::{Array, Codes, Place};
use crate::{Complex64, Result};
use std::fmt::Debug;

/// Whether a program may have kernels that are generated for it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fusion {
    Allowed,
    /// Only if the work repays compiling them.
    ForLargeWork,
    /// The card has refused one of them.
    Refused,
}

/// What a backend can fuse. Its answers depend on nothing but the graph and a description of the device.
pub(crate) trait Fuser {
    /// Whether a kernel may compute this node beside others. If not, the graph is cut there.
    fn fuses(&self, graph: &Graph, node: NodeId) -> bool;

    /// The kernel for `region`, or `None` if the region must be split.
    fn kernel(&mut self, graph: &Graph, region: &Region) -> Option<Box<dyn FusedKernel>>;
}

/// The memory that a stage works on. The inputs and outputs are in the order of the region's.
pub(crate) struct StageOperands<'a> {
    pub(crate) inputs: &'a [&'a Array],
    /// An output is either apart from all inputs, or the same as one that the kernel can overwrite.
    pub(crate) outputs: &'a mut [Array],
    /// The values of the graph's [`Constant::Number`]s.
    pub(crate) numbers: &'a [Complex64],
    /// There are codes if a node of the region can fail.
    pub(crate) codes: Option<&'a mut Codes>,
}

/// Computes one region. Its `Debug` form names the plan.
pub(crate) trait FusedKernel: Debug + Send + Sync {
    fn run(&self, place: &Place, graph: &Graph, region: &Region, operands: StageOperands<'_>) -> Result<()>;

    /// Whether an output may be written over this input, which has the same shape.
    fn can_overwrite(&self, input: NodeId) -> bool;

    /// The generated CUDA, if there is any.
    fn code(&self) -> Option<&GeneratedCode> {
        None
    }
}

/// The text of a generated kernel, and the same with its headers and options.
pub(crate) struct GeneratedCode {
    pub(crate) text: String,
    pub(crate) source: crate::cuda::Source,
}

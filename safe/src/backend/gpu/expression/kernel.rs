//! A generated kernel: its source, and its launch.

use super::gpu_of;
use super::parameters::Layout;
use crate::Result;
use crate::backend::expression::{FusedKernel, GeneratedCode, Graph, NodeId, Region, StageOperands};
use crate::backend::gpu::card::logged;
use crate::backend::gpu::launch::{runnable_source, source_of};
use crate::cuda::{Arg, Context, Function, LaunchShape};
use crate::storage::Place;
use crate::types::DType;
use std::collections::BTreeSet;
use std::fmt;

const FILE: &str = "fused.cu";

macro_rules! headers {
    ($($name:literal),*) => { &[$(($name, include_str!($name))),*] };
}

const HEADERS: &[(&str, &str)] = headers![
    "factor_in_memory.cuh",
    "factor_in_registers.cuh",
    "in_registers.cuh",
    "in_shared_memory.cuh",
    "problem.cuh",
    "qr_in_registers.cuh",
    "solve_in_double.cuh"
];

/// How the threads of a generated kernel share its work.
#[derive(Clone, Copy, Debug)]
#[expect(dead_code, reason = "the fields are for those who read a plan")]
pub(super) enum Plan {
    Elementwise { elements_per_thread: usize },
    InRegisters { lanes_per_problem: usize, registers: usize },
    InSharedMemory { threads_per_problem: usize, bytes_per_problem: usize },
}

pub(super) struct Generated {
    pub(super) plan: Plan,
    pub(super) code: GeneratedCode,
    pub(super) layout: Layout,
    pub(super) shape: LaunchShape,
    /// An estimate, with the loops unrolled.
    pub(super) instructions: usize,
    /// The inputs of which a thread may read one element while another thread writes an output there.
    pub(super) read_late: BTreeSet<NodeId>,
}

/// `dtype` is the element type of the kernel's factorings.
pub(super) fn code_of(text: String, dtype: DType) -> GeneratedCode {
    let own_header =
        |name: &str| HEADERS.iter().find(|header| header.0 == name).map(|header| header.1.to_owned());
    // Without contraction, an element has the same bits wherever it is computed, as `x == x.max_over(..)`
    // needs.
    let source = source_of(FILE, &text, dtype, own_header).option("--fmad=false");
    GeneratedCode { text, source }
}

pub(super) fn load(context: &Context, code: &GeneratedCode) -> Result<Function> {
    context
        .module_from(&code.source, || runnable_source(FILE, code.source.clone(), context))?
        .function("fused")
}

impl FusedKernel for Generated {
    fn run(&self, place: &Place, _: &Graph, _: &Region, operands: StageOperands<'_>) -> Result<()> {
        logged("expression", self.plan);
        let stream = &gpu_of(place)?.stream;
        let function = load(stream.context(), &self.code)?;
        let arguments = self.layout.encode(&operands);
        let stored = operands.inputs.iter().copied().chain(operands.outputs.iter());
        let homes: Vec<_> = stored.map(|values| values.span.home()).collect();
        // SAFETY: the kernel was generated for this struct, and for operands of the region's shapes, whose
        // ranges were checked when they were recorded. It writes only its outputs, and a code for each
        // matrix.
        stream.enqueue(&homes, |scope| unsafe {
            function.launch_in(scope, self.shape, [Arg::bytes(&arguments)])
        })
    }

    fn can_overwrite(&self, input: NodeId) -> bool {
        !self.read_late.contains(&input)
    }

    fn code(&self) -> Option<&GeneratedCode> {
        Some(&self.code)
    }
}

impl fmt::Debug for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.fmt(f)
    }
}

//! A generated kernel: its source, and its launch.

use super::parameters::Parameters;
use super::schedules::Lowered;
use crate::backend::expression::{FusedKernel, Needs, StageOperands};
use crate::backend::gpu::card::logged;
use crate::backend::gpu::launch::{runnable_source, source_of};
use crate::cuda::{Arg, Context, Function, LaunchShape, Source};
use crate::storage::{Gpu, Place};
use crate::types::DType;
use crate::{Error, Result};
use compiler::emit::{self, Cuda};
use compiler::kernel::Schedule;
use compiler::plan::StageKernel;
use compiler::types::Factoring;
use smallvec::SmallVec;
use std::fmt;
use std::sync::OnceLock;

const FILE: &str = "fused.cu";

macro_rules! headers {
    ($($name:literal),*) => { &[$(($name, include_str!($name))),*] };
}

const HEADERS: &[(&str, &str)] = headers![
    "batch_totals.cuh",
    "draws.cuh",
    "eig_in_registers.cuh",
    "factor_in_memory.cuh",
    "factor_in_registers.cuh",
    "factor_in_shared_memory.cuh",
    "in_registers.cuh",
    "in_shared_memory.cuh",
    "lu_in_registers.cuh",
    "problem.cuh",
    "qr_in_registers.cuh",
    "queue.cuh",
    "sliced_totals.cuh",
    "solve_in_double.cuh",
    "windows.cuh"
];

pub(super) struct Generated {
    schedule: Schedule,
    pub(super) text: String,
    /// An estimate, with the loops unrolled.
    pub(super) instructions: usize,
    /// The text with its headers, which a kernel that the planner discards never needs.
    source: OnceLock<Source>,
    dtype: DType,
    parameters: Parameters,
    shape: LaunchShape,
    needs: Needs,
    can_overwrite: Vec<bool>,
}

impl Generated {
    /// There is none if the kernel would have too many parameters.
    pub(super) fn new(&Lowered { ref kernel, launch, shape, dtype, workspace }: &Lowered) -> Option<Self> {
        let Cuda { preamble, body, coordinate_type } = emit::cuda(kernel, launch);
        let (parameters, declaration) = Parameters::of(kernel, coordinate_type, workspace)?;
        // A suspect needs its matrix again. Unless the compiler may use all registers, it keeps that matrix
        // in memory on the usual path too.
        let is_screened =
            kernel.factorings().any(|(own, _)| matches!(own, Factoring::Solve | Factoring::Inverse));
        let least_blocks = if is_screened && !matches!(kernel.schedule, Schedule::InSharedMemory { .. }) {
            ", 1"
        } else {
            ""
        };
        let bounds = format!("__launch_bounds__({}{least_blocks})", launch.threads);
        Some(Self {
            schedule: kernel.schedule,
            text: format!(
                "{preamble}\n{declaration}\nKERNEL void {bounds} fused(Arguments arguments) {{\n{body}}}\n"
            ),
            instructions: kernel.instructions,
            source: OnceLock::new(),
            dtype,
            parameters,
            shape,
            needs: Needs { workspace_bytes: workspace.bytes(), tickets: workspace.partial_bytes > 0 },
            can_overwrite: kernel.can_overwrite.clone(),
        })
    }

    fn full_source(&self) -> &Source {
        let own_header =
            |name: &str| HEADERS.iter().find(|header| header.0 == name).map(|header| header.1.to_owned());
        // Without contraction, an element has the same bits wherever it is computed, as `x == x.max_over(..)`
        // needs.
        self.source.get_or_init(|| source_of(FILE, &self.text, self.dtype, own_header).option("--fmad=false"))
    }
}

pub(in crate::backend::gpu) fn load(context: &Context, source: &Source) -> Result<Function> {
    context.module_from(source, || runnable_source(FILE, source.clone(), context))?.function("fused")
}

pub(super) fn gpu_of(place: &Place) -> Result<&Gpu> {
    place.gpu().ok_or_else(|| Error::unsupported("this plan needs a CUDA device, not the CPU"))
}

impl FusedKernel for Generated {
    fn run(&self, place: &Place, operands: StageOperands<'_>) -> Result<()> {
        logged("expression", self.schedule);
        let stream = &gpu_of(place)?.stream;
        let function = load(stream.context(), self.full_source())?;
        let arguments = self.parameters.encode(&operands);
        let stored = operands.inputs.iter().copied().chain(operands.outputs.iter());
        let homes: SmallVec<[_; 16]> = stored.map(|values| values.span.home()).collect();
        // SAFETY: the kernel was generated for this struct, and for operands of the region's shapes, whose
        // ranges were checked when they were recorded. It clamps each index that comes from data. It
        // writes only its outputs, the memory that it needs, and a code for each problem.
        stream.enqueue(&homes, |scope| unsafe {
            function.launch_in(scope, self.shape, [Arg::bytes(&arguments)])
        })
    }

    fn needs(&self) -> Needs {
        self.needs
    }

    fn source(&self) -> Option<&Source> {
        Some(self.full_source())
    }
}

impl StageKernel for Generated {
    fn can_overwrite(&self, input: usize) -> bool {
        self.can_overwrite[input]
    }

    fn listing(&self) -> Option<&str> {
        Some(&self.text)
    }
}

impl fmt::Debug for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schedule.fmt(f)
    }
}

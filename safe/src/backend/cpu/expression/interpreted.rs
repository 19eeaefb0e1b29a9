//! A kernel for the interpreter: how its work is cut into tiles, and spread over the cores.

use super::batch_totals;
use super::layout::Layout;
use super::machine::{Machine, Operands, Tile};
use super::memory::Memory;
use super::registers::Registers;
use crate::backend::cores::on_threads;
use crate::backend::cpu::lanes::LANES;
use crate::backend::expression::{FusedKernel, StageOperands};
use crate::storage::Place;
use crate::{Error, Result};
use compiler::kernel::{Kernel, LoopKind, Statement};
use compiler::plan::StageKernel;
use compiler::types::Axis;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// About the memory of one thread's registers. More lanes spread the cost of each statement, but leave the
/// caches.
const REGISTER_BYTES: usize = 512 << 10;
/// The same for the histories within a kernel, of which a step touches only a little.
const SCRATCH_BYTES: usize = 8 << 20;
/// Starting a statement takes about as long as this many frames of it do.
const LEAST_FRAMES: usize = 8;
const MOST_FRAMES: usize = 32;
/// A small batch with reductions over it is cut into this many tiles.
const SHARERS_OF_TOTAL: usize = 8;
/// A tile of this many lanes spreads the cost of each statement well enough.
const LONG_LINE: usize = 4 * LANES;
/// Waking a thread takes about as long as this many instructions, each for one lane.
const LEAST_WORK_FOR_THREAD: usize = 1 << 19;

pub(crate) struct Interpreted {
    kernel: Kernel,
    layout: Layout,
    /// The axis along which each tile lies, so that its positions are affine.
    axis: Axis,
    /// Roughly the instructions for one element or problem, which a loop makes unknown.
    work: Option<usize>,
}

impl Interpreted {
    pub(crate) fn new(mut kernel: Kernel) -> Self {
        // The axis with the shortest stride is best for memory, if it is long enough to fill the lanes.
        let axes = [Axis::Batch, Axis::Cols, Axis::Rows];
        let best = axes.into_iter().max_by_key(|axis| axis.extent(kernel.domain).min(LONG_LINE));
        let axis = best.filter(|_| reads_positions(&kernel)).unwrap_or(Axis::All);
        let is_long_loop = |statement: &Statement| {
            matches!(
                statement,
                Statement::Repeat { .. } | Statement::Loop { kind: LoopKind::Sequential { .. }, .. }
            )
        };
        let work = (!kernel.statements().any(is_long_loop)).then_some(kernel.instructions);
        Self { layout: Layout::of(&mut kernel), kernel, axis, work }
    }

    pub(super) fn goes_along_batch(&self) -> bool {
        self.axis == Axis::Batch
    }

    /// Tiles with neighbouring numbers are neighbours in memory.
    fn tile(&self, number: usize, lanes: usize) -> Tile {
        let (line, stride) = (self.axis.extent(self.kernel.domain), self.axis.stride(self.kernel.domain));
        let (inner, part) = (number % stride, number / stride);
        let (outer, start) = (part / line.div_ceil(lanes), part % line.div_ceil(lanes) * lanes);
        Tile { first: (outer * line + start) * stride + inner, len: lanes.min(line - start), axis: self.axis }
    }
}

/// Whether an elementwise kernel needs more of its position than the offset.
fn reads_positions(kernel: &Kernel) -> bool {
    let Some(Statement::EachElement { position, .. }) = kernel.body.last() else { return false };
    kernel.statements().any(|statement| match statement {
        Statement::Draw { counter, .. } => counter.registers().iter().any(|own| position.contains(own)),
        Statement::Compute { operands, .. } => operands.iter().any(|operand| position.contains(operand)),
        Statement::Read { offset, .. } => position.contains(offset),
        _ => false,
    })
}

impl FusedKernel for Interpreted {
    fn run(&self, place: &Place, operands: StageOperands<'_>) -> Result<()> {
        if place.gpu().is_some() {
            return Err(Error::unsupported("this plan needs the CPU, not a CUDA device"));
        }
        // SAFETY: the stage has its outputs and codes exclusively, and no two tiles write the same part of
        // them. Where an output is an input too, `can_overwrite` holds, so each tile reads only its own part
        // of that.
        let memory = |span| unsafe { Memory::new(span) };
        let inputs: SmallVec<[_; 8]> = operands.inputs.iter().map(|input| memory(&input.span)).collect();
        let outputs: SmallVec<[_; 8]> = operands.outputs.iter().map(|output| memory(&output.span)).collect();
        let codes = operands.codes.as_deref().map(|codes| memory(&codes.span));
        let operands = &Operands { inputs: &inputs, outputs: &outputs, codes, numbers: operands.numbers };

        let (len, line) = (self.kernel.domain.len(), self.axis.extent(self.kernel.domain));
        let worthwhile =
            self.work.map_or(len.div_ceil(LANES), |work| len.saturating_mul(work) / LEAST_WORK_FOR_THREAD);
        let threads = if worthwhile > 1 { worthwhile.min(rayon::current_num_threads()) } else { 1 };
        // The tiles decide the order of a sum's terms, which must not depend on the threads.
        let has_totals = batch_totals::contributions(&self.kernel).next().is_some();
        let sharers = if has_totals { SHARERS_OF_TOTAL } else { threads };
        let useful_frames = line.min(len.div_ceil(sharers)).div_ceil(LANES);
        let scratch_bytes = self.kernel.scratch_bytes * LANES;
        let register_bytes = self.layout.frame_bytes().saturating_sub(scratch_bytes).max(1);
        let roomy_frames = (REGISTER_BYTES / register_bytes).clamp(LEAST_FRAMES, MOST_FRAMES);
        let frames = roomy_frames.min(SCRATCH_BYTES / scratch_bytes.max(1)).clamp(1, useful_frames);
        let tiles = len / line * line.div_ceil(frames * LANES);

        let (together, next) = ((tiles / (16 * threads)).max(1), AtomicUsize::new(0));
        let totals = Mutex::new(vec![Vec::new(); if has_totals { tiles } else { 0 }]);
        on_threads(threads, &|| {
            let mut machine = Machine::new(Registers::new(&self.kernel, &self.layout, frames)?, operands);
            let firsts = std::iter::repeat_with(|| next.fetch_add(together, Relaxed))
                .take_while(|&first| first < tiles);
            let mut own_tiles = firsts.flat_map(|first| first..tiles.min(first + together));
            own_tiles.try_for_each(|number| {
                let of_tile = machine.run_tile(self.tile(number, frames * LANES))?;
                if has_totals {
                    totals.lock()[number] = of_tile;
                }
                Ok(())
            })
        })?;
        batch_totals::conclude(&self.kernel, &totals.into_inner(), &outputs);
        Ok(())
    }
}

impl StageKernel for Interpreted {
    fn can_overwrite(&self, input: usize) -> bool {
        self.kernel.can_overwrite[input]
    }

    fn listing(&self) -> Option<&str> {
        None
    }
}

impl fmt::Debug for Interpreted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Interpreted({:?})", self.kernel.schedule)
    }
}

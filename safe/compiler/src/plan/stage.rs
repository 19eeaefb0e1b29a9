//! A stage of a program, and what a backend says about the kernels that stages can have.

use super::region::Region;
use crate::ir::{Graph, Instruction, Value};
use crate::ops::Constant;
use crate::types::Op;
use std::fmt::Debug;

/// What a backend can fuse. Its answers depend on nothing but the graph and a description of the device.
pub trait Target<K: ?Sized> {
    /// Whether a kernel may compute this instruction beside others. If not, the graph is cut there. For a
    /// loop, each instruction of its body is asked about too.
    fn fuses(&self, graph: &Graph, instruction: Instruction) -> bool;

    /// The instructions, each for one problem or element, that take as long as one more stage does.
    fn launch_cost(&self) -> usize {
        1 << 24
    }

    /// The kernel for `region`. Without one, the region is split. A single instruction then goes to an
    /// ordinary operation, so one that is pointwise or needs lowering must have a kernel.
    fn kernel(&mut self, graph: &Graph, region: &Region) -> Option<Box<K>>;
}

/// What the planner needs to know of a backend's kernel. Its `Debug` form names its schedule.
pub trait StageKernel: Debug {
    /// Whether an output may be written over the region's input with this number, which has the same shape.
    fn can_overwrite(&self, input: usize) -> bool;

    /// Its generated code, if it has any.
    fn listing(&self) -> Option<&str>;
}

pub struct Stage<K: ?Sized> {
    pub region: Region,
    pub work: Work<K>,
    /// The stored values of its block that no later stage reads.
    pub expiring: Vec<Value>,
    /// One of those, over which the kernel may write its only output.
    pub spent_input: Option<Value>,
    /// The batch of its status, if it can fail.
    pub failing_batch: Option<usize>,
}

pub enum Work<K: ?Sized> {
    Kernel(Box<K>),
    /// The region is one instruction.
    Ordinary,
    Accumulation(Accumulation),
    /// The region is one loop, and these are the stages of its body.
    Loop(Vec<Stage<K>>, Obstacle),
}

/// Why a loop is not in one kernel.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    /// This instruction of the loop needs other problems than its own.
    AcrossProblems(Instruction),
    /// The target gives this one a stage of its own.
    Unfused(Instruction),
    /// No schedule has room for all of it.
    Size,
}

impl<K: ?Sized> Stage<K> {
    pub(super) fn new(graph: &Graph, region: Region, work: Work<K>) -> Self {
        let all = graph.with_bodies(&region.instructions);
        let failing = all.iter().filter(|&&at| graph.operation(at).can_fail()).map(|&at| graph.batch(at));
        // A shared matrix that fails in a loop fails only the problems that are still running.
        let running = all.iter().filter_map(|&at| graph.repeat(at)?.running());
        let batch =
            failing.max().map(|batch| running.map(|own| graph.shape(own).batch).fold(batch, usize::max));
        // A kernel writes a code for each of its problems.
        let failing_batch =
            if let Work::Kernel(_) = work { batch.map(|_| region.batch(graph)) } else { batch };
        Self { region, work, expiring: Vec::new(), spent_input: None, failing_batch }
    }
}

/// What is added to the stored value `base`, whose memory the sum takes over.
#[derive(Clone, Copy, Debug)]
pub struct Accumulation {
    pub base: Value,
    pub addend: Addend,
    /// 1 or −1.
    pub sign: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Addend {
    Product(Instruction, [Op; 2]),
    /// This number times the identity.
    Diagonal(Constant),
}

//! The stages of a whole graph.

use super::partition::Partition;
use super::stage::{Obstacle, Stage, StageKernel, Target, Work};
use crate::ir::{Graph, Value};
use crate::ops::Operation;
use std::fmt;

/// How to compute the outputs of one simplified graph on one kind of device.
pub struct Program<K: ?Sized> {
    pub graph: Graph,
    pub stages: Vec<Stage<K>>,
    /// For each value, the input that it is written straight over.
    pub overwritten: Vec<Option<usize>>,
}

impl<K: StageKernel + ?Sized> Program<K> {
    pub fn plan(graph: Graph, target: &mut dyn Target<K>) -> Self {
        let stages = Partition::new(&graph, target).stages(None);
        let mut overwritten = vec![None; graph.values().len()];
        for (index, &output) in graph.outputs.iter().enumerate().filter(|_| graph.overwrites_inputs) {
            overwritten[output.index()] = is_free_for(&graph, &stages, index, output).then_some(index);
        }
        Self { graph, stages, overwritten }
    }

    /// All stages in order, also those within loops.
    pub fn all_stages(&self) -> impl Iterator<Item = &Stage<K>> {
        let mut unread = Vec::from_iter(self.stages.iter().rev());
        std::iter::from_fn(move || {
            let stage = unread.pop()?;
            if let Work::Loop(body, _) = &stage.work {
                unread.extend(body.iter().rev());
            }
            Some(stage)
        })
    }

    pub fn kernels(&self) -> impl Iterator<Item = &K> {
        self.all_stages()
            .filter_map(|stage| if let Work::Kernel(kernel) = &stage.work { Some(&**kernel) } else { None })
    }

    fn reason(&self, obstacle: Obstacle) -> String {
        let name =
            |at| format!("{} ({})", self.graph.names([self.graph.result(at)]), self.graph.operation(at));
        match obstacle {
            Obstacle::AcrossProblems(at) => format!("{} reaches across the batch", name(at)),
            Obstacle::Unfused(at) => format!("{} does not suit a fused kernel at this size", name(at)),
            Obstacle::Size => "a step does not fit into one kernel".to_owned(),
        }
    }

    /// `prefix` is the number of the enclosing stage, with a full stop.
    fn write_stages(
        &self,
        f: &mut fmt::Formatter<'_>,
        stages: &[Stage<K>],
        prefix: &str,
        indent: usize,
    ) -> fmt::Result {
        for (number, Stage { region, work, .. }) in (1..).zip(stages) {
            write!(f, "{:indent$}stage {prefix}{number}: ", "")?;
            match work {
                Work::Kernel(kernel) => writeln!(f, "{kernel:?}")?,
                Work::Ordinary | Work::Accumulation(_) => writeln!(f, "Ordinary")?,
                Work::Loop(body, obstacle) => {
                    writeln!(f, "HostLoop, since {}", self.reason(*obstacle))?;
                    self.graph.write_with(f, region.instructions[0], indent + 4, |f, _, indent| {
                        self.write_stages(f, body, &format!("{prefix}{number}."), indent)
                    })?;
                    continue;
                }
            }
            region.instructions.iter().try_for_each(|&at| self.graph.write(f, at, indent + 4))?;
        }
        Ok(())
    }
}

/// Whether nothing reads input number `index` once the stage that computes `output` writes it.
fn is_free_for<K: StageKernel + ?Sized>(
    graph: &Graph,
    stages: &[Stage<K>],
    index: usize,
    output: Value,
) -> bool {
    let Some(writer) = stages.iter().position(|stage| stage.region.computes(graph, output)) else {
        return false;
    };
    // A loop that the host drives ends with its states in memory of their own.
    if let Work::Loop(..) = stages[writer].work {
        return false;
    }
    let is_target = |&value: &Value| matches!(*graph.source(value), Operation::Input(own, _) if own == index);
    let Some(input) = graph.values().find(is_target) else { return true };
    stages.iter().enumerate().all(|(reader, Stage { region, work, .. })| {
        match (region.input_index(input), work) {
            (None, _) => true,
            (Some(position), Work::Kernel(kernel)) => {
                reader < writer || (reader == writer && kernel.can_overwrite(position))
            }
            // A reshaped input is read through the reshape, by stages that are not looked at here.
            (Some(_), _) => {
                reader < writer && !matches!(graph.operation(region.instructions[0]), Operation::Reshape(_))
            }
        }
    })
}

/// The inputs, each stage with its instructions, the outputs, and then the generated kernels.
impl<K: StageKernel + ?Sized> fmt::Display for Program<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.graph.write_inputs(f)?;
        self.write_stages(f, &self.stages, "", 0)?;
        writeln!(f, "outputs: {}", self.graph.names(self.graph.outputs.iter().copied()))?;
        let listings = self.kernels().filter_map(K::listing);
        (1..)
            .zip(listings)
            .try_for_each(|(number, listing)| write!(f, "\n// Generated kernel {number}.\n{listing}"))
    }
}

//! The stages of an expression, and what each of them stores and frees.

use super::accumulation::{self, Accumulation};
use super::partition::partition;
use super::simplify::simplify;
use super::{FusedKernel, Fuser, GeneratedCode, Graph, NodeId, Operation, Region};
use std::fmt;
use std::sync::atomic::AtomicBool;

pub(crate) struct Stage {
    pub(super) region: Region,
    /// Without a kernel, the region is an accumulation, or one node for an ordinary operation.
    pub(super) kernel: Option<Box<dyn FusedKernel>>,
    pub(super) accumulation: Option<Accumulation>,
    /// The stored values that no later stage reads.
    pub(super) expiring: Vec<NodeId>,
}

/// How to compute the outputs of one graph on one kind of device.
pub(crate) struct Program {
    pub(super) graph: Graph,
    pub(super) stages: Vec<Stage>,
    /// For each node, the input that it is written straight over.
    pub(super) overwritten: Vec<Option<usize>>,
    /// Whether its kernels have been compiled once.
    pub(super) is_prepared: AtomicBool,
    /// Whether the card has refused one of the kernels.
    pub(super) is_refused: AtomicBool,
}

impl Program {
    pub(crate) fn plan(recorded: &Graph, fuser: &mut dyn Fuser) -> Self {
        let graph = simplify(recorded);
        let pieces = accumulation::find(&graph, partition(&graph, fuser));
        let mut stages: Vec<_> = pieces
            .into_iter()
            .map(|((region, kernel), accumulation)| Stage {
                region,
                kernel,
                accumulation,
                expiring: Vec::new(),
            })
            .collect();

        let mut last_readers = vec![None; graph.nodes.len()];
        for (index, stage) in stages.iter().enumerate() {
            stage.region.inputs.iter().for_each(|&input| last_readers[input] = Some(index));
        }
        for (node, &reader) in last_readers.iter().enumerate() {
            if let Some(reader) = reader.filter(|_| !graph.outputs.contains(&node)) {
                stages[reader].expiring.push(node);
            }
        }

        let mut overwritten = vec![None; graph.nodes.len()];
        for (index, &output) in graph.outputs.iter().enumerate().filter(|_| graph.overwrites_inputs) {
            overwritten[output] = is_free_for(&graph, &stages, index, output).then_some(index);
        }
        Self { graph, stages, overwritten, is_prepared: false.into(), is_refused: false.into() }
    }

    /// The generated kernels.
    pub(crate) fn code(&self) -> impl Iterator<Item = &GeneratedCode> {
        self.stages.iter().filter_map(|stage| stage.kernel.as_ref()?.code())
    }
}

/// Whether nothing reads input number `index` once the stage that computes `output` writes it.
fn is_free_for(graph: &Graph, stages: &[Stage], index: usize, output: NodeId) -> bool {
    let Some(writer) = stages.iter().position(|stage| stage.region.contains(output)) else { return false };
    let Some(input) = graph.nodes.iter().position(|node| node.operation == Operation::Input(index)) else {
        return true;
    };
    let mut readers =
        stages.iter().enumerate().filter(|(_, stage)| stage.region.input_index(input).is_some());
    readers.all(|(reader, stage)| match &stage.kernel {
        Some(kernel) => reader < writer || (reader == writer && kernel.can_overwrite(input)),
        // A reshaped input is read through the reshape, by stages that are not looked at here.
        None => reader < writer && graph[stage.region.nodes[0]].operation != Operation::Reshape,
    })
}

/// The inputs, each stage with its nodes, the outputs, and then the generated kernels.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = &self.graph;
        for id in (0..graph.nodes.len()).filter(|&id| matches!(graph[id].operation, Operation::Input(_))) {
            writeln!(f, "{}", graph.describe(id))?;
        }
        for (number, stage) in (1..).zip(&self.stages) {
            match &stage.kernel {
                Some(kernel) => writeln!(f, "stage {number}: {kernel:?}")?,
                None => writeln!(f, "stage {number}: Ordinary")?,
            }
            stage.region.nodes.iter().try_for_each(|&node| writeln!(f, "    {}", graph.describe(node)))?;
        }
        let outputs: Vec<_> = graph.outputs.iter().map(|output| format!("v{output}")).collect();
        writeln!(f, "outputs: {}", outputs.join(", "))?;
        for (number, stage) in (1..).zip(&self.stages) {
            if let Some(code) = stage.kernel.as_ref().and_then(|kernel| kernel.code()) {
                write!(f, "\n// The kernel of stage {number}.\n{}", code.text)?;
            }
        }
        Ok(())
    }
}

//! Finds the stages of each block. A group becomes one kernel if the target has one for it, and is split
//! until it has otherwise.

use super::region::Region;
use super::stage::{Obstacle, Stage, StageKernel, Target, Work};
use super::{accumulation, cuts, levels};
use crate::ir::{Graph, Instruction, Uses, Value};
use crate::ops::{Loop, Operation};
use rustc_hash::FxHashMap;

pub(super) struct Partition<'a, K: ?Sized> {
    graph: &'a Graph,
    uses: Uses,
    target: &'a mut dyn Target<K>,
}

impl<'a, K: StageKernel + ?Sized> Partition<'a, K> {
    pub(super) fn new(graph: &'a Graph, target: &'a mut dyn Target<K>) -> Self {
        Self { graph, uses: Uses::of(graph), target }
    }

    /// The stages of one loop's body, or of all that is outside the loops, in the order in which they run.
    pub(super) fn stages(&mut self, scope: Option<Loop>) -> Vec<Stage<K>> {
        let graph = self.graph;
        let block: Vec<_> = graph.block(scope).collect();
        let is_cut: Vec<_> =
            block.iter().map(|&at| is_free_alone(graph, at) || self.obstacle(at).is_some()).collect();
        let mut stages = Vec::new();
        for group in levels::groups(graph, &self.uses, &block, &is_cut) {
            match block.binary_search(&group[0]) {
                Ok(position) if is_cut[position] => stages.push(self.unfused(self.region(group))),
                _ => self.place(self.region(group), &mut stages),
            }
        }
        let mut stages = accumulation::find(graph, &self.uses, stages);

        let mut last_readers: FxHashMap<Value, usize> = FxHashMap::default();
        for (index, stage) in stages.iter().enumerate() {
            last_readers.extend(stage.region.inputs.iter().map(|&input| (input, index)));
        }
        for (value, reader) in last_readers {
            if graph.scope_of(value) == scope && !self.uses.outlives_block(value) {
                stages[reader].expiring.push(value);
            }
        }
        stages.iter_mut().for_each(|stage| stage.spent_input = self.spent_input(stage));
        stages
    }

    fn spent_input(&self, Stage { region, work, expiring, .. }: &Stage<K>) -> Option<Value> {
        let (Work::Kernel(kernel), &[output]) = (work, &region.outputs[..]) else { return None };
        let is_spent = |&(position, input): &(usize, &Value)| {
            self.graph.type_of(*input) == self.graph.type_of(output)
                && kernel.can_overwrite(position)
                && expiring.contains(input)
                && self.uses.is_disposable(self.graph, *input)
        };
        region.inputs.iter().enumerate().find(is_spent).map(|(_, &input)| input)
    }

    /// Why no kernel can compute the instruction beside others, if none can. A kernel takes one problem at a
    /// time, so all that it computes has its batch, or is shared.
    fn obstacle(&self, instruction: Instruction) -> Option<Obstacle> {
        let (graph, batch) = (self.graph, self.graph.batch(instruction));
        let all = graph.with_bodies(&[instruction]);
        // A reduction over the batch can end a kernel, but not a step within one.
        let waits_for_others = |at: Instruction| {
            (at != instruction && graph.reduces_batch(at))
                || graph.table(at).is_some_and(|table| graph.scope_of(table) > graph.scope(instruction))
        };
        let has_other_batch =
            |at| graph.results(at).any(|result| ![1, batch].contains(&graph.shape(result).batch));
        let first =
            |is_obstacle: &dyn Fn(Instruction) -> bool| all.iter().copied().find(|&at| is_obstacle(at));
        first(&|at| waits_for_others(at) || graph.moves_along_batch(at))
            .or_else(|| first(&has_other_batch))
            .map(Obstacle::AcrossProblems)
            .or_else(|| first(&|at| !self.target.fuses(graph, at)).map(Obstacle::Unfused))
    }

    fn region(&self, instructions: Vec<Instruction>) -> Region {
        Region::new(self.graph, &self.uses, instructions)
    }

    /// The stage for one instruction that has no kernel.
    fn unfused(&mut self, region: Region) -> Stage<K> {
        let instruction = region.instructions[0];
        let work = self.graph.repeat(instruction).map_or(Work::Ordinary, |repeat| {
            let obstacle = self.obstacle(instruction).unwrap_or(Obstacle::Size);
            Work::Loop(self.stages(Some(repeat.id)), obstacle)
        });
        Stage::new(self.graph, region, work)
    }

    /// Adds the stages that compute `region`.
    fn place(&mut self, region: Region, stages: &mut Vec<Stage<K>>) {
        let graph = self.graph;
        let mut unplaced = vec![region];
        while let Some(region) = unplaced.pop() {
            let only = region.only_instruction();
            let cut = cuts::for_least_batch(graph, &region)
                .or_else(|| cuts::for_repeated_work(graph, &region, self.target.launch_cost()));
            // Nothing beats the ordinary operation at a product, a solve or a reduction by itself.
            let is_ordinary = only.is_some_and(|at| {
                let operation = graph.operation(at);
                operation.is_heavy() && !operation.needs_lowering() && graph.repeat(at).is_none()
            });
            let may_be_kernel = cut.is_none() && !is_ordinary && region.has_one_batch(graph);
            let kernel = if may_be_kernel { self.target.kernel(graph, &region) } else { None };
            match (kernel, only) {
                (Some(kernel), _) => stages.push(Stage::new(graph, region, Work::Kernel(kernel))),
                (None, Some(_)) => stages.push(self.unfused(region)),
                (None, None) => {
                    let first = cut.unwrap_or_else(|| cuts::for_want_of_a_kernel(graph, &region));
                    let rest = region.instructions.into_iter().filter(|at| first.binary_search(at).is_err());
                    unplaced.extend([self.region(rest.collect()), self.region(first)]);
                }
            }
        }
    }
}

/// A reshape of stored memory costs nothing outside a kernel.
fn is_free_alone(graph: &Graph, instruction: Instruction) -> bool {
    matches!(graph.operation(instruction), Operation::Reshape(_))
        && graph.source(graph.operands(instruction)[0]).is_leaf()
}

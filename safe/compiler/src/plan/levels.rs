//! Puts the instructions of a block into groups, each of which may become one kernel.
//!
//! The instructions that cannot be fused divide the others into levels, and so does each value that needs
//! all problems before any can read it. That gives the fewest kernels, but a
//! level stores all its results at once. So a block is first cut into segments, in the order written, until
//! its memory is near that of one call for each instruction.

use super::cuts::narrowest;
use crate::ir::{Graph, Instruction, Uses, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How far the peak memory may exceed that of separate calls. The rest of a factor of 2 is left for the
/// stages that come from splitting a group, and for the workspaces of ordinary operations.
const MOST_GROWTH: f64 = 1.5;
/// A peak below this is not worth another launch.
const NEGLIGIBLE_BYTES: f64 = 1e6;

/// Returns the groups in the order in which they run. An instruction that `is_cut` is a group by itself.
pub(super) fn groups(
    graph: &Graph,
    uses: &Uses,
    block: &[Instruction],
    is_cut: &[bool],
) -> Vec<Vec<Instruction>> {
    let grouping = Grouping { graph, uses, block, is_cut };
    let separate: Vec<_> = block.iter().map(|&instruction| vec![instruction]).collect();
    let (peak, live_before) = grouping.memory(&separate, 0.0);
    let most_bytes = (MOST_GROWTH * peak).max(NEGLIGIBLE_BYTES);

    let (mut groups, mut segments) = (Vec::new(), Vec::new());
    segments.extend((!block.is_empty()).then_some(0..block.len()));
    while let Some(segment) = segments.pop() {
        let levels = grouping.levels(segment.clone());
        if segment.len() == 1 || grouping.memory(&levels, live_before[segment.start]).0 <= most_bytes {
            groups.extend(levels);
        } else {
            let cut = segment.start + narrowest(graph, &block[segment.clone()]);
            segments.extend([cut..segment.end, segment.start..cut]);
        }
    }
    groups
}

struct Grouping<'a> {
    graph: &'a Graph,
    uses: &'a Uses,
    block: &'a [Instruction],
    is_cut: &'a [bool],
}

impl Grouping<'_> {
    /// Within a level, the fused instructions run first, and then the cut ones.
    fn levels(&self, segment: Range<usize>) -> Vec<Vec<Instruction>> {
        let (graph, instructions, is_cut) = (self.graph, &self.block[segment.clone()], &self.is_cut[segment]);
        let position = |instruction: &Instruction| instructions.binary_search(instruction).ok();

        // Gives 1 if a fused instruction cannot be in the level of its source.
        let gap = |source: usize, user: usize| {
            let is_table = |table: Value| graph.definition(table) == instructions[source];
            let needs_all_problems = || {
                graph.reduces_batch(instructions[source])
                    || graph.tables(instructions[user]).into_iter().any(is_table)
            };
            usize::from(!is_cut[user] && (is_cut[source] || needs_all_problems()))
        };

        // A cut instruction runs as early as it can, and so does a reduction over the batch.
        let mut levels: Vec<usize> = Vec::with_capacity(instructions.len());
        for (at, &instruction) in instructions.iter().enumerate() {
            let sources = graph
                .operands(instruction)
                .iter()
                .filter_map(|&operand| position(&graph.definition(operand)));
            let after = |source: usize| levels[source] + gap(source, at);
            levels.push(sources.map(after).max().unwrap_or(0));
        }
        // Any other runs as late as it can, beside its first user, so that it may not need storing.
        let last = levels.iter().copied().max().unwrap_or(0);
        for at in
            (0..instructions.len()).rev().filter(|&at| !is_cut[at] && !graph.reduces_batch(instructions[at]))
        {
            let users = graph.results(instructions[at]).flat_map(|result| self.uses.users(result));
            levels[at] =
                users.filter_map(position).map(|user| levels[user] - gap(at, user)).min().unwrap_or(last);
        }

        let mut order: Vec<_> = (0..instructions.len()).collect();
        order.sort_by_key(|&at| (levels[at], is_cut[at]));
        let are_fused = |&a: &usize, &b: &usize| levels[a] == levels[b] && !is_cut[a] && !is_cut[b];
        order.chunk_by(are_fused).map(|group| group.iter().map(|&at| instructions[at]).collect()).collect()
    }

    /// The most bytes that are stored at once while these groups of one segment run, and the bytes before
    /// each.
    fn memory(&self, groups: &[Vec<Instruction>], mut live: f64) -> (f64, Vec<f64>) {
        let (graph, uses) = (self.graph, self.uses);
        let numbered =
            groups.iter().enumerate().flat_map(|(number, group)| group.iter().map(move |&at| (at, number)));
        let group_of: FxHashMap<Instruction, usize> = numbered.collect();
        let end = group_of.keys().max().copied();
        // The last group that reads a value of the block, unless the value outlives the segment.
        let last_reader = |value: Value| {
            let is_later = |&user: &Instruction| Some(user) > end;
            let lives_on = uses.outlives_block(value) || uses.users(value).last().is_some_and(is_later);
            (!lives_on).then(|| uses.users(value).iter().filter_map(|user| group_of.get(user)).max().copied())
        };

        let (mut stored, mut freed) = (vec![0.0; groups.len()], vec![0.0; groups.len()]);
        let mut touched: Vec<Value> = group_of
            .keys()
            .flat_map(|&at| graph.results(at).chain(graph.operands(at).iter().copied()))
            .collect();
        touched.sort_unstable();
        touched.dedup();
        for value in
            touched.into_iter().filter(|&value| self.block.binary_search(&graph.definition(value)).is_ok())
        {
            let (writer, bytes) =
                (group_of.get(&graph.definition(value)).copied(), graph.type_of(value).bytes() as f64);
            let reader = last_reader(value).map(|reader| reader.or(writer));
            if reader == Some(writer) {
                continue;
            }
            writer.inspect(|&writer| stored[writer] += bytes);
            reader.flatten().inspect(|&reader| freed[reader] += bytes);
        }

        let (mut peak, mut before) = (live, Vec::with_capacity(groups.len()));
        for (stored, freed) in stored.into_iter().zip(freed) {
            before.push(live);
            peak = peak.max(live + stored);
            live += stored - freed;
        }
        (peak, before)
    }
}

//! Decides what a thread holds in registers, and in which order it computes that.

use crate::ir::{Graph, Instruction, Value};
use crate::lower::holding::{final_outputs, held_sources};
use crate::ops::Operation;
use crate::plan::Region;
use crate::types::{Axis, Shape, Type};
use std::collections::{BTreeMap, BTreeSet};

/// Which matrices a target keeps in registers, and which it passes over.
#[derive(Clone, Copy)]
pub struct Extents<'a> {
    /// A matrix is small if no extent is greater than this. A greater extent is long.
    pub longest_short: usize,
    /// Nor is a matrix small if it has more elements than this.
    pub most_elements: usize,
    /// Whether a problem's lanes may loop over a matrix with one long extent.
    pub can_pass_over: &'a dyn Fn(Type) -> bool,
}

impl Extents<'_> {
    pub(super) fn is_small(self, shape: Shape) -> bool {
        shape.rows.max(shape.cols) <= self.longest_short && shape.size() <= self.most_elements
    }

    /// The axis along which a matrix is long, if there is exactly one.
    pub(super) fn long_axis(self, shape: Shape) -> Option<Axis> {
        match (shape.rows > self.longest_short, shape.cols > self.longest_short) {
            (true, false) => Some(Axis::Rows),
            (false, true) => Some(Axis::Cols),
            _ => None,
        }
    }

    /// The extent of a matrix that is long, if there is exactly one.
    pub(super) fn long_extent(self, shape: Shape) -> Option<usize> {
        self.long_axis(shape).map(|axis| axis.extent(shape))
    }

    fn can_visit(self, matrix: Type) -> bool {
        self.is_small(matrix.shape)
            || (self.long_axis(matrix.shape).is_some() && (self.can_pass_over)(matrix))
    }

    /// For a small product or reduction over a long extent, that extent.
    fn long_sum(self, graph: &Graph, instruction: Instruction) -> Option<usize> {
        let operand = graph.operand_type(instruction).shape;
        let extent = match graph.operation(instruction) {
            Operation::Product(_) => graph.terms(instruction),
            Operation::Reduce(..) => operand.rows.max(operand.cols),
            _ => return None,
        };
        (extent > self.longest_short && self.is_small(graph.result_type(instruction).shape)).then_some(extent)
    }

    fn can_compute(self, graph: &Graph, instruction: Instruction) -> bool {
        let is_small = |value: Value| self.is_small(graph.shape(value));
        let result = graph.result_type(instruction).shape;
        let operands = || graph.operands(instruction).iter().copied();
        if let Some(repeat) = graph.repeat(instruction) {
            return repeat.returned().all(|value| self.can_visit(graph.type_of(value)));
        }
        match graph.operation(instruction) {
            Operation::Factoring(_) | Operation::CumulativeSum(_) => {
                operands().chain(graph.results(instruction)).all(is_small)
            }
            Operation::Product(_) if self.is_small(result) => {
                self.long_sum(graph, instruction).is_some() || operands().all(is_small)
            }
            Operation::Product(_) => {
                graph.terms(instruction) <= self.longest_short && self.long_axis(result).is_some()
            }
            Operation::Reduce(..) if graph.reduces_batch(instruction) => operands().all(is_small),
            Operation::Reduce(..) => self.can_visit(graph.operand_type(instruction)),
            Operation::Scatter(..) | Operation::Require(_) => true,
            other => !other.is_heavy(),
        }
    }
}

pub(super) enum Step {
    Input(Value),
    /// An instruction whose results are small, and that has no long loop.
    Small(Instruction),
    /// Products and reductions that share a loop over this long extent.
    LongSums(Vec<Instruction>, usize),
    Loop(Instruction, Vec<Step>),
}

pub(super) struct Steps {
    pub(super) steps: Vec<Step>,
    /// The longest extent that the lanes of a problem would gain by sharing.
    pub(super) longest: Option<usize>,
    /// The most 32-bit registers that are live at once.
    pub(super) registers: usize,
}

impl Steps {
    /// There are none if the region has an instruction or an output that this schedule cannot compute.
    pub(super) fn of_kernel(graph: &Graph, region: &Region, extents: Extents<'_>) -> Option<Self> {
        let outputs = final_outputs(graph, region);
        if !outputs.iter().all(|&output| extents.can_visit(graph.type_of(output))) {
            return None;
        }
        let tables: Vec<_> = region.instructions.iter().flat_map(|&at| graph.tables(at)).collect();
        let is_only_table = |input: &Value| tables.contains(input) && region.only_looks_up(graph, *input);
        let inputs: Vec<_> = region.inputs.iter().copied().filter(|input| !is_only_table(input)).collect();
        Self::of(graph, region, extents, [&inputs, &[], &outputs])
    }

    /// Each of the `inputs` is read just before its first use. The `states` are held from the start, and the
    /// `kept` values are written at the end.
    fn of(
        graph: &Graph,
        region: &Region,
        extents: Extents<'_>,
        [inputs, states, kept]: [&[Value]; 3],
    ) -> Option<Self> {
        if !region.instructions.iter().all(|&at| extents.can_compute(graph, at)) {
            return None;
        }
        let held = held_values(graph, region, extents, &[inputs, states].concat());
        let sources = |values: &[Value]| held_sources(graph, region, &held, values);
        let registers_of = |live: &BTreeSet<Value>| {
            live.iter()
                .map(|&value| graph.shape(value).size() * graph.dtype(value).size().div_ceil(4))
                .sum::<usize>()
        };

        // The steps are found from the last to the first, as the liveness is.
        let mut live = BTreeSet::from_iter(sources(kept));
        let (mut steps, mut registers) = (Vec::new(), registers_of(&live));
        let mut longest = kept.iter().filter_map(|&value| extents.long_extent(graph.shape(value))).max();
        let mut longest_in_loops = None;
        let groups = in_rounds(graph, region, extents, &held);
        let mut first_readers = BTreeMap::new();
        let operands: Vec<_> = groups.iter().map(|group| sources(&operands_of(graph, group))).collect();
        for (index, operands) in operands.iter().enumerate().rev() {
            first_readers.extend(operands.iter().map(|&operand| (operand, index)));
        }
        let inputs: Vec<_> = inputs.iter().copied().filter(|input| held.contains(input)).collect();
        let read_before = |index: Option<usize>, steps: &mut Vec<Step>, live: &mut BTreeSet<Value>| {
            for &input in inputs.iter().rev().filter(|input| first_readers.get(input).copied() == index) {
                steps.push(Step::Input(input));
                live.remove(&input);
            }
        };
        read_before(None, &mut steps, &mut live);

        for (index, (group, operands)) in groups.into_iter().zip(operands).enumerate().rev() {
            let results: Vec<_> = group.iter().flat_map(|&at| graph.results(at)).collect();
            let long_extent = extents.long_sum(graph, group[0]);
            longest = longest.max(long_extent);
            steps.push(match (graph.repeat(group[0]), long_extent) {
                (Some(repeat), _) => {
                    let body = Self::of(
                        graph,
                        &Region::of_body(graph, repeat),
                        extents,
                        [&[], repeat.states, &Vec::from_iter(repeat.returned())],
                    )?;
                    results.iter().for_each(|result| _ = live.remove(result));
                    live.extend(sources(repeat.captures));
                    registers = registers.max(registers_of(&live) + body.registers);
                    longest_in_loops = longest_in_loops.max(body.longest);
                    Step::Loop(group[0], body.steps)
                }
                (None, extent) => {
                    live.extend(results.iter().chain(&operands));
                    registers = registers.max(registers_of(&live));
                    results.iter().for_each(|result| _ = live.remove(result));
                    extent.map_or(Step::Small(group[0]), |extent| Step::LongSums(group, extent))
                }
            });
            live.extend(operands);
            read_before(Some(index), &mut steps, &mut live);
        }
        steps.reverse();
        // Each lane would repeat all steps of a scan, which take longer than a pass over its history.
        let has_scan = region.instructions.iter().any(|&at| graph.histories(at).next().is_some());
        let longest = longest.filter(|_| !has_scan).max(longest_in_loops);
        Some(Self { steps, longest, registers })
    }
}

fn operands_of(graph: &Graph, instructions: &[Instruction]) -> Vec<Value> {
    instructions.iter().flat_map(|&at| graph.operands(at)).copied().collect()
}

/// All small values are held, except those that only one light instruction reads.
fn held_values(graph: &Graph, region: &Region, extents: Extents<'_>, given: &[Value]) -> BTreeSet<Value> {
    let users = region.users(graph);
    let is_small = |value: Value| extents.is_small(graph.shape(value));
    let is_passing = |&value: &Value| {
        let is_light = |at: Instruction| !graph.operation(at).is_heavy() && is_small(graph.result(at));
        // A held concatenation is filled piece by piece, where each element of another computes all pieces.
        // A draw and a take have quicker ways too. A look-up would compute its operand for each element.
        is_light(graph.definition(value))
            && !matches!(graph.source(value), Operation::Concat(_) | Operation::Draw(..) | Operation::Take(_))
            && region.output_index(value).is_none()
            && matches!(users.get(&value).map(Vec::as_slice), Some(&[user]) if is_light(user) && !graph.operation(user).is_look_up())
    };
    let computed =
        region.instructions.iter().flat_map(|&at| graph.results(at)).filter(|value| !is_passing(value));
    computed.chain(given.iter().copied()).filter(|&value| is_small(value)).collect()
}

/// The loops and the instructions with held results, in order. Sums over one long extent form a group where
/// they can, to share a loop and the long values that they read.
fn in_rounds(
    graph: &Graph,
    region: &Region,
    extents: Extents<'_>,
    held: &BTreeSet<Value>,
) -> Vec<Vec<Instruction>> {
    // An instruction's round is the number of long loops that must end before it is known.
    let mut rounds: BTreeMap<Instruction, usize> = BTreeMap::new();
    let mut groups: BTreeMap<_, Vec<Instruction>> = BTreeMap::new();
    for &instruction in &region.instructions {
        let sources =
            graph.operands(instruction).iter().filter_map(|&operand| rounds.get(&graph.definition(operand)));
        let extent = extents.long_sum(graph, instruction);
        let round = sources.copied().max().unwrap_or(0) + usize::from(extent.is_some());
        rounds.insert(instruction, round);
        if held.contains(&graph.result(instruction)) || graph.repeat(instruction).is_some() {
            // In each round, the loops come first.
            let key = (round, extent.is_none(), extent.unwrap_or(instruction.index()));
            groups.entry(key).or_default().push(instruction);
        }
    }
    groups.into_values().collect()
}

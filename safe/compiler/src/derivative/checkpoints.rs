//! Reverse mode through a loop, in memory that grows as the root of its steps.
//!
//! The steps are cut into segments. A first pass keeps the state at the start of each. The segments are then
//! taken from the last to the first: each is run again to keep all its states, and then reversed step by
//! step. Segments and steps that no problem has taken are skipped.

use super::reverse::{Linearised, Reversible, Sums, combined, spread};
use super::sweep::{Body, Sweep};
use super::tape::{Tape, Term};
use super::term::Change;
use crate::ir::{Instruction, Value};
use crate::ops::{Constant, Course, Operation, Over};
use crate::types::{Axis, Extreme, Fold, Shape, Type};
use rustc_hash::FxHashSet;

/// A loop with no more steps than this is one segment.
const LONGEST_SINGLE_SEGMENT: u32 = 32;

pub(super) struct Checkpointed<'t> {
    tape: &'t Tape,
    body: Body,
    /// It has the primal values that the loop reads, and no direction.
    outside: Sweep<'t>,
    changing: FxHashSet<Value>,
    segments: u32,
    segment_len: u32,
    /// For each state, its history over the segments.
    checkpoints: Vec<Term<'t>>,
}

/// A length near the root of the count. One that divides the count spares each step a test.
fn segment_len(count: u32) -> u32 {
    let root = count.isqrt().max(LONGEST_SINGLE_SEGMENT.min(count));
    (root..=2 * root).find(|&len| count.is_multiple_of(len)).unwrap_or(root)
}

/// Writes the first pass.
pub(super) fn write_loop<'t>(sweep: &mut Sweep<'t>, body: Body) -> Box<dyn Reversible<'t> + 't> {
    let (tape, segment_len) = (sweep.tape, segment_len(body.count));
    let changing = body.changing(&tape.graph(), |own| sweep.tangent(own, 0).is_some());
    let (outside, segments) = (sweep.around(&body, 0), body.count.div_ceil(segment_len));
    let mut own =
        Checkpointed { tape, body, outside, changing, segments, segment_len, checkpoints: Vec::new() };
    let starts = sweep.primals(&own.body.starts);
    let [ends, checkpoints] = tape.repeat((Course::Forward, segments), &starts, |states, segment| {
        [own.run_segment(states, segment), states.to_vec()]
    });
    own.checkpoints = checkpoints;
    // Only the loop as it was recorded gives its histories.
    sweep.copy_loop(&own.body);
    own.body.results.iter().zip(ends).for_each(|(&result, end)| sweep.set(result, end, Vec::new()));
    Box::new(own)
}

/// What a history has of one step, whose kept value has so many columns.
fn slice_of<'t>(history: Term<'t>, step: Term<'t>, cols: usize) -> Term<'t> {
    history.take(
        Axis::Cols,
        if cols == 1 { step } else { step * cols as f64 + step.positions(Axis::Rows, cols) },
    )
}

/// `new` for the problems that meet the condition, and `old` for the others. A value that they share is a sum
/// over the batch, to which the others add nothing.
fn updated<'t>(condition: Term<'t>, new: Term<'t>, old: Term<'t>) -> Term<'t> {
    let is_own = [1, old.shape().batch].contains(&condition.shape().batch);
    if is_own && new.value != old.value { condition.select(new, old) } else { new }
}

/// The results of `work` on the inputs, as a loop of at most one step, if there is a condition. A problem
/// that does not meet it cannot fail, and gets the `fallbacks`, and zeros for any further result.
fn conditionally<'t>(
    condition: Change<'t>,
    inputs: &[Term<'t>],
    fallbacks: &[Term<'t>],
    work: impl FnOnce(&[Term<'t>]) -> Vec<Term<'t>>,
) -> Vec<Term<'t>> {
    let Some(condition) = condition else { return work(inputs) };
    // The inputs are states, since whatever depends on no state is computed before a loop.
    let tape = condition.tape;
    let (mut open, mut nexts, _) = tape.open(Course::While, 1, &[&[condition], inputs].concat());
    let first = tape.graph().instructions().len();
    let results = work(&nexts[1..]);
    // A problem that has left a loop still gets the cotangents that running ones send across the batch.
    let mixes_problems = {
        let graph = tape.graph();
        graph.instructions().skip(first).any(|at| graph.reduces_batch(at) || graph.moves_along_batch(at))
    };
    let is_updated = if mixes_problems {
        nexts[0].fold(Fold::Value(Extreme::Greatest), Over::Axis(Axis::Batch))
    } else {
        nexts[0]
    };
    for (number, result) in results.into_iter().enumerate() {
        let batch = result.shape().batch.max(condition.shape().batch);
        let zeros = || tape.zeros(Type::new(result.dtype(), Shape { batch, ..result.shape() }));
        let state = open.add_state(fallbacks.get(number).copied().unwrap_or_else(zeros));
        nexts.push(updated(is_updated, result.broadcast(state.shape()), state));
    }
    let [mut ends, _] = open.close(&nexts, &[]);
    ends.split_off(1 + inputs.len())
}

/// The takes along the rows or the columns through which alone a loop reads a long capture.
struct Table {
    capture: Value,
    takes: Vec<(Instruction, Axis)>,
}

impl<'t> Checkpointed<'t> {
    fn turn(&self, segment: Term<'t>, within: Term<'t>) -> Term<'t> {
        segment * self.tape.count(self.segment_len) + within
    }

    fn step_of(&self, turn: Term<'t>) -> Term<'t> {
        if self.body.course == Course::Backward { self.tape.count(self.body.count - 1) - turn } else { turn }
    }

    fn running(&self, states: &[Term<'t>]) -> Change<'t> {
        (self.body.course == Course::While).then(|| states[0])
    }

    /// Which problems take this turn, unless all do.
    fn takes_turn(&self, states: &[Term<'t>], turn: Term<'t>) -> Change<'t> {
        let exists = (!self.body.count.is_multiple_of(self.segment_len))
            .then(|| turn.lt(self.tape.count(self.body.count)));
        [self.running(states), exists].into_iter().flatten().reduce(|a, b| a & b)
    }

    /// A sweep at the start of a turn.
    fn sweep_at(&self, states: &[Term<'t>], turn: Term<'t>, directions: usize) -> Sweep<'t> {
        let mut sweep = self.outside.around(&self.body, directions);
        self.body.states.iter().zip(states).for_each(|(&own, &state)| sweep.set(own, state, Vec::new()));
        sweep.enter(&self.body, self.step_of(turn));
        sweep
    }

    fn advance(&self, states: &[Term<'t>], turn: Term<'t>) -> Vec<Term<'t>> {
        let mut sweep = self.sweep_at(states, turn, 0);
        self.body.instructions.iter().for_each(|&instruction| sweep.apply(instruction));
        sweep.primals(&self.body.nexts)
    }

    /// The states at the end of a segment.
    fn run_segment(&self, starts: &[Term<'t>], segment: Term<'t>) -> Vec<Term<'t>> {
        let Some(entered) = self.takes_turn(starts, self.turn(segment, segment.literal(0.0))) else {
            let step =
                |states: &[Term<'t>], within| [self.advance(states, self.turn(segment, within)), Vec::new()];
            let [ends, _] = self.tape.repeat((Course::Forward, self.segment_len), starts, step);
            return ends;
        };
        let [mut ends, _] = self.tape.repeat(
            (Course::While, self.segment_len),
            &[&[entered], starts].concat(),
            |states, within| {
                let (is_running, states, turn) = (states[0], &states[1..], self.turn(segment, within));
                let nexts = self
                    .advance(states, turn)
                    .into_iter()
                    .zip(states)
                    .map(|(next, &state)| updated(is_running, next, state));
                let nexts: Vec<_> = nexts.collect();
                let goes_on = self.takes_turn(&nexts, turn + 1.0).map_or(is_running, |own| own & is_running);
                [[vec![goes_on], nexts].concat(), Vec::new()]
            },
        );
        ends.split_off(1)
    }

    /// For each state, its history over the steps of a segment.
    fn states_within(&self, starts: &[Term<'t>], segment: Term<'t>) -> Vec<Term<'t>> {
        let [_, histories] =
            self.tape.repeat((Course::Forward, self.segment_len), starts, |states, within| {
                let turn = self.turn(segment, within);
                let advance = |inputs: &[Term<'t>]| self.advance(&inputs[1..], inputs[0]);
                [
                    conditionally(
                        self.takes_turn(states, turn),
                        &[&[turn], states].concat(),
                        states,
                        advance,
                    ),
                    states.to_vec(),
                ]
            });
        histories
    }

    fn states_at(&self, histories: &[Term<'t>], step: Term<'t>) -> Vec<Term<'t>> {
        let cols = |state: &Value| self.tape.term(*state).shape().cols;
        histories
            .iter()
            .zip(&self.body.states)
            .map(|(&history, state)| slice_of(history, step, cols(state)))
            .collect()
    }

    /// Adding to all of such a capture's cotangent at each step would take quadratic time. Keeping the slices
    /// instead takes memory in proportion to the capture itself.
    fn table(&self, capture: Value) -> Option<Table> {
        const LEAST_EXTENT: usize = 32;
        const MOST_SLICES_PER_ENTRY: usize = 16;
        let graph = self.tape.graph();
        let as_take = |&at: &Instruction| {
            let Operation::Take(axis @ (Axis::Rows | Axis::Cols)) = *graph.operation(at) else { return None };
            let (extent, slices) =
                (axis.extent(graph.shape(capture)), axis.extent(graph.result_type(at).shape));
            let is_long =
                extent >= LEAST_EXTENT.max(self.body.count as usize * slices / MOST_SLICES_PER_ENTRY);
            (is_long && slices > 0).then_some((at, axis))
        };
        let readers = self.body.instructions.iter().filter(|&&at| graph.operands(at).contains(&capture));
        let is_returned = self.body.nexts.contains(&capture) || self.body.kept.contains(&capture);
        Some(Table { capture, takes: readers.map(as_take).collect::<Option<_>>().filter(|_| !is_returned)? })
    }
}

/// One reversal of a loop. It carries the cotangents of the changing states, and then those of the changing
/// captures that are no tables. For each take from a table, it keeps the cotangent and the indices.
struct Reversal<'a, 't> {
    forward: &'a Checkpointed<'t>,
    /// The positions of those states.
    states: Vec<usize>,
    captures: Vec<Value>,
    tables: Vec<Table>,
    of_histories: &'a [Change<'t>],
    sums: Sums,
}

impl<'t> Reversible<'t> for Checkpointed<'t> {
    fn cotangents(&self, of_results: &[Change<'t>], outer: Sums) -> Vec<Change<'t>> {
        let (tape, body) = (self.tape, &self.body);
        let largest_batch = {
            let graph = tape.graph();
            graph
                .with_bodies(&[body.instruction])
                .into_iter()
                .map(|at| graph.batch(at))
                .max()
                .filter(|&batch| batch > 1)
        };
        let sums = Sums { deferred_batch: largest_batch.or(outer.deferred_batch) };
        let changing_captures = || body.captures.iter().copied().filter(|own| self.changing.contains(own));
        let (of_ends, of_histories) = of_results.split_at(body.states.len());
        let reversal = Reversal {
            forward: self,
            states: (0..body.states.len()).filter(|&at| self.changing.contains(&body.states[at])).collect(),
            captures: changing_captures().filter(|&own| self.table(own).is_none()).collect(),
            tables: changing_captures().filter_map(|own| self.table(own)).collect(),
            of_histories,
            sums,
        };

        let of_states = reversal.states.iter().map(|&at| reversal.carried(body.states[at], of_ends[at]));
        let starts: Vec<_> =
            of_states.chain(reversal.captures.iter().map(|&own| reversal.carried(own, None))).collect();
        let [ends, kept] = tape.repeat((Course::Backward, self.segments), &starts, |carried, segment| {
            let mut results = reversal.segment(carried, segment);
            let kept = results.split_off(carried.len());
            [results, kept]
        });

        let mut of_starts = vec![None; body.states.len()];
        reversal.states.iter().zip(&ends).for_each(|(&at, &cotangent)| of_starts[at] = Some(cotangent));
        let dense = reversal.captures.iter().copied().zip(ends[reversal.states.len()..].iter().copied());
        let of_captures: Vec<_> = dense.chain(reversal.scattered(&kept)).collect();
        let of_capture = |capture: &Value| {
            of_captures
                .iter()
                .filter(|own| own.0 == *capture)
                .fold(None, |sum, own| Some(combined(sum, own.1)))
        };
        of_starts.into_iter().chain(body.captures.iter().map(of_capture)).collect()
    }
}

impl<'t> Reversal<'_, 't> {
    /// The cotangent of a value in the one shape that it has throughout the loop.
    fn carried(&self, value: Value, cotangent: Change<'t>) -> Term<'t> {
        let Type { dtype, shape } = self.forward.tape.term(value).own_type();
        let widest = self.sums.widest(shape);
        match cotangent {
            Some(own) => spread(self.sums.fit(own, shape), widest.batch),
            None => self.forward.tape.constant(Constant::Zero, Type::new(dtype, widest)),
        }
    }

    /// Returns what is carried, and then what is kept.
    fn segment(&self, carried: &[Term<'t>], segment: Term<'t>) -> Vec<Term<'t>> {
        let forward = self.forward;
        let starts = forward.states_at(&forward.checkpoints, segment);
        conditionally(forward.running(&starts), &[&[segment], &starts[..]].concat(), carried, |inputs| {
            let (segment, histories) = (inputs[0], forward.states_within(&inputs[1..], inputs[0]));
            let results =
                forward.tape.repeat((Course::Backward, forward.segment_len), carried, |carried, within| {
                    let (states, turn) =
                        (forward.states_at(&histories, within), forward.turn(segment, within));
                    let step = |inputs: &[Term<'t>]| self.step(carried, &inputs[1..], inputs[0]);
                    let mut results = conditionally(
                        forward.takes_turn(&states, turn),
                        &[&[turn], &states[..]].concat(),
                        carried,
                        step,
                    );
                    let kept = results.split_off(carried.len());
                    [results, kept]
                });
            results.concat()
        })
    }

    /// Returns the same as `segment`.
    fn step(&self, carried: &[Term<'t>], states: &[Term<'t>], turn: Term<'t>) -> Vec<Term<'t>> {
        let (forward, body, tape) = (self.forward, &self.forward.body, self.forward.tape);
        let changing_states: Vec<_> = self.states.iter().map(|&at| body.states[at]).collect();
        let tables: Vec<_> = self.tables.iter().map(|table| table.capture).collect();
        let inputs = [&changing_states[..], &self.captures, &tables].concat();
        let linearised =
            Linearised::new(forward.sweep_at(states, turn, 1), &inputs, &body.instructions, write_loop);

        let of_nexts = self.states.iter().map(|&at| body.nexts[at]).zip(carried.iter().copied());
        let of_kept = body.kept.iter().zip(self.of_histories).filter_map(|(&kept, &of_history)| {
            Some((kept, slice_of(of_history?, forward.step_of(turn), tape.term(kept).shape().cols)))
        });
        let cotangents =
            linearised.transposed(&of_nexts.chain(of_kept).collect::<Vec<_>>(), &tables, self.sums);
        let of = |value: Value| cotangents.of(linearised.sweep.tangent(value, 0));

        let mut results: Vec<_> =
            changing_states.iter().map(|&state| self.carried(state, of(state))).collect();
        for (&capture, &so_far) in self.captures.iter().zip(&carried[self.states.len()..]) {
            results.push(of(capture).map_or(so_far, |own| so_far + self.carried(capture, Some(own))));
        }
        for &(take, axis) in self.tables.iter().flat_map(|table| &table.takes) {
            let (taken, indices) = { (tape.graph().result(take), tape.graph().operands(take)[1]) };
            let slices = self.carried(taken, of(taken));
            results.extend([
                if axis == Axis::Rows { slices.t() } else { slices },
                linearised.sweep.primal(indices).t(),
            ]);
        }
        results
    }

    /// The cotangent that each take gives its table, from the histories of its slices and indices.
    fn scattered(&self, kept: &[Term<'t>]) -> Vec<(Value, Term<'t>)> {
        let takes =
            self.tables.iter().flat_map(|table| table.takes.iter().map(|take| (table.capture, take.1)));
        let scatter = |((capture, axis), pair): ((Value, Axis), &[Term<'t>])| {
            let (shape, indices) = (self.forward.tape.term(capture).shape(), pair[1].t());
            let slices = if shape.batch == 1 && indices.shape().batch == 1 {
                pair[0].sum(Axis::Batch)
            } else {
                pair[0]
            };
            // A take gives the last slice for an index that is out of range, but then has no cotangent.
            let sums = slices.scatter_add(Axis::Cols, indices, axis.extent(shape));
            (capture, self.sums.fit(if axis == Axis::Rows { sums.t() } else { sums }, shape))
        };
        takes.zip(kept.chunks(2)).map(scatter).collect()
    }
}

//! Reverse mode over one block: writes its instructions for placeholders, and then transposes those.

use super::spectral;
use super::sweep::{Body, Sweep};
use super::tape::{Tape, Term};
use super::term::Change;
use super::transposition::{self, LARGEST_DEFERRED};
use crate::functions::Function;
use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Hint, Operation};
use crate::types::{Axis, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

/// A loop that has been written with all that its reversal needs.
pub(super) trait Reversible<'t> {
    /// The cotangents of the loop's operands, from those of its results.
    fn cotangents(&self, of_results: &[Change<'t>], sums: Sums) -> Vec<Change<'t>>;
}

/// Writes a loop, and sets the primal values of its results in the sweep.
pub(super) type WriteLoop<'t> = fn(&mut Sweep<'t>, Body) -> Box<dyn Reversible<'t> + 't>;

/// When the cotangent of a shared value is summed over the batch. Within a loop, that would stop the loop
/// from being one kernel. So each problem of this batch keeps its own part of a small one until the loop has
/// ended.
#[derive(Clone, Copy)]
pub(super) struct Sums {
    pub(super) deferred_batch: Option<usize>,
}

impl Sums {
    pub(super) const AT_ONCE: Self = Self { deferred_batch: None };

    /// The largest shape that the cotangent of a value with this one can have.
    pub(super) fn widest(self, shape: Shape) -> Shape {
        let batch = self.deferred_batch.filter(|_| shape.batch == 1 && shape.size() <= LARGEST_DEFERRED);
        Shape { batch: batch.unwrap_or(shape.batch), ..shape }
    }

    /// Sums a cotangent over the extents along which a value of this shape was broadcast.
    pub(super) fn fit<'t>(self, cotangent: Term<'t>, shape: Shape) -> Term<'t> {
        let is_deferred = cotangent.shape().batch == self.widest(shape).batch;
        let is_summed = |axis: &Axis| axis.extent(shape) == 1 && !(*axis == Axis::Batch && is_deferred);
        let summed =
            [Axis::Rows, Axis::Cols, Axis::Batch].into_iter().filter(is_summed).fold(cotangent, Term::sum);
        summed.broadcast(if is_deferred { self.widest(shape) } else { shape })
    }
}

/// A cotangent with this batch that has the same sum. The first problem gets all of a shared one.
pub(super) fn spread(cotangent: Term<'_>, batch: usize) -> Term<'_> {
    if cotangent.shape().batch == batch {
        return cotangent;
    }
    cotangent.only_where(cotangent.positions(Axis::Batch, batch).eq(0.0))
}

/// The sum of two cotangents of one value.
pub(super) fn combined<'t>(a: Change<'t>, b: Term<'t>) -> Term<'t> {
    let Some(a) = a else { return b };
    let batch = a.shape().batch.max(b.shape().batch);
    spread(a, batch) + spread(b, batch)
}

struct ReversedLoop<'t> {
    /// It is transposed at this instruction, which comes before any use of its results' tangents.
    mark: Instruction,
    operands: Vec<Change<'t>>,
    results: Vec<Change<'t>>,
    reversible: Box<dyn Reversible<'t> + 't>,
}

/// A block with the tangents of its values as linear functions of placeholders. Those instructions stay in
/// the graph, where nothing needs them.
pub(super) struct Linearised<'t> {
    pub(super) sweep: Sweep<'t>,
    /// The instructions that depend on a placeholder, in order.
    linear: Vec<Instruction>,
    tangents: FxHashSet<Value>,
    loops: Vec<ReversedLoop<'t>>,
}

fn placeholder(primal: Term<'_>) -> Term<'_> {
    primal.tape.zeros(primal.own_type()).apply(Operation::Hint(Hint::Tangent), &[])
}

/// Keeps a cotangent of zero from hiding a repeated value, if the instruction is a product that sums over all
/// eigenvectors or singular vectors. Forward mode needs no such guard, since its products are NaN there.
fn guard_sum_over_vectors(sweep: &mut Sweep<'_>, instruction: Instruction) {
    let (product, factors) = {
        let graph = sweep.tape.graph();
        if !matches!(graph.operation(instruction), Operation::Product(_)) {
            return;
        }
        let Some(vectors) = vectors_under(&graph, graph.operands(instruction)[0]) else { return };
        let factoring = graph.definition(vectors);
        let is_derived =
            sweep.tangent(vectors, 0).is_some() && graph.scope(factoring) == graph.scope(instruction);
        let Some(values) = graph.results(factoring).last().filter(|_| is_derived) else { return };
        (graph.result(instruction), [vectors, values])
    };
    let factors = factors.map(|own| sweep.primal(own));
    let tangent = sweep.tangent(product, 0).map(|own| spectral::over_all_vectors(own, factors));
    sweep.set(product, sweep.primal(product), vec![tangent]);
}

/// The eigenvectors or singular vectors of which this value is the columns, each times a weight.
fn vectors_under(graph: &Graph, value: Value) -> Option<Value> {
    /// A longer chain of weights is rare, and looking through all would take time in each product.
    const MOST_WEIGHTS: usize = 3;
    let mut candidates = vec![value];
    for _ in 0..=MOST_WEIGHTS {
        if let Some(&vectors) = candidates.iter().find(|&&own| graph.is_vectors(own)) {
            return Some(vectors);
        }
        let is_weighting = |own: &Value| {
            matches!(
                graph.source(*own),
                Operation::Map(Function::Multiply | Function::Divide) | Operation::Cast(_)
            )
        };
        candidates = Vec::from_iter(
            candidates
                .into_iter()
                .filter(is_weighting)
                .flat_map(|own| graph.operands(graph.definition(own)).to_vec()),
        );
    }
    None
}

impl<'t> Linearised<'t> {
    /// `sweep` has one direction, and the primal values of all that the `instructions` read.
    pub(super) fn new(
        mut sweep: Sweep<'t>,
        inputs: &[Value],
        instructions: &[Instruction],
        write_loop: WriteLoop<'t>,
    ) -> Self {
        let tape = sweep.tape;
        let (first, mut tangents, mut loops) =
            (tape.graph().instructions().len(), FxHashSet::default(), Vec::new());
        let mut vary = |sweep: &mut Sweep<'t>, value: Value| {
            let (primal, tangent) = (sweep.primal(value), placeholder(sweep.primal(value)));
            sweep.set(value, primal, vec![Some(tangent)]);
            tangents.insert(tangent.value);
            tangent
        };
        inputs.iter().for_each(|&input| _ = vary(&mut sweep, input));
        for &instruction in instructions {
            let changing_loop = Body::of(tape, instruction).map(|body| {
                let changing = body.changing(&tape.graph(), |own| sweep.tangent(own, 0).is_some());
                (
                    body.results.iter().map(|own| changing.contains(own).then_some(*own)).collect::<Vec<_>>(),
                    body,
                )
            });
            let Some((results, body)) = changing_loop.filter(|own| own.0.iter().any(Option::is_some)) else {
                // The tangents of a loop's operands may lead nowhere, and then must not enter it.
                match Body::of(tape, instruction) {
                    Some(body) => sweep.copy_loop(&body),
                    None => {
                        sweep.apply(instruction);
                        guard_sum_over_vectors(&mut sweep, instruction);
                    }
                }
                continue;
            };
            let operands = [&body.starts[..], &body.captures]
                .concat()
                .into_iter()
                .map(|own| sweep.tangent(own, 0))
                .collect();
            let reversible = write_loop(&mut sweep, body);
            let results: Vec<_> =
                results.into_iter().map(|own| own.map(|own| vary(&mut sweep, own))).collect();
            let mark = results
                .iter()
                .flatten()
                .map(|own| tape.graph().definition(own.value))
                .min()
                .unwrap_or(instruction);
            loops.push(ReversedLoop { mark, operands, results, reversible });
        }

        let graph = tape.graph();
        let is_linear = |&at: &Instruction| {
            let reads_tangent = graph.operands(at).iter().any(|operand| tangents.contains(operand));
            tangents.extend(reads_tangent.then(|| graph.result(at)));
            tangents.contains(&graph.result(at))
        };
        let linear = graph.instructions().skip(first).filter(is_linear).collect();
        Self { sweep, linear, tangents, loops }
    }

    /// Transposes the block for these cotangents of its outputs. The cotangent of a take from one of the
    /// `tables` is left as it is, and not scattered.
    pub(super) fn transposed(
        &self,
        seeds: &[(Value, Term<'t>)],
        tables: &[Value],
        sums: Sums,
    ) -> Cotangents<'t> {
        let tape: &'t Tape = self.sweep.tape;
        let mut cotangents = Cotangents { of_tangents: FxHashMap::default(), sums };
        seeds.iter().for_each(|&(output, seed)| cotangents.add(self.sweep.tangent(output, 0), seed));
        let tables: Vec<_> =
            tables.iter().filter_map(|&table| Some(self.sweep.tangent(table, 0)?.value)).collect();

        for &instruction in self.linear.iter().rev().take_while(|_| !tape.has_failed()) {
            if let Some(own) = self.loops.iter().find(|own| own.mark == instruction) {
                let of_results: Vec<_> = own.results.iter().map(|&result| cotangents.of(result)).collect();
                if of_results.iter().any(Option::is_some) {
                    for (&tangent, cotangent) in
                        own.operands.iter().zip(own.reversible.cotangents(&of_results, sums))
                    {
                        cotangent.inspect(|&cotangent| cotangents.add(tangent, cotangent));
                    }
                }
            }
            let result = tape.term(tape.graph().result(instruction));
            let (operation, operands) = result.source();
            let is_left = operation == Operation::Hint(Hint::Tangent) || tables.contains(&operands[0].value);
            let Some(mut cotangent) = cotangents.of(Some(result)).filter(|_| !is_left) else { continue };
            if tape.graph().reaches_across_batch(instruction) || operation == Operation::Take(Axis::Batch) {
                cotangent = Sums::AT_ONCE.fit(cotangent, result.shape());
            }
            for (position, &operand) in operands.iter().enumerate() {
                if self.tangents.contains(&operand.value) && !operand.shape().is_empty() {
                    cotangents.add(
                        Some(operand),
                        transposition::cotangent(operation, &operands, position, cotangent),
                    );
                }
            }
        }
        cotangents
    }
}

pub(super) struct Cotangents<'t> {
    of_tangents: FxHashMap<Value, Term<'t>>,
    sums: Sums,
}

impl<'t> Cotangents<'t> {
    pub(super) fn of(&self, tangent: Change<'t>) -> Change<'t> {
        self.of_tangents.get(&tangent?.value).copied()
    }

    fn add(&mut self, tangent: Change<'t>, cotangent: Term<'t>) {
        if let Some(own) = tangent {
            self.of_tangents
                .insert(own.value, combined(self.of(tangent), self.sums.fit(cotangent, own.shape())));
        }
    }
}

//! Rewrites a function before a derivative that another will be taken of.
//!
//! A smooth function can be made of parts that are not smooth: the vectors of a repeated value, or a length
//! that is zero. The rules give its first derivative, but their own derivatives would be infinite or wrong
//! there. So each such value keeps its numbers, and takes its derivatives from a smooth formula.

use super::expansions::{Perturbed, Tall};
use super::kinks::{Kinks, is_length, squared, under_smoothed_length};
use super::scalar_function::ScalarFunction;
use super::sweep::{Body, Sweep, between};
use super::tape::{Tape, Term, values_of};
use crate::functions::Function;
use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Hint, Operation, Over};
use crate::types::{Axis, Extreme, Factoring, Fault, Fold};
use rustc_hash::FxHashSet;

/// Derivatives up to this order are right for a smooth function of a length at 0.
const MOST_ORDERS_AT_KINKS: usize = 2;

/// Outputs with the same numbers, whose derivatives are right up to the order of the tape.
pub(super) fn smoothed(tape: &Tape, [inputs, outputs]: [&[Value]; 2]) -> Vec<Value> {
    let instructions = between(tape, inputs, outputs);
    let rough = {
        let graph = tape.graph();
        let all = graph.with_bodies(&instructions);
        // An inner derivative has dealt with these, to a higher order.
        let hints = all.iter().filter(|&&at| *graph.operation(at) == Operation::Hint(Hint::ChangingAs));
        let done: FxHashSet<_> = hints.map(|&at| graph.definition(graph.operands(at)[0])).collect();
        all.into_iter().filter(|at| !done.contains(at) && may_be_rough(&graph, *at)).collect()
    };
    let mut smoothing = Smoothing { sweep: Sweep::new(tape, 0), rough, kinks: None };
    let outputs = smoothing.block(&instructions, outputs);
    values_of(&if let Some(kinks) = smoothing.kinks { kinks.corrected(outputs) } else { outputs })
}

fn may_be_rough(graph: &Graph, instruction: Instruction) -> bool {
    let operation = *graph.operation(instruction);
    let is_smoothable = is_length(operation)
        || matches!(
            operation,
            Operation::Hint(Hint::OfEigenvalues | Hint::PolarFactor | Hint::PseudoInverse)
        )
        || matches!(operation, Operation::Reduce(Fold::Sum | Fold::Mean | Fold::SumAbs, _));
    let operand = graph.operand_type(instruction);
    is_smoothable && operand.dtype.is_number() && !operand.shape.is_empty()
}

struct Smoothing<'t> {
    /// It has no directions, and only writes instructions again with their new operands.
    sweep: Sweep<'t>,
    rough: FxHashSet<Instruction>,
    /// They are made at the first length.
    kinks: Option<Kinks<'t>>,
}

impl<'t> Smoothing<'t> {
    /// Writes a function or the body of a loop again, and returns its outputs.
    fn block(&mut self, instructions: &[Instruction], outputs: &[Value]) -> Vec<Term<'t>> {
        let tape = self.sweep.tape;
        for &instruction in instructions {
            let has_rough_parts = |_: &Body| {
                tape.graph().with_bodies(&[instruction]).iter().any(|inner| self.rough.contains(inner))
            };
            if let Some(body) = Body::of(tape, instruction).filter(has_rough_parts) {
                self.repeat(&body);
                continue;
            }
            self.sweep.apply(instruction);
            let recorded = tape.graph().result(instruction);
            let result = self.sweep.primal(recorded);
            let smooth = match self.rough.contains(&instruction) {
                _ if tape.has_failed() => None,
                true if is_length(result.source().0) => Some(self.length(result)),
                true => self.spectral(result),
                false => self.square_of_length(result),
            };
            if let Some(smooth) = smooth {
                self.sweep.set(recorded, result.changing_as(smooth), Vec::new());
            }
        }
        self.sweep.primals(outputs)
    }

    fn repeat(&mut self, body: &Body) {
        let starts = self.sweep.primals(&body.starts);
        let results = self.sweep.tape.repeat((body.course, body.count), &starts, |states, step| {
            body.states.iter().zip(states).for_each(|(&old, &new)| self.sweep.set(old, new, Vec::new()));
            self.sweep.enter(body, step);
            let mut nexts = self.block(&body.instructions, &[&body.nexts[..], &body.kept].concat());
            let kept = nexts.split_off(states.len());
            [nexts, kept]
        });
        body.results
            .iter()
            .zip(results.concat())
            .for_each(|(&old, new)| self.sweep.set(old, new, Vec::new()));
    }

    fn length(&mut self, length: Term<'t>) -> Term<'t> {
        let (regular, square) = match self.spectral(squared(length, |own| own)) {
            Some(square) => (square.map(Function::Sqrt), square.change()),
            None => (length, squared(length, Term::change)),
        };
        let is_zero = length.eq(0.0);
        if length.tape.order > MOST_ORDERS_AT_KINKS {
            let is_regular = (!is_zero).fold(Fold::Value(Extreme::Least), Over::EachMatrix);
            return is_regular.apply(Operation::Require(Fault::NoDerivative), &[]).select(regular, regular);
        }
        let kinks = *self.kinks.get_or_insert_with(|| Kinks::new(length.tape));
        is_zero.select(kinks.length_at_zero(square), regular)
    }

    /// The product of a length with itself has no kink, at any order.
    fn square_of_length(&self, product: Term<'t>) -> Option<Term<'t>> {
        let (operation, factors) = product.source();
        let is_square =
            operation == Operation::Map(Function::Multiply) && factors[0].value == factors[1].value;
        let square = squared(under_smoothed_length(*factors.first().filter(|_| is_square)?)?, |own| own);
        Some(self.spectral(square).unwrap_or(square))
    }

    /// The Taylor polynomial of a function of a matrix, or of a sum over its eigenvalues or singular values.
    fn spectral(&self, result: Term<'t>) -> Option<Term<'t>> {
        let ((operation, operands), order) = (result.source(), result.tape.order);
        let tall = || Tall::of_svd(operands[1], [operands[2], operands[3], operands[4]]);
        match operation {
            Operation::Hint(Hint::PolarFactor) => Some(tall().polar_factor(order)),
            Operation::Hint(Hint::PseudoInverse) => Some(tall().pseudo_inverse(operands[5], order)),
            Operation::Hint(Hint::OfEigenvalues) => {
                let (a, vectors) = (operands[1], operands[2].detached());
                let function = ScalarFunction::of(operands[4]).filter(|own| own.is_of(Factoring::Eigh, a))?;
                let matrix = Perturbed::of_eigh(a, [vectors, operands[3]]);
                let reduced = matrix.function(&function.series(matrix.values, order), order);
                Some(vectors.matmul(reduced).matmul(vectors.adjoint()))
            }
            Operation::Reduce(
                fold @ (Fold::Sum | Fold::Mean | Fold::SumAbs),
                over @ (Over::EachMatrix | Over::Axis(Axis::Rows | Axis::All)),
            ) => {
                let (terms, fold) =
                    if fold == Fold::SumAbs { (operands[0].abs(), Fold::Sum) } else { (operands[0], fold) };
                let function = ScalarFunction::of(terms)?;
                let matrix = function.matrix(order)?;
                Some(matrix.trace_terms(&function.series(matrix.values, order), order).fold(fold, over))
            }
            _ => None,
        }
    }
}

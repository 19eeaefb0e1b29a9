//! Rewrites a function before a derivative that another will be taken of.
//!
//! A smooth function can be made of parts that are not smooth: the vectors of a repeated value, or a length
//! at
//! 0. The rules give its first derivative, but their own derivatives would be infinite or wrong there. So
//!    each such value keeps its numbers, and takes its derivatives from a smooth formula.

use super::expansions::{Perturbed, Tall};
use super::sweep::{Body, Sweep, between, slopes};
use super::tape::{Tape, Term, values_of};
use crate::functions::Function;
use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Class, Constant, Hint, Operation, Over};
use crate::types::{Axis, DType, Extreme, Factoring, Fault, Fold, Type};
use rustc_hash::FxHashSet;

/// Derivatives up to this order are right for a smooth function of a length at 0.
const MOST_ORDERS_AT_KINKS: usize = 3;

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
    values_of(
        &Smoothing { sweep: Sweep::new(tape, 0), rough, order: tape.order }.block(&instructions, outputs),
    )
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

fn is_length(operation: Operation) -> bool {
    matches!(operation, Operation::Map(Function::Abs | Function::Hypot) | Operation::Reduce(Fold::Hypot, _))
}

struct Smoothing<'t> {
    /// It has no directions, and only writes instructions again with their new operands.
    sweep: Sweep<'t>,
    rough: FxHashSet<Instruction>,
    order: usize,
}

/// Two variables that are 0. One moves each length that is 0 by itself, and the other by its square.
///
/// A function that is smooth there has no odd part in the length r. It is F(0) + F″(0) · r² / 2 + …, and that
/// second term is half of its mixed derivative in the two variables.
#[derive(Clone, Copy)]
struct Kinks<'t> {
    linear: Term<'t>,
    quadratic: Term<'t>,
}

impl<'t> Kinks<'t> {
    fn new(tape: &'t Tape) -> Self {
        let variable = || tape.zeros(Type::new(DType::F32, (1, 1))).detached();
        Self { linear: variable(), quadratic: variable() }
    }

    /// The outputs, with that second term.
    fn corrected(self, outputs: Vec<Term<'t>>) -> Vec<Term<'t>> {
        let along = |variable: Term<'t>, values: &[Term<'t>]| {
            let direction = vec![(variable.value, vec![Some(variable.literal(1.0))])];
            Sweep::through(variable.tape, direction, &values_of(values))
                .into_iter()
                .map(|dual| dual.tangents[0])
        };
        let first: Vec<_> = along(self.quadratic, &outputs).collect();
        let mut mixed = along(self.linear, &first.iter().copied().flatten().collect::<Vec<_>>());
        let corrected = |(output, first): (Term<'t>, Option<_>)| match first.and_then(|_| mixed.next()?) {
            Some(mixed) => output.changing_as(output + mixed * 0.5),
            None => output,
        };
        outputs.into_iter().zip(first).map(corrected).collect()
    }
}

impl<'t> Smoothing<'t> {
    /// Writes a function or the body of a loop again, and returns its outputs.
    fn block(&mut self, instructions: &[Instruction], outputs: &[Value]) -> Vec<Term<'t>> {
        let (tape, mut kinks) = (self.sweep.tape, None);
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
                true if is_length(result.source().0) => {
                    Some(self.length(result, *kinks.get_or_insert_with(|| Kinks::new(tape))))
                }
                true => self.spectral(result),
                false => self.square_of_length(result),
            };
            if let Some(smooth) = smooth {
                self.sweep.set(recorded, result.changing_as(smooth), Vec::new());
            }
        }
        let outputs = self.sweep.primals(outputs);
        if let Some(kinks) = kinks { kinks.corrected(outputs) } else { outputs }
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

    fn length(&self, length: Term<'t>, kinks: Kinks<'t>) -> Term<'t> {
        let (regular, square) = match self.spectral(squared(length, |own| own)) {
            Some(square) => (square.map(Function::Sqrt), square.change()),
            None => (length, squared(length, Term::change)),
        };
        let is_zero = length.eq(0.0);
        if self.order > MOST_ORDERS_AT_KINKS {
            let is_regular = (!is_zero).fold(Fold::Value(Extreme::Least), Over::EachMatrix);
            return is_regular.apply(Operation::Require(Fault::NoDerivative), &[]).select(regular, regular);
        }
        let at_zero = kinks.linear.cast(length.dtype()) + square * kinks.quadratic.cast(length.dtype());
        is_zero.select(at_zero, regular)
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
        let (operation, operands) = result.source();
        let tall = || Tall::of_svd(operands[1], [operands[2], operands[3], operands[4]]);
        match operation {
            Operation::Hint(Hint::PolarFactor) => Some(tall().polar_factor(self.order)),
            Operation::Hint(Hint::PseudoInverse) => Some(tall().pseudo_inverse(operands[5], self.order)),
            Operation::Hint(Hint::OfEigenvalues) => {
                let (a, vectors) = (operands[1], operands[2].detached());
                let function = ScalarFunction::of(operands[4]).filter(|own| own.is_of(Factoring::Eigh, a))?;
                let matrix = Perturbed::of_eigh(a, [vectors, operands[3]]);
                let reduced = matrix.function(&function.series(matrix.values, self.order), self.order);
                Some(vectors.matmul(reduced).matmul(vectors.adjoint()))
            }
            Operation::Reduce(
                fold @ (Fold::Sum | Fold::Mean | Fold::SumAbs),
                over @ (Over::EachMatrix | Over::Axis(Axis::Rows | Axis::All)),
            ) => {
                let (terms, fold) =
                    if fold == Fold::SumAbs { (operands[0].abs(), Fold::Sum) } else { (operands[0], fold) };
                let function = ScalarFunction::of(terms)?;
                let matrix = function.matrix(self.order)?;
                Some(
                    matrix
                        .trace_terms(&function.series(matrix.values, self.order), self.order)
                        .fold(fold, over),
                )
            }
            _ => None,
        }
    }
}

/// The sum of squares under a length, with `part` of each number in it. It looks through inner lengths.
fn squared<'t>(length: Term<'t>, part: fn(Term<'t>) -> Term<'t>) -> Term<'t> {
    let square_of = |operand: Term<'t>| {
        let own = part(operand);
        under_smoothed_length(operand).map_or_else(|| (own * own.conj()).real(), |inner| squared(inner, part))
    };
    let (operation, operands) = length.source();
    let squares = operands[1..].iter().fold(square_of(operands[0]), |sum, &own| sum + square_of(own));
    if let Operation::Reduce(_, over) = operation { squares.fold(Fold::Sum, over) } else { squares }
}

/// The length whose numbers this term has, if it has been smoothed.
fn under_smoothed_length(term: Term<'_>) -> Option<Term<'_>> {
    let (operation, operands) = term.source();
    (operation == Operation::Hint(Hint::ChangingAs) && is_length(operands[0].source().0)).then(|| operands[0])
}

/// A real function that is applied to each eigenvalue or singular value by itself. Its parameters may be any
/// single numbers, also ones that depend on all the values.
struct ScalarFunction<'t> {
    /// The values, from one or more decompositions of the same matrix.
    arguments: Vec<Term<'t>>,
    instructions: Vec<Instruction>,
    result: Term<'t>,
}

impl<'t> ScalarFunction<'t> {
    /// Finds the function that gives this column, if there is one.
    fn of(result: Term<'t>) -> Option<Self> {
        let (tape, shape) = (result.tape, result.shape());
        let is_column =
            |graph: &Graph, value| (graph.shape(value).rows, graph.shape(value).cols) == (shape.rows, 1);
        if shape.rows < 2 || shape.cols != 1 || result.dtype().is_complex() {
            return None;
        }
        let instructions = tape.cone(&[result.value], |graph, at| {
            graph.operation(at).class() == Class::Pointwise && is_column(graph, graph.result(at))
        });
        let graph = tape.graph();
        let is_argument = |&value: &Value| {
            let is_given = matches!(graph.source(value), Operation::Input(..) | Operation::Constant(..));
            let is_inside = instructions.binary_search(&graph.definition(value)).is_ok();
            graph.shape(value).rows > 1 && graph.dtype(value).is_number() && !is_given && !is_inside
        };
        let read = instructions.iter().flat_map(|&at| graph.operands(at)).chain([&result.value]).copied();
        let arguments: Vec<_> = read.filter(is_argument).map(|value| tape.term(value)).collect();
        let is_values = |own: &Term<'t>| graph.results(graph.definition(own.value)).last() == Some(own.value);
        (!arguments.is_empty() && arguments.iter().all(is_values)).then_some(Self {
            arguments,
            instructions,
            result,
        })
    }

    fn is_of(&self, factoring: Factoring, a: Term<'t>) -> bool {
        self.arguments.iter().map(|own| own.source()).all(|(operation, operands)| {
            operation == Operation::Factoring(factoring) && operands[0].value == a.value
        })
    }

    /// The Hermitian matrix whose eigenvalues are the arguments.
    fn matrix(&self, order: usize) -> Option<Perturbed<'t>> {
        let (tape, a) = (self.result.tape, *self.arguments[0].source().1.first()?);
        let results = tape.graph().results(tape.graph().definition(self.arguments[0].value));
        match results.map(|value| tape.term(value)).collect::<Vec<_>>()[..] {
            [vectors, values] if self.is_of(Factoring::Eigh, a) => {
                Some(Perturbed::of_eigh(a, [vectors, values]))
            }
            [u, v, values] if self.is_of(Factoring::Svd, a) => {
                Some(Tall::of_svd(a, [u, v, values]).hermitian_factor(order))
            }
            _ => None,
        }
    }

    /// The Taylor coefficients at these values, up to one more than `order`.
    fn series(&self, values: Term<'t>, order: usize) -> Vec<Term<'t>> {
        let (tape, values) = (values.tape, values.detached());
        let mut copy = Sweep::new(tape, 0);
        self.arguments.iter().for_each(|argument| copy.set(argument.value, values, Vec::new()));
        self.instructions.iter().for_each(|&instruction| copy.apply(instruction));
        let ones = tape.constant(Constant::One, values.own_type());
        let mut series = vec![copy.primal(self.result.value)];
        for power in 1..=order + 1 {
            series.push(slopes(values, ones, series[power - 1]) * (1.0 / power as f64));
        }
        series
    }
}

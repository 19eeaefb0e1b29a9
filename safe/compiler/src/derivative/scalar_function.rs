//! Recognises an elementwise function of a spectrum, and finds its Taylor coefficients.

use super::expansions::{Perturbed, Tall};
use super::sweep::{Sweep, slopes};
use super::tape::Term;
use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Class, Constant, Hint, Operation};
use crate::types::Factoring;

/// A real function that is applied to each eigenvalue or singular value by itself. Its parameters may be any
/// single numbers, also ones that depend on all the values, and columns that depend on no spectrum.
pub(super) struct ScalarFunction<'t> {
    /// The values, from one or more decompositions of the same matrix.
    arguments: Vec<Term<'t>>,
    instructions: Vec<Instruction>,
    result: Term<'t>,
}

impl<'t> ScalarFunction<'t> {
    /// Finds the function that gives this column, if there is one.
    pub(super) fn of(result: Term<'t>) -> Option<Self> {
        let (tape, shape) = (result.tape, result.shape());
        let is_column =
            |graph: &Graph, value| (graph.shape(value).rows, graph.shape(value).cols) == (shape.rows, 1);
        if shape.rows < 2 || shape.cols != 1 || result.dtype().is_complex() {
            return None;
        }
        let instructions = tape.cone(&[result.value], |graph, at| {
            graph.operation(at).class() == Class::Pointwise
                && !is_given(graph.operation(at))
                && is_column(graph, graph.result(at))
        });
        let graph = tape.graph();
        // Any other column that it reads might hide a spectrum, whose slopes the series would miss.
        let is_argument = |&value: &Value| {
            let is_inside = instructions.binary_search(&graph.definition(value)).is_ok();
            graph.shape(value).rows > 1
                && graph.dtype(value).is_number()
                && !is_given(graph.source(value))
                && !is_inside
        };
        let read = instructions.iter().flat_map(|&at| graph.operands(at)).chain([&result.value]).copied();
        let arguments: Vec<_> = read.filter(is_argument).map(|value| tape.term(value)).collect();
        // The series must be as accurate as the values.
        let is_values =
            |own: &Term<'t>| graph.is_spectrum(own.value) && own.dtype().size() <= result.dtype().size();
        (!arguments.is_empty() && arguments.iter().all(is_values)).then_some(Self {
            arguments,
            instructions,
            result,
        })
    }

    pub(super) fn is_of(&self, factoring: Factoring, a: Term<'t>) -> bool {
        self.arguments.iter().map(|own| own.source()).all(|(operation, operands)| {
            operation == Operation::Factoring(factoring) && operands[0].value == a.value
        })
    }

    /// The Hermitian matrix whose eigenvalues are the arguments.
    pub(super) fn matrix(&self, order: usize) -> Option<Perturbed<'t>> {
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
    pub(super) fn series(&self, values: Term<'t>, order: usize) -> Vec<Term<'t>> {
        let (tape, values) = (values.tape, values.detached());
        let mut copy = Sweep::new(tape, 0);
        self.arguments.iter().for_each(|argument| copy.set(argument.value, values, Vec::new()));
        self.instructions.iter().for_each(|&instruction| copy.apply(instruction));
        let ones = tape.constant(Constant::One, values.own_type());
        let mut series = vec![copy.primal(self.result.value).cast(values.dtype())];
        for power in 1..=order + 1 {
            series.push(slopes(values, ones, series[power - 1]) * (1.0 / power as f64));
        }
        // The last one only adds digits, and is the first to overflow.
        series[order + 1] = series[order + 1].finite_part();
        series
    }
}

/// Whether the operation's result is known not to change with any spectrum.
fn is_given(operation: &Operation) -> bool {
    matches!(operation, Operation::Input(..) | Operation::Constant(..) | Operation::Hint(Hint::Detach))
}

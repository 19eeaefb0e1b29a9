//! Chooses between forward and reverse mode, and puts each kind of derivative together.

use super::checkpoints::write_loop;
use super::reverse::{Linearised, Sums};
use super::smoothing::smoothed;
use super::sweep::{Dual, Sweep, between};
use super::tape::{Tape, Term, values_of};
use super::term::Change;
use crate::functions::Function;
use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Constant, Course, Operation, Over};
use crate::types::{Axis, Fault, Fold, Mistake, Result, Shape, Type};
use rustc_hash::FxHashSet;
use std::panic::Location;

/// Up to this many directions, each has instructions of its own. More are the steps of a loop.
const MOST_WRITTEN_OUT: usize = 16;
/// So are fewer, if they have more instructions than this in all, which would not fit in one kernel.
const MOST_WRITTEN_INSTRUCTIONS: usize = 1200;
/// One reversal takes about as long as this many directions in forward mode. A loop has to be run again for
/// it, and needs memory.
const COST_OF_REVERSAL: usize = 2;
const COST_OF_REVERSAL_WITH_LOOPS: usize = 4;

/// What is wanted of a function. Its inputs are values of their own, which nothing outside it reads.
#[derive(Clone, Copy)]
pub enum Derivative<'a> {
    /// The tangent of each output, for a direction of each input.
    Tangents(&'a [Value]),
    /// The cotangent of each input, for a weight of each output.
    Cotangents(&'a [Value]),
    /// The cotangent of each input, for the one output, which is real and 1×1.
    Gradient,
    /// For one input and one output, which are columns.
    Jacobian,
}

/// Returns values that equal the outputs, and then the derivatives. `numbers` has the real part of the number
/// in each slot, and gets those of new slots. `order` counts this derivative and those that enclose it.
pub fn differentiate(
    (graph, numbers): (&mut Graph, &mut Vec<f64>),
    [inputs, outputs]: [&[Value]; 2],
    (wanted, order): (Derivative<'_>, usize),
    line: &'static Location<'static>,
) -> Result<Vec<Value>> {
    let tape = Tape::new(std::mem::take(graph), std::mem::take(numbers), order, line);
    let outputs = if order > 1 { smoothed(&tape, [inputs, outputs]) } else { outputs.to_vec() };
    let function = Differentiated { tape: &tape, inputs, outputs: &outputs };
    tape.shares_ties.set(order == 1 && !function.has_vectors());
    // What an inner derivative has checked may spoil only this one.
    tape.has_gaps.set(
        tape.has_gaps.get()
            || function.has(|graph, at| *graph.operation(at) == Operation::Require(Fault::NoDerivative)),
    );
    let terms = |values: &[Value]| values.iter().map(|&value| tape.term(value)).collect::<Vec<_>>();
    let (values, derivatives) = match wanted {
        Derivative::Tangents(directions) => function.tangents(&terms(directions)),
        Derivative::Cotangents(weights) => function.cotangents(&terms(weights)),
        Derivative::Gradient => function.gradient(),
        Derivative::Jacobian => function.jacobian(),
    };
    let derivatives: Vec<_> = derivatives.into_iter().map(|own| checked(own, &values)).collect();
    let mistake;
    let results = values_of(&[values, derivatives].concat());
    (*graph, *numbers, mistake) = tape.finish();
    mistake.map_or(Ok(results), Err)
}

/// Fails a problem whose values are finite, but whose derivative has been spoilt by a gap of zero.
fn checked<'t>(derivative: Term<'t>, values: &[Term<'t>]) -> Term<'t> {
    if !derivative.tape.has_gaps.get() || !derivative.dtype().is_number() {
        return derivative;
    }
    let is_spoilt = |value: &Term<'t>| {
        let is_finite = value.is_all_finite();
        let is_own = is_finite.shape().batch == derivative.shape().batch;
        !if is_own { is_finite } else { is_finite.all(Over::Axis(Axis::Batch)) }
    };
    let excuses = values.iter().filter(|value| value.dtype().is_number()).map(is_spoilt);
    let holds = excuses.fold(derivative.is_all_finite(), |holds, excuse| holds | excuse);
    holds.apply(Operation::Require(Fault::NoDerivative), &[]).select(derivative, derivative.literal(f64::NAN))
}

/// The values of the outputs, and some derivatives.
type Results<'t> = (Vec<Term<'t>>, Vec<Term<'t>>);

#[derive(Clone, Copy)]
struct Differentiated<'a, 't> {
    tape: &'t Tape,
    inputs: &'a [Value],
    outputs: &'a [Value],
}

impl<'t> Differentiated<'_, 't> {
    fn type_of(self, value: Value) -> Type {
        self.tape.graph().type_of(value)
    }

    fn or_zeros(self, change: Change<'t>, own: Type) -> Term<'t> {
        change.unwrap_or_else(|| self.tape.zeros(own))
    }

    /// Whether an instruction that the inputs lead to, at any depth of its loops, is such a one.
    fn has(self, is_wanted: impl Fn(&Graph, Instruction) -> bool) -> bool {
        let graph = self.tape.graph();
        // Each call records its derivatives again, and most formulas have no such instruction anywhere.
        if !graph.instructions().any(|at| is_wanted(&graph, at)) {
            return false;
        }
        let instructions = between(self.tape, self.inputs, self.outputs);
        let mut reached = FxHashSet::from_iter(self.inputs.iter().copied());
        instructions.into_iter().any(|at| {
            let is_reached = graph.operands(at).iter().any(|operand| reached.contains(operand));
            reached.extend(graph.results(at).filter(|_| is_reached));
            is_reached && graph.with_bodies(&[at]).into_iter().any(|own| is_wanted(&graph, own))
        })
    }

    /// Whether the function reads or returns eigenvectors or singular vectors.
    fn has_vectors(self) -> bool {
        self.outputs.iter().any(|&output| self.tape.graph().is_vectors(output))
            || self.has(|graph, at| graph.all_operands(at).iter().any(|&own| graph.is_vectors(own)))
    }

    fn cost_of_reversal(self) -> usize {
        if self.has(|graph, at| graph.repeat(at).is_some()) {
            COST_OF_REVERSAL_WITH_LOOPS
        } else {
            COST_OF_REVERSAL
        }
    }

    fn writes_out(self, directions: usize) -> bool {
        let instructions = between(self.tape, self.inputs, self.outputs).len();
        directions == 1
            || (directions <= MOST_WRITTEN_OUT && directions * instructions <= MOST_WRITTEN_INSTRUCTIONS)
    }

    /// Whether the inputs of one problem can reach the outputs of another.
    fn mixes_problems(self) -> bool {
        self.inputs.iter().any(|&input| self.type_of(input).shape.batch > 1)
            && self.has(Graph::reaches_across_batch)
    }

    /// `direction` gives the tangent of the input with this number in each direction.
    fn forward(self, directions: usize, direction: impl Fn(usize, usize) -> Change<'t>) -> Vec<Dual<'t>> {
        let of_input = |(number, &input): (usize, &Value)| {
            (input, (0..directions).map(|own| direction(number, own)).collect())
        };
        Sweep::through(self.tape, self.inputs.iter().enumerate().map(of_input).collect(), self.outputs)
    }

    fn linearised(self) -> (Linearised<'t>, Vec<Term<'t>>) {
        let varied: Vec<_> =
            self.inputs.iter().copied().filter(|&own| self.type_of(own).dtype.is_number()).collect();
        let instructions = between(self.tape, self.inputs, self.outputs);
        self.tape.has_choices.set(self.has(is_choice));
        let linearised = Linearised::new(Sweep::new(self.tape, 1), &varied, &instructions, write_loop);
        let values = linearised.sweep.primals(self.outputs);
        (linearised, values)
    }

    fn reverse(
        self,
        (linearised, values): &(Linearised<'t>, Vec<Term<'t>>),
        weights: &[Term<'t>],
    ) -> Vec<Term<'t>> {
        // Where products pass over NaN, a value that is NaN must still spoil its cotangent.
        let seed = |(&value, &weight): (&Term<'t>, &Term<'t>)| match self.tape.has_choices.get()
            && value.dtype().is_number()
        {
            true => (value.map(Function::IsNan) & !weight.eq(0.0)).select(f64::NAN, weight),
            false => weight,
        };
        let seeds: Vec<_> = self.outputs.iter().copied().zip(values.iter().zip(weights).map(seed)).collect();
        let cotangents = linearised.transposed(&seeds, &[], Sums::AT_ONCE);
        let of_input = |&input: &Value| {
            self.or_zeros(cotangents.of(linearised.sweep.tangent(input, 0)), self.type_of(input))
        };
        self.inputs.iter().map(of_input).collect()
    }

    fn tangents(self, directions: &[Term<'t>]) -> Results<'t> {
        let direction = |number: usize, _| {
            let (own, Type { dtype, shape }) = (directions[number], self.type_of(self.inputs[number]));
            (dtype.is_number() && !own.is(Constant::Zero)).then(|| own.broadcast(shape))
        };
        self.forward(1, direction)
            .into_iter()
            .map(|dual| (dual.primal, self.or_zeros(dual.tangents[0], dual.primal.own_type())))
            .unzip()
    }

    fn cotangents(self, weights: &[Term<'t>]) -> Results<'t> {
        let weights: Vec<_> = weights
            .iter()
            .zip(self.outputs)
            .map(|(own, &output)| own.broadcast(self.type_of(output).shape))
            .collect();
        let linearised = self.linearised();
        let cotangents = self.reverse(&linearised, &weights);
        (linearised.1, cotangents)
    }

    /// The matrices of this type that have a 1 as their element with this number, and zeros elsewhere.
    fn unit(self, Type { dtype, shape }: Type, number: usize) -> Term<'t> {
        let one = self.tape.constant(Constant::One, Type::new(dtype, (shape.batch, 1, 1)));
        one.padded(Axis::Rows, number % shape.rows, shape.rows).padded(
            Axis::Cols,
            number / shape.rows,
            shape.cols,
        )
    }

    fn gradient(self) -> Results<'t> {
        let types: Vec<_> = self.inputs.iter().map(|&input| self.type_of(input)).collect();
        // Each direction moves one element of one input, in all problems at once.
        let elements = |(number, own): (usize, &Type)| {
            (0..own.shape.size() * usize::from(own.dtype.is_number())).map(move |at| (number, at))
        };
        let directions: Vec<_> =
            types.iter().enumerate().flat_map(elements).take(COST_OF_REVERSAL_WITH_LOOPS + 1).collect();
        let value = self.type_of(self.outputs[0]);
        let suits_forward = |own: &Type| {
            !own.dtype.is_complex()
                && !own.shape.is_empty()
                && [1, value.shape.batch].contains(&own.shape.batch)
        };
        if directions.len() > self.cost_of_reversal()
            || !types.iter().all(suits_forward)
            || self.mixes_problems()
        {
            return self.cotangents(&[self.tape.constant(Constant::One, value)]);
        }

        let direction = |number, own: usize| {
            (directions[own].0 == number).then(|| self.unit(types[number], directions[own].1))
        };
        let Dual { primal, tangents } = self.forward(directions.len(), direction).remove(0);
        let of_input = |(number, &own): (usize, &Type)| {
            let slopes = directions.iter().zip(&tangents).filter(|pair| pair.0.0 == number);
            let slopes: Vec<_> = slopes.map(|(_, &slope)| self.or_zeros(slope, value)).collect();
            let assembled = (!slopes.is_empty())
                .then(|| Term::concat(Axis::Rows, &slopes).reshape((own.shape.rows, own.shape.cols)));
            self.or_zeros(assembled.map(|slopes| Sums::AT_ONCE.fit(slopes.cast(own.dtype), own.shape)), own)
        };
        (vec![primal], types.iter().enumerate().map(of_input).collect())
    }

    fn jacobian(self) -> Results<'t> {
        let (parameters, value) = (self.type_of(self.inputs[0]), self.type_of(self.outputs[0]));
        let (recorded, (m, n)) = (self.tape.term(self.outputs[0]), (value.shape.rows, parameters.shape.rows));
        if self.mixes_problems() {
            self.tape.note(Mistake::Shape(
                "a Jacobian is taken for each problem, but this function mixes the problems of its batch"
                    .into(),
            ));
        }
        if value.shape.is_empty() || parameters.shape.is_empty() {
            return (
                vec![recorded],
                vec![self.tape.zeros(Type { shape: Shape { cols: n, ..value.shape }, ..value })],
            );
        }
        // A reversal would add up over the problems that share the parameters, and give only real slopes.
        let is_real = !parameters.dtype.is_complex() && !value.dtype.is_complex();
        if is_real && parameters.shape.batch == value.shape.batch && n > m * self.cost_of_reversal() {
            let linearised = self.linearised();
            let row = |weights: Term<'t>| self.reverse(&linearised, &[weights])[0];
            let transposed = match self.writes_out(m) {
                true => Term::concat(
                    Axis::Cols,
                    &(0..m).map(|own| row(self.unit(value, own))).collect::<Vec<_>>(),
                ),
                false => self.for_each_unit(value, row),
            };
            return (linearised.1, vec![transposed.t().cast(value.dtype)]);
        }
        if !self.writes_out(n) {
            return (
                vec![recorded],
                vec![self.for_each_unit(parameters, |direction| self.tangents(&[direction]).1[0])],
            );
        }
        let Dual { primal, tangents } = self.forward(n, |_, own| Some(self.unit(parameters, own))).remove(0);
        let columns: Vec<_> = tangents.into_iter().map(|own| self.or_zeros(own, value)).collect();
        (vec![primal], vec![Term::concat(Axis::Cols, &columns)])
    }

    /// The results of `column` for each unit vector of this type, side by side.
    fn for_each_unit(
        self,
        Type { dtype, shape }: Type,
        column: impl FnOnce(Term<'t>) -> Term<'t>,
    ) -> Term<'t> {
        let count = u32::try_from(shape.rows).unwrap_or(u32::MAX);
        let [_, histories] = self.tape.repeat((Course::Forward, count), &[], |_, step| {
            let unit = step.positions(Axis::Rows, shape.rows).eq(step).cast(dtype);
            [Vec::new(), vec![column(unit.broadcast(shape))]]
        });
        histories[0]
    }
}

/// Whether an operation drops some of its operands' numbers by their values.
fn is_choice(graph: &Graph, instruction: Instruction) -> bool {
    let (operation, operands) = (graph.operation(instruction), graph.operands(instruction));
    match operation {
        _ if !graph.result_type(instruction).dtype.is_number() => false,
        Operation::Select => operands[1] != operands[2],
        _ => matches!(
            operation,
            Operation::Map(Function::Min | Function::Max)
                | Operation::Reduce(Fold::Value(_) | Fold::MaxAbs, _)
        ),
    }
}

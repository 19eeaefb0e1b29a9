//! Goes through the instructions of a function, and writes each again with the tangents of its results.

use super::tape::{Tape, Term};
use super::term::{Application, Change};
use super::{factorings, rules, spectral};
use crate::functions::Function;
use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Constant, Course, Hint, Operation};
use crate::types::{Factoring, Fold};
use rustc_hash::{FxHashMap, FxHashSet};

/// A value, and its tangent in each direction. Each tangent has the value's type.
#[derive(Clone)]
pub(super) struct Dual<'t> {
    pub(super) primal: Term<'t>,
    pub(super) tangents: Vec<Change<'t>>,
}

/// A recorded loop, which outlives a borrow of the graph.
#[derive(Clone)]
pub(super) struct Body {
    pub(super) instruction: Instruction,
    pub(super) course: Course,
    pub(super) count: u32,
    pub(super) states: Vec<Value>,
    pub(super) nexts: Vec<Value>,
    pub(super) kept: Vec<Value>,
    pub(super) starts: Vec<Value>,
    pub(super) captures: Vec<Value>,
    pub(super) results: Vec<Value>,
    /// Those that its results need, with the leaves.
    pub(super) instructions: Vec<Instruction>,
}

impl Body {
    pub(super) fn of(tape: &Tape, instruction: Instruction) -> Option<Self> {
        let graph = tape.graph();
        let repeat = graph.repeat(instruction)?;
        let [states, nexts, kept, starts, captures] =
            [repeat.states, repeat.nexts, repeat.kept, repeat.starts, repeat.captures].map(<[Value]>::to_vec);
        let instructions =
            tape.cone(&Vec::from_iter(repeat.returned()), |graph, at| graph.scope(at) == Some(repeat.id));
        let (course, count, results) =
            (repeat.course, tape.count_of(repeat.id), graph.results(instruction).collect());
        Some(Self {
            instruction,
            course,
            count,
            states,
            nexts,
            kept,
            starts,
            captures,
            results,
            instructions,
        })
    }

    /// The values in and around the loop that change at some step, if the operands that `is_changing` do.
    pub(super) fn changing(&self, graph: &Graph, is_changing: impl Fn(Value) -> bool) -> FxHashSet<Value> {
        let mut changing = FxHashSet::from_iter(
            graph.operands(self.instruction).iter().copied().filter(|&own| is_changing(own)),
        );
        let mut instructions = graph.with_bodies(&[self.instruction]);
        instructions.sort_unstable();
        loop {
            let known = changing.len();
            for &at in &instructions {
                let mut flow = |from: &[Value], to: Value| {
                    if graph.dtype(to).is_number() && from.iter().any(|own| changing.contains(own)) {
                        changing.insert(to);
                    }
                };
                match graph.repeat(at) {
                    Some(repeat) => {
                        let sources = repeat.starts.iter().zip(repeat.nexts);
                        sources
                            .zip(repeat.states)
                            .for_each(|((&start, &next), &state)| flow(&[start, next], state));
                        let sources = repeat.states.iter().chain(repeat.kept);
                        sources.zip(graph.results(at)).for_each(|(&source, result)| flow(&[source], result));
                    }
                    None if *graph.operation(at) == Operation::Hint(Hint::Detach) => {}
                    None => graph.results(at).for_each(|result| flow(graph.operands(at), result)),
                }
            }
            if changing.len() == known {
                return changing;
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct Sweep<'t> {
    pub(super) tape: &'t Tape,
    directions: usize,
    /// What has taken the place of a recorded value. Any other stays as it is, and is a constant.
    duals: FxHashMap<Value, Dual<'t>>,
}

impl<'t> Sweep<'t> {
    pub(super) fn new(tape: &'t Tape, directions: usize) -> Self {
        Self { tape, directions, duals: FxHashMap::default() }
    }

    /// The values that lead from `inputs` to `outputs`, and their tangents.
    pub(super) fn through(
        tape: &'t Tape,
        inputs: Vec<(Value, Vec<Change<'t>>)>,
        outputs: &[Value],
    ) -> Vec<Dual<'t>> {
        let mut sweep = Self::new(tape, inputs.first().map_or(0, |input| input.1.len()));
        let instructions = between(tape, &inputs.iter().map(|input| input.0).collect::<Vec<_>>(), outputs);
        for (value, tangents) in inputs {
            sweep.set(value, tape.term(value), tangents);
        }
        instructions.into_iter().for_each(|instruction| sweep.apply(instruction));
        outputs.iter().map(|&output| sweep.dual(output)).collect()
    }

    pub(super) fn set(&mut self, value: Value, primal: Term<'t>, mut tangents: Vec<Change<'t>>) {
        tangents.resize(self.directions, None);
        self.duals.insert(value, Dual { primal, tangents });
    }

    pub(super) fn primal(&self, value: Value) -> Term<'t> {
        self.duals.get(&value).map_or(self.tape.term(value), |dual| dual.primal)
    }

    pub(super) fn primals(&self, values: &[Value]) -> Vec<Term<'t>> {
        values.iter().map(|&value| self.primal(value)).collect()
    }

    pub(super) fn tangent(&self, value: Value, direction: usize) -> Change<'t> {
        self.duals.get(&value)?.tangents[direction]
    }

    pub(super) fn tangent_or_zeros(&self, value: Value, direction: usize) -> Term<'t> {
        self.tangent(value, direction).unwrap_or_else(|| self.tape.zeros(self.primal(value).own_type()))
    }

    pub(super) fn dual(&self, value: Value) -> Dual<'t> {
        Dual {
            primal: self.primal(value),
            tangents: (0..self.directions).map(|own| self.tangent(value, own)).collect(),
        }
    }

    /// From here on, the body's step is this one.
    pub(super) fn enter(&mut self, body: &Body, step: Term<'t>) {
        for &instruction in &body.instructions {
            let (operation, value) =
                { (*self.tape.graph().operation(instruction), self.tape.graph().result(instruction)) };
            if let Operation::Constant(Constant::Step(_), _) = operation {
                self.set(value, step, Vec::new());
            }
        }
    }

    pub(super) fn apply(&mut self, instruction: Instruction) {
        let tape = self.tape;
        let (operation, recorded, recorded_results) = {
            let graph = tape.graph();
            (
                *graph.operation(instruction),
                graph.operands(instruction).to_vec(),
                Vec::from_iter(graph.results(instruction)),
            )
        };
        let operands = self.primals(&recorded);
        let is_moved = operands.iter().zip(&recorded).any(|(new, &old)| new.value != old);
        let tangents: Vec<Vec<_>> = (0..self.directions)
            .map(|direction| recorded.iter().map(|&own| self.tangent(own, direction)).collect())
            .collect();
        let is_changing = tangents.iter().flatten().any(Option::is_some);
        if tape.has_failed() || (!is_moved && !is_changing) {
            return;
        }
        if let Some(body) = Body::of(tape, instruction) {
            return Self::apply_loop(
                self,
                |sweep| sweep,
                &body,
                |sweep, all| all.iter().for_each(|&own| sweep.apply(own)),
            );
        }

        let is_solve = is_changing && operation == Operation::Factoring(Factoring::Solve);
        let solved = is_solve.then(|| factorings::solve_with_inverse(operands[0], operands[1])).flatten();
        let results = match solved {
            Some([x, _]) => vec![x],
            None if is_moved => tape.add(operation, &operands),
            None => recorded_results.iter().map(|&own| tape.term(own)).collect(),
        };
        let has_numbers = results.iter().any(|own| own.dtype().is_number() && !own.shape().is_empty());
        let has_elements = operands.first().is_some_and(|own| !own.shape().is_empty())
            || matches!(operation, Operation::Concat(_));
        let of_direction = |(direction, tangents): (usize, &Vec<Change<'t>>)| {
            let application = Application { operands: &operands, results: &results, tangents };
            match (solved, self.tangent_of_factored(instruction, direction)) {
                _ if !has_numbers || !has_elements || tangents.iter().all(Option::is_none) => Vec::new(),
                (Some([x, inverse]), _) => {
                    vec![
                        factorings::residual_change(tangents[0], x, tangents[1])
                            .map(|change| inverse.matmul(change)),
                    ]
                }
                (_, Some((factoring, da))) => vec![factorings::solve_again(factoring, application, da)],
                _ if operation == Operation::Hint(Hint::OfEigenvalues) => {
                    vec![spectral::of_eigenvalue_function(application, |direction| {
                        slopes(operands[3], direction, operands[4])
                    })]
                }
                _ => match self.tangent_of_squared_length(instruction, direction) {
                    Some(tangent) => vec![Some(tangent)],
                    None => rules::tangents(operation, application),
                },
            }
        };
        let by_direction: Vec<_> = tangents.iter().enumerate().map(of_direction).collect();
        for (position, (&value, &primal)) in recorded_results.iter().zip(&results).enumerate() {
            let tangent = |all: &Vec<Change<'t>>| {
                all.get(position).copied().flatten().map(|own| own.broadcast(primal.shape()))
            };
            self.set(value, primal, by_direction.iter().map(tangent).collect());
        }
    }

    /// For a solve from factors, the tangent of the matrix that they come from. It saves finding theirs.
    fn tangent_of_factored(&self, solve: Instruction, direction: usize) -> Option<(Factoring, Term<'t>)> {
        let graph = self.tape.graph();
        let (factoring, factors) =
            (graph.operation(solve).factoring()?, graph.definition(graph.operands(solve)[0]));
        let pair = (factoring, graph.operation(factors).factoring()?);
        let is_pair = matches!(
            pair,
            (Factoring::CholeskySolve, Factoring::Cholesky) | (Factoring::LuSolve, Factoring::Lu)
        );
        // Factors that are not in this sweep may have a tangent of their own.
        let is_derived = self.tangent(graph.result(factors), direction).is_some()
            && graph.scope(factors) == graph.scope(solve);
        Some((
            factoring,
            self.tangent(graph.operands(factors)[0], direction).filter(|_| is_pair && is_derived)?,
        ))
    }

    /// The square of a magnitude or a length is smooth at 0. Its second derivative would be lost in their
    /// kink.
    fn tangent_of_squared_length(&self, product: Instruction, direction: usize) -> Change<'t> {
        let (operation, recorded) = {
            let graph = self.tape.graph();
            let (Operation::Map(Function::Multiply), &[length, other]) =
                (graph.operation(product), graph.operands(product))
            else {
                return None;
            };
            let source = graph.definition(length);
            let is_derived =
                self.tangent(length, direction).is_some() && graph.scope(source) == graph.scope(product);
            (
                *graph.operation(source),
                *graph.operands(source).first().filter(|_| is_derived && length == other)?,
            )
        };
        let (x, dx) = (self.primal(recorded), self.tangent(recorded, direction)?);
        let terms = || (dx * x.conj()).real() * 2.0;
        match operation {
            Operation::Map(Function::Abs) => Some(terms()),
            Operation::Reduce(Fold::Hypot, over) => Some(terms().fold(Fold::Sum, over)),
            _ => None,
        }
    }

    /// One loop carries the states and their tangents in all directions, and so stores nothing. `write` gets
    /// the `owner` of the sweep, and the instructions of the body.
    pub(super) fn apply_loop<O>(
        owner: &mut O,
        sweep_of: fn(&mut O) -> &mut Self,
        body: &Body,
        write: fn(&mut O, &[Instruction]),
    ) {
        let sweep = sweep_of(owner);
        let tape = sweep.tape;
        // The number and the direction of each of these values that has a tangent.
        let changing: Vec<_> = (0..sweep.directions)
            .map(|direction| body.changing(&tape.graph(), |own| sweep.tangent(own, direction).is_some()))
            .collect();
        let with_tangents = |values: &[Value]| -> Vec<(usize, usize)> {
            let pairs = (0..values.len())
                .flat_map(|number| (0..changing.len()).map(move |direction| (number, direction)));
            pairs.filter(|&(number, direction)| changing[direction].contains(&values[number])).collect()
        };
        let (of_states, of_kept) = (with_tangents(&body.states), with_tangents(&body.kept));

        let (open, states, step) =
            tape.open(body.course, body.count, &sweep.flattened(&body.starts, &of_states));
        sweep.unflatten(&body.states, &of_states, &states);
        sweep.enter(body, step);
        write(owner, &body.instructions);
        let sweep = sweep_of(owner);
        let [ends, histories] =
            open.close(&sweep.flattened(&body.nexts, &of_states), &sweep.flattened(&body.kept, &of_kept));
        let (recorded_ends, recorded_histories) = body.results.split_at(body.states.len());
        sweep.unflatten(recorded_ends, &of_states, &ends);
        sweep.unflatten(recorded_histories, &of_kept, &histories);
    }

    /// A sweep in so many directions, which has the primal values of all that a loop reads, and no tangents.
    pub(super) fn around(&self, body: &Body, directions: usize) -> Self {
        let mut sweep = Self::new(self.tape, directions);
        body.starts
            .iter()
            .chain(&body.captures)
            .for_each(|&own| sweep.set(own, self.primal(own), Vec::new()));
        sweep
    }

    /// Writes a loop without tangents, unless it can stay as it is.
    pub(super) fn copy_loop(&mut self, body: &Body) {
        let mut plain = self.around(body, 0);
        plain.apply(body.instruction);
        body.results.iter().for_each(|&result| self.set(result, plain.primal(result), Vec::new()));
    }

    /// The values, and then those of their tangents that are listed.
    fn flattened(&self, values: &[Value], listed: &[(usize, usize)]) -> Vec<Term<'t>> {
        let tangent =
            |&(number, direction): &(usize, usize)| self.tangent_or_zeros(values[number], direction);
        self.primals(values).into_iter().chain(listed.iter().map(tangent)).collect()
    }

    fn unflatten(&mut self, values: &[Value], listed: &[(usize, usize)], terms: &[Term<'t>]) {
        let mut tangents = vec![vec![None; self.directions]; values.len()];
        for (&(number, direction), &tangent) in listed.iter().zip(&terms[values.len()..]) {
            tangents[number][direction] = Some(tangent);
        }
        values
            .iter()
            .zip(terms)
            .zip(tangents)
            .for_each(|((&value, &primal), tangents)| self.set(value, primal, tangents));
    }
}

/// The instructions that may lead from `inputs` to `outputs`.
pub(super) fn between(tape: &Tape, inputs: &[Value], outputs: &[Value]) -> Vec<Instruction> {
    let definitions: Vec<_> = inputs.iter().map(|&input| tape.graph().definition(input)).collect();
    let first = definitions.iter().min();
    tape.cone(outputs, |_, at| first.is_some_and(|&first| at > first) && !definitions.contains(&at))
}

/// The tangent of `output` when `input` moves in this direction.
pub(super) fn slopes<'t>(input: Term<'t>, direction: Term<'t>, output: Term<'t>) -> Term<'t> {
    let duals = Sweep::through(input.tape, vec![(input.value, vec![Some(direction)])], &[output.value]);
    duals[0].tangents[0].unwrap_or_else(|| output.tape.zeros(output.own_type()))
}

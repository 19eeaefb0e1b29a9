//! Merges common subexpressions, folds, and drops what no output needs.

use super::interning::Interner;
use super::prune::prune;
use crate::ir::{Graph, Instruction, Repeat, Value};
use crate::ops::{Constant, Operation};
use crate::types::Result;
use rustc_hash::FxHashSet;

pub struct Simplified {
    /// It has the invariants of [`Graph::verify_simplified`].
    pub graph: Graph,
    /// The graph is valid only for calls in which the numbers in each of these pairs of slots are equal.
    pub equal_slots: Vec<[u32; 2]>,
}

/// `first_equal` has, for each slot, the first one whose number is equal. With an empty list, the result is
/// valid for all numbers.
pub fn simplify(recorded: &Graph, first_equal: &[u32]) -> Result<Simplified> {
    debug_assert_eq!(recorded.verify(), Ok(()));
    let replacements = vec![None; recorded.values().len()];
    let mut pass = Pass {
        recorded,
        is_absorbed: absorbed_concatenations(recorded),
        interner: Interner::new(first_equal),
        replacements,
    };
    for instruction in recorded.instructions() {
        pass.copy(instruction)?;
    }
    let outputs = pass.replaced(&recorded.outputs);
    let Interner { mut graph, equal_slots, .. } = pass.interner;

    let mut taken = FxHashSet::default();
    for output in outputs {
        let shape = graph.shape(output);
        let is_usable = shape.is_empty() || (graph.has_own_memory(output) && taken.insert(output));
        let own = match is_usable {
            true => output,
            false => {
                let copy = graph.add(
                    Operation::Broadcast(shape),
                    &[output],
                    graph.line(graph.definition(output)),
                )?;
                graph.result(copy)
            }
        };
        graph.outputs.push(own);
    }
    graph.overwrites_inputs = recorded.overwrites_inputs;
    let graph = prune(&graph)?;
    debug_assert_eq!(graph.verify_simplified(), Ok(()));
    Ok(Simplified { graph, equal_slots })
}

/// Marks each concatenation that only a longer one along the same axis reads. Copying it by itself would make
/// repeated appending take quadratic time.
fn absorbed_concatenations(graph: &Graph) -> Vec<bool> {
    // The abandoned body of a loop is copied too, so its reads count like any others.
    let mut reads = vec![0; graph.values().len()];
    let operands = graph.instructions().flat_map(|at| graph.all_operands(at));
    operands.chain(&graph.outputs).for_each(|value| reads[value.index()] += 1);

    let mut is_absorbed = vec![false; reads.len()];
    for longer in graph.instructions().filter(|&at| matches!(graph.operation(at), Operation::Concat(_))) {
        for &piece in graph.operands(longer) {
            is_absorbed[piece.index()] =
                reads[piece.index()] == 1 && graph.source(piece) == graph.operation(longer);
        }
    }
    is_absorbed
}

struct Pass<'a> {
    recorded: &'a Graph,
    /// For each recorded value.
    is_absorbed: Vec<bool>,
    interner: Interner<'a>,
    /// The new value for each recorded one. An absorbed concatenation has none.
    replacements: Vec<Option<Value>>,
}

impl Pass<'_> {
    /// The new values, in which an absorbed concatenation gives way to its pieces.
    fn replaced(&self, values: &[Value]) -> Vec<Value> {
        let (mut replaced, mut unread) = (Vec::new(), Vec::from_iter(values.iter().rev()));
        while let Some(&value) = unread.pop() {
            match self.replacements[value.index()] {
                Some(replacement) => replaced.push(replacement),
                None => unread.extend(self.recorded.operands(self.recorded.definition(value)).iter().rev()),
            }
        }
        replaced
    }

    fn copy(&mut self, instruction: Instruction) -> Result<()> {
        let recorded = self.recorded;
        self.interner.line = recorded.line(instruction);
        let results = match recorded.repeat(instruction) {
            _ if self.is_absorbed[recorded.result(instruction).index()] => return Ok(()),
            Some(repeat) => self.copy_loop(instruction, repeat)?,
            None => {
                let operands = self.replaced(recorded.operands(instruction));
                self.interner.simplest(*recorded.operation(instruction), &operands)?
            }
        };
        for (old, new) in recorded.results(instruction).zip(results) {
            self.replacements[old.index()] = Some(new);
        }
        Ok(())
    }

    /// An empty state or history has become a constant, and is left out.
    fn copy_loop(&mut self, instruction: Instruction, repeat: Repeat<'_>) -> Result<Vec<Value>> {
        let recorded = self.recorded;
        let is_filled = |value: &Value| !recorded.shape(*value).is_empty();
        let [states, mut nexts, kept, starts] = [repeat.states, repeat.nexts, repeat.kept, repeat.starts]
            .map(|values| self.replaced(&values.iter().copied().filter(is_filled).collect::<Vec<_>>()));
        let interner = &mut self.interner;
        // With a copy in between, the states can be replaced in any order.
        for (next, state) in nexts.iter_mut().zip(&states) {
            if next != state && states.contains(next) {
                *next = interner.value(Operation::Broadcast(interner.graph.shape(*next)), &[*next])?;
            }
        }
        let mut filled_results = Vec::new();
        if !states.is_empty() || !kept.is_empty() {
            let [nexts, kept, starts] = [nexts, kept, starts].map(|values| interner.in_memory(&values));
            let copy = interner.graph.add_loop(
                repeat.heading(),
                [&states, &nexts?, &kept?, &starts?],
                interner.line,
            )?;
            filled_results.extend(interner.graph.results(copy));
        }
        let mut filled_results = filled_results.into_iter();
        let replacement = |result: Value| match is_filled(&result).then(|| filled_results.next()).flatten() {
            Some(filled) => Ok(filled),
            None => interner.constant(Constant::Zero, recorded.type_of(result)),
        };
        recorded.results(instruction).map(replacement).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::functions::Function::{Add, Exp, Multiply};
    use crate::testing::Formula;
    use crate::types::{Axis, Factoring};

    fn simplified(formula: Formula, outputs: &[Value]) -> String {
        simplify(&formula.returning(outputs), &[]).unwrap().graph.to_string()
    }

    #[test]
    fn identities_zeros_and_repeats_fold_away() {
        let mut f = Formula::default();
        let a = f.input((1, 3, 3));
        let (identity, zeros) = (f.identity(3), f.zeros((1, 3, 3)));
        let (same, nothing) = (f.matmul(identity, a), f.map(Multiply, &[zeros, a]));
        let sum = f.map(Add, &[same, nothing]);
        let exponentials = [f.map(Exp, &[sum]), f.map(Exp, &[a])];
        let result = f.map(Add, &exponentials);
        let expected =
            "v0 = input0(): 3×3 f32\nv1 = exp(v0): 3×3 f32\nv2 = add(v1, v1): 3×3 f32\noutputs: v2\n";
        assert_eq!(simplified(f, &[result]), expected);
    }

    #[test]
    fn equal_numbers_are_relied_on_only_where_they_merge_work() {
        let mut f = Formula::default();
        let x = f.input((1, 3, 3));
        let numbers = [f.number(), f.number(), f.number()];
        let outputs = [
            f.map(Multiply, &[x, numbers[0]]),
            f.map(Add, &[x, numbers[1]]),
            f.map(Multiply, &[numbers[2], x]),
        ];
        let graph = f.returning(&outputs);
        let [general, merged] = [&[][..], &[0; 3]].map(|first_equal| simplify(&graph, first_equal).unwrap());
        assert_eq!((general.equal_slots, general.graph.to_string().matches("multiply").count()), (vec![], 2));
        assert_eq!(
            (merged.equal_slots, merged.graph.to_string().matches("multiply").count()),
            (vec![[0, 2]], 1)
        );
    }

    #[test]
    fn repeated_appending_is_one_concatenation() {
        let mut f = Formula::default();
        let column = f.input((1, 3, 1));
        let table = (0..3).fold(column, |table, _| f.add(Operation::Concat(Axis::Cols), &[table, column])[0]);
        assert!(simplified(f, &[table]).contains("v1 = concat[Cols](v0, v0, v0, v0): 3×4 f32\noutputs: v1"));
    }

    #[test]
    fn unused_vectors_are_not_computed() {
        let mut f = Formula::default();
        let a = f.input((5, 3, 2));
        let values = f.add(Operation::Factoring(Factoring::Svd), &[a])[2];
        assert!(simplified(f, &[values]).contains("v1 = factor[SingularValues](v0): 5 of 2×1 f32\n"));
    }

    #[test]
    fn what_does_not_change_leaves_each_loop() {
        let mut f = Formula::default();
        let a = f.input((1, 2, 2));
        let end = f.repeat(a, |f, outer| {
            f.repeat(outer, |f, inner| {
                let (fixed, slow) = (f.map(Exp, &[a]), f.map(Exp, &[outer]));
                let sum = f.map(Add, &[fixed, slow]);
                f.map(Multiply, &[inner, sum])
            })
        });
        let expected = "\
v0 = input0(): 2×2 f32
v3 = exp(v0): 2×2 f32
v8 = repeat(v0): 2×2 f32
    v1 = state0(): 2×2 f32
    v4 = exp(v1): 2×2 f32
    v5 = add(v3, v4): 2×2 f32
    v7 = repeat(v1): 2×2 f32
        v2 = state0(): 2×2 f32
        v6 = multiply(v2, v5): 2×2 f32
        next: v6
    next: v7
outputs: v8
";
        assert_eq!(simplified(f, &[end]), expected);
    }

    #[test]
    fn the_verifier_finds_a_value_that_escapes_from_a_loop() {
        let mut f = Formula::default();
        let (a, mut escaped) = (f.input((1, 2, 2)), None);
        f.repeat(a, |f, state| *escaped.insert(f.map(Exp, &[state])));
        let after = f.map(Exp, &[escaped.unwrap()]);
        assert!(f.returning(&[after]).verify().unwrap_err().contains("a loop that has ended"));
    }
}

//! Finds the stages that only add to a value which nothing reads afterwards. The ordinary operations do that
//! in the value's own memory, as `gemm` and `add_to_diagonal` do, and so save a launch or a pass over it.

use super::region::Region;
use super::stage::{Accumulation, Addend, Stage, Work};
use crate::functions::Function;
use crate::ir::{Graph, Instruction, Uses, Value};
use crate::ops::{Constant, Operation};
use rustc_hash::FxHashMap;

/// Turns such stages of one block into accumulations. The stage of a product that is added in this way is
/// gone.
pub(super) fn find<K: ?Sized>(graph: &Graph, uses: &Uses, stages: Vec<Stage<K>>) -> Vec<Stage<K>> {
    let mut stage_of: FxHashMap<Instruction, usize> = FxHashMap::default();
    let mut last_reader: FxHashMap<Value, usize> = FxHashMap::default();
    for (index, Stage { region, .. }) in stages.iter().enumerate() {
        stage_of.extend(region.instructions.iter().map(|&instruction| (instruction, index)));
        last_reader.extend(region.inputs.iter().map(|&input| (input, index)));
    }
    let is_disposable =
        |value: Value| stage_of.contains_key(&graph.definition(value)) && uses.is_disposable(graph, value);

    let mut found: Vec<Option<Stage<K>>> = Vec::with_capacity(stages.len());
    for (index, stage) in stages.into_iter().enumerate() {
        // The product is computed later than planned, when `base` has been. So it must not read `base`, nor
        // anything that a stage in between has taken over or overwritten.
        let can_wait = |product: Instruction, base: Value| {
            let result = graph.result(product);
            if graph.overwrites_inputs || !is_disposable(result) || uses.users(result).len() > 1 {
                return false;
            }
            let since = &found[stage_of[&product]..];
            let is_taken = |operand: Value| {
                let takes_it =
                    |stage: &Stage<K>| matches!(stage.work, Work::Accumulation(own) if own.base == operand);
                operand == base || since.iter().flatten().any(takes_it)
            };
            matches!(since[0], Some(Stage { work: Work::Ordinary, .. }))
                && !graph.operands(product).iter().copied().any(is_taken)
        };
        let is_possible = |&Accumulation { base, addend, .. }: &Accumulation| {
            let is_target = graph.overwrites_inputs && graph.outputs.contains(&stage.region.outputs[0]);
            let is_addend_free = match addend {
                Addend::Diagonal(_) => true,
                Addend::Product(product, _) => can_wait(product, base),
            };
            is_disposable(base) && last_reader[&base] == index && !is_target && is_addend_free
        };
        let Some(accumulation) = candidates(graph, &stage.region).into_iter().find(is_possible) else {
            found.push(Some(stage));
            continue;
        };
        let mut region = stage.region;
        if let Addend::Product(product, _) = accumulation.addend {
            found[stage_of[&product]] = None;
            for &operand in graph.operands(product) {
                last_reader.entry(operand).and_modify(|reader| *reader = index.max(*reader));
            }
            region = Region::new(graph, uses, vec![product, region.instructions[0]]);
        }
        found.push(Some(Stage::new(graph, region, Work::Accumulation(accumulation))));
    }
    found.into_iter().flatten().collect()
}

/// The ways in which the whole region is a stored value plus or minus a stored product or a multiple of the
/// identity.
fn candidates(graph: &Graph, region: &Region) -> Vec<Accumulation> {
    let &[sum] = &region.outputs[..] else { return Vec::new() };
    let (orders, sign): (&[[usize; 2]], _) = match graph.source(sum) {
        Operation::Map(Function::Add) => (&[[0, 1], [1, 0]], 1.0),
        Operation::Map(Function::Subtract) => (&[[0, 1]], -1.0),
        _ => return Vec::new(),
    };
    let shape = graph.shape(sum);
    let is_identity = |value: Value| matches!(graph.source(value), Operation::Identity(own) if (own.shape.rows, own.shape.cols) == (shape.rows, shape.cols));
    let addend_of = |value: Value| match (*graph.source(value), graph.operands(graph.definition(value))) {
        (Operation::Product(ops), _) if region.instructions.len() == 1 && graph.shape(value) == shape => {
            Some(Addend::Product(graph.definition(value), ops))
        }
        _ if !region.computes(graph, value) => None,
        _ if is_identity(value) => Some(Addend::Diagonal(Constant::One)),
        (Operation::Select, &[condition, number, zero])
            if is_identity(condition) && graph.constant(zero) == Some(Constant::Zero) =>
        {
            graph.constant(number).map(Addend::Diagonal)
        }
        _ => None,
    };
    let candidate = |order: &[usize; 2]| {
        let [base, other] = order.map(|at| graph.operands(graph.definition(sum))[at]);
        let is_stored = region.input_index(base).is_some() && graph.shape(base) == shape && base != other;
        Some(Accumulation { base, addend: addend_of(other).filter(|_| is_stored)?, sign })
    };
    orders.iter().filter_map(candidate).filter(|_| graph.dtype(sum).is_number()).collect()
}

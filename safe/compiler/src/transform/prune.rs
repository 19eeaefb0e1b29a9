//! Drops the instructions and the states and histories of loops that no output needs, and the vectors of a
//! factorisation that nothing reads.

use crate::ir::{Graph, Value};
use crate::ops::Operation;
use crate::types::{Factoring, Result};
use rustc_hash::FxHashMap;

/// For each value, whether an output needs it.
fn liveness(graph: &Graph) -> Vec<bool> {
    let repeats = graph.instructions().filter_map(|at| graph.repeat(at));
    let mut sources_of_state = FxHashMap::default();
    for repeat in repeats {
        let sources = repeat.starts.iter().zip(repeat.nexts).map(|(&start, &next)| [start, next]);
        sources_of_state.extend(repeat.states.iter().copied().zip(sources));
    }

    let (mut is_live, mut needed) = (vec![false; graph.values().len()], graph.outputs.to_vec());
    while let Some(value) = needed.pop() {
        if std::mem::replace(&mut is_live[value.index()], true) {
            continue;
        }
        let instruction = graph.definition(value);
        if let Some(sources) = sources_of_state.get(&value) {
            needed.extend(sources);
        } else if let Some(repeat) = graph.repeat(instruction) {
            let position = value.index() - graph.result(instruction).index();
            needed.extend(repeat.states.iter().chain(repeat.kept).nth(position));
            needed.extend(repeat.running());
        } else {
            needed.extend(graph.operands(instruction));
        }
    }
    is_live
}

pub(super) fn prune(graph: &Graph) -> Result<Graph> {
    let is_live = liveness(graph);
    let mut pruned = Graph::new();
    // A dead value keeps its old name here, which nothing looks up.
    let mut renamed: Vec<Value> = graph.values().collect();
    for instruction in graph.instructions() {
        let mut results: Vec<_> = graph.results(instruction).collect();
        let Some(first_live) = results.iter().position(|result| is_live[result.index()]) else { continue };
        let mut operation = *graph.operation(instruction);
        if first_live == results.len() - 1
            && let Some(cheaper) = operation.factoring().and_then(Factoring::for_last_result)
        {
            operation = Operation::Factoring(cheaper);
            results.drain(..first_live);
        }
        let rename = |values: &[Value]| values.iter().map(|value| renamed[value.index()]).collect::<Vec<_>>();
        let line = graph.line(instruction);
        let copy = match graph.repeat(instruction) {
            Some(repeat) => {
                let live = |values: &[Value], deciders: &[Value]| -> Vec<_> {
                    let pairs = values.iter().zip(deciders).filter(|(_, decider)| is_live[decider.index()]);
                    pairs.map(|(&value, _)| value).collect()
                };
                let histories = results.split_off(repeat.states.len());
                results = [live(&results, repeat.states), live(&histories, &histories)].concat();
                let kept = rename(&live(repeat.kept, &histories));
                let [states, nexts, starts] = [repeat.states, repeat.nexts, repeat.starts]
                    .map(|values| rename(&live(values, repeat.states)));
                pruned.add_loop(repeat.heading(), [&states, &nexts, &kept, &starts], line)?
            }
            None => pruned.add(operation, &rename(graph.operands(instruction)), line)?,
        };
        results.iter().zip(pruned.results(copy)).for_each(|(old, new)| renamed[old.index()] = new);
    }
    pruned.outputs = graph.outputs.iter().map(|output| renamed[output.index()]).collect();
    pruned.overwrites_inputs = graph.overwrites_inputs;
    Ok(pruned)
}

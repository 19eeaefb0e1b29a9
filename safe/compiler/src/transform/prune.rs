//! Drops the instructions that no output needs, and the vectors of a factorisation that nothing reads.

use crate::ir::{Graph, Value};
use crate::ops::Operation;
use crate::types::{Factoring, Result};

pub(super) fn prune(graph: &Graph) -> Result<Graph> {
    let mut is_live = vec![false; graph.values().len()];
    graph.outputs.iter().for_each(|output| is_live[output.index()] = true);
    for instruction in graph.instructions().rev() {
        if graph.results(instruction).any(|result| is_live[result.index()]) {
            // A loop's captures are live only if a live part of its body reads them.
            let (operands, captures) = (graph.all_operands(instruction), graph.repeat(instruction));
            let needed = operands.len() - captures.map_or(0, |repeat| repeat.captures.len());
            operands[..needed].iter().for_each(|operand| is_live[operand.index()] = true);
        }
    }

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
                let [states, nexts, starts] = [repeat.states, repeat.nexts, repeat.starts].map(rename);
                pruned.add_loop(repeat.id, [&states, &nexts, &starts], line)?
            }
            None => pruned.add(operation, &rename(graph.operands(instruction)), line)?,
        };
        results.iter().zip(pruned.results(copy)).for_each(|(old, new)| renamed[old.index()] = new);
    }
    pruned.outputs = graph.outputs.iter().map(|output| renamed[output.index()]).collect();
    pruned.overwrites_inputs = graph.overwrites_inputs;
    Ok(pruned)
}

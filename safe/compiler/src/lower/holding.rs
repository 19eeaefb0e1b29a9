//! What the two schedules that take a problem at a time have in common.

use crate::ir::{Graph, Value};
use crate::plan::Region;
use std::collections::BTreeSet;

/// The held values that reading `values` needs: they themselves, or those that they are computed from.
pub(super) fn held_sources(
    graph: &Graph,
    region: &Region,
    held: &BTreeSet<Value>,
    values: &[Value],
) -> Vec<Value> {
    let (mut found, mut unread) = (Vec::new(), BTreeSet::from_iter(values.iter().copied()));
    while let Some(value) = unread.pop_last() {
        if held.contains(&value) {
            found.push(value);
        } else if region.computes(graph, value) {
            unread.extend(graph.operands(graph.definition(value)));
        }
    }
    found.reverse();
    found
}

/// The outputs that are written at the end. A history is written step by step, and a reduction over the batch
/// by all problems together.
pub(super) fn final_outputs(graph: &Graph, region: &Region) -> Vec<Value> {
    let is_final =
        |&output: &Value| !graph.is_history(output) && !graph.reduces_batch(graph.definition(output));
    region.outputs.iter().copied().filter(is_final).collect()
}

/// The outputs in groups of one shape, each of which one loop writes.
pub(super) fn by_shape(graph: &Graph, outputs: &[Value]) -> Vec<Vec<Value>> {
    let mut groups: Vec<Vec<Value>> = Vec::new();
    for &output in outputs {
        match groups.iter_mut().find(|group| graph.shape(group[0]) == graph.shape(output)) {
            Some(group) => group.push(output),
            None => groups.push(vec![output]),
        }
    }
    groups
}

//! The plan for a region without sums: each thread computes a few elements of the outputs, each by itself.
//! All extents are arguments, so one kernel serves every size.

use super::elements::Position;
use super::kernel::{Generated, Plan};
use super::parameters::Parameter;
use super::writer::{Atom, Style, Writer};
use crate::backend::expression::{Graph, Region};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::{Extents, UNTYPED};
use crate::cuda::LaunchShape;

const THREADS: usize = 256;

pub(super) fn generate(card: &Card, graph: &Graph, region: &Region) -> Option<Generated> {
    if !region.is_elementwise(graph) || region.recomputes_too_often(graph) {
        return None;
    }
    let out = graph[region.outputs[0]].shape;
    let is_narrow = region
        .nodes
        .iter()
        .chain(&region.inputs)
        .all(|&node| graph[node].shape.len() <= Extents::MOST_NARROW);
    let index_type = if is_narrow { "u32" } else { "u64" };
    let turns = turns(card, graph, region);

    let mut writer = Writer::new(graph, region, Style { index_type, longest_literal: 1 });
    let extents = writer.parameters.field("extents".to_owned(), Parameter::Extents(Extents::of(out)));
    writer.line(format!("constexpr int TURNS = {turns};"));
    writer.line(format!("{index_type} first = {index_type}(blockIdx.x) * {THREADS} * TURNS + threadIdx.x;"));
    writer.reads = Some(Vec::new());
    let computing = writer.scope(turns, |writer| {
        let [matrix, row, col] =
            ["coordinates.matrix", "coordinates.row", "coordinates.col"].map(|name| Atom::at(name, 1));
        writer.store(&region.outputs, Position::new(matrix, row, col), Some(Atom::at("at", 1)));
    });
    let reading = writer.reads.take().unwrap_or_default();

    for (comment, lines) in [
        ("// All reads are in flight before the first is needed.", reading),
        ("// Compute and write.", computing),
    ] {
        if lines.is_empty() {
            continue;
        }
        let start = [
            format!("{index_type} at = first + turn * {THREADS};"),
            format!("if (at >= {index_type}({extents}.count)) break;"),
            format!("Coordinates<{index_type}> coordinates(at, {extents});"),
        ];
        writer.line("");
        writer.line(comment);
        writer.enclose("UNROLL for (int turn = 0; turn < TURNS; turn++)", [&start[..], &lines].concat(), "");
    }

    let preamble = "// Each thread computes TURNS elements of the outputs.\n#include \"functions.cuh\"\n#include \"coordinates.cuh\"\n";
    let shape = LaunchShape::blocks(out.len().div_ceil(THREADS * turns), THREADS as u32);
    writer.finish(Plan::Elementwise { elements_per_thread: turns }, preamble, UNTYPED, THREADS, shape)
}

fn turns(card: &Card, graph: &Graph, region: &Region) -> usize {
    let out = graph[region.outputs[0]].shape;
    // An input that is broadcast comes from the caches, and the pieces of a concatenation take turns.
    let streamed =
        region.inputs.iter().map(|&input| &graph[input]).filter(|input| input.shape.len() >= out.len());
    let widest =
        region.inputs.iter().chain(&region.outputs).map(|&node| graph[node].dtype.size()).max().unwrap_or(1);
    let bytes_read = streamed.map(|input| input.dtype.size()).sum::<usize>().max(widest);
    card.elementwise_turns(bytes_read, region.nodes.iter().map(|&node| graph.cost(node) + 1).sum())
}

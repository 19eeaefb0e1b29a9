//! The schedule for a region without sums: each thread computes a few elements of the outputs, each by
//! itself. All extents are arguments, so one kernel serves every size.

use super::lowering::Lowering;
use super::position::Position;
use crate::ir::Graph;
use crate::kernel::{Kernel, ScalarType, Schedule, Statement};
use crate::plan::Region;

/// There is none if the region is not elementwise, or if the kernel would have more than `most_instructions`.
pub fn elementwise(
    graph: &Graph,
    region: &Region,
    elements_per_thread: usize,
    most_instructions: usize,
) -> Option<Kernel> {
    if !region.is_elementwise(graph) || region.recomputes_too_often(graph) {
        return None;
    }
    let mut lowering = Lowering::new(graph, region, 1, most_instructions);
    lowering.builder.open(elements_per_thread);
    let [offset, matrix] = [ScalarType::Offset; 2].map(|own| lowering.builder.variable(own));
    let [row, col] = [ScalarType::Coordinate; 2].map(|own| lowering.builder.variable(own));
    lowering.write(&region.outputs, Position::new(matrix, [row, col]), Some(offset));
    lowering.builder.close(|body| Statement::EachElement { offset, position: [matrix, row, col], body });
    lowering.finish(Schedule::Elementwise { elements_per_thread }, graph.shape(region.outputs[0]))
}

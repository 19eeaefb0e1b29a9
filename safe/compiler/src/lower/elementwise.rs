//! The schedule for a region without sums: each thread computes a few elements of the outputs, each by
//! itself. All extents are arguments, so one kernel serves every size.

use super::lowering::{Count, Lowering, Storing};
use super::position::Position;
use crate::ir::{Graph, Instruction};
use crate::kernel::{Kernel, LocalMatrix, LoopKind, Register, ScalarType, Schedule, Space, Statement};
use crate::ops::Operation;
use crate::plan::Region;
use crate::types::{Axis, Fold, Shape};

/// There is none if the region is not elementwise, or if the kernel would have more than `most_instructions`.
pub fn elementwise(
    graph: &Graph,
    region: &Region,
    elements_per_thread: usize,
    most_instructions: usize,
) -> Option<Kernel> {
    if !region.is_elementwise(graph) {
        return None;
    }
    let lowering = Lowering::new(graph, region, 1, most_instructions);
    for_each_element(
        lowering,
        graph.shape(region.outputs[0]),
        elements_per_thread,
        |lowering, position, offset| lowering.write(&region.outputs, position, Some(offset)),
    )
}

/// The same for a region whose outputs are all reductions over the batch, of elementwise terms of one shape.
/// Only the interpreter runs this kernel.
///
/// Each term is a contribution if there is one result. Otherwise a thread takes a result through the batch.
pub fn elementwise_reductions(graph: &Graph, region: &Region, most_instructions: usize) -> Option<Kernel> {
    let shapes = |at: Instruction| [graph.operand_type(at).shape, graph.result_type(at).shape];
    let reduction = |at: Instruction| match *graph.operation(at) {
        Operation::Reduce(fold, _) if graph.reduces_batch(at) => Some((at, fold)),
        _ => None,
    };
    let reductions: Vec<_> =
        region.outputs.iter().map(|&output| reduction(graph.definition(output))).collect::<Option<_>>()?;
    let [terms, results] = shapes(reductions[0].0);
    let is_single = results.size() == 1;
    // A contribution does not know its position among all terms.
    let suits = |&(at, fold): &(_, Fold)| {
        shapes(at) == [terms, results] && !(is_single && matches!(fold, Fold::Index(_)))
    };
    let heavy = region.instructions.iter().filter(|&&at| graph.operation(at).is_heavy());
    if !reductions.iter().all(suits) || heavy.count() > reductions.len() {
        return None;
    }

    let mut lowering = Lowering::new(graph, region, 1, most_instructions);
    lowering.can_overwrite.fill(false);
    if is_single {
        for_each_element(lowering, terms, 1, |lowering, position, _| {
            lowering.contribute(&reductions, position)
        })
    } else {
        for_each_element(lowering, results, 1, |lowering, position, offset| {
            lowering.reduce_through_batch(&reductions, position, offset)
        })
    }
}

/// `body` gets the position and the offset of an element.
fn for_each_element(
    mut lowering: Lowering<'_>,
    domain: Shape,
    elements_per_thread: usize,
    body: impl FnOnce(&mut Lowering<'_>, Position, Register),
) -> Option<Kernel> {
    if lowering.region.recomputes_too_often(lowering.graph) {
        return None;
    }
    lowering.builder.open(elements_per_thread);
    let [offset, matrix] = [ScalarType::Offset; 2].map(|own| lowering.builder.variable(own));
    let [row, col] = [ScalarType::Coordinate; 2].map(|own| lowering.builder.variable(own));
    let position = Position::new(matrix, [row, col]);
    lowering.storing = Some(Storing { shape: domain, position, offset: Some(offset) });
    body(&mut lowering, position, offset);
    lowering.builder.close(|body| Statement::EachElement { offset, position: [matrix, row, col], body });
    lowering.finish(Schedule::Elementwise { elements_per_thread }, domain)
}

impl Lowering<'_> {
    fn contribute(&mut self, reductions: &[(Instruction, Fold)], position: Position) {
        for (output, &(at, fold)) in reductions.iter().enumerate() {
            let (operand, dtype) = (self.graph.operands(at)[0], self.graph.operand_type(at).dtype);
            let terms =
                self.builder.declare(LocalMatrix { dtype, rows: 1, cols: 1, space: Space::Registers }, false);
            let term = self.element(operand, position);
            self.store(terms, [self.zero; 2], term);
            self.builder.push(Statement::Contribute { output, fold, terms }, 4);
        }
    }

    fn reduce_through_batch(
        &mut self,
        reductions: &[(Instruction, Fold)],
        position: Position,
        offset: Register,
    ) {
        let (graph, first) = (self.graph, reductions[0].0);
        let totals: Vec<_> =
            reductions.iter().map(|&(at, fold)| (at, self.declare_totals(at, fold, (1, 1).into()))).collect();
        let batch = self.argument(
            (graph.result(first), Count::Batch),
            ScalarType::Coordinate,
            graph.batch(first) as u64,
        );
        self.for_each(batch, LoopKind::Sequential { unroll: 1 }, |lowering, matrix| {
            totals.iter().for_each(|&(at, own)| {
                lowering.add_term(at, own, position.moved_to(Axis::Batch, matrix), matrix)
            });
        });
        for (output, (at, own)) in totals.into_iter().enumerate() {
            let value = self.total(at, own, [self.zero; 2]);
            self.builder.push(Statement::Write { output, offset, value }, 4);
        }
    }
}

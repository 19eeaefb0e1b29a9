//! Writes the outputs that are complete only at the end of the kernel.

use super::Writer;
use crate::ir::Value;
use crate::kernel::{LocalMatrix, LoopKind, Origin, Part, Space, Statement};
use crate::lower::holding::{by_shape, final_outputs};
use crate::lower::lowering::Lowering;
use crate::types::Axis;

impl Writer<'_> {
    pub(super) fn outputs(self, lowering: &mut Lowering<'_>) {
        let (graph, region) = (self.graph, lowering.region);
        if lowering.is_abandoned() {
            return;
        }
        lowering.builder.push(
            Statement::Comment("The outputs may replace inputs, which every lane has read by now.".into()),
            0,
        );
        lowering.builder.push(Statement::Barrier, 1);

        let batch = region.batch(graph);
        let is_whole = |&output: &Value| {
            let own = graph.type_of(output);
            own.shape.batch == batch && self.extents.is_small(own.shape) && (self.layout.moves_whole)(own)
        };
        let (whole, others): (Vec<_>, Vec<_>) = final_outputs(graph, region).into_iter().partition(is_whole);
        let cost = whole.iter().map(|&output| graph.type_of(output).matrix_bytes() / 4 + 20).sum();
        let flushed =
            whole.iter().filter_map(|output| Some((region.output_index(*output)?, lowering.held[output])));
        lowering.builder.push(Statement::Flush(flushed.collect()), cost);

        for outputs in by_shape(graph, &others) {
            let shape = graph.shape(outputs[0]);
            let long_axis = self.extents.long_axis(shape);
            if let Some(axis) = long_axis.filter(|&axis| self.has_parts(lowering, outputs[0], axis)) {
                outputs.iter().for_each(|&output| self.flush_in_parts(lowering, output, axis));
                continue;
            }
            let writers = if long_axis.is_some() { Origin::IsInBatch } else { Origin::IsLeader };
            let is_writer = lowering.is_writer(outputs[0], writers);
            lowering.only_if(is_writer, |lowering| {
                self.visit(lowering, outputs[0], |lowering, at| {
                    let position = lowering.in_problem(at);
                    lowering.write(&outputs, position, None);
                });
            });
        }
    }

    /// Writes a long output one slice at a time, for a problem that has only one lane.
    fn flush_in_parts(self, lowering: &mut Lowering<'_>, value: Value, axis: Axis) {
        let Some(output) = lowering.region.output_index(value) else { return };
        let (own, count) = (self.graph.type_of(value), lowering.extent(value, axis));
        let rows = axis.resized(own.shape, 1).rows;
        // One output is complete before the next is begun.
        lowering.can_overwrite.fill(false);
        lowering.for_each(count, LoopKind::Sequential { unroll: 1 }, |lowering, number| {
            let slice = LocalMatrix { dtype: own.dtype, rows, cols: 1, space: Space::Registers };
            let local = lowering.builder.declare(slice, false);
            lowering.unrolled(rows, |lowering, row| {
                let position = lowering.in_problem([row, lowering.zero]).moved_to(axis, number);
                let element = lowering.element(value, position);
                lowering.store(local, [row, lowering.zero], element);
            });
            let part = Part { number, count };
            let flush = Statement::FlushPart { local, output, part, is_backward: false };
            lowering.builder.push(flush, rows + super::INSTRUCTIONS_FOR_WINDOW);
        });
    }
}

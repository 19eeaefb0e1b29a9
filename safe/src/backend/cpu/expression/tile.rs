//! Evaluates a region for one tile of its outputs.

use super::functions;
use crate::backend::expression::{Function, Graph, NodeId, Operation, Region, StageOperands, ordinary};
use crate::backend::{StridedInput, Strides};
use crate::storage::{Array, Codes, Place, Span};
use crate::types::{Code, DType};
use crate::{Axis, Result, Shape};
use std::rc::Rc;

/// A block of some neighbouring matrices.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Window {
    /// The first matrix, row and column.
    pub(super) corner: [usize; 3],
    pub(super) shape: Shape,
}

impl Window {
    /// What this window shows of an operand whose extents of 1 repeat.
    fn onto(self, operand: Shape) -> Self {
        let (own, extents) = (self.shape.extents(), operand.extents());
        Self {
            corner: std::array::from_fn(|axis| if extents[axis] == 1 { 0 } else { self.corner[axis] }),
            shape: Shape::from_extents(std::array::from_fn(|axis| own[axis].min(extents[axis]))),
        }
    }

    /// The same matrices of an operand, whole.
    fn whole(self, operand: Shape) -> Self {
        let Self { corner: [matrix, ..], shape } = self.onto(operand);
        Self { corner: [matrix, 0, 0], shape: Shape { batch: shape.batch, ..operand } }
    }

    /// This window, for matrices that start at `origin`.
    fn relative_to(self, origin: [usize; 3]) -> [usize; 3] {
        std::array::from_fn(|axis| self.corner[axis] - origin[axis])
    }
}

/// Some packed values, and where the elements of a window lie in them.
#[derive(Clone)]
struct Located {
    values: Rc<Array>,
    strides: Strides,
}

impl Located {
    fn packed(values: Array) -> Self {
        Self { strides: Strides::packed(values.shape), values: Rc::new(values) }
    }

    fn source(&self) -> StridedInput<'_> {
        StridedInput::Stored(&self.values, self.strides)
    }

    fn with_strides(self, change: impl FnOnce(Strides) -> Strides) -> Self {
        Self { strides: change(self.strides), ..self }
    }

    /// Along each extent of 1 of `shape`, the same element is read at any place.
    fn repeating(self, shape: Shape) -> Self {
        let step = |axis: usize| if shape.extents()[axis] == 1 { 0 } else { self.strides.steps[axis] };
        Self { strides: Strides { steps: std::array::from_fn(step), ..self.strides }, ..self }
    }
}

/// One thread's state. Its memory serves one tile after another.
pub(super) struct Evaluator<'a> {
    place: &'a Place,
    graph: &'a Graph,
    region: &'a Region,
    operands: &'a StageOperands<'a>,
    /// Whether each node is computed for whole matrices, so that all its blocks share the work.
    has_whole_matrices: bool,
    /// For each node of the region, the windows that this tile has computed.
    computed: Vec<Vec<(Window, Located)>>,
    buffers: Vec<Span>,
    buffers_in_use: usize,
    /// The codes of each node that can fail.
    codes: Vec<(NodeId, Codes)>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(
        place: &'a Place,
        graph: &'a Graph,
        region: &'a Region,
        operands: &'a StageOperands<'a>,
        has_whole_matrices: bool,
    ) -> Self {
        let (computed, buffers, codes) = (vec![Vec::new(); region.nodes.len()], Vec::new(), Vec::new());
        Self {
            place,
            graph,
            region,
            operands,
            has_whole_matrices,
            computed,
            buffers,
            buffers_in_use: 0,
            codes,
        }
    }

    /// Computes and writes one window of each output, which `window_of` gives for the output's shape.
    ///
    /// # Safety
    /// Each window is one range of memory. No other thread touches those ranges, or the codes of their
    /// matrices.
    pub(super) unsafe fn write_tile(&mut self, window_of: impl Fn(Shape) -> Window) -> Result<()> {
        self.computed.iter_mut().for_each(Vec::clear);
        self.codes.clear();
        self.buffers_in_use = 0;

        // All outputs are in this thread's own memory before any is written, since one may replace an input.
        let mut results = Vec::with_capacity(self.region.outputs.len());
        for &output in &self.region.outputs {
            let window = window_of(self.graph[output].shape);
            let located = self.locate(output, window)?;
            let may_be_an_input = self.graph[output].is_view();
            let located = if may_be_an_input {
                self.copied(located.source(), located.values.dtype, window.shape)?
            } else {
                located
            };
            results.push((window, located));
        }
        for (output, (window, located)) in self.operands.outputs.iter().zip(&results) {
            let start = Strides::packed(output.shape).offset(window.corner);
            // SAFETY: as the caller promises.
            let mut part = unsafe { output.alias(start..start + window.shape.len(), window.shape) };
            part.span.copy_from(&self.packed(located.clone(), window.shape)?.span)?;
        }

        if let Some(codes) = &self.operands.codes {
            let Window { corner: [first, ..], shape } = results[0].0;
            // SAFETY: as the caller promises.
            self.write_codes(&mut unsafe { codes.span.alias(first..first + shape.batch) });
        }
        Ok(())
    }

    /// Each matrix keeps the failure of its earliest node. A node that the batch shares fails all matrices.
    fn write_codes(&mut self, codes: &mut Span) {
        self.codes.sort_by_key(|&(node, _)| node);
        for (_, own) in &self.codes {
            for (code, &found) in codes.host_mut::<u8>().iter_mut().zip(own.span.host::<u8>().iter().cycle())
            {
                if *code == Code::Ok as u8 {
                    *code = found;
                }
            }
        }
    }

    /// Memory that nothing else uses until the next tile begins.
    fn temporary(&mut self, dtype: DType, shape: Shape) -> Result<Array> {
        let (index, bytes) = (self.buffers_in_use, shape.len() * dtype.size());
        if index == self.buffers.len() {
            self.buffers.push(Span::scratch(self.place, bytes)?);
        } else if self.buffers[index].bytes() < bytes {
            self.buffers[index] = Span::scratch(self.place, bytes)?;
        }
        self.buffers_in_use += 1;
        // SAFETY: a buffer is handed out once for each tile, and `write_tile` first drops all earlier
        // aliases.
        Ok(Array { span: unsafe { self.buffers[index].alias(0..bytes) }, dtype, shape })
    }

    fn copied(&mut self, source: StridedInput<'_>, dtype: DType, shape: Shape) -> Result<Located> {
        let mut copy = self.temporary(dtype, shape)?;
        self.place.backend().copy(shape, &mut copy, Strides::packed(shape), source)?;
        Ok(Located::packed(copy))
    }

    /// The elements within `shape`, one after another.
    fn packed(&mut self, located: Located, shape: Shape) -> Result<Array> {
        let is_packed = located.clone().repeating(shape).strides.steps == Strides::packed(shape).steps;
        let located =
            if is_packed { located } else { self.copied(located.source(), located.values.dtype, shape)? };
        let start = located.strides.start;
        // SAFETY: the alias is only read, and ends with the tile.
        Ok(unsafe { located.values.alias(start..start + shape.len(), shape) })
    }

    /// An operand's elements for a window of its user, with each extent of 1 repeating.
    fn broadcast(&mut self, operand: NodeId, window: Window) -> Result<Located> {
        let shape = self.graph[operand].shape;
        Ok(self.locate(operand, window.onto(shape))?.repeating(shape))
    }

    /// Finds a window of any node, and computes it if this tile has not yet done so.
    fn locate(&mut self, id: NodeId, window: Window) -> Result<Located> {
        let node = &self.graph[id];
        if let Some(constant) = node.constant() {
            let value = StridedInput::Constant(constant.value(self.operands.numbers));
            return self.copied(value, node.dtype, (1, 1).into());
        }
        let Ok(index) = self.region.nodes.binary_search(&id) else { return Ok(self.input(id, window)) };

        let needs_whole = self.has_whole_matrices || node.operation == Operation::Reshape;
        let wanted = if needs_whole { window.whole(node.shape) } else { window };
        let located = match self.computed[index].iter().find(|(known, _)| *known == wanted) {
            Some((_, located)) => located.clone(),
            None => {
                let located = self.compute(id, wanted)?;
                self.computed[index].push((wanted, located.clone()));
                located
            }
        };
        Ok(located.with_strides(|strides| strides.starting_at(window.relative_to(wanted.corner))))
    }

    fn input(&self, id: NodeId, window: Window) -> Located {
        let input = self.operands.inputs[self.region.inputs.partition_point(|&other| other < id)];
        let strides = Strides::packed(input.shape).starting_at(window.corner);
        let range = strides.start..strides.end(window.shape);
        let shape = (range.len(), 1).into();
        // SAFETY: the alias is only read, and before this tile's outputs are written. It covers no more than
        // the window needs, since other threads may be overwriting the rest.
        let values = Rc::new(unsafe { input.alias(range, shape) });
        Located { values, strides: Strides { start: 0, ..strides } }
    }

    fn compute(&mut self, id: NodeId, window: Window) -> Result<Located> {
        let node = &self.graph[id];
        let Window { corner: [matrix, row, col], shape } = window;
        match node.operation {
            Operation::Map(function) => self.map(id, function, window),
            Operation::Transpose => {
                let window = Window { corner: [matrix, col, row], shape: shape.transposed() };
                Ok(self.locate(node.operands[0], window)?.with_strides(Strides::transposed))
            }
            Operation::Block { row: top, col: left } => {
                self.locate(node.operands[0], Window { corner: [matrix, top + row, left + col], shape })
            }
            Operation::Diagonal => self.diagonal(id, window),
            Operation::Concat(axis) => self.concat(id, axis, window),
            Operation::Reshape => {
                let operand = self.whole_operand(node.operands[0], window)?;
                Ok(Located::packed(Array { shape, ..operand }))
            }
            Operation::Companion => {
                // Computing the node before this one leaves this one computed too.
                self.locate(id - 1, window.whole(self.graph[id - 1].shape))?;
                self.locate(id, window)
            }
            _ => self.ordinary(id, window),
        }
    }

    fn map(&mut self, id: NodeId, function: Function, window: Window) -> Result<Located> {
        let node = &self.graph[id];
        let mut operands = Vec::with_capacity(node.operands.len());
        for &operand in &node.operands {
            let located = self.broadcast(operand, window)?;
            operands.push(self.packed(located, window.shape)?);
        }
        let mut out = self.temporary(node.dtype, window.shape)?;
        functions::apply(function, &mut out, &operands.iter().collect::<Vec<_>>(), window.corner);
        Ok(Located::packed(out))
    }

    /// A computed operand is taken in small squares, so that few elements off the diagonal are computed.
    fn diagonal(&mut self, id: NodeId, window: Window) -> Result<Located> {
        const SQUARE: usize = 16;
        let operand = self.graph[id].operands[0];
        let Window { corner: [matrix, first, _], shape } = window;
        let order =
            if self.has_whole_matrices || !self.region.contains(operand) { shape.rows } else { SQUARE };
        let mut out = self.temporary(self.graph[id].dtype, shape)?;
        for start in (0..shape.rows).step_by(order) {
            let part = Shape { rows: order.min(shape.rows - start), ..shape };
            let square = Window {
                corner: [matrix, first + start, first + start],
                shape: Shape { cols: part.rows, ..part },
            };
            let located = self.locate(operand, square)?.with_strides(Strides::diagonal);
            self.place.backend().copy(
                part,
                &mut out,
                Strides::packed(shape).advanced(start),
                located.source(),
            )?;
        }
        Ok(Located::packed(out))
    }

    fn concat(&mut self, id: NodeId, axis: Axis, window: Window) -> Result<Located> {
        let node = &self.graph[id];
        let along = if axis == Axis::Rows { 1 } else { 2 };
        let wanted = window.corner[along]..window.corner[along] + axis.extent(window.shape);
        let mut out = self.temporary(node.dtype, window.shape)?;
        let mut piece_start = 0;
        for &piece in &node.operands {
            let piece_end = piece_start + axis.extent(self.graph[piece].shape);
            let overlap = wanted.start.max(piece_start)..wanted.end.min(piece_end);
            if !overlap.is_empty() {
                let mut part = Window { shape: axis.resized(window.shape, overlap.len()), ..window };
                part.corner[along] = overlap.start - piece_start;
                let located = self.broadcast(piece, part)?;
                let to = Strides::packed(window.shape)
                    .advanced((overlap.start - wanted.start) * axis.stride(window.shape));
                self.place.backend().copy(part.shape, &mut out, to, located.source())?;
            }
            piece_start = piece_end;
        }
        Ok(Located::packed(out))
    }

    /// The matrices of an operand that belong to a window of its user.
    fn whole_operand(&mut self, operand: NodeId, window: Window) -> Result<Array> {
        let window = window.whole(self.graph[operand].shape);
        let located = self.locate(operand, window)?;
        self.packed(located, window.shape)
    }

    /// Products, solves and reductions are the ordinary operations, on a few matrices at a time.
    fn ordinary(&mut self, id: NodeId, window: Window) -> Result<Located> {
        let node = &self.graph[id];
        let operands = node.operands.iter().map(|&operand| self.whole_operand(operand, window));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let sources: Vec<_> = operands.iter().map(StridedInput::of).collect();

        let mut results = Vec::new();
        for result in id..=id + usize::from(node.has_companion()) {
            let result = &self.graph[result];
            results.push(self.temporary(result.dtype, window.whole(result.shape).shape)?);
        }
        let mut codes = node.can_fail().then(|| Codes::new(self.place, window.shape.batch)).transpose()?;
        ordinary::compute(self.place, self.graph, id, &sources, &mut results, codes.as_mut())?;
        self.codes.extend(codes.map(|codes| (id, codes)));

        let first = results.remove(0);
        if let Some(companion) = results.pop() {
            let index = self.region.nodes.partition_point(|&other| other <= id);
            self.computed[index].push((window.whole(self.graph[id + 1].shape), Located::packed(companion)));
        }
        Ok(Located::packed(first))
    }
}

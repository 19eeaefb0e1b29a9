//! The state that all schedules share while they write a kernel: its arguments, its loops and what it holds.

use super::position::Position;
use crate::ir::{Graph, Instruction, Value};
use crate::kernel::{
    Builder, Element, Kernel, Local, LocalMatrix, LoopKind, Origin, Primitive, Register, Routine, ScalarType,
    Schedule, Space, Statement,
};
use crate::ops::Loop;
use crate::plan::Region;
use crate::types::{DType, Factoring, Fault, Shape};
use rustc_hash::FxHashMap;

/// Which count of a value an argument is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Count {
    Batch,
    Rows,
    Cols,
    Size,
    Top,
    Left,
    /// Where a piece of a concatenation ends.
    End(usize),
    Terms,
    Length,
    CutoffBits,
    /// Where the local matrix with this number starts.
    ScratchStart(usize),
}

/// The element that a loop is about to write to the outputs of one shape.
#[derive(Clone, Copy)]
pub(super) struct Storing {
    pub(super) shape: Shape,
    pub(super) position: Position,
    /// Its offset, if the loop has that at hand.
    pub(super) offset: Option<Register>,
}

pub(super) struct Lowering<'a> {
    pub(super) graph: &'a Graph,
    pub(super) region: &'a Region,
    pub(super) builder: Builder,
    pub(super) zero: Register,
    /// The values that are in a local matrix by now.
    pub(super) held: FxHashMap<Value, Local>,
    /// The step of each loop that runs in this kernel.
    pub(super) steps: FxHashMap<Loop, Register>,
    pub(super) elements: FxHashMap<(Value, Position), Element>,
    pub(super) storing: Option<Storing>,
    pub(super) can_overwrite: Vec<bool>,
    scratch_bytes: usize,
    /// How deep the search for an element is.
    pub(super) depth: usize,
    is_too_deep: bool,
    /// A greater extent is an argument, so that one kernel serves many shapes.
    longest_literal: usize,
    most_instructions: usize,
    numbers: Vec<(usize, DType)>,
    arguments: Vec<(u64, ScalarType)>,
    argument_registers: FxHashMap<(Value, Count), Register>,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(
        graph: &'a Graph,
        region: &'a Region,
        longest_literal: usize,
        most_instructions: usize,
    ) -> Self {
        let mut builder = Builder::new();
        Self {
            graph,
            region,
            zero: builder.coordinate(0),
            builder,
            held: FxHashMap::default(),
            steps: FxHashMap::default(),
            elements: FxHashMap::default(),
            storing: None,
            scratch_bytes: 0,
            can_overwrite: vec![true; region.inputs.len()],
            depth: 0,
            is_too_deep: false,
            longest_literal,
            most_instructions,
            numbers: Vec::new(),
            arguments: Vec::new(),
            argument_registers: FxHashMap::default(),
        }
    }

    /// Whether the kernel has grown past its limits. It is then thrown away, so lowering may stop.
    pub(super) fn is_abandoned(&mut self) -> bool {
        /// Views within views are followed by recursion.
        const MOST_DEPTH: usize = 96;
        self.is_too_deep |= self.depth > MOST_DEPTH;
        self.is_too_deep || self.builder.instructions > self.most_instructions
    }

    pub(super) fn finish(mut self, schedule: Schedule, domain: Shape) -> Option<Kernel> {
        let types = |values: &[Value]| values.iter().map(|&value| self.graph.type_of(value)).collect();
        let (inputs, outputs) = (types(&self.region.inputs), types(&self.region.outputs));
        (!self.is_abandoned()).then(|| Kernel {
            schedule,
            domain,
            inputs,
            outputs,
            numbers: self.numbers,
            arguments: self.arguments,
            body: self.builder.take_body(),
            registers: self.builder.registers,
            depends_on_data: self.builder.depends_on_data,
            locals: self.builder.locals,
            scratch_bytes: self.scratch_bytes,
            instructions: self.builder.instructions,
            can_overwrite: self.can_overwrite,
        })
    }

    pub(super) fn compute(&mut self, primitive: Primitive, operands: &[Register]) -> Register {
        self.builder.compute(primitive, operands)
    }

    /// Both conditions, where a missing one holds.
    pub(super) fn both(&mut self, a: Option<Register>, b: Option<Register>) -> Option<Register> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.compute(Primitive::And, &[a, b])),
            _ => a.or(b),
        }
    }

    /// The row and the column of element number `at` of a matrix with these rows.
    pub(super) fn row_and_col(&mut self, at: Register, rows: Register) -> [Register; 2] {
        [Primitive::Remainder, Primitive::Divide].map(|primitive| self.compute(primitive, &[at, rows]))
    }

    /// The number in a slot of the call.
    pub(super) fn number(&mut self, slot: u32, dtype: DType) -> Element {
        let number = (slot as usize, dtype);
        let index = self.numbers.iter().position(|&known| known == number).unwrap_or(self.numbers.len());
        self.numbers.extend((index == self.numbers.len()).then_some(number));
        let mut part =
            |is_imaginary| self.builder.given(ScalarType::of(dtype), Origin::Number { index, is_imaginary });
        Element { re: part(false), im: dtype.is_complex().then(|| part(true)) }
    }

    pub(super) fn argument(&mut self, key: (Value, Count), scalar_type: ScalarType, number: u64) -> Register {
        *self.argument_registers.entry(key).or_insert_with(|| {
            self.arguments.push((number, scalar_type));
            self.builder.given(scalar_type, Origin::Argument(self.arguments.len() - 1))
        })
    }

    /// A count as a literal or as an argument, whichever suits an axis of this `extent`.
    pub(super) fn count_along(&mut self, extent: usize, key: (Value, Count), count: usize) -> Register {
        if extent <= self.longest_literal {
            return self.builder.coordinate(count);
        }
        self.argument(key, ScalarType::Coordinate, count as u64)
    }

    pub(super) fn rows(&mut self, value: Value) -> Register {
        let rows = self.graph.shape(value).rows;
        self.count_along(rows, (value, Count::Rows), rows)
    }

    /// The number of an element among the stored ones of `value`.
    pub(super) fn offset(&mut self, value: Value, position: Position) -> Register {
        let shape = self.graph.shape(value);
        let Position { matrix, row, col } = position.within(shape, self.zero);
        let mut offset = self.zero;
        if matrix != self.zero {
            let size = self.count_along(shape.rows.max(shape.cols), (value, Count::Size), shape.size());
            offset = self.compute(Primitive::Multiply, &[matrix, size]);
        }
        if col.index != self.zero {
            let rows = self.rows(value);
            let in_matrix = self.compute(Primitive::Multiply, &[col.index, rows]);
            offset = self.compute(Primitive::Add, &[offset, in_matrix]);
        }
        self.compute(Primitive::Add, &[offset, row.index])
    }

    /// A position in the thread's own problem.
    pub(super) fn in_problem(&mut self, at: [Register; 2]) -> Position {
        Position::new(self.builder.given(ScalarType::Offset, Origin::Problem), at)
    }

    /// Starts a paragraph that says what it computes.
    pub(super) fn heading(&mut self, instructions: &[Instruction]) {
        let names: Vec<_> = instructions.iter().map(|&at| self.graph.operation(at).to_string()).collect();
        self.builder.push(Statement::Comment(names.join(", ")), 0);
    }

    /// Declares a local matrix with the type of `value`.
    pub(super) fn declare_like(&mut self, value: Value, space: Space, is_zeroed: bool) -> Local {
        let (dtype, Shape { rows, cols, .. }) = (self.graph.dtype(value), self.graph.shape(value));
        self.builder.declare(LocalMatrix { dtype, rows, cols, space }, is_zeroed)
    }

    /// Declares a matrix for `value` in global memory, which this many threads share.
    pub(super) fn declare_scratch(&mut self, value: Value, threads: usize) -> Local {
        const ALIGNMENT: usize = 16;
        let (dtype, size) = (self.graph.dtype(value), self.graph.shape(value).size());
        let key = (value, Count::ScratchStart(self.builder.locals.len()));
        let start = self.argument(key, ScalarType::Offset, self.scratch_bytes as u64);
        let bytes = (size.div_ceil(threads) * dtype.size()).next_multiple_of(ALIGNMENT);
        self.scratch_bytes = self.scratch_bytes.saturating_add(bytes);
        self.builder.declare(LocalMatrix { dtype, rows: size, cols: 1, space: Space::Scratch(start) }, false)
    }

    pub(super) fn is_scratch(&self, local: Local) -> bool {
        matches!(self.builder.locals[local.index()].space, Space::Scratch(_))
    }

    /// Where a local matrix with the shape of `value` has the element at `position`.
    pub(super) fn place_in(&mut self, local: Local, value: Value, position: Position) -> [Register; 2] {
        if !self.is_scratch(local) {
            return position.indices();
        }
        [self.offset(value, Position { matrix: self.zero, ..position }), self.zero]
    }

    /// Whether this thread writes an output, if those of a problem for which `writers` holds do. Only the
    /// first problem writes an output that all share, while others may not have read the shared inputs yet.
    pub(super) fn is_writer(&mut self, output: Value, writers: Origin) -> Register {
        let (graph, batch) = (self.graph, self.region.batch(self.graph));
        let is_writer = self.builder.given(ScalarType::Bool, writers);
        if graph.shape(output).batch == batch {
            return is_writer;
        }
        let inputs = self.can_overwrite.iter_mut().zip(&self.region.inputs);
        inputs.for_each(|(can_overwrite, &input)| *can_overwrite &= graph.shape(input).batch == batch);
        let problem = self.builder.given(ScalarType::Offset, Origin::Problem);
        let is_first = self.compute(Primitive::Equal, &[problem, self.zero]);
        self.compute(Primitive::And, &[is_writer, is_first])
    }

    /// Fails the problem unless the operand of a requirement holds.
    pub(super) fn require(&mut self, instruction: Instruction, fault: Fault) {
        let position = self.in_problem([self.zero; 2]);
        let condition = self.element(self.graph.operands(instruction)[0], position).re;
        self.builder.push(Statement::Require { condition, fault }, 2);
    }

    /// From here on, the value is read from this matrix.
    pub(super) fn hold(&mut self, value: Value, local: Local) {
        self.builder.settle(local);
        self.held.insert(value, local);
    }

    pub(super) fn store(&mut self, local: Local, at: [Register; 2], value: Element) {
        let is_in_memory = self.builder.locals[local.index()].space != Space::Registers;
        self.builder.push(Statement::Store { local, at, value }, if is_in_memory { 4 } else { 0 });
    }

    pub(super) fn for_each(
        &mut self,
        count: Register,
        kind: LoopKind,
        body: impl FnOnce(&mut Self, Register),
    ) {
        self.builder.open(self.builder.copies_of(kind, count));
        let variable = self.builder.variable(ScalarType::Coordinate);
        body(self, variable);
        self.builder.close(|body| Statement::Loop { variable, count, kind, body });
    }

    /// A loop that is unrolled in full. An extent of 1 needs none.
    pub(super) fn unrolled(&mut self, extent: usize, body: impl FnOnce(&mut Self, Register)) {
        if extent == 1 {
            return body(self, self.zero);
        }
        let count = self.builder.coordinate(extent);
        self.for_each(count, LoopKind::Unrolled, body);
    }

    /// Unrolls loops over the rows and columns of a matrix.
    pub(super) fn unrolled_over(
        &mut self,
        [rows, cols]: [usize; 2],
        body: impl FnOnce(&mut Self, [Register; 2]),
    ) {
        self.unrolled(cols, |lowering, col| {
            lowering.unrolled(rows, |lowering, row| body(lowering, [row, col]))
        });
    }

    pub(super) fn only_if(&mut self, condition: Register, body: impl FnOnce(&mut Self)) {
        self.builder.open(1);
        body(self);
        self.builder.close(|body| Statement::If { condition, body });
    }

    /// Calls the routine of a factoring, which has this many instructions.
    pub(super) fn factor(
        &mut self,
        (instruction, factoring): (Instruction, Factoring),
        [results, operands]: [Vec<Local>; 2],
        workspace: Option<usize>,
        cost: usize,
    ) {
        let key = (self.graph.result(instruction), Count::CutoffBits);
        let bits = if let Factoring::LeastSquares(bits) = factoring { Some(bits) } else { None };
        let cutoff = bits.map(|bits| self.argument(key, ScalarType::Offset, bits));
        self.builder
            .push(Statement::Call(Routine::Factor { factoring, results, operands, workspace, cutoff }), cost);
    }
}

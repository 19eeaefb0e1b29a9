//! Lowers one element of any value.

use super::lowering::{Count, Lowering, Storing};
use super::position::{Coordinate, Position};
use crate::functions::{Function, cast, multiply_add, select};
use crate::ir::{Instruction, Value};
use crate::kernel::{
    Element, Local, LocalMatrix, Primitive, Register, Routine, ScalarType, Space, Statement,
};
use crate::ops::{Class, Constant, Operation};
use crate::types::{Axis, DType, Fold, Op, Shape};

impl Lowering<'_> {
    /// The element of `value` at `position`.
    pub(super) fn element(&mut self, value: Value, position: Position) -> Element {
        let graph = self.graph;
        // A chain of pointwise operations may be thousands long, so it is followed without recursion.
        let mut unfinished = vec![(value, position.within(graph.shape(value), self.zero))];
        let mut finished = None;
        self.depth += 1;
        while let Some(&(value, position)) = unfinished.last()
            && !self.is_abandoned()
        {
            let operands =
                if self.is_pointwise(value) { graph.operands(graph.definition(value)) } else { &[] };
            let mut places =
                operands.iter().map(|&operand| (operand, position.within(graph.shape(operand), self.zero)));
            let known = self.known((value, position));
            match places.find(|&key| known.is_none() && self.is_pointwise(key.0) && self.known(key).is_none())
            {
                Some(operand) => unfinished.push(operand),
                None => {
                    let element = known.unwrap_or_else(|| self.new_element(value, position));
                    self.elements.insert((value, position), element);
                    unfinished.pop();
                    finished = Some(element).filter(|_| unfinished.is_empty());
                }
            }
        }
        self.depth -= 1;
        finished.unwrap_or_else(|| self.literal(graph.dtype(value), 0.0))
    }

    fn known(&self, key: (Value, Position)) -> Option<Element> {
        self.elements.get(&key).copied().filter(|&element| self.builder.is_visible(element))
    }

    /// Whether the value is computed where it is read, from elements at the same position.
    fn is_pointwise(&self, value: Value) -> bool {
        self.graph.source(value).class() == Class::Pointwise
            && !self.held.contains_key(&value)
            && self.region.input_index(value).is_none()
    }

    /// An element of a matrix that is read through `op`.
    pub(super) fn element_through(&mut self, op: Op, value: Value, position: Position) -> Element {
        if op == Op::Plain {
            return self.element(value, position);
        }
        let stored = self.element(value, position.with(position.col, position.row));
        if op == Op::Adjoint { Function::Conjugate.lower(&mut self.builder, &[stored]) } else { stored }
    }

    fn literal(&mut self, dtype: DType, number: f64) -> Element {
        let mut part = |number| self.builder.literal(ScalarType::of(dtype), number);
        Element { re: part(number), im: dtype.is_complex().then(|| part(0.0)) }
    }

    fn new_element(&mut self, value: Value, position: Position) -> Element {
        if let Some(&local) = self.held.get(&value) {
            let guard = self.both(position.row.guard, position.col.guard);
            let at = self.place_in(local, value, position);
            return self.builder.load(local, at, guard);
        }
        match self.region.input_index(value) {
            Some(input) => self.input_element(input, position),
            None => self.computed_element(self.graph.definition(value), position),
        }
    }

    pub(super) fn input_element(&mut self, input: usize, position: Position) -> Element {
        let value = self.region.inputs[input];
        let shape = self.graph.shape(value);
        let is_same_element = |storing: &Storing| {
            storing.shape == shape && storing.position.within(shape, self.zero) == position
        };
        let being_stored = self.storing.filter(is_same_element);
        // Another thread may be writing any other element by now.
        self.can_overwrite[input] &= self.storing.is_none() || being_stored.is_some();
        let at_hand =
            being_stored.and_then(|storing| storing.offset).or_else(|| self.offset_in_batch(value, position));
        let offset = at_hand.unwrap_or_else(|| self.offset(value, position));
        let guard = self.both(position.row.guard, position.col.guard);
        self.builder.read((input, self.graph.dtype(value)), offset, guard)
    }

    /// For a result that is one matrix, the offset of its present element in any matrix of a batch like it.
    /// That needs no row and no column, so a tile of the interpreter may run over many columns.
    fn offset_in_batch(&mut self, value: Value, position: Position) -> Option<Register> {
        let (shape, Storing { shape: stored, position: own, offset }) =
            (self.graph.shape(value), self.storing?);
        let is_same_place = Position { matrix: position.matrix, ..own }.within(shape, self.zero) == position;
        let within_matrix = offset.filter(|_| stored == Shape { batch: 1, ..shape } && is_same_place)?;
        let start = self.offset(value, position.with(self.zero, self.zero));
        Some(self.compute(Primitive::Add, &[start, within_matrix]))
    }

    fn computed_element(&mut self, instruction: Instruction, position: Position) -> Element {
        let graph = self.graph;
        let (value, operands, Position { matrix, row, col }) =
            (graph.result(instruction), graph.operands(instruction), position);
        let dtype = graph.dtype(value);
        let here = |lowering: &mut Self| -> Vec<_> {
            operands.iter().map(|&operand| lowering.element(operand, position)).collect()
        };
        match *graph.operation(instruction) {
            Operation::Constant(Constant::Zero, _) => self.literal(dtype, 0.0),
            Operation::Constant(Constant::One, _) => self.literal(dtype, 1.0),
            Operation::Constant(Constant::Literal(bits), _) => self.literal(dtype, f64::from_bits(bits)),
            Operation::Constant(Constant::Number(slot), _) => self.number(slot, dtype),
            Operation::Constant(Constant::Step(id), _) => match self.steps.get(&id) {
                Some(&variable) => variable.into(),
                None => self.number(id.step, dtype),
            },
            Operation::Identity(_) => {
                let is_on_diagonal = self.compute(Primitive::Equal, &position.indices());
                cast(&mut self.builder, is_on_diagonal.into(), dtype)
            }
            Operation::Index(axis, _) => {
                let index = if axis == Axis::Batch {
                    matrix
                } else if axis == Axis::Rows {
                    row.index
                } else {
                    col.index
                };
                self.index_of(index).into()
            }
            Operation::Map(function) => {
                let arguments = here(self);
                function.lower(&mut self.builder, &arguments)
            }
            Operation::Select => {
                let arguments = here(self);
                select(&mut self.builder, arguments[0].re, arguments[1], arguments[2])
            }
            Operation::Cast(_) => {
                let argument = here(self)[0];
                cast(&mut self.builder, argument, dtype)
            }
            Operation::Broadcast(_) | Operation::Require(_) | Operation::Hint(_) => here(self)[0],
            Operation::Draw(variate, _) => self.drawn_element((instruction, variate), position),
            Operation::Take(axis) => self.taken_element(instruction, axis, position),
            Operation::SearchSorted(axis) => self.searched_element(instruction, axis, position),
            Operation::Scatter(combination, axis, _) => {
                self.scattered_element((instruction, combination, axis), position)
            }
            Operation::Transpose => self.element(operands[0], position.with(col, row)),
            Operation::Diagonal => self.element(operands[0], position.with(row, row)),
            Operation::Block { row: top, col: left, .. } => {
                let whole = graph.shape(operands[0]);
                let top = self.count_along(whole.rows, (value, Count::Top), top);
                let left = self.count_along(whole.cols, (value, Count::Left), left);
                let row = Coordinate { index: self.compute(Primitive::Add, &[row.index, top]), ..row };
                let col = Coordinate { index: self.compute(Primitive::Add, &[col.index, left]), ..col };
                self.element(operands[0], position.with(row, col))
            }
            Operation::Reshape(_) => {
                let at = self.offset(value, Position { matrix: self.zero, ..position });
                let (guard, rows) = (self.both(row.guard, col.guard), self.rows(operands[0]));
                let [row, col] = self.row_and_col(at, rows).map(|index| Coordinate { index, guard });
                self.element(operands[0], position.with(row, col))
            }
            Operation::Concat(axis) => self.concatenated_element(instruction, axis, position),
            Operation::Product(ops) => self.product_element(instruction, ops, position),
            Operation::Reduce(fold, _) => self.reduced_element(instruction, fold, position),
            Operation::Input(..)
            | Operation::State(..)
            | Operation::Factoring(_)
            | Operation::Repeat(..)
            | Operation::CumulativeSum(_) => {
                unreachable!("every schedule holds `{}`, or has it as an input", graph.describe(instruction))
            }
        }
    }

    /// Each piece is computed, and a piece that does not have the element reads nothing.
    fn concatenated_element(&mut self, instruction: Instruction, axis: Axis, position: Position) -> Element {
        let (graph, value) = (self.graph, self.graph.result(instruction));
        let along = if axis == Axis::Rows { position.row } else { position.col };
        let (mut start, mut length_so_far, mut chosen) = (self.zero, 0, None);
        for (number, &piece) in graph.operands(instruction).iter().enumerate() {
            length_so_far += axis.extent(graph.shape(piece));
            let end =
                self.count_along(axis.extent(graph.shape(value)), (value, Count::End(number)), length_so_far);
            let has_begun = (number > 0).then(|| self.compute(Primitive::LessOrEqual, &[start, along.index]));
            // A piece with an extent of 1 is read at 0, which needs no index and no guard.
            let inside = if axis.extent(graph.shape(piece)) == 1 {
                self.zero.into()
            } else {
                let is_before_end = self.compute(Primitive::Less, &[along.index, end]);
                let is_inside = self.both(has_begun, Some(is_before_end));
                let guard = self.both(along.guard, is_inside);
                Coordinate { index: self.compute(Primitive::Subtract, &[along.index, start]), guard }
            };
            let inside = if axis == Axis::Rows {
                position.with(inside, position.col)
            } else {
                position.with(position.row, inside)
            };
            let element = self.element(piece, inside);
            chosen = Some(match has_begun.zip(chosen) {
                Some((has_begun, earlier)) => select(&mut self.builder, has_begun, element, earlier),
                None => element,
            });
            start = end;
        }
        chosen.unwrap_or_else(|| self.literal(graph.dtype(value), 0.0))
    }

    /// An element of a product with few terms.
    fn product_element(&mut self, instruction: Instruction, ops: [Op; 2], position: Position) -> Element {
        let (graph, operands) = (self.graph, self.graph.operands(instruction));
        let mut sum = self.literal(graph.result_type(instruction).dtype, 0.0);
        for term in 0..graph.terms(instruction) {
            let term = self.builder.coordinate(term);
            let left = self.element_through(ops[0], operands[0], position.with(position.row, term));
            let right = self.element_through(ops[1], operands[1], position.with(term, position.col));
            sum = multiply_add(&mut self.builder, left, right, sum);
        }
        sum
    }

    /// Adds one term to each of the `sums` of a product. `line_of` gives the row or the column that a sum has
    /// in the product.
    pub(super) fn add_outer_product(
        &mut self,
        (instruction, ops): (Instruction, [Op; 2]),
        sums: Local,
        term: Register,
        line_of: impl Fn(&mut Self, Axis, Register) -> Register,
    ) {
        let LocalMatrix { dtype, rows, cols, space } = self.builder.locals[sums.index()];
        let [left, right] = [(0, Axis::Rows, rows), (1, Axis::Cols, cols)].map(|(side, axis, rows)| {
            let factors = self.builder.declare(LocalMatrix { dtype, rows, cols: 1, space }, false);
            self.unrolled(rows, |lowering, at| {
                let line = line_of(lowering, axis, at);
                let position = lowering.in_problem(if side == 0 { [line, term] } else { [term, line] });
                let factor =
                    lowering.element_through(ops[side], lowering.graph.operands(instruction)[side], position);
                lowering.store(factors, [at, lowering.zero], factor);
            });
            factors
        });
        let cost = rows * cols * if dtype.is_complex() { 4 } else { 1 };
        self.builder.push(Statement::Call(Routine::AddOuterProduct { sums, left, right }), cost);
    }

    /// An element of a reduction with few terms.
    fn reduced_element(&mut self, instruction: Instruction, fold: Fold, position: Position) -> Element {
        /// Up to here, each term of a search has statements of its own.
        const LONGEST_WRITTEN_OUT: usize = 16;
        let terms = self.graph.terms(instruction);
        if let (Fold::Value(extreme) | Fold::Index(extreme), ..=LONGEST_WRITTEN_OUT) = (fold, terms) {
            let mut best = self.term(instruction, position, self.zero);
            let mut place = self.literal(DType::Index, 0.0);
            for number in 1..terms {
                let (own_place, number) =
                    (self.literal(DType::Index, number as f64), self.builder.coordinate(number));
                let term = self.term(instruction, position, number);
                let wins = self.compute(Primitive::Beats(extreme), &[term.re, best.re]);
                best = select(&mut self.builder, wins, term, best);
                if let Fold::Index(_) = fold {
                    place = select(&mut self.builder, wins, own_place, place);
                }
            }
            return if let Fold::Index(_) = fold { place } else { best };
        }
        let totals = self.declare_totals(instruction, fold, (1, 1).into());
        self.unrolled(terms, |lowering, term| {
            lowering.add_term(instruction, totals, position, term);
        });
        self.total(instruction, totals, [self.zero; 2])
    }

    pub(super) fn declare_totals(&mut self, instruction: Instruction, fold: Fold, shape: Shape) -> Local {
        let (dtype, Shape { rows, cols, .. }) = (self.graph.operand_type(instruction).dtype, shape);
        self.builder.declare(LocalMatrix { dtype, rows, cols, space: Space::Totals(fold) }, false)
    }

    /// Adds term number `term` of the reduction's element at `position` to a single total.
    pub(super) fn add_term(
        &mut self,
        instruction: Instruction,
        totals: Local,
        position: Position,
        term: Register,
    ) {
        let value = self.term(instruction, position, term);
        self.accumulate(totals, [self.zero; 2], value, term);
    }

    /// Term number `term` of the reduction's element at `position`.
    fn term(&mut self, instruction: Instruction, position: Position, term: Register) -> Element {
        let operand = self.graph.operands(instruction)[0];
        let (result, whole) = (self.graph.result_type(instruction).shape, self.graph.shape(operand));
        let source = match (result.rows < whole.rows, result.cols < whole.cols) {
            (true, true) => {
                let rows = self.rows(operand);
                let [row, col] = self.row_and_col(term, rows);
                position.with(row, col)
            }
            (true, false) => position.with(term, position.col),
            (false, true) => position.with(position.row, term),
            (false, false) => position,
        };
        self.element(operand, source)
    }

    pub(super) fn accumulate(&mut self, totals: Local, at: [Register; 2], term: Element, position: Register) {
        self.builder.push(Statement::Accumulate { totals, at, term, position }, 8);
    }

    /// The element of a reduction that one of its totals gives.
    pub(super) fn total(&mut self, instruction: Instruction, totals: Local, at: [Register; 2]) -> Element {
        let value = self.graph.result(instruction);
        let is_mean = matches!(self.graph.operation(instruction), Operation::Reduce(Fold::Mean, _));
        let divisor = if is_mean { self.graph.terms(instruction) } else { 1 };
        let divisor = self.count_along(divisor, (value, Count::Terms), divisor);
        self.builder.total(totals, self.graph.dtype(value), at, divisor)
    }

    /// Computes an element of each of `outputs`, which have one shape, and only then writes them, since an
    /// output may replace an input.
    pub(super) fn write(&mut self, outputs: &[Value], position: Position, offset: Option<Register>) {
        self.storing = Some(Storing { shape: self.graph.shape(outputs[0]), position, offset });
        let elements: Vec<_> = outputs.iter().map(|&output| self.element(output, position)).collect();
        self.storing = None;
        let offset = offset.unwrap_or_else(|| self.offset(outputs[0], position));
        for (&output, value) in outputs.iter().zip(elements) {
            let output = self.region.outputs.partition_point(|&other| other < output);
            self.builder.push(Statement::Write { output, offset, value }, 4);
        }
    }
}

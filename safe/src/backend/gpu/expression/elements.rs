//! Writes the statements that compute one element of a node.

use super::parameters::{Parameter, cuda_type};
use super::writer::{Atom, Writer, deepest};
use crate::backend::expression::{Constant, Fold, Function, NodeId, Operation};
use crate::types::Op;
use crate::{Axis, Shape};

/// A row or a column. Unless its guard holds, it may be out of range, and nothing is read there.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Coordinate {
    index: Atom,
    guard: Option<Atom>,
}

impl From<Atom> for Coordinate {
    fn from(index: Atom) -> Self {
        Self { index, guard: None }
    }
}

/// The position of an element in a batch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Position {
    matrix: Atom,
    row: Coordinate,
    col: Coordinate,
}

impl Position {
    pub(super) fn new(matrix: Atom, row: Atom, col: Atom) -> Self {
        Self { matrix, row: row.into(), col: col.into() }
    }

    /// A position in the thread's own problem.
    pub(super) fn in_problem(row: Atom, col: Atom) -> Self {
        Self::new(Atom::global("problem.index"), row, col)
    }

    pub(super) fn depth(&self) -> usize {
        deepest([&self.matrix, &self.row.index, &self.col.index].into_iter().chain(self.guards()))
    }

    fn guards(&self) -> impl Iterator<Item = &Atom> {
        self.row.guard.iter().chain(&self.col.guard)
    }

    /// Where matrices of `shape` are read for this position, since each extent of 1 repeats.
    fn within(&self, shape: Shape) -> Self {
        let along = |extent, own: &Coordinate| if extent == 1 { Atom::zero().into() } else { own.clone() };
        let matrix = if shape.batch == 1 { Atom::zero() } else { self.matrix.clone() };
        Self { matrix, row: along(shape.rows, &self.row), col: along(shape.cols, &self.col) }
    }

    fn with(&self, row: impl Into<Coordinate>, col: impl Into<Coordinate>) -> Self {
        Self { matrix: self.matrix.clone(), row: row.into(), col: col.into() }
    }
}

/// The elements that a loop writes to the outputs of one shape.
pub(super) struct Storing {
    pub(super) shape: Shape,
    pub(super) position: Position,
    /// The number of the element in its batch, if the loop has it.
    pub(super) offset: Option<Atom>,
}

impl Writer<'_> {
    /// A term with the value of `id` at `position`.
    pub(super) fn element(&mut self, id: NodeId, position: &Position) -> Atom {
        let node = &self.graph[id];
        if let Some(constant) = node.constant() {
            return self.constant(id, constant);
        }
        let key = (id, position.within(node.shape));
        if let Some(known) = self.known_element(&key) {
            return known;
        }
        if self.is_too_long() {
            return Atom::zero();
        }
        let term = if self.is_held(id) {
            self.held_element(id, &key.1)
        } else if self.region.contains(id) {
            self.computed_element(id, &key.1)
        } else {
            self.input_element(id, &key.1)
        };
        self.remember_element(key, term.clone());
        term
    }

    /// An element of a matrix that is read through `op`.
    pub(super) fn element_through(&mut self, op: Op, id: NodeId, position: &Position) -> Atom {
        if op == Op::Plain {
            return self.element(id, position);
        }
        let stored = self.element(id, &position.with(position.col.clone(), position.row.clone()));
        if op == Op::Adjoint { Atom::at(format!("conjugated({stored})"), stored.depth) } else { stored }
    }

    fn constant(&mut self, id: NodeId, constant: Constant) -> Atom {
        let dtype = self.graph[id].dtype;
        Atom::global(match constant {
            Constant::Zero => format!("{}()", cuda_type(dtype)),
            Constant::One => format!("math::cast<{}>(1u)", cuda_type(dtype)),
            Constant::Number(index) => {
                self.parameters.field(format!("number{index}"), Parameter::Number(index, dtype))
            }
        })
    }

    /// `read`, unless the position may be out of range.
    fn guarded(&self, id: NodeId, position: &Position, read: String) -> String {
        let guards: Vec<_> = position.guards().map(Atom::to_string).collect();
        if guards.is_empty() {
            read
        } else {
            format!("{} ? {read} : {}()", guards.join(" && "), cuda_type(self.graph[id].dtype))
        }
    }

    fn value(&mut self, id: NodeId, depth: usize, formula: &str) -> Atom {
        self.define(depth, cuda_type(self.graph[id].dtype), &format!("v{id}"), formula)
    }

    fn held_element(&mut self, id: NodeId, position: &Position) -> Atom {
        let read = format!("v{id}({}, {})", position.row.index, position.col.index);
        if position.guards().next().is_none() {
            return Atom::at(read, position.depth());
        }
        let read = self.guarded(id, position, read);
        self.value(id, position.depth(), &read)
    }

    /// The pointer to the stored values of an input.
    pub(super) fn input(&mut self, id: NodeId) -> String {
        let index = self.region.inputs.partition_point(|&other| other < id);
        self.parameters.field(format!("v{id}"), Parameter::Input(index, self.graph[id].dtype))
    }

    pub(super) fn output(&mut self, id: NodeId) -> String {
        let index = self.region.outputs.partition_point(|&other| other < id);
        self.parameters.field(format!("v{id}"), Parameter::Output(index, self.graph[id].dtype))
    }

    /// The number of an element among the stored values of `id`.
    pub(super) fn offset(&mut self, id: NodeId, position: &Position) -> String {
        let shape = self.graph[id].shape;
        let Position { matrix, row, col } = position.within(shape);
        let mut parts = Vec::new();
        if !matrix.is_zero() {
            let size = self.count_along(shape.rows.max(shape.cols), format!("v{id}_size"), shape.size());
            parts.push(if shape.size() == 1 { matrix.to_string() } else { format!("{matrix} * {size}") });
        }
        if !col.index.is_zero() {
            parts.push(format!("{} * {}", col.index, self.rows(id)));
        }
        if !row.index.is_zero() || parts.is_empty() {
            parts.push(row.index.to_string());
        }
        parts.join(" + ")
    }

    pub(super) fn rows(&mut self, id: NodeId) -> Atom {
        let rows = self.graph[id].shape.rows;
        self.count_along(rows, format!("v{id}_rows"), rows)
    }

    fn input_element(&mut self, id: NodeId, position: &Position) -> Atom {
        let shape = self.graph[id].shape;
        let is_being_stored =
            |storing: &&Storing| storing.shape == shape && storing.position.within(shape) == *position;
        let own = self.storing.as_ref().filter(is_being_stored);
        if self.storing.is_some() && own.is_none() {
            self.read_late.insert(id);
        }
        let own_offset =
            own.and_then(|storing| storing.offset.clone()).filter(|offset| offset.depth <= position.depth());
        let offset = own_offset.map_or_else(|| self.offset(id, position), |offset| offset.to_string());
        let read = format!("{}[{offset}]", self.input(id));
        let (read, depth) = (self.guarded(id, position, read), position.depth());
        self.count(depth, 4);
        if self.reads.is_none() || depth == 0 {
            return self.value(id, depth, &read);
        }
        let name = self.fresh_name(&format!("v{id}"));
        self.line_at(0, format!("{} {name}[TURNS];", cuda_type(self.graph[id].dtype)));
        self.reads.get_or_insert_default().push(format!("{name}[turn] = {read};"));
        Atom::at(format!("{name}[turn]"), depth)
    }

    fn computed_element(&mut self, id: NodeId, position: &Position) -> Atom {
        let node = &self.graph[id];
        let Position { row, col, .. } = position;
        match node.operation {
            Operation::Map(function) => self.mapped_element(id, function, position),
            Operation::Transpose => self.element(node.operands[0], &position.with(col.clone(), row.clone())),
            Operation::Diagonal => self.element(node.operands[0], &position.with(row.clone(), row.clone())),
            Operation::Block { row: top, col: left } => {
                let whole = self.graph.operand(id, 0).shape;
                let top = self.count_along(whole.rows, format!("v{id}_top"), top);
                let left = self.count_along(whole.cols, format!("v{id}_left"), left);
                let inside =
                    position.with(self.moved(row, "row", '+', &top), self.moved(col, "col", '+', &left));
                self.element(node.operands[0], &inside)
            }
            Operation::Reshape => self.reshaped_element(id, position),
            Operation::Concat(axis) => self.concatenated_element(id, axis, position),
            Operation::Product(ops) => self.product_element(id, ops, position),
            Operation::Reduce(fold) => self.reduced_element(id, fold, position),
            // Every plan holds its factorings, and `element` finds the leaves.
            Operation::Factoring(_) | Operation::Companion | Operation::Input(_) | Operation::Constant(_) => {
                self.held_element(id, position)
            }
        }
    }

    fn moved(&mut self, coordinate: &Coordinate, stem: &str, sign: char, distance: &Atom) -> Coordinate {
        let Coordinate { index, guard } = coordinate.clone();
        let index = match (index.is_zero() && sign == '+', distance.is_zero()) {
            (_, true) => index,
            (true, false) => distance.clone(),
            (false, false) => {
                self.index(index.depth, self.style.index_type, stem, format!("{index} {sign} {distance}"))
            }
        };
        Coordinate { index, guard }
    }

    fn mapped_element(&mut self, id: NodeId, function: Function, position: &Position) -> Atom {
        let node = &self.graph[id];
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.element(operand, position)).collect();
        let (row, col, type_name) = (&position.row.index, &position.col.index, cuda_type(node.dtype));
        let formula = match (function, &operands[..]) {
            (Function::Cast, [same]) if self.graph.operand(id, 0).dtype == node.dtype => {
                return same.clone();
            }
            (Function::Cast, [a]) => format!("math::cast<{type_name}>({a})"),
            (Function::Identity, _) => format!("math::cast<{type_name}>({row} == {col})"),
            (Function::BatchIndex, _) => position.matrix.to_string(),
            (Function::RowIndex, _) => row.to_string(),
            (Function::ColIndex, _) => col.to_string(),
            (Function::Negate, [a]) => format!("-{a}"),
            (Function::Add, [a, b]) => format!("{a} + {b}"),
            (Function::Subtract, [a, b]) => format!("{a} - {b}"),
            (Function::Multiply, [a, b]) => format!("{a} * {b}"),
            (Function::Less, [a, b]) => format!("{a} < {b}"),
            (Function::LessOrEqual, [a, b]) => format!("{a} <= {b}"),
            (Function::Equal, [a, b]) => format!("{a} == {b}"),
            (Function::NotEqual, [a, b]) => format!("{a} != {b}"),
            (Function::FromParts, [re, im]) => format!("{{{re}, {im}}}"),
            (Function::Select, [condition, a, b]) => format!("{condition} ? {a} : {b}"),
            _ => format!(
                "math::{}({})",
                function.name(),
                operands.iter().map(Atom::to_string).collect::<Vec<_>>().join(", ")
            ),
        };
        let depth = if function.is_positional() { position.depth() } else { deepest(&operands) };
        self.count(depth, self.graph.cost(id) - 1);
        self.value(id, depth, &formula)
    }

    fn reshaped_element(&mut self, id: NodeId, position: &Position) -> Atom {
        let operand = self.graph[id].operands[0];
        let (depth, index_type) = (position.depth(), self.style.index_type);
        let in_matrix = self.offset(id, &Position { matrix: Atom::zero(), ..position.clone() });
        let at = self.index(depth, index_type, "at", in_matrix);
        let guards: Vec<_> = position.guards().map(Atom::to_string).collect();
        let guard = (!guards.is_empty()).then(|| self.index(depth, "bool", "is_inside", guards.join(" && ")));
        let rows = self.rows(operand);
        let mut coordinate = |stem, operator| Coordinate {
            index: self.index(depth, index_type, stem, format!("{at} {operator} {rows}")),
            guard: guard.clone(),
        };
        let source = position.with(coordinate("row", '%'), coordinate("col", '/'));
        self.count(depth, 10);
        self.element(operand, &source)
    }

    /// Each piece is computed, and a piece that does not have the element reads nothing.
    fn concatenated_element(&mut self, id: NodeId, axis: Axis, position: &Position) -> Atom {
        let node = &self.graph[id];
        let (along, stem) = if axis == Axis::Rows { (&position.row, "row") } else { (&position.col, "col") };
        let (index, depth) = (&along.index, deepest([&along.index].into_iter().chain(&along.guard)));
        let (mut start, mut length_so_far) = (Atom::zero(), 0);
        let (mut formula, mut deepest_value) = (String::new(), depth);
        for (number, &piece) in node.operands.iter().enumerate() {
            let extent = axis.extent(self.graph[piece].shape);
            length_so_far += extent;
            let end = self.count_along(axis.extent(node.shape), format!("v{id}_end{number}"), length_so_far);
            // A piece with an extent of 1 is read at 0, which needs no index and no guard.
            let inside = if extent == 1 {
                Atom::zero().into()
            } else {
                let bounds = [
                    along.guard.as_ref().map(Atom::to_string),
                    (number > 0).then(|| format!("{index} >= {start}")),
                    Some(format!("{index} < {end}")),
                ];
                let condition = bounds.into_iter().flatten().collect::<Vec<_>>().join(" && ");
                let guard = Some(self.index(depth, "bool", "is_inside", condition));
                Coordinate { guard, ..self.moved(along, stem, '-', &start) }
            };
            let inside = if axis == Axis::Rows {
                position.with(inside, position.col.clone())
            } else {
                position.with(position.row.clone(), inside)
            };
            let value = self.element(piece, &inside);
            deepest_value = deepest_value.max(value.depth);
            let is_last = number + 1 == node.operands.len();
            formula += &if is_last { value.to_string() } else { format!("{index} < {end} ? {value} : ") };
            start = end;
        }
        self.value(id, deepest_value, &formula)
    }

    /// An element of a product with few terms.
    fn product_element(&mut self, id: NodeId, [left_op, right_op]: [Op; 2], position: &Position) -> Atom {
        let node = &self.graph[id];
        let sum = self.value(id, self.depth(), "{}");
        let variable = self.fresh_name("term");
        self.unrolled(&variable, self.graph.terms(id), |writer, term| {
            let left = writer.element_through(
                left_op,
                node.operands[0],
                &position.with(position.row.clone(), term.clone()),
            );
            let right = writer.element_through(
                right_op,
                node.operands[1],
                &position.with(term, position.col.clone()),
            );
            writer.line(format!("{sum} = plus_product({sum}, {left}, {right});"));
            writer.count(writer.depth(), if node.dtype.is_complex() { 4 } else { 1 });
        });
        sum
    }

    /// An element of a reduction with few terms.
    fn reduced_element(&mut self, id: NodeId, fold: Fold, position: &Position) -> Atom {
        let total = self.fresh_name("total");
        self.line(format!("{} {total};", self.accumulator(id, fold)));
        let variable = self.fresh_name("term");
        self.unrolled(&variable, self.graph.terms(id), |writer, term| {
            let value = writer.term_of_reduction(id, position, &term);
            writer.add_term(fold, &total, &value, &term.to_string());
        });
        let result = self.result_of(id, fold, &total);
        self.value(id, self.depth(), &result)
    }

    /// Term number `term` of the element of a reduction at `position`.
    pub(super) fn term_of_reduction(&mut self, id: NodeId, position: &Position, term: &Atom) -> Atom {
        let operand = self.graph[id].operands[0];
        let (result, whole) = (self.graph[id].shape, self.graph[operand].shape);
        let source = match (result.rows < whole.rows, result.cols < whole.cols) {
            (true, true) => {
                let (rows, index_type) = (self.rows(operand), self.style.index_type);
                let row = self.index(term.depth, index_type, "row", format!("{term} % {rows}"));
                position.with(row, self.index(term.depth, index_type, "col", format!("{term} / {rows}")))
            }
            (true, false) => position.with(term.clone(), position.col.clone()),
            (false, true) => position.with(position.row.clone(), term.clone()),
            (false, false) => position.clone(),
        };
        self.element(operand, &source)
    }

    /// The type that adds up the terms of a reduction.
    pub(super) fn accumulator(&self, id: NodeId, fold: Fold) -> String {
        let type_name = cuda_type(self.graph.operand(id, 0).dtype);
        match fold {
            Fold::Sum | Fold::Mean => format!("Sum<{type_name}>"),
            Fold::SumAbs => format!("Norm<{type_name}, false>"),
            Fold::Hypot => format!("Norm<{type_name}, true>"),
            Fold::MaxAbs => format!("Largest<{type_name}>"),
            Fold::Value(extreme) | Fold::Index(extreme) => {
                format!("Extremum<{type_name}, Extreme::{extreme:?}>")
            }
        }
    }

    /// `position` is the term's number among those of its element.
    pub(super) fn add_term(&mut self, fold: Fold, total: &str, value: &Atom, position: &str) {
        self.line(match fold {
            Fold::Value(_) | Fold::Index(_) => format!("{total}.add({value}, {position});"),
            _ => format!("{total}.add({value});"),
        });
        self.count(self.depth(), 8);
    }

    /// The formula for an element of a reduction, from its accumulator.
    pub(super) fn result_of(&mut self, id: NodeId, fold: Fold, total: &str) -> String {
        self.count(self.depth(), 10);
        match fold {
            Fold::Value(_) => format!("{total}.value"),
            Fold::Index(_) => format!("{total}.index"),
            Fold::Mean => {
                let terms = self.graph.terms(id);
                format!("{total}.result({})", self.count_along(terms, format!("v{id}_terms"), terms))
            }
            _ => format!("{total}.result(1)"),
        }
    }

    /// Computes an element of each of `outputs`, which have one shape, and only then writes them, since an
    /// output may replace an input.
    pub(super) fn store(&mut self, outputs: &[NodeId], position: Position, offset: Option<Atom>) {
        self.storing = Some(Storing {
            shape: self.graph[outputs[0]].shape,
            position: position.clone(),
            offset: offset.clone(),
        });
        let values: Vec<_> = outputs.iter().map(|&output| self.element(output, &position)).collect();
        self.storing = None;
        for (&output, value) in outputs.iter().zip(values) {
            let pointer = self.output(output);
            let offset = offset.as_ref().map_or_else(|| self.offset(output, &position), Atom::to_string);
            self.line(format!("{pointer}[{offset}] = {value};"));
            self.count(self.depth(), 4);
        }
    }
}

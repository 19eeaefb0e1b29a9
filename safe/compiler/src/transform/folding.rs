//! The folding rule of each operation: zeros, identities, empty matrices and views that change nothing.
//!
//! No rule depends on a size or a device, so a formula means the same everywhere.

use super::interning::Interner;
use crate::functions::Function;
use crate::ir::Value;
use crate::ops::{Constant, Operation};
use crate::types::{Axis, DType, Extreme, Factoring, Fold, Op, Result, Shape, Type};

impl Interner<'_> {
    /// The simplest values that equal the results of this operation, which is no loop.
    pub(super) fn simplest(&mut self, operation: Operation, operands: &[Value]) -> Result<Vec<Value>> {
        let operand_types: Vec<_> = operands.iter().map(|&operand| self.graph.type_of(operand)).collect();
        let types = operation.result_types(&operand_types)?;
        let is_empty = |own: &Type| own.shape.is_empty();
        if types.iter().all(is_empty) || (operation.factoring().is_some() && is_empty(&operand_types[0])) {
            // The determinant of an empty matrix is 1, and the logarithm of that is 0.
            let constant = |(index, &own): (usize, &Type)| {
                let constant = if index == 0 && !is_empty(&own) { Constant::One } else { Constant::Zero };
                self.constant(constant, own)
            };
            return types.iter().enumerate().map(constant).collect();
        }
        if operation == Operation::Factoring(Factoring::ExponentialSlope) {
            return self.exponential_slope(operands[0], operands[1], types[0]).map(|slope| vec![slope]);
        }
        if let Some(folded) = self.folded(operation, operands, types[0])? {
            return Ok(vec![self.broadcast(folded, types[0].shape)?]);
        }

        let mut operands = operands.to_vec();
        let operation = self.with_transposes_absorbed(operation, &mut operands);
        if operation.is_heavy() {
            operands = self.in_memory(&operands)?;
        }
        self.instruction(operation, &operands).map(|instruction| self.graph.results(instruction).collect())
    }

    /// The derivative of exp(A) along E is the upper right block of the exponential of [A E; 0 A].
    fn exponential_slope(&mut self, a: Value, e: Value, own: Type) -> Result<Value> {
        let (zeros, n) = (self.constant(Constant::Zero, own)?, own.shape.rows);
        if self.is_zero(e) {
            return Ok(zeros);
        }
        let upper = self.simple(Operation::Concat(Axis::Cols), &[a, e])?;
        let lower = self.simple(Operation::Concat(Axis::Cols), &[zeros, a])?;
        let whole = self.simple(Operation::Concat(Axis::Rows), &[upper, lower])?;
        let exponential = self.simple(Operation::Factoring(Factoring::Exponential), &[whole])?;
        self.simple(Operation::Block { row: 0, col: n, rows: n, cols: n }, &[exponential])
    }

    /// Replaces each constant by a copy, which an ordinary operation can read from memory.
    pub(super) fn in_memory(&mut self, values: &[Value]) -> Result<Vec<Value>> {
        let stored = |&value: &Value| match self.graph.constant(value) {
            Some(_) => self.value(Operation::Broadcast(self.graph.shape(value)), &[value]),
            None => Ok(value),
        };
        values.iter().map(stored).collect()
    }

    fn simple(&mut self, operation: Operation, operands: &[Value]) -> Result<Value> {
        self.simplest(operation, operands).map(|results| results[0])
    }

    pub(super) fn constant(&mut self, constant: Constant, own: Type) -> Result<Value> {
        self.value(Operation::Constant(constant, own), &[])
    }

    fn broadcast(&mut self, value: Value, shape: Shape) -> Result<Value> {
        match self.graph.constant(value) {
            _ if self.graph.shape(value) == shape => Ok(value),
            Some(constant) => self.constant(constant, Type::new(self.graph.dtype(value), shape)),
            None => self.value(Operation::Broadcast(shape), &[value]),
        }
    }

    fn is_zero(&self, value: Value) -> bool {
        self.graph.constant(value) == Some(Constant::Zero)
    }

    fn is_identity(&self, value: Value) -> bool {
        matches!(self.graph.source(value), Operation::Identity(_))
    }

    /// A value that equals the first result, which has the type `own`, once it is broadcast.
    fn folded(&mut self, operation: Operation, operands: &[Value], own: Type) -> Result<Option<Value>> {
        let Some(&first) = operands.first() else { return Ok(None) };
        let operand = self.graph.type_of(first);
        let is_view = matches!(
            operation,
            Operation::Transpose | Operation::Block { .. } | Operation::Diagonal | Operation::Reshape(_)
        );
        if let Some(constant) =
            self.graph.constant(first).filter(|_| is_view || matches!(operation, Operation::Take(_)))
        {
            return self.constant(constant, own).map(Some);
        }
        Ok(match operation {
            Operation::Map(function) => return self.folded_map(function, operands, own),
            Operation::Product(_) => return self.folded_product(first, operands[1], own),
            Operation::Concat(axis) => return self.folded_concat(axis, operands),
            Operation::Broadcast(_) | Operation::Hint(_) => Some(first),
            Operation::Cast(dtype) => (dtype == operand.dtype).then_some(first),
            Operation::Transpose if self.is_identity(first) => {
                Some(self.value(Operation::Identity(own), &[])?)
            }
            Operation::Transpose if own.shape.size() == 1 => Some(first),
            Operation::Transpose => self.under(first, Operation::Transpose),
            Operation::Block { .. } | Operation::Reshape(_) => (operand == own).then_some(first),
            Operation::Reduce(Fold::Value(_), _) if operand == own => Some(first),
            Operation::Reduce(fold, _) if operand.shape.is_empty() => {
                // The conjunction of no truth values holds.
                let is_all = fold == Fold::Value(Extreme::Least);
                Some(self.constant(if is_all { Constant::One } else { Constant::Zero }, own)?)
            }
            Operation::Take(_) | Operation::SearchSorted(_) | Operation::Scatter(..) => {
                operand.shape.is_empty().then(|| self.constant(Constant::Zero, own)).transpose()?
            }
            Operation::CumulativeSum(axis) => (axis.extent(own.shape) == 1).then_some(first),
            Operation::Draw(..) | Operation::Require(_) => None,
            Operation::Reduce(..) | Operation::Select | Operation::Diagonal | Operation::Factoring(_) => None,
            Operation::Input(..) | Operation::Constant(..) | Operation::State(..) => None,
            Operation::Identity(_) | Operation::Index(..) | Operation::Repeat(..) => None,
        })
    }

    fn folded_map(&mut self, function: Function, operands: &[Value], own: Type) -> Result<Option<Value>> {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let is_real = !self.graph.dtype(first).is_complex();
        Ok(Some(match function {
            Function::Add | Function::Subtract if self.is_zero(last) => first,
            Function::Add if self.is_zero(first) => last,
            Function::Multiply | Function::Scale if self.is_zero(first) || self.is_zero(last) => {
                self.constant(Constant::Zero, own)?
            }
            Function::Scale if self.graph.constant(first) == Some(Constant::One) => last,
            Function::Multiply if self.is_identity(first) => self.on_diagonal(first, last)?,
            Function::Multiply if self.is_identity(last) => self.on_diagonal(last, first)?,
            Function::Conjugate if is_real || self.is_identity(first) => first,
            Function::ImaginaryPart if is_real => self.constant(Constant::Zero, own)?,
            _ => return Ok(None),
        }))
    }

    /// `value` where `identity` has its ones. The zeros stay zeros, whatever `value` is there.
    fn on_diagonal(&mut self, identity: Value, value: Value) -> Result<Value> {
        let is_one =
            self.value(Operation::Identity(Type::new(DType::Bool, self.graph.shape(identity))), &[])?;
        let zero = self.constant(Constant::Zero, Type::new(self.graph.dtype(value), (1, 1)))?;
        self.value(Operation::Select, &[is_one, value, zero])
    }

    /// A product with an identity is its other operand, cut short or padded with zeros if the identity is not
    /// square.
    fn folded_product(&mut self, left: Value, right: Value, own: Type) -> Result<Option<Value>> {
        let (other, axis) = match () {
            () if self.is_zero(left) || self.is_zero(right) => {
                return self.constant(Constant::Zero, own).map(Some);
            }
            () if self.is_identity(right) => (left, Axis::Cols),
            () if self.is_identity(left) => (right, Axis::Rows),
            () => return Ok(None),
        };
        let shape = self.graph.shape(other);
        let resized = match axis.extent(own.shape).checked_sub(axis.extent(shape)) {
            None => {
                let Shape { rows, cols, .. } = own.shape;
                self.simple(Operation::Block { row: 0, col: 0, rows, cols }, &[other])
            }
            Some(missing) => {
                let zeros =
                    self.constant(Constant::Zero, Type::new(own.dtype, axis.resized(shape, missing)))?;
                self.simple(Operation::Concat(axis), &[other, zeros])
            }
        };
        resized.map(Some)
    }

    fn folded_concat(&mut self, axis: Axis, pieces: &[Value]) -> Result<Option<Value>> {
        let filled: Vec<_> =
            pieces.iter().copied().filter(|&piece| !self.graph.shape(piece).is_empty()).collect();
        match filled[..] {
            [only] => Ok(Some(only)),
            _ if filled.len() < pieces.len() => self.value(Operation::Concat(axis), &filled).map(Some),
            _ => Ok(None),
        }
    }

    /// The operand of the instruction that defines `value`, if that has this operation.
    fn under(&self, value: Value, operation: Operation) -> Option<Value> {
        (*self.graph.source(value) == operation).then(|| self.graph.operands(self.graph.definition(value))[0])
    }

    /// Lets a product or a triangular solve read a transpose or an adjoint where its operand lies. A recorded
    /// graph has only `Op::Plain`.
    fn with_transposes_absorbed(&self, operation: Operation, operands: &mut [Value]) -> Operation {
        let mut absorb = |index: usize| {
            let Some(transposed) = self.under(operands[index], Operation::Transpose) else {
                return Op::Plain;
            };
            let conjugated = self.under(transposed, Operation::Map(Function::Conjugate));
            operands[index] = conjugated.unwrap_or(transposed);
            if conjugated.is_some() { Op::Adjoint } else { Op::Transposed }
        };
        if operation == Operation::Product([Op::Plain; 2]) {
            return Operation::Product([absorb(0), absorb(1)]);
        }
        let Some(Factoring::TriangularSolve(triangle, Op::Plain)) = operation.factoring() else {
            return operation;
        };
        let op = absorb(0);
        let stored = if op == Op::Plain { triangle } else { triangle.transposed() };
        Operation::Factoring(Factoring::TriangularSolve(stored, op))
    }
}

//! Writes the matrix IR with operators, so that a rule reads as the formula that it is.

use super::tape::Term;
use crate::functions::Function;
use crate::operators::operators;
use crate::ops::{Constant, Hint, Operation, Over};
use crate::types::{Axis, Combination, DType, Extreme, Factoring, Fold, Op, Shape, Triangle, Type};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Range, Sub};

/// An instruction, with the tangents of its operands. At least one of those is not missing.
#[derive(Clone, Copy)]
pub(super) struct Application<'a, 't> {
    pub(super) operands: &'a [Term<'t>],
    pub(super) results: &'a [Term<'t>],
    pub(super) tangents: &'a [Change<'t>],
}

/// A term, or a number that takes the element type of the term beside it.
pub(super) trait Operand<'t>: Copy {
    fn beside(self, other: Term<'t>) -> Term<'t>;
}

impl<'t> Operand<'t> for Term<'t> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'t> Operand<'t> for f64 {
    fn beside(self, other: Term<'t>) -> Term<'t> {
        other.literal(self)
    }
}

impl<'t> Term<'t> {
    pub(super) fn own_type(self) -> Type {
        self.tape.graph().type_of(self.value)
    }

    pub(super) fn shape(self) -> Shape {
        self.own_type().shape
    }

    pub(super) fn dtype(self) -> DType {
        self.own_type().dtype
    }

    /// The operation that defines it, and that operation's operands.
    pub(super) fn source(self) -> (Operation, Vec<Self>) {
        let graph = self.tape.graph();
        let operands = graph.operands(graph.definition(self.value)).iter().map(|&own| self.tape.term(own));
        (*graph.source(self.value), operands.collect())
    }

    pub(super) fn is(self, constant: Constant) -> bool {
        self.tape.graph().constant(self.value) == Some(constant)
    }

    /// The first result of an operation on this term and some others.
    pub(super) fn apply(self, operation: Operation, others: &[Self]) -> Self {
        self.tape.add(operation, &[&[self], others].concat())[0]
    }

    /// A single number of this term's element type.
    pub(super) fn literal(self, number: f64) -> Self {
        let constant = match number {
            0.0 => Constant::Zero,
            1.0 => Constant::One,
            _ => Constant::Literal(number.to_bits()),
        };
        self.tape.constant(constant, Type::new(self.dtype(), (1, 1)))
    }

    /// An identity of this term's element type.
    pub(super) fn identity(self, order: usize) -> Self {
        self.tape.add(Operation::Identity(Type::new(self.dtype(), (order, order))), &[])[0]
    }

    /// The same numbers, as a constant.
    pub(super) fn detached(self) -> Self {
        self.apply(Operation::Hint(Hint::Detach), &[])
    }

    /// The same numbers, with the derivatives of another term.
    pub(super) fn changing_as(self, other: Self) -> Self {
        self.apply(Operation::Hint(Hint::ChangingAs), &[other])
    }

    /// How far this term moves from its present numbers: a structural zero with its derivatives.
    pub(super) fn change(self) -> Self {
        self.tape.zeros(self.own_type()).changing_as(self)
    }

    pub(super) fn map(self, function: Function) -> Self {
        self.apply(Operation::Map(function), &[])
    }

    pub(super) fn with(self, function: Function, other: impl Operand<'t>) -> Self {
        self.apply(Operation::Map(function), &[other.beside(self)])
    }

    /// The product with a factor, in which zero times anything is zero.
    pub(super) fn scaled(self, factor: Self) -> Self {
        self.with(Function::Scale, factor)
    }

    pub(super) fn recip(self) -> Self {
        self.literal(1.0) / self
    }

    pub(super) fn conj(self) -> Self {
        if self.dtype().is_complex() { self.map(Function::Conjugate) } else { self }
    }

    pub(super) fn cast(self, dtype: DType) -> Self {
        if dtype == self.dtype() { self } else { self.apply(Operation::Cast(dtype), &[]) }
    }

    pub(super) fn real(self) -> Self {
        self.cast(self.dtype().real())
    }

    /// i times the imaginary part of a complex term.
    pub(super) fn skew_part(self) -> Self {
        (self - self.conj()) * 0.5
    }

    pub(super) fn abs(self) -> Self {
        self.map(Function::Abs)
    }

    pub(super) fn lt(self, other: impl Operand<'t>) -> Self {
        self.with(Function::Less, other)
    }

    pub(super) fn le(self, other: impl Operand<'t>) -> Self {
        self.with(Function::LessOrEqual, other)
    }

    pub(super) fn eq(self, other: impl Operand<'t>) -> Self {
        self.with(Function::Equal, other)
    }

    pub(super) fn select(self, if_true: impl Operand<'t>, if_false: Self) -> Self {
        self.apply(Operation::Select, &[if_true.beside(if_false), if_false])
    }

    /// This term where the condition holds, and zero elsewhere.
    pub(super) fn only_where(self, condition: Self) -> Self {
        condition.select(self, self.literal(0.0))
    }

    pub(super) fn broadcast(self, shape: Shape) -> Self {
        if shape == self.shape() { self } else { self.apply(Operation::Broadcast(shape), &[]) }
    }

    pub(super) fn reshape(self, shape: impl Into<Shape>) -> Self {
        self.apply(Operation::Reshape(shape.into()), &[])
    }

    pub(super) fn t(self) -> Self {
        self.apply(Operation::Transpose, &[])
    }

    pub(super) fn diagonal(self) -> Self {
        self.apply(Operation::Diagonal, &[])
    }

    pub(super) fn adjoint(self) -> Self {
        self.conj().t()
    }

    pub(super) fn matmul(self, other: Self) -> Self {
        self.apply(Operation::Product([Op::Plain; 2]), &[other])
    }

    pub(super) fn fold(self, fold: Fold, over: Over) -> Self {
        self.apply(Operation::Reduce(fold, over), &[])
    }

    pub(super) fn sum(self, axis: Axis) -> Self {
        if axis.extent(self.shape()) == 1 { self } else { self.fold(Fold::Sum, Over::Axis(axis)) }
    }

    /// For each matrix, its largest magnitude, or 1 if all its elements are 0.
    pub(super) fn largest_or_one(self) -> Self {
        let largest = self.fold(Fold::MaxAbs, Over::EachMatrix);
        largest.eq(0.0).select(1.0, largest)
    }

    /// Whether all these truth values hold.
    pub(super) fn all(self, over: Over) -> Self {
        self.fold(Fold::Value(Extreme::Least), over)
    }

    /// This term, with zeros for NaN and infinity.
    pub(super) fn finite_part(self) -> Self {
        self.only_where(self.map(Function::IsFinite))
    }

    /// For each matrix, whether all its elements are finite.
    pub(super) fn is_all_finite(self) -> Self {
        self.map(Function::IsFinite).all(Over::EachMatrix)
    }

    pub(super) fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        self.apply(
            Operation::Block { row: rows.start, col: cols.start, rows: rows.len(), cols: cols.len() },
            &[],
        )
    }

    pub(super) fn concat(axis: Axis, pieces: &[Self]) -> Self {
        if pieces.len() == 1 { pieces[0] } else { pieces[0].apply(Operation::Concat(axis), &pieces[1..]) }
    }

    /// This term from position `start` on along an axis of this extent, with zeros before and after.
    pub(super) fn padded(self, axis: Axis, start: usize, extent: usize) -> Self {
        let Type { dtype, shape } = self.own_type();
        let zeros =
            |count| (count > 0).then(|| self.tape.zeros(Type::new(dtype, axis.resized(shape, count))));
        let after = extent.saturating_sub(start + axis.extent(shape));
        Self::concat(
            axis,
            &[zeros(start), Some(self), zeros(after)].into_iter().flatten().collect::<Vec<_>>(),
        )
    }

    /// The positions along an axis of this extent.
    pub(super) fn positions(self, axis: Axis, extent: usize) -> Self {
        self.tape.add(Operation::Index(axis, extent), &[])[0]
    }

    /// The row and the column of each element.
    pub(super) fn places(self) -> [Self; 2] {
        [Axis::Rows, Axis::Cols].map(|axis| self.positions(axis, axis.extent(self.shape())))
    }

    pub(super) fn take(self, axis: Axis, indices: Self) -> Self {
        self.apply(Operation::Take(axis), &[indices])
    }

    pub(super) fn scatter_add(self, axis: Axis, indices: Self, count: usize) -> Self {
        self.apply(Operation::Scatter(Combination::Sum, axis, count), &[indices])
    }

    /// The elements of a triangle that a solve reads, and zeros elsewhere.
    pub(super) fn within(self, triangle: Triangle) -> Self {
        let [row, col] = self.places();
        let (near, far) = if triangle.is_lower() { (col, row) } else { (row, col) };
        self.only_where(if triangle.is_unit() { near.lt(far) } else { near.le(far) })
    }

    /// The Hermitian matrix that has this lower triangle.
    pub(super) fn hermitian(self) -> Self {
        let [row, col] = self.places();
        let mirrored = col.lt(row).select(self, self.adjoint());
        if self.dtype().is_complex() {
            row.eq(col).select(self.real().cast(self.dtype()), mirrored)
        } else {
            mirrored
        }
    }

    pub(super) fn factor(self, factoring: Factoring, others: &[Self]) -> Vec<Self> {
        self.tape.add(Operation::Factoring(factoring), &[&[self], others].concat())
    }

    /// The solution of a system with a triangle of this term.
    pub(super) fn substitute(self, triangle: Triangle, b: Self) -> Self {
        self.factor(Factoring::TriangularSolve(triangle, Op::Plain), &[b])[0]
    }

    /// `b` times the inverse of a triangle of this term.
    pub(super) fn substitute_from_right(self, triangle: Triangle, b: Self) -> Self {
        self.t().substitute(triangle.transposed(), b.t()).t()
    }
}

operators! {
    Term::with,
    Add add: Function::Add,
    Sub sub: Function::Subtract,
    Mul mul: Function::Multiply,
    Div div: Function::Divide,
    BitAnd bitand: Function::Min,
    BitOr bitor: Function::Max,
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Function::Negate)
    }
}

impl Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.eq(0.0)
    }
}

/// A tangent or a cotangent. A missing one is zero, and costs nothing.
pub(super) type Change<'t> = Option<Term<'t>>;

pub(super) fn sum_of<'t>(changes: impl IntoIterator<Item = Change<'t>>) -> Change<'t> {
    changes.into_iter().flatten().reduce(Add::add)
}

pub(super) fn difference<'t>(a: Change<'t>, b: Change<'t>) -> Change<'t> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a - b),
        _ => a.or_else(|| b.map(Neg::neg)),
    }
}

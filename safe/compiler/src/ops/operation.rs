//! The operations, their classes and their names.

use crate::functions::Function;
use crate::types::{Axis, Combination, DType, Factoring, Fault, Fold, Op, Shape, Type, Variate};
use std::fmt;

/// Names a loop by the slots of its two numbers. An inner loop is greater than those around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop {
    /// Whoever runs the loop from the host writes the current step here.
    pub step: u32,
    /// The count is at least 1.
    pub count: u32,
}

/// How a loop goes through its steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Course {
    Forward,
    Backward,
    /// Forward, while the first state is true for any problem. That state is 1×1, and a problem for which it
    /// is false cannot fail. The body itself leaves the states of such a problem as they are.
    While,
}

/// All that is fixed about a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Looping {
    pub id: Loop,
    pub course: Course,
    pub states: u32,
    pub histories: u32,
    /// The count, if there are histories, whose shapes depend on it. Otherwise it is 0.
    pub kept_steps: u32,
}

impl Looping {
    /// How many of a loop's operands belong to its body.
    pub(crate) fn inner_operands(self) -> usize {
        (2 * self.states + self.histories) as usize
    }

    /// Splits a loop's operands into the states, their nexts, the kept values, the starts and the captures.
    pub(crate) fn split<T>(self, operands: &[T]) -> [&[T]; 5] {
        let (states, rest) = operands.split_at(self.states as usize);
        let (nexts, rest) = rest.split_at(states.len());
        let (kept, rest) = rest.split_at(self.histories as usize);
        let (starts, captures) = rest.split_at(states.len());
        [states, nexts, kept, starts, captures]
    }
}

/// The same value in every element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A structural zero: its product with anything, even NaN, is zero.
    Zero,
    One,
    /// The bits of a real number that is part of the graph.
    Literal(u64),
    /// The number in this slot of the call. Its value is no part of the graph, so a new one needs no new
    /// program.
    Number(u32),
    /// The current step of a loop, from 0.
    Step(Loop),
}

/// What an instruction that only passes on its first operand says to differentiation. Simplification drops
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hint {
    /// The value counts as a constant.
    Detach,
    /// The value has the derivatives of the second operand.
    ChangingAs,
    /// The value stands for a tangent, in instructions that are to be transposed.
    Tangent,
    /// The value is V · diag(w) · Vᴴ, where w is a function of the eigenvalues λ of A. The further operands
    /// are A, V, λ and w. Such a function is smooth where eigenvectors are not.
    OfEigenvalues,
    /// The value is U · Vᴴ. The further operands are A, U, V and the singular values, which may have signs.
    PolarFactor,
    /// The value is V · diag(w) · Uᴴ, where each w is 0 or 1 over its singular value. The further operands
    /// are A, U, V, the singular values and w.
    PseudoInverse,
}

/// What a reduction brings down to one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Over {
    Axis(Axis),
    EachMatrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Input(usize, Type),
    Constant(Constant, Type),
    /// The value that one of a loop's states has at the start of a step.
    State(Loop, usize, Type),

    /// Ones on the diagonal, and structural zeros elsewhere.
    Identity(Type),
    /// The positions along an axis of this extent.
    Index(Axis, usize),
    Map(Function),
    /// Takes the condition, and then the values where it is true and false.
    Select,
    Cast(DType),
    /// It also copies, if the shape stays the same.
    Broadcast(Shape),
    /// Takes five single indices: the two halves of the key, the step, and the two halves of the number of
    /// the first problem.
    Draw(Variate, Type),
    Hint(Hint),

    Transpose,
    Block {
        row: usize,
        col: usize,
        rows: usize,
        cols: usize,
    },
    Diagonal,
    Concat(Axis),
    Reshape(Shape),
    /// Takes the matrices and the indices of the slices. An index that is out of range gives the last slice.
    Take(Axis),
    /// Takes the sorted entries and the points.
    SearchSorted(Axis),

    Reduce(Fold, Over),
    Product([Op; 2]),
    Factoring(Factoring),
    CumulativeSum(Axis),
    /// Takes the terms and their indices, and gives this many slices. It drops a term that is out of range.
    Scatter(Combination, Axis, usize),
    /// Gives its operand, a truth value for each problem, and fails the problems for which that is false.
    Require(Fault),
    /// See [`Repeat`](crate::ir::Repeat).
    Repeat(Looping),
}

/// How the elements of an operation's results depend on those of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It needs no computing.
    Leaf,
    /// An element depends on those at the same position, and on the position.
    Pointwise,
    /// An element comes from other positions of the operands, and can be found by itself.
    View,
    /// An element depends on many.
    Heavy,
}

impl Operation {
    pub fn class(&self) -> Class {
        match self {
            Self::Input(..) | Self::Constant(..) | Self::State(..) => Class::Leaf,
            Self::Identity(_) | Self::Index(..) | Self::Map(_) | Self::Select | Self::Cast(_) => {
                Class::Pointwise
            }
            Self::Broadcast(_) | Self::Draw(..) | Self::Hint(_) => Class::Pointwise,
            Self::Transpose | Self::Block { .. } | Self::Diagonal | Self::Concat(_) | Self::Reshape(_) => {
                Class::View
            }
            Self::Take(_) | Self::SearchSorted(_) => Class::View,
            Self::Reduce(..) | Self::Product(_) | Self::Factoring(_) | Self::Repeat(..) => Class::Heavy,
            Self::CumulativeSum(_) | Self::Scatter(..) | Self::Require(_) => Class::Heavy,
        }
    }

    pub fn is_leaf(&self) -> bool {
        self.class() == Class::Leaf
    }

    pub fn is_heavy(&self) -> bool {
        self.class() == Class::Heavy
    }

    /// Whether it can fail a problem. A loop fails only through its body.
    pub fn can_fail(&self) -> bool {
        matches!(self, Self::Factoring(_) | Self::Require(_))
    }

    /// Whether it runs only in a kernel that was lowered for it.
    pub fn needs_lowering(&self) -> bool {
        matches!(self, Self::Draw(..) | Self::Take(_) | Self::SearchSorted(_) | Self::Require(_))
    }

    /// Whether it reads only the parts of its first operand that its second one leads to.
    pub fn is_look_up(&self) -> bool {
        matches!(self, Self::Take(_) | Self::SearchSorted(_))
    }

    pub fn factoring(&self) -> Option<Factoring> {
        if let Self::Factoring(factoring) = *self { Some(factoring) } else { None }
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero => f.write_str("0"),
            Self::One => f.write_str("1"),
            Self::Literal(bits) => write!(f, "{:?}", f64::from_bits(*bits)),
            Self::Number(slot) => write!(f, "number{slot}"),
            Self::Step(id) => write!(f, "step{}", id.step),
        }
    }
}

/// The name has no shape and no number in it, since it also heads the code of a kernel that serves many.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(index, _) => write!(f, "input{index}"),
            Self::Constant(constant, _) => constant.fmt(f),
            Self::State(_, index, _) => write!(f, "state{index}"),
            Self::Identity(_) => f.write_str("identity"),
            Self::Index(axis, _) => write!(f, "index[{axis:?}]"),
            Self::Map(function) => f.write_str(function.name()),
            Self::Select => f.write_str("select"),
            Self::Cast(_) => f.write_str("cast"),
            Self::Broadcast(_) => f.write_str("broadcast"),
            Self::Transpose => f.write_str("transpose"),
            Self::Block { .. } => f.write_str("block"),
            Self::Diagonal => f.write_str("diagonal"),
            Self::Concat(axis) => write!(f, "concat[{axis:?}]"),
            Self::Reshape(_) => f.write_str("reshape"),
            Self::Reduce(fold, _) => write!(f, "reduce[{fold:?}]"),
            Self::Product([Op::Plain, Op::Plain]) => f.write_str("matmul"),
            Self::Product(ops) => write!(f, "matmul{ops:?}"),
            Self::Factoring(Factoring::LeastSquares(_)) => f.write_str("factor[LeastSquares]"),
            Self::Factoring(factoring) => write!(f, "factor[{factoring:?}]"),
            Self::Draw(variate, _) => write!(f, "draw[{variate:?}]"),
            Self::Hint(hint) => write!(f, "hint[{hint:?}]"),
            Self::Take(axis) => write!(f, "take[{axis:?}]"),
            Self::SearchSorted(axis) => write!(f, "search_sorted[{axis:?}]"),
            Self::CumulativeSum(axis) => write!(f, "cumsum[{axis:?}]"),
            Self::Scatter(combination, axis, _) => write!(f, "scatter[{combination:?}, {axis:?}]"),
            Self::Require(fault) => write!(f, "require[{fault:?}]"),
            Self::Repeat(Looping { course: Course::While, .. }) => f.write_str("repeat_while"),
            Self::Repeat(Looping { course: Course::Backward, .. }) => f.write_str("scan_back"),
            Self::Repeat(Looping { histories: 0, .. }) => f.write_str("repeat"),
            Self::Repeat(_) => f.write_str("scan"),
        }
    }
}

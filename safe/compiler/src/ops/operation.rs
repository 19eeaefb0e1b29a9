//! The operations, their classes and their names.

use crate::functions::Function;
use crate::types::{Axis, DType, Factoring, Fold, Op, Shape, Type};
use std::fmt;

/// Names a loop by the slots of its two numbers. An inner loop is greater than those around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop {
    /// Whoever runs the loop from the host writes the current step here.
    pub step: u32,
    /// The count is at least 1.
    pub count: u32,
}

/// The same value in every element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A structural zero: its product with anything, even NaN, is zero.
    Zero,
    One,
    /// The number in this slot of the call. Its value is no part of the graph, so a new one needs no new
    /// program.
    Number(u32),
    /// The current step of a loop, from 0.
    Step(Loop),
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

    Reduce(Fold, Over),
    Product([Op; 2]),
    Factoring(Factoring),
    /// A loop with this many states; see [`Repeat`](crate::ir::Repeat).
    Repeat(Loop, usize),
}

/// How the elements of an operation's results depend on those of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It needs no computing.
    Leaf,
    /// An element depends on those at the same position, and on the position.
    Pointwise,
    /// An element is one of an operand's, from another position.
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
            Self::Broadcast(_) => Class::Pointwise,
            Self::Transpose | Self::Block { .. } | Self::Diagonal | Self::Concat(_) | Self::Reshape(_) => {
                Class::View
            }
            Self::Reduce(..) | Self::Product(_) | Self::Factoring(_) | Self::Repeat(..) => Class::Heavy,
        }
    }

    pub fn is_leaf(&self) -> bool {
        self.class() == Class::Leaf
    }

    pub fn is_heavy(&self) -> bool {
        self.class() == Class::Heavy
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
            Self::Repeat(..) => f.write_str("repeat"),
        }
    }
}

//! The intermediate form: a list of operations on whole batches, each after its operands.

use super::Function;
use crate::backend::Extreme;
use crate::types::{DType, Op};
use crate::{Axis, Complex64, Shape, Triangle};
use std::fmt;
use std::ops::Index;

/// A node's index in its graph.
pub(crate) type NodeId = usize;

/// The same value in every element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Zero,
    One,
    /// An argument of the call. Its value is no part of the graph, so a new one needs no new program.
    Number(usize),
}

impl Constant {
    pub(crate) fn value(self, numbers: &[Complex64]) -> Complex64 {
        match self {
            Self::Zero => Complex64::ZERO,
            Self::One => Complex64::ONE,
            Self::Number(index) => numbers[index],
        }
    }
}

/// How a run of elements becomes one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fold {
    Sum,
    Mean,
    SumAbs,
    MaxAbs,
    Hypot,
    /// NaN counts as more extreme than any number.
    Value(Extreme),
    /// The first index that has that value.
    Index(Extreme),
}

/// An operation that factors or substitutes, and so can fail for some matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Factoring {
    Solve,
    Inverse,
    Cholesky,
    /// The first operand is the factor.
    CholeskySolve,
    /// The triangle is named before `Op` is applied.
    TriangularSolve(Triangle, Op),
    Determinant,
    /// The sign. The next node is its [`Operation::Companion`], with the logarithm.
    LogDeterminant,
    /// The thin Q. Its companion is R.
    Qr,
    /// R without Q.
    R,
    /// The solution of least norm, with the bits of the cut-off. Its companion is the rank.
    LeastSquares(u64),
    /// The eigenvectors. Their companion is the values.
    Eigh,
    Eigenvalues,
    /// U with V under it. Their companion is the values.
    Svd,
    SingularValues,
}

impl Factoring {
    /// Whether it is Householder's method, and so takes matrices of any shape.
    pub(crate) fn is_orthogonal(self) -> bool {
        matches!(self, Self::Qr | Self::R | Self::LeastSquares(_))
    }

    /// Whether it iterates to eigenvalues or to singular values.
    pub(crate) fn is_spectral(self) -> bool {
        matches!(self, Self::Eigh | Self::Eigenvalues | Self::Svd | Self::SingularValues)
    }

    /// The factoring that gives this one's companion alone, if that is less work.
    pub(super) fn of_companion(self) -> Option<Self> {
        match self {
            Self::Qr => Some(Self::R),
            Self::Eigh => Some(Self::Eigenvalues),
            Self::Svd => Some(Self::SingularValues),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Input(usize),
    Constant(Constant),
    /// Each extent of 1 of an operand repeats.
    Map(Function),
    Transpose,
    /// The block that starts here and has the node's shape.
    Block {
        row: usize,
        col: usize,
    },
    Diagonal,
    /// The operands broadcast along the other two axes.
    Concat(Axis),
    Reshape,
    /// Over the axes along which the node is shorter than its operand.
    Reduce(Fold),
    Product([Op; 2]),
    Factoring(Factoring),
    /// The second result of its operand, which is the node before it.
    Companion,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub(crate) operation: Operation,
    pub(crate) dtype: DType,
    pub(crate) shape: Shape,
    pub(crate) operands: Vec<NodeId>,
}

impl Node {
    /// Whether it needs no computing.
    pub(crate) fn is_leaf(&self) -> bool {
        matches!(self.operation, Operation::Input(_) | Operation::Constant(_))
    }

    /// Whether each of its elements is one of an operand's, from another position.
    pub(crate) fn is_view(&self) -> bool {
        use Operation::{Block, Concat, Diagonal, Reshape, Transpose};
        matches!(self.operation, Transpose | Block { .. } | Diagonal | Concat(_) | Reshape)
    }

    /// Whether an element depends on many elements of an operand. All other nodes are called light.
    pub(crate) fn is_heavy(&self) -> bool {
        use Operation::{Companion, Factoring, Product, Reduce};
        matches!(self.operation, Reduce(_) | Product(_) | Factoring(_) | Companion)
    }

    pub(crate) fn can_fail(&self) -> bool {
        matches!(self.operation, Operation::Factoring(_))
    }

    pub(crate) fn has_companion(&self) -> bool {
        use Factoring::{Eigh, LeastSquares, LogDeterminant, Qr, Svd};
        matches!(self.operation, Operation::Factoring(LogDeterminant | Qr | LeastSquares(_) | Eigh | Svd))
    }

    pub(crate) fn constant(&self) -> Option<Constant> {
        if let Operation::Constant(constant) = self.operation { Some(constant) } else { None }
    }

    /// The bytes of one matrix.
    pub(crate) fn matrix_bytes(&self) -> usize {
        self.shape.size() * self.dtype.size()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) outputs: Vec<NodeId>,
    /// Whether each output is to be written over the input with the same number.
    pub(crate) overwrites_inputs: bool,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl Graph {
    pub(crate) fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub(crate) fn operand(&self, node: NodeId, index: usize) -> &Node {
        &self[self[node].operands[index]]
    }

    /// The terms in each element of a product or a reduction, and the order of a factoring.
    pub(crate) fn terms(&self, node: NodeId) -> usize {
        match self[node].operation {
            Operation::Product([Op::Plain, _]) => self.operand(node, 0).shape.cols,
            Operation::Product(_) | Operation::Factoring(_) => self.operand(node, 0).shape.rows,
            Operation::Reduce(_) => self.operand(node, 0).shape.len() / self[node].shape.len(),
            _ => 1,
        }
    }

    /// Roughly the instructions for one element of a node.
    pub(crate) fn cost(&self, node: NodeId) -> usize {
        let Node { operation, operands, shape, .. } = &self[node];
        let for_real_numbers = match operation {
            Operation::Map(function) => function.cost(),
            Operation::Concat(_) => 3 * operands.len(),
            Operation::Product(_) => self.terms(node),
            Operation::Reduce(_) => self.terms(node).saturating_mul(3),
            Operation::Factoring(factoring) if factoring.is_orthogonal() => {
                let a = self.operand(node, 0).shape;
                (2 * a.size()).saturating_mul(a.rows.min(a.cols) + shape.cols) / shape.size() + 20
            }
            // This is one sweep, which is all of the code.
            Operation::Factoring(factoring) if factoring.is_spectral() => {
                let a = self.operand(node, 0).shape;
                a.size().saturating_mul(2 * a.rows.min(a.cols) + 10) / shape.size()
            }
            Operation::Factoring(_) => {
                let n = self.terms(node);
                (n * n).saturating_mul(n + 2 * shape.cols) / shape.size() + 10
            }
            _ => 0,
        };
        let is_complex = operands.iter().any(|&operand| self[operand].dtype.is_complex());
        for_real_numbers.saturating_mul(if is_complex { 4 } else { 1 })
    }

    /// A line such as `v3 = exp(v2): 5 of 2×2 f32`.
    pub(crate) fn describe(&self, node: NodeId) -> String {
        let Node { dtype, shape, .. } = self[node];
        format!("{}: {shape} {}", self.formula(node), dtype.name())
    }

    /// The same without the shape and the type.
    pub(crate) fn formula(&self, node: NodeId) -> String {
        let name = |&operand: &NodeId| match self[operand].constant() {
            Some(_) => self[operand].operation.to_string(),
            None => format!("v{operand}"),
        };
        let operands: Vec<_> = self[node].operands.iter().map(name).collect();
        format!("v{node} = {}({})", self[node].operation, operands.join(", "))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(index) => write!(f, "input{index}"),
            Self::Constant(Constant::Zero) => f.write_str("0"),
            Self::Constant(Constant::One) => f.write_str("1"),
            Self::Constant(Constant::Number(index)) => write!(f, "number{index}"),
            Self::Map(function) => f.write_str(function.name()),
            Self::Transpose => f.write_str("transpose"),
            Self::Block { .. } => f.write_str("block"),
            Self::Diagonal => f.write_str("diagonal"),
            Self::Concat(axis) => write!(f, "concat[{axis:?}]"),
            Self::Reshape => f.write_str("reshape"),
            Self::Reduce(fold) => write!(f, "reduce[{fold:?}]"),
            Self::Product([Op::Plain, Op::Plain]) => f.write_str("matmul"),
            Self::Product(ops) => write!(f, "matmul{ops:?}"),
            Self::Factoring(Factoring::LeastSquares(_)) => f.write_str("factor[LeastSquares]"),
            Self::Factoring(factoring) => write!(f, "factor[{factoring:?}]"),
            Self::Companion => f.write_str("second_result"),
        }
    }
}

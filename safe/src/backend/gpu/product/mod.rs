//! Matrix products.

mod direct;
mod direct_tensor;
mod long_product;
mod rearranged;
mod shallow;
mod staged;
mod tensor;
mod tiled;

use super::cards::{Card, ProductSize, logged};
use super::launch::{Kernel, Launcher, Matrices};
use super::vendor::Gemm;
use crate::types::Op;
use crate::types::element::Kind;
use crate::{Complex64, Result, Shape};
use rearranged::{Grouped, Mirrored};
use std::ops::Range;

/// The most that a thread moves at once, and so the most alignment that a kernel can use.
const VECTOR_BYTES: usize = 16;

/// `c = alpha a b + beta c`.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub(super) c: Matrices<'a>,
    pub(super) a: Matrices<'a>,
    pub(super) b: Matrices<'a>,
    /// How `a` and `b` are read.
    pub(super) ops: [Op; 2],
    /// The terms in each sum.
    pub(super) depth: usize,
    pub(super) alpha: Complex64,
    pub(super) beta: Complex64,
}

impl Product<'_> {
    /// Some products of the batch.
    fn slice(self, range: Range<usize>) -> Self {
        let [c, a, b] = [self.c, self.a, self.b].map(|matrices| matrices.slice(range.clone()));
        Self { c, a, b, ..self }
    }

    /// The same product with the batch side by side. It must have one left operand.
    fn joined(self) -> Self {
        Self { c: self.c.joined(), b: self.b.joined(), ..self }
    }
}

/// All that a plan may know of a product.
#[derive(Clone, Copy)]
struct Problem {
    kind: Kind,
    /// The rows and columns of the result, and the terms in each sum.
    extents: [usize; 3],
    batch: usize,
    ops: [Op; 2],
    /// Whether one `a`, and whether one `b`, serves a batch of several.
    is_shared: [bool; 2],
    /// Every column of every operand starts on a multiple of this many bytes.
    alignment: usize,
}

impl Problem {
    fn of(kind: Kind, Product { c, a, b, ops, depth, .. }: Product<'_>) -> Self {
        let starts = [c, a, b].into_iter().flat_map(|matrices| [matrices.entry(0, 0), matrices.entry(0, 1)]);
        let low_bits = starts.fold(VECTOR_BYTES as u64, |bits, start| bits | start);
        Self {
            kind,
            extents: [c.shape.rows, c.shape.cols, depth],
            batch: c.shape.batch,
            ops,
            is_shared: [a, b].map(|operand| operand.shape.batch < c.shape.batch),
            alignment: 1 << low_bits.trailing_zeros(),
        }
    }

    fn size(self) -> ProductSize {
        let Self { kind, extents, batch, ops, is_shared, .. } = self;
        ProductSize { kind, extents, batch, ops, is_shared }
    }

    /// Whether every column of the result is the same `a` times the matching column of `b`.
    fn has_one_left_operand(self) -> bool {
        (self.batch == 1 || self.is_shared == [true, false]) && self.ops[1] == Op::Plain
    }

    /// The same product as a batch of products with one column each.
    fn by_columns(self) -> Self {
        let [rows, cols, depth] = self.extents;
        let batch = self.batch * cols;
        Self { extents: [rows, 1, depth], batch, is_shared: [batch > 1, false], ..self }
    }

    /// The same product as one wide product, with the batch side by side.
    fn joined(self) -> Self {
        let [rows, cols, depth] = self.extents;
        Self { extents: [rows, self.batch * cols, depth], batch: 1, is_shared: [false; 2], ..self }
    }
}

#[derive(Debug)]
enum Plan {
    TensorCores(tensor::Plan),
    Grouped(Grouped),
    Mirrored(Mirrored),
    Tiled(tiled::Plan),
    /// From here on, a batch with one left operand goes side by side into one product.
    Shallow(shallow::Plan),
    DirectOnTensorCores(direct_tensor::Plan),
    Staged(staged::Plan),
    Direct(direct::Plan),
    Cublas {
        /// For sums that are too long to leave to cuBLAS, the terms that it adds at a time.
        terms_in_run: Option<usize>,
    },
}

impl Plan {
    /// The kernel that multiplies, if it is ours. A mirrored product leaves that to its inner products.
    fn kernel(&self, kind: Kind) -> Option<Kernel> {
        match self {
            Self::TensorCores(plan) => Some(plan.kernel),
            Self::Grouped(plan) => Some(plan.kernel()),
            Self::Tiled(plan) => Some(plan.kernel(kind)),
            Self::DirectOnTensorCores(plan) => Some(plan.kernel(kind)),
            Self::Shallow(plan) => Some(plan.kernel(kind)),
            Self::Staged(plan) => Some(plan.kernel(kind)),
            Self::Direct(plan) => Some(plan.kernel(kind)),
            Self::Mirrored(_) | Self::Cublas { .. } => None,
        }
    }
}

fn plan(card: &Card, problem: Problem) -> Plan {
    let mirrored = Mirrored::new(problem);
    let has_one_left_operand = problem.has_one_left_operand();
    let joined = if has_one_left_operand { problem.joined() } else { problem };
    let by_columns =
        Some(problem.by_columns()).filter(|_| has_one_left_operand && card.tiles_by_columns(joined.size()));
    // Each of these gives a plan if it is the fastest among those from there on.
    None.or_else(|| mirrored.filter(|plan| plan.is_free(problem)).map(Plan::Mirrored))
        .or_else(|| tensor::Plan::new(card, problem).map(Plan::TensorCores))
        .or_else(|| {
            Grouped::stacked(card, problem).or_else(|| Grouped::strips(card, problem)).map(Plan::Grouped)
        })
        .or_else(|| {
            tiled::Plan::new(card, problem).or_else(|| tiled::Plan::new(card, by_columns?)).map(Plan::Tiled)
        })
        .or_else(|| shallow::Plan::new(card, joined).map(Plan::Shallow))
        .or_else(|| direct_tensor::Plan::new(card, joined).map(Plan::DirectOnTensorCores))
        .or_else(|| staged::Plan::new(card, joined).map(Plan::Staged))
        .or_else(|| direct::Plan::new(card, joined).map(Plan::Direct))
        .or_else(|| mirrored.filter(|_| card.prefers_mirrored_product(problem.size())).map(Plan::Mirrored))
        .unwrap_or_else(|| Plan::Cublas { terms_in_run: card.terms_in_run(joined.size()) })
}

/// The kernel for these products, if it is ours. There are no operands to take an alignment from, so columns
/// count as aligned for vectors only if every extent is a multiple of 4.
pub(super) fn kernel_of(card: &Card, size: ProductSize) -> Option<Kernel> {
    let ProductSize { kind, extents, batch, ops, is_shared } = size;
    let alignment = if extents.iter().all(|extent| extent % 4 == 0) { VECTOR_BYTES } else { kind.size() };
    plan(card, Problem { kind, extents, batch, ops, is_shared, alignment }).kernel(kind)
}

/// The kernels for products of square matrices of this shape, of their rows and columns, and with a few of those.
pub(super) fn kernels(card: &Card, kind: Kind, Shape { batch, rows: n, .. }: Shape) -> Vec<Kernel> {
    let cases = [
        ([n; 3], [Op::Plain; 2], [false; 2]),
        ([n; 3], [Op::Adjoint, Op::Transposed], [false; 2]),
        ([n, 1, n], [Op::Plain; 2], [batch > 1, false]),
        ([n, 1, 64], [Op::Transposed, Op::Plain], [false; 2]),
        ([1, n, n], [Op::Plain; 2], [false; 2]),
        ([4, n, 2], [Op::Plain; 2], [false; 2]),
        ([8, n, 4], [Op::Plain; 2], [false; 2]),
        ([1, 4, n], [Op::Plain; 2], [false; 2]),
        ([4, n, n], [Op::Plain; 2], [false, batch > 1]),
        // No other case here reaches the staged kernel with a complex type on sm_90.
        ([5, 5, n], [Op::Adjoint, Op::Plain], [false; 2]),
        ([8, 8, n], [Op::Adjoint, Op::Plain], [false; 2]),
        ([n, 8, 8], [Op::Plain; 2], [false; 2]),
        ([n, 8, 64], [Op::Plain; 2], [false; 2]),
        ([n, 16, 64], [Op::Plain; 2], [false; 2]),
        ([n, 24, 64], [Op::Plain; 2], [false; 2]),
        ([n, 32, 16], [Op::Plain; 2], [false; 2]),
    ];
    let size = |(extents, ops, is_shared)| ProductSize { kind, extents, batch, ops, is_shared };
    cases.into_iter().filter_map(|case| kernel_of(card, size(case))).collect()
}

pub(super) fn multiply(launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
    let (card, problem) = (launcher.card(), Problem::of(launcher.kind, task));
    let joined = if problem.has_one_left_operand() { task.joined() } else { task };
    match logged("product", plan(&card, problem)) {
        Plan::TensorCores(plan) => plan.multiply(launcher, task),
        Plan::Grouped(plan) => plan.multiply(launcher, task),
        Plan::Mirrored(plan) => plan.multiply(launcher, task),
        Plan::Tiled(plan) => plan.multiply(launcher, task),
        Plan::Shallow(plan) => plan.multiply(launcher, joined),
        Plan::DirectOnTensorCores(plan) => plan.multiply(launcher, joined),
        Plan::Staged(plan) => plan.multiply(launcher, joined),
        Plan::Direct(plan) => plan.multiply(launcher, joined),
        Plan::Cublas { terms_in_run } => {
            let Product { c, a, b, ops, depth, alpha, beta } = joined;
            let gemm = Gemm {
                c: c.submatrix(0, 0),
                a: a.submatrix(0, 0).read_as(ops[0]),
                b: b.submatrix(0, 0).read_as(ops[1]),
                extents: [c.shape.rows, c.shape.cols, depth],
                batch: c.shape.batch,
                alpha,
                beta,
                tf32: card.allows_tf32,
            };
            // SAFETY: the submatrices are whole matrices of shapes that agree, and `c` is borrowed exclusively.
            unsafe {
                match terms_in_run {
                    Some(terms) => long_product::product(launcher, gemm, c, terms),
                    None => launcher.gemm(gemm),
                }
            }
        }
    }
}

//! Matrix products.

mod long_product;
mod tensor;
mod tiled;

#[cfg(feature = "__internals")]
pub(super) use {tensor::variants as tensor_variants, tiled::variants as tiled_variants};

use super::cards::{Card, logged};
use super::launch::{Launcher, Matrices};
use super::vendor::Gemm;
use crate::types::Op;
use crate::types::element::Kind;
use crate::{Complex64, Result};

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
    Tiled(tiled::Plan),
    Cublas {
        /// Whether the batch goes side by side into one product.
        is_joined: bool,
        /// For sums that are too long to leave to cuBLAS, the terms that it adds at a time.
        terms_in_run: Option<usize>,
    },
}

fn plan(card: &Card, problem: Problem) -> Plan {
    if let Some(plan) = tensor::Plan::new(card, problem) {
        return Plan::TensorCores(plan);
    }
    if let Some(plan) = tiled::Plan::new(card, problem) {
        return Plan::Tiled(plan);
    }
    let is_joined = problem.has_one_left_operand();
    if is_joined && let Some(plan) = tiled::Plan::new(card, problem.by_columns()) {
        return Plan::Tiled(plan);
    }
    let extents = if is_joined { problem.joined().extents } else { problem.extents };
    Plan::Cublas { is_joined, terms_in_run: card.terms_in_run(extents) }
}

pub(super) fn multiply(launcher: Launcher<'_>, task: Product<'_>) -> Result<()> {
    let card = launcher.card();
    match logged("product", plan(&card, Problem::of(launcher.kind, task))) {
        Plan::TensorCores(plan) => plan.multiply(launcher, task),
        Plan::Tiled(plan) => plan.multiply(launcher, task),
        Plan::Cublas { is_joined, terms_in_run } => {
            let (c, b) = if is_joined { (task.c.joined(), task.b.joined()) } else { (task.c, task.b) };
            let gemm = Gemm {
                c: c.submatrix(0, 0),
                a: task.a.submatrix(0, 0).read_as(task.ops[0]),
                b: b.submatrix(0, 0).read_as(task.ops[1]),
                extents: [c.shape.rows, c.shape.cols, task.depth],
                batch: c.shape.batch,
                alpha: task.alpha,
                beta: task.beta,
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

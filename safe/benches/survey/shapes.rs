//! The cases of the survey.

use crate::common::case::{Case, ElementType, Family, Operation};
use anyhow::Result;
use clap::ValueEnum;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::path::Path;

/// The most bytes of one operand or result.
const MOST_BYTES: usize = 1 << 29;
/// The most multiply-adds of one case, which keeps the slowest under a second.
const MOST_WORK: usize = 1 << 37;

/// Shapes that users meet, and at which libraries tend to be slow.
pub(crate) fn named() -> Result<Vec<Case>> {
    parse(include_str!("named.txt"))
}

/// Both sides of each boundary between plans.
pub(crate) fn boundaries() -> Result<Vec<Case>> {
    parse(include_str!("boundaries.txt"))
}

pub(crate) fn from_file(path: &Path) -> Result<Vec<Case>> {
    parse(&std::fs::read_to_string(path)?)
}

/// Each line has an operation, an element type and any number of shapes.
fn parse(text: &str) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if let [operation, element, shapes @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] {
            for shape in shapes {
                cases.push(format!("{operation} {element} {shape}").parse()?);
            }
        }
    }
    Ok(cases)
}

/// Takes the operations in turn. Those with more extents to vary get more turns.
pub(crate) fn random(seed: u64, count: usize) -> Vec<Case> {
    let turns = |operation: Operation| match operation.family() {
        // Its peer is an SVD of one matrix after another, which would take minutes at most shapes.
        _ if operation == Operation::DeficientFit => 0,
        // PyTorch has no banded solve, and a random shape would have a huge square factor.
        _ if matches!(operation, Operation::Banded | Operation::FullSvd) => 0,
        Family::Product => 6,
        Family::System => 4,
        Family::Square | Family::Oblong => 2,
        Family::Elementwise | Family::Reduction => 1,
    };
    let all = Operation::value_variants().iter();
    let operations = all.flat_map(|&operation| std::iter::repeat_n(operation, turns(operation))).cycle();
    let mut rng = StdRng::seed_from_u64(seed);
    operations.take(count).map(|operation| draw_within_limits(&mut rng, operation)).collect()
}

/// A number from 1 to `most`, with each order of magnitude as likely as any other.
fn log_uniform(rng: &mut StdRng, most: usize) -> usize {
    (((most + 1) as f64).powf(rng.random()) as usize).clamp(1, most)
}

fn draw_within_limits(rng: &mut StdRng, operation: Operation) -> Case {
    loop {
        let case = draw(rng, operation);
        let most_batch = most_batch(case);
        if most_batch == 0 {
            continue;
        }
        // A quarter of the cases are one matrix, and a quarter come near the limit.
        let batch = match rng.random_range(0..4) {
            0 => 1,
            1 => most_batch / log_uniform(rng, most_batch.min(8)),
            _ => log_uniform(rng, most_batch),
        };
        return Case { batch, is_shared: case.is_shared.map(|is_shared| is_shared && batch > 1), ..case };
    }
}

/// A case of one matrix.
fn draw(rng: &mut StdRng, operation: Operation) -> Case {
    let family = operation.family();
    let most = match family {
        Family::Square => [5000, 1, 1],
        Family::System => [5000, if rng.random_bool(0.3) { 1 } else { 20_000 }, 1],
        Family::Product => {
            *[[64; 3], [300; 3], [5000; 3], [32, 32, 1 << 20], [1 << 20, 64, 64], [64, 1 << 20, 64]]
                .choose(rng)
                .expect("the list is not empty")
        }
        Family::Oblong => {
            let sides = if operation.has_two_operands() && rng.random_bool(0.5) { 2000 } else { 1 };
            let [rows, cols] =
                *[[64; 2], [3000; 2], [1 << 20, 300]].choose(rng).expect("the list is not empty");
            [rows, cols, sides]
        }
        Family::Elementwise | Family::Reduction => [20_000, 20_000, 1],
    };
    let [rows, cols, depth] = most.map(|most| log_uniform(rng, most));
    let is_product = family == Family::Product;
    let may_be_adjoint = [is_product || operation == Operation::TriangularSolve, is_product];
    let has_two_operands = operation.has_two_operands();
    let shared_operand = rng.random_range(0..5);
    Case {
        operation,
        element: *ElementType::value_variants().choose(rng).expect("there are element types"),
        batch: 1,
        rows,
        cols,
        depth,
        is_adjoint: may_be_adjoint.map(|may| may && rng.random_bool(0.35)),
        is_shared: [0, 1].map(|operand| has_two_operands && operand == shared_operand),
    }
}

/// The largest batch of this case's matrices within the limits. A shared operand counts in full, since
/// PyTorch copies it for each matrix in some operations.
fn most_batch(case: Case) -> usize {
    let Case { rows, cols, depth, .. } = case;
    let order = if case.operation.family() == Family::Square { rows } else { rows.min(cols) };
    // The peers of the spectral operations need seconds beyond these batches, and beyond order 1200.
    let most_for_peers = match case.operation {
        Operation::Eigh | Operation::Eigvalsh if order <= 1200 => (1 << 22) / (order * order).max(128),
        Operation::Svd | Operation::SingularValues | Operation::PseudoInverse if order <= 1200 => {
            if rows.max(cols) <= 32 { 1 << 16 } else { (2048 / order).min(16) }
        }
        Operation::Eig | Operation::Eigvals if order <= 400 => (800 / order).min(64),
        Operation::Eig | Operation::Eigvals => 0,
        Operation::Eigh
        | Operation::Eigvalsh
        | Operation::Svd
        | Operation::SingularValues
        | Operation::PseudoInverse => 0,
        _ => 1 << 22,
    };
    let work = match case.operation.family() {
        Family::Square | Family::System => rows * rows * (rows + cols),
        Family::Oblong => rows * rows.min(cols) * (cols + depth),
        Family::Product | Family::Elementwise | Family::Reduction => rows * cols * depth,
    };
    let sizes = case.operand_shapes().map(|(_, rows, cols)| rows * cols);
    let bytes = sizes[0].max(sizes[1]).max(rows * cols) * case.element.bytes();
    (MOST_BYTES / bytes).min(MOST_WORK / work).min(most_for_peers)
}

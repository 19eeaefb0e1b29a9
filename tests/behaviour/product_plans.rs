//! Narrow products, and those with a shared operand, with each plan that a GPU has for them.

use crate::arithmetic::Stored::{Adjoint, Plain, Transposed};
use crate::arithmetic::{Operands, Shared, check_product};
use cusafe::{Complex32, Complex64, Device, Result};
use cusafe_tests::for_each_type;
use cusafe_tests::tuning::{EXACT, Tunable, Tuning, following, on_tensor_cores, tuned};
use rayon::prelude::*;

/// The operands, the batch, and the rows, columns and terms.
pub type Case = (Operands, usize, [usize; 3]);

/// Runs `check` on each case under `tuning`, and asserts that it follows `plan`.
pub fn check_cases(
    tuning: &[Tuning],
    plan: &str,
    cases: Vec<Case>,
    check: impl Fn(&Device, Case) -> Result<()> + Sync,
) -> Result<()> {
    let device = &Device::cuda(0)?.new_stream()?;
    // SAFETY: the tests' tunings only move the limits between plans, each of which checks that it fits.
    cases
        .into_par_iter()
        .try_for_each(|case| unsafe { tuned(tuning, || following(plan, || check(device, case))) })
}

fn in_each_type(device: &Device, (operands, batch, extents): Case) -> Result<()> {
    for_each_type!(check_product(device, operands, batch, extents))
}

pub fn in_each_form(forms: &[Operands], shapes: &[(usize, [usize; 3])]) -> Vec<Case> {
    forms
        .iter()
        .flat_map(|&operands| shapes.iter().map(move |&(batch, extents)| (operands, batch, extents)))
        .collect()
}

#[test]
fn direct_products_take_any_form() -> Result<()> {
    let shapes = [
        (1, [1, 1, 1]),
        (3, [5, 1, 70]),
        (2, [1, 6, 33]),
        (3, [4, 4, 41]),
        (2, [3, 200, 2]),
        (2, [150, 5, 9]),
        (2, [2, 3, 5000]),
        (9, [6, 1, 3000]),
        (9, [1, 3, 5000]),
        (3, [900, 7, 9]),
        (3, [6, 4000, 2]),
        (3, [50, 45, 30]),
    ];
    check_cases(&[], "product: Direct", in_each_form(&Operands::all(), &shapes), in_each_type)
}

/// Gives every product of up to 256 rows and 4 terms a row for each thread.
const SHALLOW: Tuning = &[(Tunable::IsShallow, 1)];

#[test]
fn shallow_products_take_any_form() -> Result<()> {
    // Each number of terms, rows that leave threads idle, and strips that end before, in and after a round.
    let shapes = [
        (3, [2, 1, 1]),
        (2, [3, 84, 2]),
        (2, [11, 2000, 3]),
        (3, [32, 257, 4]),
        (2, [40, 193, 1]),
        (1, [129, 70, 3]),
        (2, [256, 33, 4]),
    ];
    check_cases(&[SHALLOW], "product: Shallow", in_each_form(&Operands::all(), &shapes), in_each_type)?;
    let wide = in_each_form(&[Operands(Plain, Plain, Shared::Right)], &[(3, [11, 30_000, 3])]);
    check_cases(&[], "product: Shallow", wide, |device, (operands, batch, extents)| {
        check_product::<f32>(device, operands, batch, extents)?;
        check_product::<f64>(device, operands, batch, extents)
    })
}

/// Stages every product whose result fits a block, however little work it is.
const STAGED: Tuning = &[(Tunable::IsStaged, 1), (Tunable::DirectOnTensorCores, 0)];

#[test]
fn staged_products_take_any_form() -> Result<()> {
    // The teams have from one thread to a whole block, and the sums end before, at and after the end of a stage.
    let shapes = [
        (3, [1, 1, 1]),
        (2, [2, 5, 127]),
        (2, [8, 8, 128]),
        (3, [7, 9, 129]),
        (2, [17, 17, 5000]),
        (5, [32, 29, 33]),
        (2, [64, 32, 70]),
        (1, [3, 64, 900]),
        (2, [41, 43, 300]),
        (1100, [5, 2, 300]),
    ];
    // A batch with a shared left operand may be joined into one result, which no block holds.
    let mut forms = Operands::all();
    forms.retain(|form| !matches!(form, Operands(_, Plain, Shared::Left)));
    check_cases(&[STAGED], "product: Staged", in_each_form(&forms, &shapes), in_each_type)
}

/// Sends every product straight to the tensor cores, if the card has them.
const DIRECT_ON_TENSOR_CORES: Tuning = &[(Tunable::DirectOnTensorCores, 1)];

#[test]
fn direct_products_on_tensor_cores_take_any_form() -> Result<()> {
    // Each size of tile, with either operand as the wide one or stacked, and sums that end within a step or have parts.
    let shapes = [
        (3, [1, 1, 1]),
        (2, [5, 70, 3]),
        (2, [33, 8, 17]),
        (3, [9, 31, 16]),
        (2, [100, 16, 130]),
        (2, [17, 17, 5000]),
        (2, [32, 65, 37]),
        (1, [50, 45, 9]),
        (2, [70, 57, 300]),
        (23, [3, 40, 200]),
        (30, [20, 7, 12]),
        (2, [6, 90, 8]),
        (3, [75, 23, 19]),
        (9, [41, 60, 11]),
        (4, [530, 500, 3]),
        // A stack of several tiles, which is still shorter than the shared operand.
        (6, [14, 150, 13]),
        (6, [150, 14, 13]),
    ];
    let (plan, cases) =
        (on_tensor_cores("product: DirectOnTensorCores"), in_each_form(&Operands::all(), &shapes));
    check_cases(&[DIRECT_ON_TENSOR_CORES], plan, cases, in_each_type)
}

#[test]
fn small_results_with_long_sums_are_staged() -> Result<()> {
    let forms = [Operands(Adjoint, Plain, Shared::Neither), Operands(Plain, Transposed, Shared::Neither)];
    let cases = in_each_form(&forms, &[(1, [8, 8, 100_003]), (7, [11, 9, 5000])]);
    // Where there are tensor cores, complex products this small go to those.
    check_cases(&[], "product: Staged", cases, |device, (operands, batch, extents)| {
        check_product::<f32>(device, operands, batch, extents)?;
        check_product::<f64>(device, operands, batch, extents)
    })
}

/// The runs of a small result go side by side, and the few of a large one go in turn.
#[test]
fn cublas_adds_long_sums_in_runs() -> Result<()> {
    let cases = in_each_form(
        &[Operands(Transposed, Plain, Shared::Neither)],
        &[(1, [190, 180, 4100]), (1, [370, 360, 4100])],
    );
    check_cases(
        &[&[(Tunable::DirectOnTensorCores, 0)]],
        "product: Cublas { terms_in_run: Some",
        cases,
        in_each_type,
    )
}

#[test]
fn narrow_products_are_tiled_past_the_usual_extents() -> Result<()> {
    let forms = [Operands(Adjoint, Plain, Shared::Neither), Operands(Plain, Transposed, Shared::Left)];
    let cases =
        in_each_form(&forms, &[(21, [4, 4, 41]), (5, [2, 3, 300]), (9, [2, 53, 2]), (3, [130, 3, 4])]);
    check_cases(&[EXACT, &[(Tunable::LeastNarrowTiledBatch, 0)]], "product: Tiled", cases, in_each_type)
}

#[test]
fn single_rows_with_a_shared_operand_are_one_product() -> Result<()> {
    let forms = [Operands(Plain, Plain, Shared::Right), Operands(Transposed, Transposed, Shared::Right)];
    check_cases(
        &[],
        "product: Mirrored",
        in_each_form(&forms, &[(7, [1, 5, 3]), (300, [1, 90, 100])]),
        in_each_type,
    )
}

#[test]
fn complex_batches_with_a_shared_right_operand_are_transposed() -> Result<()> {
    let ops = [
        (Plain, Plain),
        (Plain, Transposed),
        (Plain, Adjoint),
        (Transposed, Plain),
        (Adjoint, Plain),
        (Adjoint, Adjoint),
    ];
    let forms = ops.map(|(left, right)| Operands(left, right, Shared::Right));
    check_cases(
        &[],
        "product: Mirrored",
        in_each_form(&forms, &[(101, [8, 200, 210])]),
        |device, (operands, batch, extents)| {
            check_product::<Complex32>(device, operands, batch, extents)?;
            check_product::<Complex64>(device, operands, batch, extents)
        },
    )
}

/// Little work, for compute-sanitizer's slowest tools.
#[test]
fn briefly() -> Result<()> {
    let forms = [Operands(Adjoint, Plain, Shared::Neither)];
    check_cases(
        &[],
        "product: Direct",
        in_each_form(&forms, &[(3, [5, 6, 41]), (1, [2, 1, 3000])]),
        in_each_type,
    )?;
    let cases = in_each_form(&forms, &[(2, [35, 9, 140])]);
    check_cases(
        &[DIRECT_ON_TENSOR_CORES],
        on_tensor_cores("product: DirectOnTensorCores"),
        cases,
        in_each_type,
    )?;
    check_cases(&[SHALLOW], "product: Shallow", in_each_form(&forms, &[(2, [7, 1300, 3])]), in_each_type)?;
    check_cases(&[STAGED], "product: Staged", in_each_form(&forms, &[(2, [9, 6, 600])]), in_each_type)?;
    check_cases(&[EXACT], "product: Tiled", in_each_form(&forms, &[(30, [5, 6, 7])]), in_each_type)
}

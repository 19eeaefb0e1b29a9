//! Puts idle cores to use while a program waits for its first inverse, solve or formula.

use super::card::Card;
use super::expression::{ANY_MAP, load_generated};
use super::launch::{Form, Kernel, Launcher, SIZE_CLASSES, UNTYPED, Uplo, distinct, on_all_cores};
use super::suspects::CAREFUL;
use super::{cholesky, eig, exponential, indexing, least_squares, lu, qr, spectral, strided, substitute};
use crate::backend::expression::Program;
use crate::backend::{Application, Spectral};
use crate::cuda::Source;
use crate::storage::Gpu;
use crate::types::{DType, Op};
use crate::{Result, Shape};
use compiler::ops::Operation;
use compiler::plan::{Stage, Work};
use compiler::types::{Factoring, Type};
use rustc_hash::FxHashSet;
use std::num::NonZero;

/// With fewer cores, the kernels that the call itself needs occupy them all.
const LEAST_CORES: usize = 4;

/// Loads the slow path's kernel, unless it is loaded. No kernel takes longer to compile, so meanwhile each
/// other core compiles a kernel for small matrices, which a program that runs through many orders would
/// otherwise wait for in turn.
pub(super) fn load_size_classes(launcher: Launcher<'_>, a: Shape) -> Result<()> {
    let (context, dtype) = (launcher.context(), launcher.dtype);
    if CAREFUL.kernel(dtype).is_loaded(context) {
        return Ok(());
    }
    let card = launcher.card();
    // Large batches of order 2 never load the slow path, so each of their calls comes this far. They leave
    // before the cores are counted, which reads files.
    if card.tile_order(a.rows, a.batch).is_none_or(|order| order.is_exact) {
        return Ok(());
    }
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    if cores < LEAST_CORES {
        return Ok(());
    }
    // The largest order of a class has kernels of its own, so the order below it stands for the class.
    let classes = SIZE_CLASSES.map(|largest| Shape::from((largest - 1, largest - 1)));
    let of_classes = [a].into_iter().chain(classes).flat_map(|shape| kernels_for(&card, dtype, shape));
    let mut kernels = distinct([CAREFUL.kernel(dtype)].into_iter().chain(of_classes));
    kernels.truncate(cores);
    on_all_cores(&kernels, |kernel| {
        // A failure concerns only the call that needs the kernel, and that call meets it again.
        _ = kernel.load(context);
        Ok(())
    })
}

/// The kernels that invert, solve, and solve by Cholesky's method, with one right-hand side.
fn kernels_for(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let reading = (Form::Cholesky, Uplo::Lower, Op::Plain);
    let substitution = substitute::Problem { dtype, x: Shape { cols: 1, ..a }, is_shared: false, reading };
    [
        lu::tile_kernels(card, dtype, a),
        cholesky::kernels(card, dtype, a),
        substitute::kernels_of(card, substitution),
    ]
    .concat()
}

#[derive(Clone, Copy)]
enum Compilation<'a> {
    Generated(&'a Source),
    Builtin(Kernel),
}

/// Loads the generated kernels of a formula's programs side by side. Beside them go the slowest kernels of
/// its other stages, which each stage would otherwise wait for in turn.
pub(super) fn load_for_formula(gpu: &Gpu, programs: &[&Program]) -> Result<()> {
    let mut texts = FxHashSet::default();
    let kernels = programs.iter().flat_map(|program| program.kernels());
    let sources =
        kernels.filter(|kernel| texts.insert(kernel.listing())).filter_map(|kernel| kernel.source());
    let context = gpu.stream.context();
    let card = Card::of(context, gpu.route);
    let builtins = programs.iter().flat_map(|program| slow_builtins(&card, program));
    let missing = distinct(builtins.filter(|kernel| !kernel.is_loaded(context)));
    let all: Vec<_> =
        missing.into_iter().map(Compilation::Builtin).chain(sources.map(Compilation::Generated)).collect();
    on_all_cores(&all, |compilation| match compilation {
        Compilation::Generated(source) => load_generated(context, source).map(drop),
        Compilation::Builtin(kernel) => {
            // The stage that needs the kernel meets a failure again, and may have another route.
            _ = kernel.load(context);
            Ok(())
        }
    })
}

fn slow_builtins(card: &Card, program: &Program) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    for Stage { region, work, .. } in program.all_stages() {
        let first = region.instructions[0];
        let Type { dtype, shape } = program.graph.operand_type(first);
        match (work, program.graph.operation(first).factoring()) {
            (Work::Kernel(kernel), _) if kernel.takes_any_function() => kernels.push(ANY_MAP.kernel(UNTYPED)),
            (Work::Ordinary, Some(factoring)) => {
                let result = program.graph.result_type(first).shape;
                kernels.extend(factoring_kernels(card, factoring, Type { dtype, shape }, result));
            }
            (Work::Ordinary, None) => kernels.extend(match *program.graph.operation(first) {
                Operation::Block { .. } | Operation::Diagonal | Operation::Concat(_) => {
                    Some(strided::FILE.kernel(UNTYPED))
                }
                other => indexing::kernel_for(other, Type { dtype, shape }),
            }),
            _ => {}
        }
    }
    kernels
}

/// The slowest kernels of a factoring of `a`, whose first result has the shape `x`.
fn factoring_kernels(
    card: &Card,
    factoring: Factoring,
    Type { dtype, shape: a }: Type,
    x: Shape,
) -> Vec<Kernel> {
    let decomposing = |spectral, has_vectors| {
        spectral::needed_kernels(card, spectral::Problem { dtype, spectral, a, has_vectors })
    };
    let substituting = |form, uplo, op| {
        let is_shared = a.batch < x.batch;
        substitute::kernels_of(card, substitute::Problem { dtype, x, is_shared, reading: (form, uplo, op) })
    };
    // An empty operand never reaches a plan.
    if a.is_empty() || x.is_empty() {
        return Vec::new();
    }
    match factoring {
        Factoring::Inverse | Factoring::Solve => {
            [vec![CAREFUL.kernel(dtype)], lu::tile_kernels(card, dtype, a)].concat()
        }
        Factoring::Cholesky => cholesky::kernels(card, dtype, a),
        Factoring::CholeskySolve => substituting(Form::Cholesky, Uplo::Lower, Op::Plain),
        Factoring::TriangularSolve(triangle, op) => substituting(Form::Triangular, triangle.into(), op),
        Factoring::Qr => qr::needed_kernels(card, dtype, a, Some((Application::Forming, a))),
        Factoring::R => qr::needed_kernels(card, dtype, a, None),
        Factoring::LeastSquares(_) => least_squares::needed_kernels(card, dtype, a, x),
        Factoring::Eigh => decomposing(Spectral::Eigen, true),
        Factoring::Eigenvalues => decomposing(Spectral::Eigen, false),
        Factoring::Svd => decomposing(Spectral::Singular, true),
        Factoring::SingularValues => decomposing(Spectral::Singular, false),
        Factoring::Eig | Factoring::GeneralEigenvalues => eig::kernels(card, dtype, a),
        Factoring::Exponential => exponential::kernels(card, dtype, a),
        _ => Vec::new(),
    }
}

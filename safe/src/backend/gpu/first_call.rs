//! Puts idle cores to use while a program waits for its first inverse, solve or formula.

use super::card::Card;
use super::expression::{SingleMap, load_generated};
use super::launch::{Form, Kernel, Launcher, SIZE_CLASSES, UNTYPED, Uplo, distinct, on_all_cores};
use super::suspects::CAREFUL;
use super::{
    banded, cholesky, eig, elementwise, exponential, indexing, least_squares, lu, product, qr, reduce,
    spectral, strided, substitute, transpose,
};
use crate::backend::expression::{FusedKernel, Program};
use crate::backend::{Application, Spectral};
use crate::cuda::Source;
use crate::storage::Gpu;
use crate::types::{DType, Op};
use crate::{Result, Shape};
use compiler::ir::{Graph, Instruction};
use compiler::ops::Operation;
use compiler::plan::{Accumulation, Addend, Stage, Work};
use compiler::types::{Factoring, Type};
use rustc_hash::FxHashSet;
use std::any::Any;
use std::num::NonZero;

/// With fewer cores, the kernels that the call itself needs occupy them all.
const LEAST_CORES: usize = 4;

/// Loads the slow path's kernel, unless it is loaded, beside the others that the call `needs`. It is slow to
/// compile, so meanwhile each other core compiles a kernel for small matrices, which a program that runs
/// through many orders would otherwise wait for in turn.
pub(super) fn load_size_classes(
    launcher: Launcher<'_>,
    a: Shape,
    needs: impl FnOnce(&Card) -> Vec<Kernel>,
) -> Result<()> {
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
    let mut kernels = distinct([CAREFUL.kernel(dtype)].into_iter().chain(needs(&card)).chain(of_classes));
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

/// Loads the generated kernels of a formula's programs side by side. Beside them go the kernels of its
/// other stages, which each stage would otherwise wait for in turn.
pub(super) fn load_for_formula(gpu: &Gpu, programs: &[&Program]) -> Result<()> {
    let mut texts = FxHashSet::default();
    let kernels = programs.iter().flat_map(|program| program.kernels());
    let sources =
        kernels.filter(|kernel| texts.insert(kernel.listing())).filter_map(|kernel| kernel.source());
    let context = gpu.stream.context();
    let card = Card::of(context, gpu.route);
    let needed = programs.iter().flat_map(|program| builtins(&card, program));
    let missing = distinct(needed.filter(|kernel| !kernel.is_loaded(context)));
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

/// The library's own kernels that a program's stages need.
fn builtins(card: &Card, program: &Program) -> Vec<Kernel> {
    let graph = &program.graph;
    let of_stage = |Stage { region, work, .. }: &Stage<dyn FusedKernel>| {
        let first = region.instructions[0];
        match work {
            Work::Kernel(kernel) => {
                let single_map = (&**kernel as &dyn Any).downcast_ref::<SingleMap>();
                Vec::from_iter(single_map.map(|map| map.kernel(graph.result_type(first).dtype)))
            }
            Work::Ordinary => ordinary_kernels(card, graph, first),
            Work::Accumulation(Accumulation { addend: Addend::Product(product, _), .. }) => {
                ordinary_kernels(card, graph, *product)
            }
            Work::Accumulation(Accumulation { base, addend: Addend::Diagonal(_), .. }) => {
                vec![elementwise::FILE.kernel(graph.dtype(*base))]
            }
            Work::Loop(..) => Vec::new(),
        }
    };
    program.all_stages().flat_map(of_stage).collect()
}

/// The kernels of an instruction that an ordinary operation computes.
fn ordinary_kernels(card: &Card, graph: &Graph, instruction: Instruction) -> Vec<Kernel> {
    let first @ Type { dtype, shape: a } = graph.operand_type(instruction);
    let result = graph.result_type(instruction).shape;
    // An empty operand never reaches a plan.
    if a.is_empty() || result.is_empty() {
        return Vec::new();
    }
    let only = match *graph.operation(instruction) {
        Operation::Factoring(factoring) => return factoring_kernels(card, factoring, first, result),
        Operation::Transpose if dtype.is_number() => Some(transpose::FILE.kernel(dtype)),
        Operation::Transpose | Operation::Block { .. } | Operation::Diagonal | Operation::Concat(_) => {
            Some(strided::FILE.kernel(UNTYPED))
        }
        Operation::Reduce(fold, _) => Some(reduce::kernel_for(fold, dtype)),
        Operation::Product(ops) => {
            let depth = if ops[0] == Op::Plain { a.cols } else { a.rows };
            let is_shared =
                [0, 1].map(|at| graph.shape(graph.operands(instruction)[at]).batch < result.batch);
            let extents = [result.rows, result.cols, depth];
            product::kernel_of(
                card,
                product::Problem::without_operands(dtype, extents, result.batch, ops, is_shared),
            )
        }
        other => indexing::kernel_for(other, first),
    };
    Vec::from_iter(only)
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
    let factoring_by_qr = |application| {
        [qr::needed_kernels(card, dtype, a, application), vec![qr::COPY_TOP.kernel(dtype)]].concat()
    };
    match factoring {
        Factoring::Inverse => lu::inverse_kernels(card, dtype, a),
        Factoring::Solve => lu::solve_kernels(card, dtype, a, x),
        Factoring::BandedSolve(_) => banded::needed_kernels(card, dtype, x, a.cols),
        Factoring::Cholesky => cholesky::kernels(card, dtype, a),
        Factoring::CholeskySolve => substituting(Form::Cholesky, Uplo::Lower, Op::Plain),
        Factoring::TriangularSolve(triangle, op) => substituting(Form::Triangular, triangle.into(), op),
        Factoring::Qr => factoring_by_qr(Some((Application::Forming, a))),
        Factoring::R => factoring_by_qr(None),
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

//! Puts idle cores to use while a program waits for its first inverse or solve.

use super::card::Card;
use super::launch::{Form, Kernel, Launcher, SIZE_CLASSES, Uplo, distinct, on_all_cores};
use super::suspects::CAREFUL;
use super::{cholesky, lu, substitute};
use crate::types::{DType, Op};
use crate::{Result, Shape};
use std::num::NonZero;

/// With fewer cores, the kernels that the call itself needs occupy them all.
const LEAST_CORES: usize = 4;

/// Loads the slow path's kernel, unless it is loaded. No kernel takes longer to compile, so meanwhile each
/// other core compiles a kernel for small matrices, which a program that runs through many orders would
/// otherwise wait for in turn.
pub(super) fn load_size_classes(launcher: Launcher<'_>, a: Shape) -> Result<()> {
    let (context, dtype) = (launcher.context(), launcher.dtype);
    if launcher.has_loaded(CAREFUL.kernel(dtype)) {
        return Ok(());
    }
    let card = launcher.card();
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let has_size_class = card.tile_order(a.rows, a.batch).is_some_and(|order| !order.is_exact);
    if cores < LEAST_CORES || !has_size_class {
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

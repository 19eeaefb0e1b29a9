//! Lists the kernels of all size classes, and fills the disk cache with them.

use super::card::Card;
use super::launch::{Kernel, UNTYPED, distinct, on_all_cores};
use super::{
    banded, cholesky, determinant, eig, elementwise, exponential, expression, indexing, input_check,
    least_squares, lu, mask, norm, product, qr, random, reduce, spectral, strided, substitute, suspects,
    transpose, vendor,
};
use crate::cuda::{Architecture, compiler_version, writable_cache_folder};
use crate::types::DType;
use crate::{Error, Result, Settings, Shape};
use bytesize::ByteSize;
use parking_lot::Mutex;
use std::path::PathBuf;

pub(super) const NUMBER_TYPES: [DType; 4] = [DType::F32, DType::F64, DType::C32, DType::C64];

/// What [`warm_kernel_cache`] left in the disk cache.
///
/// ```no_run
/// let warm = cusafe::warm_kernel_cache("sm_80".parse()?, |_, _| {})?;
/// println!("{} kernels are in {}", warm.kernels, warm.folder.display());
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WarmCache {
    /// The number of kernels, including those that were there already.
    pub kernels: usize,
    /// Their size, in bytes.
    pub bytes: u64,
    /// The cache's folder, which can be copied to another machine with the same NVRTC.
    pub folder: PathBuf,
}

/// Compiles the kernels for every class of sizes into the disk cache, on all cores. It needs no GPU.
///
/// Afterwards, only expressions, large batches and large products wait for the compiler, since those get
/// kernels of their own. `progress` is called with the number of kernels that are ready and the total, first
/// with none ready.
///
/// # Errors
/// [`Cuda`](Error::Cuda) if NVRTC is missing, and [`Unsupported`](Error::Unsupported) if it has dropped the
/// architecture. [`Unavailable`](Error::Unavailable) if the disk cache is switched off or too
/// small, and [`Io`](Error::Io) if its folder cannot be written.
///
/// ```no_run
/// let context = cusafe::cuda::Context::new(0)?;
/// let architecture = context.properties().architecture;
/// cusafe::warm_kernel_cache(architecture, |ready, total| eprint!("\r{ready} of {total}"))?;
/// # Ok::<(), cusafe::Error>(())
/// ```
pub fn warm_kernel_cache(
    architecture: Architecture,
    mut progress: impl FnMut(usize, usize) + Send,
) -> Result<WarmCache> {
    let settings = Settings::current()?;
    let compiler = compiler_version(settings, architecture)?;
    let folder = writable_cache_folder(settings)?;
    let kernels = class_kernels(Card::typical(architecture, Some(compiler)));
    let total = kernels.len();
    progress(0, total);

    let tally = Mutex::new((WarmCache { kernels: 0, bytes: 0, folder }, progress));
    on_all_cores(&kernels, |kernel| {
        let image = kernel.source().compile(architecture)?;
        let (warm, progress) = &mut *tally.lock();
        warm.kernels += 1;
        warm.bytes += image.bytes().len() as u64;
        if warm.bytes > settings.max_disk_cache() {
            let limit = ByteSize(settings.max_disk_cache());
            return Err(Error::unavailable(
                "room for all kernels",
                format!("CUSAFE_MAX_DISK_CACHE is only {limit}"),
            ));
        }
        progress(warm.kernels, total);
        Ok(())
    })?;
    Ok(tally.into_inner().0)
}

/// Every kernel that this card can be given, except those for one exact size.
pub(super) fn class_kernels(card: Card) -> Vec<Kernel> {
    let card = Card { allows_exact_kernels: false, ..card };
    // A plan changes only where an order or a batch passes a limit, or an order leaves a new remainder of a
    // block. Steps of prime length meet every kind of remainder between two limits.
    let orders = (1..600).chain((600..4400).step_by(7)).chain((4400..140_000).step_by(61));
    let batches = |n: usize| {
        (0..14).flat_map(|power| [1 << power, 3 << power]).filter(move |&batch| batch == 1 || n < 4400)
    };
    let shapes: Vec<Shape> = orders.flat_map(|n| batches(n).map(move |batch| (batch, n, n).into())).collect();
    let of_dtype = |dtype| {
        let planned = shapes.iter().flat_map(move |&shape| kernels_for(&card, dtype, shape));
        let heights = (0..14).map(|power| 1 << power);
        let oblong = heights.flat_map(|rows| [1, 8, 32, 64, 128, 160].map(|cols| (rows, cols).into()));
        let oblong = oblong.chain([(1 << 14, 1 << 14).into(), (1, 1 << 14).into()]);
        let planned =
            planned.chain(spectral_shapes().flat_map(move |shape| spectral::kernels(&card, dtype, shape)));
        let planned = planned.chain(oblong.flat_map(move |shape| oblong_kernels_for(&card, dtype, shape)));
        planned.chain(banded::kernels(&card, dtype)).chain(precompiled_kernels(dtype))
    };
    distinct(NUMBER_TYPES.into_iter().flat_map(of_dtype).chain(random::kernels()).chain(indexing::kernels()))
}

/// The shapes that reach every spectral kernel. The columns decide whether a tile fits shared memory. The
/// order and the batch decide what holds a matrix in its reduction.
fn spectral_shapes() -> impl Iterator<Item = Shape> {
    let extents = (1..=130usize).flat_map(|rows| [rows, rows.div_ceil(2), 1].map(|cols| (rows, cols)));
    let extents = extents.chain([256, 512, 1024, 2048, 4096].map(|n| (n, n)));
    extents.flat_map(|(rows, cols)| [1, 4, 32, 1 << 10, 1 << 20].map(|batch| (batch, rows, cols).into()))
}

/// The kernels that the operations use on square matrices of this shape, and on a few narrow ones beside
/// them.
pub(super) fn kernels_for(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    let planners = [
        lu::kernels,
        cholesky::kernels,
        substitute::kernels,
        product::kernels,
        eig::kernels,
        exponential::kernels,
    ];
    planners.into_iter().flat_map(|kernels| kernels(card, dtype, a)).collect()
}

/// The kernels of the operations that take matrices of any shape.
pub(super) fn oblong_kernels_for(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    [qr::kernels(card, dtype, a), least_squares::kernels(card, dtype, a), spectral::kernels(card, dtype, a)]
        .concat()
}

pub(super) fn precompiled_kernels(dtype: DType) -> impl Iterator<Item = Kernel> {
    let files = [
        &banded::IN_ORDER,
        &determinant::FILE,
        &eig::ARRANGE,
        &exponential::BY_PRODUCTS,
        &elementwise::FILE,
        &least_squares::FULL_RANK,
        &least_squares::PIVOTED,
        &norm::FILE,
        &input_check::FILE,
        &suspects::CAREFUL,
        &suspects::JUDGE,
        &transpose::FILE,
        &vendor::ADAPTERS,
        &vendor::UNBLOCKED_LU,
    ];
    let untyped = [
        &expression::BASIC_MAP,
        &expression::ANY_MAP,
        &mask::FILE,
        &reduce::EXTREMES,
        &strided::FILE,
        &strided::INDICES,
    ];
    files
        .into_iter()
        .chain(qr::PRECOMPILED)
        .chain(reduce::PRECOMPILED)
        .chain(spectral::PRECOMPILED)
        .chain(substitute::PRECOMPILED)
        .chain(untyped.into_iter().filter(move |_| dtype == UNTYPED))
        .map(move |file| file.kernel(dtype))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::gpu::launch::{Form, Uplo};
    use crate::types::Op;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use rayon::prelude::*;

    /// The most elements of an operand or a result, which is about what a card's memory holds.
    const MOST_ELEMENTS: usize = 1 << 33;

    /// An extent up to `most`. Each order of magnitude is as likely as any other.
    fn extent(rng: &mut StdRng, most: usize) -> usize {
        (most as f64).powf(rng.random()) as usize
    }

    fn square_batch(rng: &mut StdRng) -> Shape {
        let n = extent(rng, 90_000);
        (extent(rng, MOST_ELEMENTS / (n * n)), n, n).into()
    }

    fn factoring_kernels(card: &Card, dtype: DType, rng: &mut StdRng) -> Vec<Kernel> {
        let a = square_batch(rng);
        let planners =
            [lu::kernels, cholesky::kernels, spectral::kernels, eig::kernels, exponential::kernels];
        planners.map(|kernels| kernels(card, dtype, a)).concat()
    }

    fn substitution_kernels(card: &Card, dtype: DType, rng: &mut StdRng) -> Vec<Kernel> {
        let a = square_batch(rng);
        let x = Shape { cols: extent(rng, MOST_ELEMENTS / (a.batch * a.rows)), ..a };
        let readings = [
            (Form::Lu, Uplo::Whole, Op::Plain),
            (Form::Cholesky, Uplo::Lower, Op::Plain),
            (Form::Triangular, Uplo::Lower, Op::Transposed),
        ];
        let is_shared = x.batch > 1 && rng.random();
        let reading = *readings.choose(rng).unwrap();
        substitute::kernels_of(card, substitute::Problem { dtype, x, is_shared, reading })
    }

    fn oblong_kernels(card: &Card, dtype: DType, rng: &mut StdRng) -> Vec<Kernel> {
        let (rows, cols) = (extent(rng, 1 << 20), extent(rng, 300));
        oblong_kernels_for(card, dtype, (extent(rng, MOST_ELEMENTS / (rows * cols)), rows, cols).into())
    }

    fn product_kernels(card: &Card, dtype: DType, rng: &mut StdRng) -> Vec<Kernel> {
        let extents @ [rows, cols, depth] = [(); 3].map(|()| extent(rng, 90_000));
        let largest_matrix = (rows * cols).max(rows * depth).max(depth * cols);
        let batch = extent(rng, MOST_ELEMENTS / largest_matrix);
        let ops = [(); 2].map(|()| *[Op::Plain, Op::Transposed, Op::Adjoint].choose(rng).unwrap());
        let is_shared = *[[false, false], [batch > 1, false], [false, batch > 1]].choose(rng).unwrap();
        product::kernel_of(card, product::Problem::without_operands(dtype, extents, batch, ops, is_shared))
            .into_iter()
            .collect()
    }

    /// Warming plans a fixed list of shapes, so only shapes chosen independently of that list can show a gap
    /// in it.
    #[test]
    fn the_classes_cover_random_shapes() {
        let gaps_of = |name: &str| {
            let typical = Card::typical(name.parse().unwrap(), Some((13, 0)));
            let card = Card { allows_exact_kernels: false, ..typical };
            let mut rng = StdRng::seed_from_u64(1);
            let planned = (0..200_000).flat_map(|_| {
                let dtype = *NUMBER_TYPES.choose(&mut rng).unwrap();
                [factoring_kernels, substitution_kernels, oblong_kernels, product_kernels]
                    .map(|plan| plan(&card, dtype, &mut rng))
            });
            let classes = class_kernels(card);
            let all = distinct(classes.iter().copied().chain(planned.flatten()));
            all[classes.len()..].iter().map(|kernel| format!("{name}: {kernel:?}")).collect::<Vec<_>>()
        };
        let cards = ["sm_75", "sm_80", "sm_89", "sm_90", "sm_120"];
        let gaps: Vec<_> = cards.into_par_iter().flat_map(gaps_of).collect();
        assert!(gaps.is_empty(), "warming lacks {gaps:#?}");
    }
}

//! Runs work under a changed tuning table, and checks which plans it followed.

pub use cusafe::__internals::{Tunable, with_plans};

use cusafe::__internals::override_tuning;

pub type Tuning = &'static [(Tunable, u32)];

/// Gives small work the kernels for its exact size, which otherwise only large batches get.
pub const EXACT: Tuning = &[(Tunable::LeastExactElements, 0)];
/// Gives each thread of a reduction several runs, which at this length it otherwise gets only in large matrices.
pub const SHORT_RUNS: Tuning =
    &[(Tunable::LongestShortRun, 32), (Tunable::LongestCopiedRun, 0), (Tunable::LongestFusedLine, 0)];
/// Makes every single-precision product with enough terms from bfloat16 pieces.
pub const IN_PIECES: Tuning = &[(Tunable::MultipliesPieces, 1)];
/// These send every substitution to one plan.
pub const IN_WARPS: Tuning = &[(Tunable::MostRhsInTile, 0), (Tunable::SolvesInWarps, 1)];
pub const CHAINED: Tuning =
    &[(Tunable::MostRhsInTile, 0), (Tunable::SolvesInWarps, 0), (Tunable::MostChainedRhs, u32::MAX)];
pub const RECURSIVE: Tuning = &[
    (Tunable::MostRhsInTile, 0),
    (Tunable::SolvesInWarps, 0),
    (Tunable::MostChainedRhs, 0),
    (Tunable::MostChainedBlocks, 0),
];
/// Recursion down to chains, for systems with three of them.
pub const RECURSIVE_CHAINS: Tuning =
    &[(Tunable::MostRhsInTile, 0), (Tunable::MostChainedRhs, 0), (Tunable::MostChainedBlocks, 7)];

/// Gives a QR factorisation more levels of tiles, and its look-ahead.
pub const LOW_TILES: Tuning = &[(Tunable::TileHeight, 256), (Tunable::LeastLookAheadInQr, 0)];
/// Factors single-precision matrices in wide panels, and updates them from pieces, however small they are.
pub const IN_WIDE_PANELS: Tuning =
    &[(Tunable::LargestQrTree, 0), (Tunable::VendorQrWidth, 72), (Tunable::MultipliesPieces, 1)];
/// Applies reflectors on the tensor cores, however few the columns are.
pub const IN_BLOCKS: Tuning = &[(Tunable::LeastBlockColumns, 0), (Tunable::LeastBlockElements, 0)];
/// Gives eigenproblems of any order divide and conquer, with several stages, levels and runs of reflectors. The
/// reduction starts in global memory, and goes through a grid to one block.
pub const THROUGH_TRIDIAGONAL: Tuning = &[
    (Tunable::LeastReducedOrder, 1),
    (Tunable::MostSpectralBytes, 0),
    (Tunable::LargestHeldOrder, 28),
    (Tunable::ReductionPanelWidth, 4),
    (Tunable::LeastSpreadKibibytes, 1),
    (Tunable::ReducedColumns, 5),
    (Tunable::ShortestStage, 2),
    (Tunable::LargestLeaf, 4),
    (Tunable::ReflectorsAtOnce, 24),
];
/// Reduces small eigenproblems in a few lanes each, however few they are.
pub const REDUCED_IN_LANES: Tuning =
    &[(Tunable::LeastReducedOrder, 1), (Tunable::MostSpectralBytes, 0), (Tunable::LeastBusyBatch, 0)];
/// Gives Jacobi's method one sweep in each of its attempts, and tiny matrices a thread each.
pub const TWO_SWEEPS: Tuning = &[(Tunable::MostSweeps, 1), (Tunable::LeastExactElements, 0)];
/// These send eigenvalues to the cuSOLVER routines that stand in for others.
pub const WITHOUT_BATCHED_EIGH: Tuning =
    &[(Tunable::LargestOwnSpectral, 0), (Tunable::LeastEighBatch, u32::MAX)];
pub const SECOND_ROUTINES: Tuning = &[(Tunable::LargestOwnSpectral, 0), (Tunable::ForcesSyevj, 1)];
/// Lets cuSOLVER underflow, so that its wrong results must be caught.
pub const UNGUARDED: Tuning = &[(Tunable::LargestOwnSpectral, 0), (Tunable::GuardsVendorEigh, 0)];
/// Finds singular values from Gram matrices at any order.
pub const THROUGH_GRAM: Tuning =
    &[(Tunable::LargestJacobiSvd, 0), (Tunable::MostSpectralBytes, 0), (Tunable::LeastRoundElements, 4000)];
/// The same, with one sweep in each attempt at their eigenvalues.
pub const THROUGH_GRAM_IN_TWO_SWEEPS: Tuning = &[(Tunable::LargestJacobiSvd, 0), (Tunable::MostSweeps, 1)];

/// Gives a general eigenproblem the few lanes that it has in a large batch.
pub const IN_FEW_LANES: Tuning = &[(Tunable::GroupLanes, 2)];
/// Finds exponentials of any order by ordinary products.
pub const BY_PRODUCTS: Tuning = &[(Tunable::LargestTiledExponential, 0)];
/// Solves every banded system row after row, on the GPU.
pub const BANDED_IN_ORDER: Tuning =
    &[(Tunable::WidestBandInParts, 0), (Tunable::LeastBandedRowsForHost, u32::MAX)];

/// Sends every problem of an expression to shared memory.
pub const IN_SHARED_MEMORY: Tuning = &[(Tunable::MostFusedRegisters, 0), (Tunable::LargestFusedOrder, 24)];
/// The same, with the few threads for each problem that a large batch gets.
pub const IN_SMALL_GROUPS: Tuning =
    &[(Tunable::MostFusedRegisters, 0), (Tunable::MostLaunchBoundBatch, 0), (Tunable::LargestFusedOrder, 24)];
/// Plans an expression as if its batch were large.
pub const BUSY: Tuning = &[
    (Tunable::MostLaunchBoundBatch, 0),
    (Tunable::LeastExactElements, 0),
    (Tunable::FusedLanes, 4),
    (Tunable::LeastKeptWidth, 16),
    (Tunable::LeastQueuedBatch, 0),
    (Tunable::ReducingThreads, 16),
];

/// Whether the card may use its double-precision tensor cores, which a card described as another may not.
pub fn has_tensor_cores() -> bool {
    cusafe::__internals::DESCRIBED_ARCHITECTURE.is_none_or(|architecture| architecture.major() == 9)
}

/// The start of `plan`, or of any other for a product on a card without those tensor cores.
pub fn on_tensor_cores(plan: &str) -> &str {
    if has_tensor_cores() { plan } else { "product: " }
}

/// As [`tuned`], and on all threads of rayon too.
///
/// # Safety
/// As for [`tuned`].
pub unsafe fn tuned_on_all_threads<R: Send>(tuning: Tuning, work: impl FnOnce() -> R + Send) -> R {
    // SAFETY: as the caller promises. The threads end with the pool.
    let pool = rayon::ThreadPoolBuilder::new().start_handler(move |_| unsafe { override_tuning(tuning) });
    pool.build().unwrap().install(work)
}

/// # Safety
/// The values suit the kernels that `work` launches.
pub unsafe fn tuned<R>(parts: &[Tuning], work: impl FnOnce() -> R) -> R {
    // SAFETY: as the caller promises.
    unsafe { override_tuning(&parts.concat()) };
    let outcome = work();
    // SAFETY: this restores the table.
    unsafe { override_tuning(&[]) };
    outcome
}

/// Runs `work`, and asserts that it followed a plan that starts with `plan`, such as `lu: Blocked`.
#[track_caller]
pub fn following<R>(plan: &str, work: impl FnOnce() -> R) -> R {
    let (outcome, plans) = with_plans(work);
    assert!(plans.iter().any(|followed| followed.starts_with(plan)), "{plan} is not among {plans:#?}");
    outcome
}

/// Runs a test on the CPU with a GPU's plans: those of each schedule, and those that fuse nothing, under which the
/// host drives every loop.
pub fn emulated(test: fn(&cusafe::Device) -> cusafe::Result<()>) -> cusafe::Result<()> {
    use cusafe::settings::Route;
    let (cpu, card) = (cusafe::Device::cpu()?, "sm_90".parse()?);
    let schedules = [&[], BUSY, IN_SHARED_MEMORY, IN_SMALL_GROUPS].map(|tuning| (tuning, Route::Auto));
    schedules.into_iter().chain([(&[][..], Route::Vendor)]).try_for_each(|(tuning, route)| {
        println!("under {tuning:?} on {route:?}");
        // SAFETY: nothing is launched.
        unsafe { tuned(&[tuning], || cusafe::__internals::emulating(card, route, || test(&cpu))) }
    })
}

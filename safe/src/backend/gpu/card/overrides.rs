//! The tuning thresholds that a test or the `tune` benchmark may replace.

macro_rules! tunables {
    ($($(#[$meta:meta])* $name:ident,)*) => {
        /// One threshold or switch in a `tuning.rs`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(not(feature = "__internals"), expect(unreachable_pub, reason = "only tests can name it"))]
        pub enum Tunable {
            $($(#[$meta])* $name,)*
        }

        impl Tunable {
            const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

tunables! {
    /// Leaves out the plan for products at this position in line, counted from 1.
    WithoutProductPlan,
    /// The same for inverses.
    WithoutInversePlan,
    /// The same for substitution.
    WithoutSubstitutionPlan,
    /// The fewest elements for which a kernel is compiled for one exact size.
    LeastExactElements,
    /// The lanes of a thread group.
    GroupLanes,
    /// The threads of a block that holds several thread groups.
    GroupBlockThreads,
    /// The largest order that is factored in registers.
    LargestInRegisters,
    /// The columns that a block's Cholesky factorisation takes at a time.
    CholeskyWidth,
    /// The blocks for tiles of a Cholesky factor on each multiprocessor.
    ResidentTiles,
    /// The largest order whose Cholesky factor one block finds.
    LargestCholeskyInBlock,
    /// The most work of the Cholesky tiles in one launch, in units of 2²⁰.
    MostTiledWork,
    /// The least order at which an inverse from a Cholesky factor skips the zeros and the mirrored half.
    LeastHermitianInverse,
    /// The most right-hand sides that one thread group solves.
    MostRhsInTile,
    /// Whether one warp solves each system in global memory.
    SolvesInWarps,
    /// The most right-hand sides that chains of blocks solve.
    MostChainedRhs,
    /// The most blocks in all chains together. It applies beyond `MostChainedRhs`, and when each right-hand
    /// side has its own chain.
    MostChainedBlocks,
    /// The smallest batch of memory-bound products that gets the tiled kernel despite a long extent.
    LeastNarrowTiledBatch,
    /// Whether a product with few rows and terms keeps a row in each thread.
    IsShallow,
    /// Whether a product whose result fits a block is staged through shared memory.
    IsStaged,
    /// Whether a product goes straight from global memory to the tensor cores.
    DirectOnTensorCores,
    /// The least n and k at which products with a shared right operand are stacked into taller ones.
    ShortestStackedExtent,
    /// Whether a single-precision product with enough terms is made from bfloat16 pieces.
    MultipliesPieces,
    /// The columns that cuBLAS takes at a time of a product that leaves out a triangle.
    TriangleStripWidth,
    /// The longest reduction for which one thread computes several results.
    LongestShortRun,
    /// The longest reduction whose input is staged in shared memory.
    LongestCopiedRun,
    /// The longest row or column for which a norm sums and takes the maximum in one kernel.
    LongestFusedLine,
    /// The largest order whose panel is factored by one block and not by a cluster.
    LargestInOneBlock,
    /// The threads of a block that factors a panel.
    PanelThreads,
    /// The columns of a panel.
    PanelWidth,
    /// The columns of the outermost block of a blocked elimination.
    OuterWidth,
    /// The columns of the block between the outermost one and the panel.
    MiddleWidth,
    /// The least order at which an LU factorisation looks ahead.
    LeastLookAheadInLu,
    /// The smallest order at which the look-ahead leaves the next block out of an update.
    LeastSkippingOrder,
    /// The largest order at which our update kernel also does the product.
    LargestOwnUpdate,
    /// The most steps for which our update kernel does the triangular solve.
    WidestOwnSolve,
    /// The most rows of a tile in a QR factorisation, which is 256 or 512.
    TileHeight,
    /// The fewest columns of a tile that the tensor cores apply reflectors to.
    LeastBlockColumns,
    /// The fewest elements, over all tiles, that the tensor cores apply reflectors to.
    LeastBlockElements,
    /// The fewest columns at which a QR factorisation looks ahead.
    LeastLookAheadInQr,
    /// The columns of a large QR factorisation that cuSOLVER factors at a time.
    VendorQrWidth,
    /// The most rows and columns of a square matrix that the tree of QR factorisations takes.
    LargestQrTree,
    /// The sweeps of each attempt of Jacobi's method.
    MostSweeps,
    /// The most bytes of a matrix and its square factor that one thread decomposes.
    MostSpectralBytes,
    /// The largest order whose eigenvalues are not left to cuSOLVER.
    LargestOwnSpectral,
    /// The least order whose eigenvalues are found from a tridiagonal matrix.
    LeastReducedOrder,
    /// The fewest small eigenproblems that fill the card.
    LeastBusyBatch,
    /// The least size of a matrix that several blocks reduce, if the card has them to spare.
    LeastSpreadKibibytes,
    /// The columns of each of those blocks.
    ReducedColumns,
    /// The warps of a reduction on each multiprocessor.
    ReducingWarps,
    /// The fewest steps of a stage of the reduction, at least 2.
    ShortestStage,
    /// The largest order that is reduced in shared memory.
    LargestHeldOrder,
    /// The steps of each stage before that.
    ReductionPanelWidth,
    /// The largest order of a leaf of divide and conquer, up to 32.
    LargestLeaf,
    /// The reflectors of a reduction that products apply together, or 0 for the kernels of QR.
    ReflectorsAtOnce,
    /// The fewest elements of the matrices that a later round of the Gram method takes together.
    LeastRoundElements,
    /// The most rows or columns of a matrix whose SVD does not go through Gram matrices.
    LargestJacobiSvd,
    /// The fewest matrices that go to cuSOLVER's batched routine for eigenvalues.
    LeastEighBatch,
    /// Forces syevj, which otherwise takes only the matrices on which cuSOLVER's first routine fails.
    ForcesSyevj,
    /// Whether matrices are guarded against underflow before cuSOLVER finds their eigenvalues.
    GuardsVendorEigh,
    /// The most columns of a block in Jacobi's method, in a kernel for one exact size.
    WidestJacobiBlock,
    /// The largest order of a general eigenproblem that is not left to cuSOLVER.
    LargestOwnEig,
    /// The largest order whose exponential is one kernel, up to 64.
    LargestTiledExponential,
    /// The most diagonals beside the main one with which a system is solved in parallel along its rows.
    WidestBandInParts,
    /// The rows of each lane there, which are more than 6.
    BandedRows,
    /// The fewest rows at which the CPU takes the other banded systems of a small batch.
    LeastBandedRowsForHost,
    /// The most registers that the values of an expression may take in a thread.
    MostFusedRegisters,
    /// The lanes that share the long extents of a problem in registers.
    FusedLanes,
    /// The threads of a block whose problems are in registers.
    FusedBlockThreads,
    /// The smallest batch whose problems wait in queues for a loop that each leaves by itself.
    LeastQueuedBatch,
    /// The problems in each warp's queue.
    QueueLength,
    /// The threads on each multiprocessor of a kernel that ends in reductions over the batch.
    ReducingThreads,
    /// The most warps in a block of such a kernel.
    ReducingBlockWarps,
    /// The largest batch for which an expression counts as launch-bound.
    MostLaunchBoundBatch,
    /// The largest order that an expression factors in its own kernel.
    LargestFusedOrder,
    /// The least size, in bytes, of a long output's short extent at which its inputs are kept in shared
    /// memory.
    LeastKeptWidth,
}

#[cfg(feature = "__internals")]
impl std::str::FromStr for Tunable {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        let found = Self::ALL.iter().copied().find(|tunable| format!("{tunable:?}") == name);
        found.ok_or_else(|| crate::Error::argument("tunable", format!("{name:?} is none of {:?}", Self::ALL)))
    }
}

/// Replacement values for some tunables.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Overrides([Option<u32>; Tunable::ALL.len()]);

impl Overrides {
    pub(crate) const NONE: Self = Self([None; Tunable::ALL.len()]);

    #[cfg(feature = "__internals")]
    pub(crate) fn of(values: &[(Tunable, u32)]) -> Self {
        let value = |tunable| values.iter().find(|pair| pair.0 == tunable).map(|pair| pair.1);
        Self(std::array::from_fn(|at| value(Tunable::ALL[at])))
    }

    pub(super) fn get(&self, tunable: Tunable) -> Option<usize> {
        self.0[tunable as usize].map(|value| value as usize)
    }
}

//! The entries of the tuning table that a test or the `tune` benchmark may replace.

macro_rules! tunables {
    ($($(#[$meta:meta])* $name:ident,)*) => {
        /// One entry of the tuning table.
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
    /// The fewest elements for which a kernel is compiled for one exact size.
    LeastExactElements,
    /// The lanes of a thread group.
    GroupLanes,
    /// The warps of a thread group.
    GroupWarps,
    /// The threads of a block that holds several thread groups.
    GroupBlockThreads,
    /// Whether the warps of a thread group pass the pivot row through shared memory.
    SharesPivotRow,
    /// The largest order that is factored in registers.
    LargestInRegisters,
    /// The threads of a block that inverts matrices of order 2.
    Inverse2x2Threads,
    /// The matrices of order 2 that one thread inverts.
    Inverse2x2PerThread,
    /// The columns that a block's Cholesky factorisation takes at a time.
    CholeskyWidth,
    /// The largest order that one block's Cholesky factorisation takes.
    LargestCholeskyInBlock,
    /// The fewest matrices that go to cuSOLVER's batched Cholesky factorisation.
    LeastCholeskyBatch,
    /// The most right-hand sides that one thread group solves.
    MostSidesInTile,
    /// The largest order that thread groups solve with in a large batch.
    LargestTileInBatch,
    /// The most elements that thread groups load in all from a factor that they share.
    MostReloadedElements,
    /// Whether one warp solves each system in global memory.
    SolvesInWarps,
    /// The right-hand sides that such a warp takes.
    SidesInWarp,
    /// The most right-hand sides that chains of blocks solve.
    MostChainedSides,
    /// The most blocks that chains may have in all, for more right-hand sides than that, or with a chain for each.
    MostChainedBlocks,
    /// The order of the diagonal blocks in a recursive substitution, a multiple of 8 up to 64.
    DiagonalBlockOrder,
    /// The rows and columns of a tiled product that one thread sums.
    ProductTile,
    /// The threads of a block in a tiled product.
    ProductThreads,
    /// The longest extent of a tiled product.
    LargestTiledProduct,
    /// The terms of a long product that cuBLAS adds at a time.
    TermsInRun,
    /// The most such runs that it adds to the result one after another.
    MostRunsInTurn,
    /// The most multiply-adds for each element moved at which a product counts as narrow.
    MostNarrowReuse,
    /// The fewest narrow products that are tiled although they have a long extent.
    LeastNarrowTiledBatch,
    /// The most rows and terms of a wide product that is tiled column by column.
    LargestByColumns,
    /// Whether a product with few rows and terms keeps a row in each thread.
    IsShallow,
    /// The columns that each thread of such a product takes.
    ShallowColumns,
    /// The columns that it reads together.
    ShallowTurns,
    /// Whether a product whose result fits a block is staged through shared memory.
    Stages,
    /// The elements of each operand that a thread brings in for one stage.
    StagedPasses,
    /// The blocks of a staged product that a multiprocessor must have registers for.
    StagedResident,
    /// The blocks that a staged product should have, if it cuts its sums into parts to get more.
    StagedBlocks,
    /// The rows of a tile in a direct product.
    DirectRows,
    /// The columns of a tile in a direct product.
    DirectCols,
    /// The lanes that share a tile in a direct product.
    DirectLanes,
    /// The threads that a direct product should have, if it cuts its sums into parts to get more.
    DirectThreads,
    /// The most multiply-adds of a product that is computed directly, whatever its shape.
    MostDirectWork,
    /// The most rows and columns of a product that is computed directly, whatever its depth.
    LargestDirectResult,
    /// Whether a product goes straight from global memory to the tensor cores.
    DirectOnTensorCores,
    /// The most lines of matrices that are stacked in such a product.
    MostStackedLines,
    /// The lines of the wide operand that a warp takes in such a product.
    WideLines,
    /// The lines of the narrow operand that it takes.
    NarrowLines,
    /// The steps of eight terms that it reads together.
    StepsAtOnce,
    /// The warps that such a product should have, if it cuts its sums into parts to get more.
    DirectTensorWarps,
    /// The columns of each strip of a wide product, or 0 to leave it whole.
    StripColumns,
    /// The most rows of a stack of matrices with the same right operand.
    StackedRows,
    /// The fewest columns and terms of matrices that are stacked.
    ShortestStackedExtent,
    /// The most rows of matrices that are transposed to join them into one product.
    MostMirroredRows,
    /// The rows of a block's tile on the tensor cores.
    TensorTileRows,
    /// The columns of a block's tile on the tensor cores.
    TensorTileCols,
    /// The rows of a warp's tile on the tensor cores.
    TensorWarpRows,
    /// The columns of a warp's tile on the tensor cores.
    TensorWarpCols,
    /// The terms in one stage of the tensor-core pipeline.
    TensorDepth,
    /// The stages of the tensor-core pipeline.
    TensorStages,
    /// Whether a block on the tensor cores takes one tile after another.
    TensorPersists,
    /// The blocks on the tensor cores that a multiprocessor must have registers for.
    TensorResident,
    /// The most bytes that one thread of a reduction reads.
    MostFoldedBytes,
    /// The fewest neighbouring bytes that the threads of a reduction read together.
    LeastBytesAbreast,
    /// The longest run of which a thread of a reduction takes several.
    LongestShortRun,
    /// The longest run that a thread of a reduction folds from shared memory.
    LongestCopiedRun,
    /// The longest line whose sum a norm never stores.
    LongestFusedLine,
    /// The lanes that add up each such line.
    LineSharers,
    /// The bytes of such lines that one warp should read.
    BytesInShare,
    /// The largest order whose panel is factored by one block and not by a cluster.
    LargestInOneBlock,
    /// The largest batch whose panels are spread over whole clusters.
    MostSpreadBatch,
    /// The largest order at which a batch is eliminated together.
    LargestBlockedInBatch,
    /// The fewest columns of a panel.
    NarrowestPanel,
    /// The threads of a block that factors a panel.
    PanelThreads,
    /// The columns of a panel.
    PanelWidth,
    /// The stages into which a panel's loop is divided.
    PanelStages,
    /// The columns of the outermost block of a blocked elimination.
    OuterWidth,
    /// The columns of the block between the outermost one and the panel.
    MiddleWidth,
    /// The smallest order at which the look-ahead leaves the next block out of an update.
    LeastSkippingOrder,
    /// The largest order at which our update kernel also does the product.
    LargestOwnUpdate,
    /// The columns of a strip in an update that includes the product.
    UpdateColumns,
    /// The threads of a block in an update that includes the product.
    UpdateThreads,
    /// The rows that one thread updates at a time.
    UpdateRows,
    /// The most steps for which our update kernel does the triangular solve.
    WidestOwnSolve,
    /// The columns of a strip in an update that leaves the product to cuBLAS.
    WideUpdateColumns,
    /// The most rows of a tile in a QR factorisation, which is 256 or 512.
    TileHeight,
    /// The lanes that share a column of such a tile.
    TileLanes,
    /// The teams that share the columns of such a tile.
    TileTeams,
    /// The registers that a thread's share of such a tile should stay within.
    TileRegisters,
    /// The warps for each multiprocessor from which a team applies reflectors to several columns.
    LeastBusyWarps,
    /// The fewest columns of a tile that the tensor cores apply reflectors to.
    LeastBlockColumns,
    /// The fewest elements in all that they apply them to.
    LeastBlockElements,
    /// The multiprocessors that an update leaves to the panel that is factored beside it.
    MultiprocessorsForPanel,
    /// The fewest columns at which a QR factorisation looks ahead.
    LeastLookAheadInQr,
    /// The largest order whose QR factorisation is not left to cuSOLVER.
    LargestOwnQr,
    /// The sweeps of each attempt of Jacobi's method.
    MostSweeps,
    /// The most bytes of a matrix and its square factor that one thread decomposes.
    MostSpectralBytes,
    /// The most rows or columns of a matrix whose eigenvalues or singular values are found in a tile.
    LargestOwnSpectral,
    /// The blocks that share one such matrix.
    SpectralCluster,
    /// The lanes that share a column in Jacobi's method.
    JacobiLanes,
    /// The columns of a block in that method.
    JacobiWidth,
    /// The most registers that a lane's share of two blocks may take.
    JacobiRegisters,
    /// The least order at which a complex eigenproblem is reduced to a real one.
    LeastRealOrder,
    /// The least batch times the cube of the order at which it is.
    LeastRealWork,
    /// The most rows or columns of a matrix whose SVD does not go through Gram matrices.
    LargestJacobiSvd,
    /// The least order whose eigenvalues alone are found by bisection.
    LeastBisected,
    /// The lanes that share a column in the reduction before it.
    BisectionLanes,
    /// The eigenvalues that one thread bisects together.
    BisectedAtOnce,
    /// The fewest matrices that go to cuSOLVER's batched routine for eigenvalues.
    LeastEighBatch,
    /// Whether eigenvalues go straight to the routine that otherwise takes cuSOLVER's failures.
    StartsWithSecondRoutine,
    /// Whether cuSOLVER's matrices are kept from underflowing.
    GuardsVendorEigh,
    /// The bytes that a thread of an elementwise expression has in flight.
    FusedBytesInFlight,
    /// The most registers that the values of an expression may take in a thread.
    MostFusedRegisters,
    /// The lanes that share the long extents of a problem in registers.
    FusedLanes,
    /// The threads of a block whose problems are in registers.
    FusedBlockThreads,
    /// The threads that share a problem in shared memory.
    FusedMembers,
    /// The largest batch whose expression takes the time of its launches.
    MostLaunchBoundBatch,
    /// The largest order that an expression factors in its own kernel.
    LargestFusedOrder,
    /// The fewest bytes across a long output for which its inputs are kept in shared memory.
    LeastKeptWidth,
    /// The most loads that a fused product in a large batch makes for each element that it would move.
    MostFusedLoads,
}

#[cfg(feature = "__internals")]
impl std::str::FromStr for Tunable {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        let found = Self::ALL.iter().copied().find(|tunable| format!("{tunable:?}") == name);
        found.ok_or_else(|| crate::Error::argument("tunable", format!("{name:?} is none of {:?}", Self::ALL)))
    }
}

/// Replacements for some entries of the tuning table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Overrides([Option<u32>; Tunable::ALL.len()]);

impl Overrides {
    pub(crate) const NONE: Self = Self([None; Tunable::ALL.len()]);

    /// The replacements that hold on the calling thread.
    pub(super) fn current() -> Self {
        #[cfg(feature = "__internals")]
        return crate::backend::gpu::internals::current_overrides();
        #[cfg(not(feature = "__internals"))]
        Self::NONE
    }

    #[cfg(feature = "__internals")]
    pub(crate) fn of(values: &[(Tunable, u32)]) -> Self {
        let value = |tunable| values.iter().find(|pair| pair.0 == tunable).map(|pair| pair.1);
        Self(std::array::from_fn(|at| value(Tunable::ALL[at])))
    }

    pub(super) fn get(&self, tunable: Tunable) -> Option<usize> {
        self.0[tunable as usize].map(|value| value as usize)
    }
}

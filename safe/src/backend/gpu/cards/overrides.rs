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
    /// The lanes of a thread group.
    GroupLanes,
    /// The warps of a thread group.
    GroupWarps,
    /// The threads of a block that holds several thread groups.
    GroupBlockThreads,
    /// The largest order that is factored in registers.
    LargestInRegisters,
    /// The threads of a block that inverts matrices of order 2.
    Inverse2x2Threads,
    /// The matrices of order 2 that one thread inverts.
    Inverse2x2PerThread,
    /// The columns that a block's Cholesky factorisation takes at a time.
    CholeskyWidth,
    /// The rows and columns of a tiled product that one thread sums.
    ProductTile,
    /// The threads of a block in a tiled product.
    ProductThreads,
    /// The longest extent of a tiled product.
    LargestTiledProduct,
    /// The terms of a long product that cuBLAS adds at a time.
    TermsInRun,
    /// The fewest elements of a result for which the tensor-core kernel is compiled.
    TensorLeastElements,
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
    /// The largest order whose panel is factored by one block and not by a cluster.
    LargestInOneBlock,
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
#[derive(Clone, Copy, Debug)]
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

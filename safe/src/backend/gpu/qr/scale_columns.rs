//! Scales the columns for cuSOLVER's QR, and back.

use crate::Result;
use crate::backend::gpu::launch::{
    Extents, In, Launcher, Matrices, Out, Real, Scalar, cuda_struct, precompiled_file,
};

precompiled_file!(FILE for "scale_columns" declares [ScaleColumnsArguments]);

cuda_struct! {
    struct ScaleColumnsArguments {
        out: Out<Scalar>,
        a: In<Scalar>,
        /// The largest magnitude in each column.
        largest: In<Real>,
        extents: Extents,
    }
}

impl Launcher<'_> {
    /// Runs the kernel `name`, which scales the columns of `a` into `out`.
    pub(super) fn scale_columns(
        self,
        name: &str,
        out: Matrices<'_>,
        a: Matrices<'_>,
        largest: Matrices<'_>,
    ) -> Result<()> {
        let extents = Extents::of(a.shape);
        let arguments =
            ScaleColumnsArguments { out: out.into(), a: a.into(), largest: largest.into(), extents };
        // SAFETY: both have one shape, and each column has its largest magnitude.
        unsafe { self.launch_threads(&FILE, name, a.len(), arguments) }
    }
}

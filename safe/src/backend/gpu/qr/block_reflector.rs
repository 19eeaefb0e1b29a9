//! Applies many reflectors at once, by three products and a triangular solve.
//!
//! Let V be the reflectors of Q, and U = V · diag(τ). Qᴴ takes C to C − V · Y, where Y solves the unit lower
//! triangle of Uᴴ · V for Uᴴ · C. For Q itself, U has τ̄, and the triangle is the upper one.

use crate::backend::gpu::launch::{Launcher, Matrices, Submatrix};
use crate::backend::gpu::product::Structure;
use crate::backend::gpu::substitute;
use crate::backend::gpu::vendor::Gemm;
use crate::types::Op;
use crate::{Result, Shape, Triangle};

#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct BlockReflector<'a> {
    /// Both have their ones and zeros stored.
    pub(in crate::backend::gpu) v: Submatrix<'a>,
    pub(in crate::backend::gpu) u: Submatrix<'a>,
    /// The shape of both.
    pub(in crate::backend::gpu) shape: Shape,
    /// Whether this is Q or its adjoint.
    pub(in crate::backend::gpu) op: Op,
}

impl BlockReflector<'_> {
    /// Multiplies `cols` columns of `c` from the left.
    ///
    /// # Safety
    /// The shape fits V and U, and its rows and batch `c`. For w reflectors, `room` has that batch of at
    /// least w × (w + `cols`). All are disjoint.
    pub(in crate::backend::gpu) unsafe fn apply(
        self,
        launcher: Launcher<'_>,
        c: Submatrix<'_>,
        cols: usize,
        room: Matrices<'_>,
    ) -> Result<()> {
        let Self { v, u, shape: Shape { batch, rows, cols: width }, op } = self;
        let (u_adjoint, gram, y) = (u.read_as(Op::Adjoint), room.submatrix(0, 0), room.submatrix(0, width));
        let triangle = if op == Op::Plain { Triangle::UnitUpper } else { Triangle::UnitLower };
        let overlaps = |out, other, cols| Gemm::product(out, [u_adjoint, other], [width, cols, rows], batch);
        let subtraction = Gemm::subtraction(c, [v, y], [rows, cols, width], batch);
        // SAFETY: as the caller promises.
        unsafe {
            launcher.multiply_submatrices(overlaps(gram, v, width), Structure::DENSE)?;
            launcher.multiply_submatrices(overlaps(y, c, cols), Structure::DENSE)?;
            substitute::solve_unit_triangle(launcher, [y, gram], (batch, width, cols).into(), triangle)?;
            launcher.multiply_submatrices(subtraction, Structure::DENSE)
        }
    }
}

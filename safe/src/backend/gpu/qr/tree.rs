//! The passes of a communication-avoiding QR factorisation, which is Householder's method on tiles.
//!
//! The columns are factored in panels. A panel's rows are cut into tiles, the leaves, and each of those is
//! factored by itself. Their triangles are then stacked into the tiles of the next level, and so on until one
//! triangle is left. One level of one panel is a pass, and its reflectors are applied to the columns on its
//! right.
//!
//! All of that happens in place. A leaf keeps its reflectors under its triangle. The reflectors of a stack of
//! triangles have the shape of those triangles, and so replace all of them but the first.

use crate::Shape;
use crate::backend::Tiling;
use crate::backend::gpu::launch::cuda_struct;

/// The columns of a panel, and so the rows that a stack takes from each tile. It is `SEGMENT` in the kernels.
pub(in crate::backend::gpu) const PANEL_WIDTH: usize = 32;

cuda_struct! {
    /// The tiles of one pass in each matrix.
    pub(in crate::backend::gpu) struct Pass {
        /// The rows from the first tile's top to the end of the matrix.
        rows: usize,
        tiles: usize,
        /// The rows from one tile's top to the next one's.
        tile_step: usize,
        /// The rows from one segment of a tile to the next. In a leaf, the segments touch.
        segment_step: usize,
        /// The reflectors of each tile.
        steps: i32,
    }
}

impl Pass {
    /// Leaves of up to `height` rows.
    pub(in crate::backend::gpu) fn of_leaves(rows: usize, height: usize, steps: usize) -> Self {
        let tiles = rows.div_ceil(height);
        Self { rows, tiles, tile_step: height, segment_step: PANEL_WIDTH, steps: steps as i32 }
    }

    /// The next level, unless this one leaves a single triangle.
    fn stacked(self, height: usize) -> Option<Self> {
        (self.tiles > 1).then(|| {
            let tile_step = self.tile_step * (height / PANEL_WIDTH);
            Self { tiles: self.rows.div_ceil(tile_step), tile_step, segment_step: self.tile_step, ..self }
        })
    }

    pub(super) fn is_stack(self) -> bool {
        self.segment_step > PANEL_WIDTH
    }

    /// An upper bound on the rows of a tile.
    pub(super) fn height(self) -> usize {
        let spanned = self.rows.min(self.tile_step);
        if self.is_stack() { spanned.div_ceil(self.segment_step) * PANEL_WIDTH } else { spanned }
    }

    pub(super) fn width(self) -> usize {
        self.steps as usize
    }

    fn taus(self) -> usize {
        self.tiles * self.width()
    }
}

/// A pass, and where it lies in each matrix.
#[derive(Clone, Copy)]
pub(super) struct PlacedPass {
    pub(super) pass: Pass,
    /// The panel's first row and column.
    pub(super) first: usize,
    pub(super) first_tau: usize,
}

impl Tiling {
    /// The passes over matrices of this shape, in the order of factoring.
    pub(super) fn passes(self, a: Shape) -> Vec<PlacedPass> {
        let place = |next_tau: &mut usize, (first, pass): (usize, Pass)| {
            let first_tau = *next_tau;
            *next_tau += pass.taus();
            Some(PlacedPass { pass, first, first_tau })
        };
        self.levels(a).scan(0, place).collect()
    }

    /// Each level of each panel, with the panel's first column. Flat panels have one tile each.
    fn levels(self, Shape { rows, cols, .. }: Shape) -> impl Iterator<Item = (usize, Pass)> {
        let steps = rows.min(cols);
        let height = match self {
            Self::Flat => rows,
            Self::Tree { height } => height,
        };
        (0..steps).step_by(PANEL_WIDTH).flat_map(move |first| {
            let leaves = Pass::of_leaves(rows - first, height, PANEL_WIDTH.min(steps - first));
            std::iter::successors(Some(leaves), move |pass| pass.stacked(height))
                .map(move |pass| (first, pass))
        })
    }

    /// The shape of the taus of these matrices.
    pub(in crate::backend::gpu) fn taus(self, a: Shape) -> Shape {
        (a.batch, self.levels(a).map(|(_, pass)| pass.taus()).sum(), 1).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_panel_ends_in_one_tile() {
        let passes = Tiling::Tree { height: 256 }.passes((2049, 33).into());
        let summary = passes.iter().map(|&PlacedPass { pass, first, .. }| (first, pass.tiles, pass.height()));
        assert_eq!(
            summary.collect::<Vec<_>>(),
            [(0, 9, 256), (0, 2, 256), (0, 1, 64), (32, 8, 256), (32, 1, 256)]
        );
        assert_eq!(passes[4].first_tau, 12 * 32 + 8);
    }
}

//! Runs expressions without a compiler. A region's outputs are cut into tiles that stay in cache, and each
//! core evaluates the whole region for one tile after another.

mod complex;
mod functions;
mod tile;

use crate::backend::cores::on_threads;
use crate::backend::expression::{
    Factoring, FusedKernel, Fuser, Graph, NodeId, Operation, Program, ProgramCache, Region, StageOperands,
};
use crate::storage::Place;
use crate::{Result, Shape};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tile::{Evaluator, Window};

/// About the bytes of each value in one tile.
const TILE_BYTES: usize = 16 << 10;
/// The largest matrix that a tile takes whole. A few of them fit the second-level cache.
const LARGEST_MATRIX_BYTES: usize = 128 << 10;
/// The largest order at which a matrix that the batch shares is factored again for each tile.
const LARGEST_REFACTORED: usize = 16;
/// The most pieces of a concatenation that are looked through for each tile.
const MOST_PIECES: usize = 64;

pub(super) fn program(graph: &Graph) -> Arc<Program> {
    static PROGRAMS: ProgramCache<()> = ProgramCache::new();
    PROGRAMS
        .get(graph, &())
        .unwrap_or_else(|| PROGRAMS.insert(graph, (), Program::plan(graph, &mut CpuFuser)))
}

struct CpuFuser;

impl Fuser for CpuFuser {
    fn fuses(&self, graph: &Graph, id: NodeId) -> bool {
        let node = &graph[id];
        let is_small = || {
            node.operands.iter().chain([&id]).all(|&node| graph[node].matrix_bytes() <= LARGEST_MATRIX_BYTES)
        };
        match node.operation {
            Operation::Map(_) | Operation::Block { .. } | Operation::Diagonal => true,
            Operation::Concat(_) => node.operands.len() <= MOST_PIECES,
            Operation::Transpose => node.shape.rows == 1 || node.shape.cols == 1 || is_small(),
            Operation::Factoring(Factoring::Solve | Factoring::LeastSquares(_))
                if graph.operand(id, 0).shape.batch < node.shape.batch =>
            {
                graph.terms(id).max(node.shape.rows) <= LARGEST_REFACTORED
                    && graph.operand(id, 1).matrix_bytes() <= LARGEST_MATRIX_BYTES
            }
            _ => is_small(),
        }
    }

    fn kernel(&mut self, graph: &Graph, region: &Region) -> Option<Box<dyn FusedKernel>> {
        if region.only_node(graph).is_some_and(|node| graph[node].is_view()) {
            return None;
        }
        let batch = region.batch(graph);
        let nodes = || region.nodes.iter().chain(&region.inputs).map(|&node| &graph[node]);
        let largest = |nodes: &mut dyn Iterator<Item = usize>| nodes.max().unwrap_or(1);
        let largest_computed = largest(&mut region.nodes.iter().map(|&node| graph[node].matrix_bytes()));
        if largest_computed <= LARGEST_MATRIX_BYTES {
            let batched = nodes().filter(|node| node.shape.batch == batch).map(|node| node.matrix_bytes());
            let bytes = largest(&mut batched.filter(|&bytes| bytes <= LARGEST_MATRIX_BYTES));
            return Some(Box::new(Tiles::WholeMatrices { matrices: TILE_BYTES.div_ceil(bytes) }));
        }
        if !region.is_elementwise(graph) || region.recomputes_too_often(graph) {
            return None;
        }
        let elements = TILE_BYTES / largest(&mut nodes().map(|node| node.dtype.size()));
        let out = graph[region.outputs[0]].shape;
        let rows = out.rows.min(elements);
        let cols = out.cols.min(elements / rows);
        let is_all_in_place = region.nodes.iter().all(|&node| !graph[node].is_view());
        Some(Box::new(Tiles::Parts { matrices: elements / (rows * cols), rows, cols, is_all_in_place }))
    }
}

/// How a region's outputs are cut. Each tile is one range of each output's memory.
#[derive(Debug)]
enum Tiles {
    WholeMatrices {
        matrices: usize,
    },
    /// All outputs have one shape.
    Parts {
        matrices: usize,
        rows: usize,
        cols: usize,
        /// Whether each input of that shape is read only where the outputs are written.
        is_all_in_place: bool,
    },
}

impl Tiles {
    fn extents(&self, out: Shape) -> [usize; 3] {
        match *self {
            Self::WholeMatrices { matrices } => [matrices, out.rows, out.cols],
            Self::Parts { matrices, rows, cols, .. } => [matrices, rows, cols],
        }
    }

    fn counts(&self, out: Shape) -> [usize; 3] {
        let (whole, tile) = (out.extents(), self.extents(out));
        std::array::from_fn(|axis| whole[axis].div_ceil(tile[axis]))
    }

    /// The part of an output that belongs to one tile.
    fn window(&self, out: Shape, tile: usize) -> Window {
        let [_, down, across] = self.counts(out);
        let positions = [tile / (down * across), tile % down, tile / down % across];
        let (whole, extents) = (out.extents(), self.extents(out));
        let corner = std::array::from_fn(|axis| positions[axis] * extents[axis]);
        let shape =
            Shape::from_extents(std::array::from_fn(|axis| extents[axis].min(whole[axis] - corner[axis])));
        Window { corner, shape }
    }
}

impl FusedKernel for Tiles {
    fn run(&self, place: &Place, graph: &Graph, region: &Region, operands: StageOperands<'_>) -> Result<()> {
        let count: usize = self.counts(graph[region.outputs[0]].shape).iter().product();
        let has_whole_matrices = matches!(self, Self::WholeMatrices { .. });
        // Waking a thread, and its memory for a tile, take about as long as a few tiles.
        const LEAST_TILES_FOR_THREAD: usize = 4;
        let threads = (count / LEAST_TILES_FOR_THREAD).clamp(1, rayon::current_num_threads());
        let together = (count / (16 * threads)).max(1);
        let next = AtomicUsize::new(0);
        let take_tiles = || {
            let mut evaluator = Evaluator::new(place, graph, region, &operands, has_whole_matrices);
            let firsts = std::iter::repeat_with(|| next.fetch_add(together, Relaxed));
            for first in firsts.take_while(|&first| first < count) {
                for tile in first..count.min(first + together) {
                    // SAFETY: the stage has its outputs and codes exclusively, and no two tiles share a part
                    // of them. Where an output is an input too, `can_overwrite` holds, so each tile reads
                    // only its own part.
                    unsafe { evaluator.write_tile(|shape| self.window(shape, tile)) }?;
                }
            }
            Ok(())
        };
        on_threads(threads, &take_tiles)
    }

    fn can_overwrite(&self, _: NodeId) -> bool {
        match *self {
            Self::WholeMatrices { .. } => true,
            Self::Parts { is_all_in_place, .. } => is_all_in_place,
        }
    }
}

//! Keeps programs, so that a repeated call costs a look-up.

use super::{Graph, Program};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock};

/// The cache starts again when its graphs have more nodes than this in all.
const MOST_NODES: usize = 1 << 16;

/// Programs by their graph and by a description `D` of their device. They own nothing on a device.
pub(crate) struct ProgramCache<D>(LazyLock<Mutex<Entries<D>>>);

struct Entries<D> {
    by_graph: FxHashMap<Graph, Vec<(D, Arc<Program>)>>,
    nodes: usize,
}

impl<D: PartialEq> ProgramCache<D> {
    pub(crate) const fn new() -> Self {
        Self(LazyLock::new(|| Mutex::new(Entries { by_graph: FxHashMap::default(), nodes: 0 })))
    }

    pub(crate) fn get(&self, graph: &Graph, device: &D) -> Option<Arc<Program>> {
        let entries = self.0.lock();
        let (_, program) = entries.by_graph.get(graph)?.iter().find(|(other, _)| other == device)?;
        Some(program.clone())
    }

    pub(crate) fn insert(&self, graph: &Graph, device: D, program: Program) -> Arc<Program> {
        /// A program's fixed costs in memory, as a number of nodes.
        const OVERHEAD: usize = 64;
        let program = Arc::new(program);
        let mut entries = self.0.lock();
        if entries.nodes > MOST_NODES {
            entries.by_graph.clear();
            entries.nodes = 0;
        }
        entries.nodes += graph.nodes.len() + OVERHEAD;
        entries.by_graph.entry(graph.clone()).or_default().push((device, program.clone()));
        program
    }
}

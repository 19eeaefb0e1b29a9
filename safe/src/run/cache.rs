//! Keeps programs, so that a repeated call costs a look-up. They own nothing on a device.

use crate::backend::Planner;
use crate::backend::expression::Program;
use crate::storage::Place;
use crate::{Complex64, Result};
use compiler::ir::Graph;
use compiler::transform::{Simplified, simplify};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The cache starts again when its graphs have more instructions than this in all.
const MOST_INSTRUCTIONS: usize = 1 << 16;
/// A program's fixed costs in memory, as a number of instructions.
const OVERHEAD: usize = 64;

/// The programs for one recorded graph on one kind of device.
pub(super) struct Plans {
    planner: Planner,
    /// It is right for all numbers.
    pub(super) general: Program,
    /// If the first call did the same work twice with equal numbers, this does it once. It is right while the
    /// numbers in each pair of slots stay equal. Both programs are compiled at once, so no later value waits.
    pub(super) merged: Option<(Vec<[u32; 2]>, Program)>,
    /// The batch of the operations that can fail. If they are of shared matrices, a failure is one of the
    /// whole batch.
    pub(super) batch_of_status: usize,
    is_prepared: AtomicBool,
    /// Whether the card has refused one of the kernels.
    pub(super) is_refused: AtomicBool,
}

struct Cache {
    by_graph: FxHashMap<Graph, Vec<Arc<Plans>>>,
    instructions: usize,
}

static CACHE: Mutex<Cache> =
    Mutex::new(Cache { by_graph: FxHashMap::with_hasher(FxBuildHasher), instructions: 0 });

pub(super) fn plans(planner: Planner, graph: &Graph, numbers: &[Complex64]) -> Result<Arc<Plans>> {
    if let Some(known) =
        CACHE.lock().by_graph.get(graph).and_then(|all| all.iter().find(|own| own.planner == planner))
    {
        return Ok(known.clone());
    }
    let plans = Arc::new(Plans::new(planner, graph, numbers)?);
    let mut cache = CACHE.lock();
    if cache.instructions > MOST_INSTRUCTIONS {
        cache.by_graph.clear();
        cache.instructions = 0;
    }
    cache.instructions += graph.instructions().len() + OVERHEAD;
    cache.by_graph.entry(graph.clone()).or_default().push(plans.clone());
    Ok(plans)
}

/// Two numbers are equal if they have the same bits, which tells 0 from −0.
fn bits(number: Complex64) -> u128 {
    bytemuck::cast(number)
}

impl Plans {
    pub(super) fn new(planner: Planner, recorded: &Graph, numbers: &[Complex64]) -> Result<Self> {
        let mut first_slots = FxHashMap::default();
        let first_equal: Vec<_> = (0..)
            .zip(numbers)
            .map(|(slot, &number)| *first_slots.entry(bits(number)).or_insert(slot))
            .collect();
        let Simplified { graph, equal_slots } = simplify(recorded, &first_equal)?;
        let (general, merged) = if equal_slots.is_empty() {
            (graph, None)
        } else {
            let general = simplify(recorded, &[])?.graph;
            let saves_work = graph.instructions().len() < general.instructions().len();
            (general, saves_work.then(|| (equal_slots, planner.plan(graph))))
        };

        let failing = recorded.instructions().filter(|&at| recorded.operation(at).can_fail());
        let of_failing = failing.map(|at| recorded.batch(at)).max().filter(|&batch| batch > 1);
        let of_any =
            || recorded.values().map(|value| recorded.shape(value).batch).filter(|&batch| batch != 1).max();
        Ok(Self {
            planner,
            general: planner.plan(general),
            merged,
            batch_of_status: of_failing.or_else(of_any).unwrap_or(1),
            is_prepared: false.into(),
            is_refused: false.into(),
        })
    }

    pub(super) fn program_for(&self, numbers: &[Complex64]) -> &Program {
        let is_equal = |&[a, b]: &[u32; 2]| bits(numbers[a as usize]) == bits(numbers[b as usize]);
        match &self.merged {
            Some((pairs, program)) if pairs.iter().all(is_equal) => program,
            _ => &self.general,
        }
    }

    fn programs(&self) -> Vec<&Program> {
        self.merged.iter().map(|(_, program)| program).chain([&self.general]).collect()
    }

    pub(super) fn has_generated_kernels(&self) -> bool {
        self.programs().into_iter().flat_map(Program::kernels).any(|kernel| kernel.listing().is_some())
    }

    /// Compiles all kernels side by side, the first time.
    pub(super) fn prepare(&self, place: &Place) -> Result<()> {
        if !self.is_prepared.load(Relaxed) {
            place.backend().prepare(&self.programs())?;
            self.is_prepared.store(true, Relaxed);
        }
        Ok(())
    }
}

//! Moves the problems that are still in a loop into the first frames, so that the others take no more steps.

use super::registers::Registers;
use super::statuses::Statuses;
use crate::backend::cpu::lanes::LANES;
use compiler::kernel::{Statement, nested};

/// The lanes of one run of a loop that its problems may leave early.
pub(super) struct Compaction {
    /// The lanes with work at the start of the loop, and the swaps that enclosing loops had made by then.
    lanes: usize,
    earlier_swaps: usize,
    /// The steps since the last move that frames would have been spared by another.
    idle_steps: usize,
}

impl Compaction {
    pub(super) fn new(registers: &Registers<'_>) -> Self {
        Self { lanes: registers.lanes, earlier_swaps: registers.swap_count(), idle_steps: 0 }
    }

    /// Returns whether any problem takes the next step. Lanes are moved once idling has cost what that does.
    pub(super) fn goes_on(
        &mut self,
        registers: &mut Registers<'_>,
        statuses: Statuses<'_>,
        body: &[Statement],
    ) -> bool {
        let running = statuses.count_running(registers);
        let needed_frames = running.div_ceil(LANES);
        let idle_frames = registers.frames - needed_frames;
        self.idle_steps += idle_frames;
        // Moving a lane there and back takes about as long for each slot as a statement does for a frame.
        let cost = running.min(idle_frames * LANES) * registers.layout.frame_lens.iter().sum::<usize>();
        if running > 0 && idle_frames > 0 && self.idle_steps * body.len() >= cost {
            self.idle_steps = 0;
            if !nested(body).any(needs_lanes_in_order) {
                Self::compact(registers, statuses, needed_frames * LANES);
            }
        }
        running > 0
    }

    fn compact(registers: &mut Registers<'_>, statuses: Statuses<'_>, kept_lanes: usize) {
        let is_running: Vec<_> =
            (0..registers.frames).flat_map(|frame| statuses.running_lanes(registers, frame).0).collect();
        let finished = (0..kept_lanes).filter(|&lane| is_running[lane] == 0);
        let stragglers = (kept_lanes..registers.lanes).filter(|&lane| is_running[lane] != 0);
        finished.zip(stragglers).for_each(|pair| registers.swap_lanes(pair.into()));
        registers.use_lanes(kept_lanes);
    }

    /// Puts each problem back in its own lane.
    pub(super) fn undo(self, registers: &mut Registers<'_>) {
        registers.use_lanes(self.lanes);
        registers.undo_swaps_after(self.earlier_swaps);
    }
}

/// These statements move the matrices of neighbouring problems as one run of memory.
fn needs_lanes_in_order(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::Fetch { .. }
            | Statement::Flush(_)
            | Statement::FetchPart { .. }
            | Statement::FlushPart { .. }
    )
}

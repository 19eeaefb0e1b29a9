//! The codes of the problems in the lanes.

use super::memory::Memory;
use super::registers::Registers;
use crate::backend::cpu::lanes::{LANES, Mask};
use crate::types::Code;
use compiler::kernel::{Local, Register};
use compiler::types::Fault;

#[derive(Clone, Copy)]
pub(super) struct Statuses<'a> {
    pub(super) codes: Option<Memory<'a>>,
    pub(super) first_problem: usize,
    /// For each enclosing loop that problems may leave early, the matrix that says which are still in it.
    pub(super) running: &'a [Local],
}

impl Statuses<'_> {
    /// The lanes of a frame that have a problem, which has left no enclosing loop.
    #[inline(always)]
    pub(super) fn running_lanes(self, registers: &Registers<'_>, frame: usize) -> Mask {
        self.running.iter().fold(registers.working(frame), |lanes, &running| {
            lanes & registers.local::<u32>(running).get(frame)
        })
    }

    pub(super) fn count_running(self, registers: &Registers<'_>) -> usize {
        let in_frame = |frame| self.running_lanes(registers, frame);
        (0..registers.frames)
            .map(in_frame)
            .fold(Mask::splat(0), |counts, own| counts + own)
            .0
            .iter()
            .sum::<u32>() as usize
    }

    /// A problem keeps its first failure. `origin` is its place in the tile.
    pub(super) fn fail(self, origin: usize, code: u8) {
        let problem = self.first_problem + origin;
        let keep_first = |own: &mut [u8]| own[0] = if own[0] == Code::Ok as u8 { code } else { own[0] };
        self.codes.inspect(|codes| codes.write(problem..problem + 1, keep_first));
    }

    pub(super) fn require(self, registers: &Registers<'_>, condition: Register, fault: Fault) {
        let code = match fault {
            Fault::OutOfRange => Code::OutOfRange,
            Fault::NoDerivative => Code::NoDerivative,
            Fault::NotConverged => Code::NotConverged,
        };
        for frame in 0..registers.frames {
            let failed = self.running_lanes(registers, frame) & !registers.of::<u32>(condition).get(frame);
            if failed.any() {
                (0..LANES)
                    .filter(|&lane| failed.0[lane] != 0)
                    .for_each(|lane| self.fail(registers.origin(frame, lane), code as u8));
            }
        }
    }
}

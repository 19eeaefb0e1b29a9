//! Where a kernel's registers and local matrices lie in the interpreter's memory.
//!
//! There is a bank for each type of lane. A bank has one *frame* for each `LANES` lanes, and a *slot* is one
//! entry of every frame. A local matrix is a run of slots, in the order of its scalars in memory.
//! Values whose lifetimes do not overlap share their slots.

use super::lifetimes::{Lifetime, Lifetimes, does_nothing};
use super::totals;
use crate::backend::cpu::lanes;
use compiler::kernel::{
    Kernel, LocalMatrix, Origin, Register, Routine, ScalarType, Schedule, Space, Statement,
};
use rustc_hash::FxHashMap;

/// The slot of each bank that holds zeros.
pub(super) const ZEROS: usize = 0;
/// The slot of the bank of words that holds true in every lane.
pub(super) const TRUTHS: usize = 1;

pub(super) fn bank_of(scalar_type: ScalarType) -> usize {
    match scalar_type {
        ScalarType::F32 => 0,
        ScalarType::F64 => 1,
        ScalarType::Bool | ScalarType::U32 => 2,
        ScalarType::Coordinate | ScalarType::Offset => 3,
    }
}

/// The scalars of a local matrix.
pub(super) fn scalars(matrix: LocalMatrix) -> usize {
    matrix.rows * matrix.cols * (1 + usize::from(matrix.dtype.is_complex()))
}

pub(super) struct Layout {
    /// The slots of a frame in each bank.
    pub(super) frame_lens: [usize; 4],
    pub(super) register_slots: Vec<usize>,
    /// The first slot of each local matrix.
    pub(super) local_slots: Vec<usize>,
    /// As in [`Lifetimes`].
    pub(super) is_alias: Vec<bool>,
    pub(super) compares_addresses: Vec<bool>,
    /// The entries of workspace for factorings, in each of the first two banks.
    pub(super) workspace_len: usize,
}

/// The slots that a register or a local matrix needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Run {
    bank: usize,
    len: usize,
}

/// Gives each run its first slot. It takes the slots that were freed last, which are still in the cache.
fn allocate(runs: &[(Run, Lifetime)], works_in_place: &[bool], frame_lens: &mut [usize; 4]) -> Vec<usize> {
    /// What happens to a run at one statement, in this order.
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    enum Event {
        /// The statement's result may replace it.
        FreedBefore,
        Allocated,
        FreedAfter,
    }
    let mut events = Vec::new();
    for (number, &(run, lifetime)) in runs.iter().enumerate() {
        let Some([start, end]) = lifetime.filter(|_| run.len > 0) else { continue };
        let is_freed_early = start < end && works_in_place.get(end) == Some(&true);
        let freed = if is_freed_early { Event::FreedBefore } else { Event::FreedAfter };
        events.extend([(start, Event::Allocated, number), (end, freed, number)]);
    }
    events.sort_unstable();

    let (mut slots, mut free) = (vec![ZEROS; runs.len()], FxHashMap::<Run, Vec<usize>>::default());
    for (_, event, number) in events {
        let run = runs[number].0;
        let free = free.entry(run).or_default();
        if event != Event::Allocated {
            free.push(slots[number]);
        } else if let Some(slot) = free.pop() {
            slots[number] = slot;
        } else {
            slots[number] = frame_lens[run.bank];
            frame_lens[run.bank] += run.len;
        }
    }
    slots
}

impl Layout {
    /// It drops the loads that always name the same entry, whose registers lie there from the start.
    pub(super) fn of(kernel: &mut Kernel) -> Self {
        let mut body = std::mem::take(&mut kernel.body);
        let Lifetimes { of_registers, of_locals, is_alias, compares_addresses, works_in_place } =
            Lifetimes::of(kernel, &mut body);
        let of_local = |&matrix: &LocalMatrix| match matrix.space {
            Space::Totals(fold) => Run {
                bank: bank_of(ScalarType::F64),
                len: matrix.rows * matrix.cols * totals::slots(fold, matrix.dtype),
            },
            Space::Registers | Space::Shared(_) | Space::Scratch(_) => {
                Run { bank: bank_of(ScalarType::of(matrix.dtype)), len: scalars(matrix) }
            }
        };
        // An address needs a slot only if it can differ between the lanes in an irregular way.
        let is_elementwise = matches!(kernel.schedule, Schedule::Elementwise { .. });
        let of_register = |(register, origin): (Register, Origin)| {
            let may_differ =
                kernel.depends_on_data[register.index()] || (is_elementwise && origin == Origin::Statement);
            let is_regular = kernel.type_of(register).is_address() && !may_differ;
            Run {
                bank: bank_of(kernel.type_of(register)),
                len: usize::from(!is_alias[register.index()] && !is_regular),
            }
        };
        let runs = kernel.origins().map(of_register).zip(of_registers);
        let runs: Vec<_> = runs.chain(kernel.locals.iter().map(of_local).zip(of_locals)).collect();
        let mut frame_lens = [1, 1, TRUTHS + 1, 1];
        let mut register_slots = allocate(&runs, &works_in_place, &mut frame_lens);
        let local_slots = register_slots.split_off(kernel.registers.len());

        let mut layout = Self {
            // With an odd length, the same slot of each frame falls in another set of the cache.
            frame_lens: frame_lens.map(|len| len | 1),
            register_slots,
            local_slots,
            is_alias,
            compares_addresses,
            workspace_len: 0,
        };
        layout.settle(kernel, &mut body);
        kernel.body = body;
        layout
    }

    /// Drops the fixed loads and what does nothing, and finds the workspace.
    fn settle(&mut self, kernel: &Kernel, statements: &mut Vec<Statement>) {
        statements.retain_mut(|statement| {
            match *statement {
                _ if does_nothing(kernel, statement) => return false,
                Statement::Load { result, local, at, guard: None }
                    if result.parts().all(|part| self.is_alias[part.index()]) =>
                {
                    let [Some(row), Some(col)] = at.map(|own| kernel.literal(own)) else { return true };
                    let entry = col as usize * kernel.local(local).rows + row as usize;
                    let first = self.local_slots[local.index()] + entry * result.parts().count();
                    (first..)
                        .zip(result.parts())
                        .for_each(|(slot, part)| self.register_slots[part.index()] = slot);
                    return false;
                }
                Statement::Call(Routine::Factor { ref operands, .. }) => {
                    self.workspace_len =
                        lanes::workspace_len(scalars(kernel.local(operands[0]))).max(self.workspace_len);
                }
                _ => statement.accesses().body.into_iter().for_each(|body| self.settle(kernel, body)),
            }
            true
        });
    }

    /// The bytes of one frame of all banks.
    pub(super) fn frame_bytes(&self) -> usize {
        self.frame_lens.iter().zip([4, 8, 4, 8]).map(|(len, bytes)| len * bytes * lanes::LANES).sum()
    }
}

//! Where a kernel's registers and local matrices lie in the interpreter's memory.
//!
//! There is a bank for each type of lane. A bank has one *frame* for each `LANES` lanes, and a *slot* is one
//! entry of every frame. A local matrix is a run of slots, in the order of its scalars in memory.

use super::totals;
use crate::backend::cpu::lanes;
use compiler::kernel::{
    Kernel, LocalMatrix, Origin, Register, Routine, ScalarType, Schedule, Space, Statement,
};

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
    /// The entries of workspace for factorings, in each of the first two banks.
    pub(super) workspace_len: usize,
}

impl Layout {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let mut frame_lens = [1, 1, TRUTHS + 1, 1];
        let mut allocate = |scalar_type, slots| {
            frame_lens[bank_of(scalar_type)] += slots;
            frame_lens[bank_of(scalar_type)] - slots
        };
        let of_local = |&matrix: &LocalMatrix| match matrix.space {
            Space::Totals(fold) => {
                allocate(ScalarType::F64, matrix.rows * matrix.cols * totals::slots(fold, matrix.dtype))
            }
            Space::Registers | Space::Shared(_) | Space::Scratch(_) => {
                allocate(ScalarType::of(matrix.dtype), scalars(matrix))
            }
        };
        let local_slots = kernel.locals.iter().map(of_local).collect();

        // A loaded register is an alias of the entry that it names, if all lanes name the same. An address
        // needs a slot only if it can differ between the lanes in an irregular way.
        let mut needs_slot = vec![true; kernel.registers.len()];
        let mut largest_factored = 0;
        for statement in kernel.statements() {
            match statement {
                Statement::Load { result, at, guard, .. }
                    if !at.iter().chain(guard).any(|own| kernel.depends_on_data[own.index()]) =>
                {
                    result.parts().for_each(|part| needs_slot[part.index()] = false)
                }
                Statement::Call(Routine::Factor { operands, .. }) => {
                    largest_factored = scalars(kernel.local(operands[0])).max(largest_factored);
                }
                _ => {}
            }
        }
        let is_elementwise = matches!(kernel.schedule, Schedule::Elementwise { .. });
        let of_register = |(register, origin): (Register, Origin)| {
            let may_differ =
                kernel.depends_on_data[register.index()] || (is_elementwise && origin == Origin::Statement);
            let is_regular = kernel.type_of(register).is_address() && !may_differ;
            if needs_slot[register.index()] && !is_regular {
                allocate(kernel.type_of(register), 1)
            } else {
                ZEROS
            }
        };
        let register_slots = kernel.origins().map(of_register).collect();
        let workspace_len = if largest_factored == 0 { 0 } else { lanes::workspace_len(largest_factored) };
        // With an odd length, the same slot of each frame falls in another set of the cache.
        Self { frame_lens: frame_lens.map(|len| len | 1), register_slots, local_slots, workspace_len }
    }

    /// The bytes of one frame of all banks.
    pub(super) fn frame_bytes(&self) -> usize {
        self.frame_lens.iter().zip([4, 8, 4, 8]).map(|(len, bytes)| len * bytes * lanes::LANES).sum()
    }
}

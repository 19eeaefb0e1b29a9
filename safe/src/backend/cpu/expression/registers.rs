//! One thread's registers and local matrices.

use super::layout::{Layout, TRUTHS, ZEROS, bank_of};
use crate::backend::cpu::lanes::{LANES, Lanes, Mask};
use crate::{Error, Result};
use compiler::kernel::{Kernel, Local, Register, ScalarType};
use std::cell::Cell;

/// A type of which there is a bank. A truth value is a `u32`, and an address an `i64`.
pub(super) trait Lane: Copy + Default + PartialOrd + 'static {
    /// The other types in its bank are treated alike.
    const TYPE: ScalarType;

    fn bank<'r>(registers: &'r Registers<'_>) -> &'r [Cell<Lanes<Self>>];
    fn widen(self) -> f64;
    fn narrow(value: f64) -> Self;
}

macro_rules! lanes {
    ($($type:ty: $scalar_type:ident, $field:ident;)*) => {$(
        impl Lane for $type {
            const TYPE: ScalarType = ScalarType::$scalar_type;

            #[inline(always)]
            fn bank<'r>(registers: &'r Registers<'_>) -> &'r [Cell<Lanes<Self>>] {
                &registers.$field
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

lanes! {
    f32: F32, singles;
    f64: F64, doubles;
    u32: U32, words;
    i64: Offset, irregular_addresses;
}

/// Evaluates `$body` with `$T` as the [`Lane`] for a scalar type.
macro_rules! with_lane_type {
    ($scalar_type:expr, $T:ident => $body:expr) => {
        with_lane_type!($scalar_type, $T => $body, [F32] f32, [F64] f64, [Bool U32] u32, [Coordinate Offset] i64)
    };
    ($scalar_type:expr, $T:ident => $body:expr, $([$($variant:ident)*] $type:ty),*) => {
        match $scalar_type {
            $($(::compiler::kernel::ScalarType::$variant)|* => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(super) use with_lane_type;

/// An address that is `first + step × lane`. Most are, and arithmetic on them costs the same for any number
/// of lanes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Affine {
    pub(super) first: i64,
    pub(super) step: i64,
}

impl Affine {
    pub(super) fn uniform(first: i64) -> Self {
        Self { first, step: 0 }
    }

    #[inline(always)]
    pub(super) fn at(self, lane: usize) -> i64 {
        self.first.wrapping_add(self.step.wrapping_mul(lane as i64))
    }
}

/// One slot of a bank.
#[derive(Clone, Copy)]
pub(super) struct Slot<'r, T> {
    /// The bank, from the slot's entry in the first frame on.
    entries: &'r [Cell<Lanes<T>>],
    frame_len: usize,
}

impl<'r, T: Copy> Slot<'r, T> {
    #[inline(always)]
    pub(super) fn get(self, frame: usize) -> Lanes<T> {
        self.entries[frame * self.frame_len].get()
    }

    #[inline(always)]
    pub(super) fn set(self, frame: usize, value: Lanes<T>) {
        self.entries[frame * self.frame_len].set(value);
    }

    /// The entries of this slot and those after it.
    #[inline(always)]
    pub(super) fn onwards(self, frame: usize) -> &'r [Cell<Lanes<T>>] {
        &self.entries[frame * self.frame_len..]
    }
}

pub(super) struct Registers<'k> {
    pub(super) kernel: &'k Kernel,
    pub(super) layout: &'k Layout,
    /// The lanes that have work, and the frames that they fill. The other lanes of the last frame hold
    /// anything.
    pub(super) lanes: usize,
    pub(super) frames: usize,
    singles: Vec<Cell<Lanes<f32>>>,
    doubles: Vec<Cell<Lanes<f64>>>,
    words: Vec<Cell<Lanes<u32>>>,
    irregular_addresses: Vec<Cell<Lanes<i64>>>,
    /// The slot of each register, which a load changes.
    slots: Vec<Cell<usize>>,
    /// An address that is not affine is in its slot.
    affines: Vec<Cell<Option<Affine>>>,
    /// For each lane, the one whose problem it has now.
    origins: Vec<usize>,
    /// The pairs of lanes that have changed places, in order.
    swaps: Vec<[usize; 2]>,
    /// Where the workspace starts in each bank, which is after the last frame.
    capacity: usize,
}

impl<'k> Registers<'k> {
    /// Memory for this many frames, all of which are in use.
    pub(super) fn new(kernel: &'k Kernel, layout: &'k Layout, frames: usize) -> Result<Self> {
        /// The histories of a long loop may not fit in memory.
        fn bank<T: Lane>(
            layout: &Layout,
            frames: usize,
            workspace_len: usize,
        ) -> Result<Vec<Cell<Lanes<T>>>> {
            let (mut bank, len) = (Vec::new(), frames * layout.frame_lens[bank_of(T::TYPE)] + workspace_len);
            bank.try_reserve_exact(len)
                .map_err(|_| Error::host_is_full(len.saturating_mul(size_of::<Lanes<T>>())))?;
            bank.resize(len, Cell::default());
            Ok(bank)
        }
        let workspace_for = |own| {
            let is_factored = layout.workspace_len > 0
                && kernel.locals.iter().any(|local| ScalarType::of(local.dtype) == own);
            if is_factored { layout.workspace_len } else { 0 }
        };
        let registers = Self {
            kernel,
            layout,
            lanes: frames * LANES,
            frames,
            singles: bank(layout, frames, workspace_for(ScalarType::F32))?,
            doubles: bank(layout, frames, workspace_for(ScalarType::F64))?,
            words: bank(layout, frames, 0)?,
            irregular_addresses: bank(layout, frames, 0)?,
            slots: layout.register_slots.iter().copied().map(Cell::new).collect(),
            affines: vec![Cell::new(None); kernel.registers.len()],
            origins: (0..frames * LANES).collect(),
            swaps: Vec::new(),
            capacity: frames,
        };
        (0..frames).for_each(|frame| registers.slot(TRUTHS).set(frame, Lanes::splat(1u32)));
        Ok(registers)
    }

    /// The lanes of a frame that have work.
    #[inline(always)]
    pub(super) fn working_lanes(&self, frame: usize) -> usize {
        LANES.min(self.lanes - frame * LANES)
    }

    /// The same as a mask.
    #[inline(always)]
    pub(super) fn working(&self, frame: usize) -> Mask {
        let working_lanes = self.working_lanes(frame) as u32;
        Lanes::from_fn(|lane| u32::from((lane as u32) < working_lanes))
    }

    /// From here on, only so many of the first lanes have work.
    pub(super) fn use_lanes(&mut self, lanes: usize) {
        (self.lanes, self.frames) = (lanes, lanes.div_ceil(LANES));
    }

    /// Whether each problem is in its own lane, as an affine address assumes.
    #[inline(always)]
    pub(super) fn are_in_order(&self) -> bool {
        self.swaps.is_empty()
    }

    /// The place in the tile of a lane's problem.
    #[inline(always)]
    pub(super) fn origin(&self, frame: usize, lane: usize) -> usize {
        self.origins[frame * LANES + lane]
    }

    pub(super) fn swap_lanes(&mut self, pair: [usize; 2]) {
        self.exchange(pair);
        self.swaps.push(pair);
    }

    pub(super) fn swap_count(&self) -> usize {
        self.swaps.len()
    }

    /// Undoes all but the first `count` swaps.
    pub(super) fn undo_swaps_after(&mut self, count: usize) {
        self.swaps.split_off(count).into_iter().rev().for_each(|pair| self.exchange(pair));
    }

    /// The first lane is in an earlier frame than the second.
    fn exchange(&mut self, [first, second]: [usize; 2]) {
        fn in_bank<T>(bank: &mut [Cell<Lanes<T>>], frame_len: usize, [first, second]: [usize; 2]) {
            let (earlier, later) = bank.split_at_mut(second / LANES * frame_len);
            for (a, b) in earlier[first / LANES * frame_len..][..frame_len].iter_mut().zip(later) {
                std::mem::swap(&mut a.get_mut().0[first % LANES], &mut b.get_mut().0[second % LANES]);
            }
        }
        let [singles, doubles, words, addresses] = self.layout.frame_lens;
        in_bank(&mut self.singles, singles, [first, second]);
        in_bank(&mut self.doubles, doubles, [first, second]);
        in_bank(&mut self.words, words, [first, second]);
        in_bank(&mut self.irregular_addresses, addresses, [first, second]);
        self.origins.swap(first, second);
    }

    #[inline(always)]
    pub(super) fn slot<T: Lane>(&self, slot: usize) -> Slot<'_, T> {
        Slot { entries: &T::bank(self)[slot..], frame_len: self.frame_len::<T>() }
    }

    /// The distance from a slot's entry in one frame to that in the next.
    #[inline(always)]
    pub(super) fn frame_len<T: Lane>(&self) -> usize {
        self.layout.frame_lens[bank_of(T::TYPE)]
    }

    /// For an address, this is valid only if it is not affine.
    #[inline(always)]
    pub(super) fn of<T: Lane>(&self, register: Register) -> Slot<'_, T> {
        self.slot(self.slot_of(register))
    }

    /// The first slot of a local matrix.
    #[inline(always)]
    pub(super) fn local<T: Lane>(&self, local: Local) -> Slot<'_, T> {
        self.slot(self.layout.local_slots[local.index()])
    }

    pub(super) fn workspace<T: Lane>(&self) -> &[Cell<Lanes<T>>] {
        self.slot::<T>(0).onwards(self.capacity)
    }

    /// Makes a register an alias of a slot, which does not change while the register is read.
    #[inline(always)]
    pub(super) fn alias(&self, register: Register, slot: usize) {
        self.slots[register.index()].set(slot);
    }

    #[inline(always)]
    pub(super) fn affine(&self, address: Register) -> Option<Affine> {
        self.affines[address.index()].get()
    }

    #[inline(always)]
    pub(super) fn set_affine(&self, address: Register, affine: Option<Affine>) {
        self.affines[address.index()].set(affine);
    }

    /// The value of a coordinate that is the same in all lanes.
    #[inline(always)]
    pub(super) fn uniform(&self, coordinate: Register) -> usize {
        self.affine(coordinate).map_or(usize::MAX, |affine| affine.first as usize)
    }

    #[inline(always)]
    pub(super) fn addresses(&self, address: Register, frame: usize) -> Lanes<i64> {
        match self.affine(address) {
            Some(affine) if self.are_in_order() => Lanes::from_fn(|lane| affine.at(frame * LANES + lane)),
            Some(affine) => Lanes::from_fn(|lane| affine.at(self.origin(frame, lane))),
            None => self.of(address).get(frame),
        }
    }

    /// The first lane of a truth value or an index.
    #[inline(always)]
    pub(super) fn first_word(&self, register: Register) -> u32 {
        self.of::<u32>(register).get(0).0[0]
    }

    /// The truth value of all lanes, if they are known to have the same.
    #[inline(always)]
    pub(super) fn uniform_truth(&self, condition: Register) -> Option<bool> {
        [ZEROS, TRUTHS].contains(&self.slot_of(condition)).then_some(self.slot_of(condition) == TRUTHS)
    }

    #[inline(always)]
    pub(super) fn slot_of(&self, register: Register) -> usize {
        self.slots[register.index()].get()
    }

    /// Sets each frame of a register.
    #[inline(always)]
    pub(super) fn define<T: Lane>(&self, register: Register, value: impl Fn(usize) -> Lanes<T>) {
        let own = self.layout.register_slots[register.index()];
        self.alias(register, own);
        let slot = self.slot(own);
        for frame in 0..self.frames {
            slot.set(frame, value(frame));
        }
    }

    /// Gives every lane of a register the same value.
    pub(super) fn set_uniform(&self, register: Register, value: f64) {
        match self.kernel.type_of(register) {
            own if own.is_address() => self.set_affine(register, Some(Affine::uniform(value as i64))),
            own => with_lane_type!(own, T => self.define(register, |_| Lanes::splat(T::narrow(value)))),
        }
    }

    /// A register that is no address, in double precision, which holds any of its values.
    #[inline(always)]
    pub(super) fn widened(&self, register: Register, frame: usize) -> Lanes<f64> {
        with_lane_type!(self.kernel.type_of(register), T => self.of::<T>(register).get(frame).map(T::widen))
    }

    #[inline(always)]
    pub(super) fn set_narrowed(&self, register: Register, frame: usize, value: Lanes<f64>) {
        with_lane_type!(self.kernel.type_of(register), T => self.of::<T>(register).set(frame, value.map(T::narrow)));
    }
}

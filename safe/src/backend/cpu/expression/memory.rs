//! Moves elements between the operands of a stage and the lanes.

use super::registers::{Affine, Lane, Registers, Slot};
use crate::backend::cpu::lanes::{LANES, Lanes};
use crate::storage::Span;
use compiler::kernel::{Element, Register};
use compiler::types::DType;
use std::marker::PhantomData;
use std::ops::Range;

/// The type of a scalar in memory.
pub(super) trait Stored: bytemuck::Pod + Default {
    type Lane: Lane + From<Self>;

    fn of(lane: Self::Lane) -> Self;
}

macro_rules! stored {
    ($($type:ty: $lane:ty),*) => {$(
        impl Stored for $type {
            type Lane = $lane;

            #[inline(always)]
            fn of(lane: $lane) -> Self {
                lane as Self
            }
        }
    )*};
}
stored!(f32: f32, f64: f64, u32: u32, u8: u32);

/// Evaluates `$body` with `$S` as the [`Stored`] type of each part of an element.
macro_rules! with_stored_part {
    ($dtype:expr, $S:ident => $body:expr) => {
        with_stored_part!($dtype, $S => $body, [F32 C32] f32, [F64 C64] f64, [Index] u32, [Bool] u8)
    };
    ($dtype:expr, $S:ident => $body:expr, $([$($variant:ident)*] $type:ty),*) => {
        match $dtype {
            $($(::compiler::types::DType::$variant)|* => {
                type $S = $type;
                $body
            })*
        }
    };
}
pub(super) use with_stored_part;

/// Host memory that several threads work on, each on its own problems or elements. An input may be an output
/// too, so no reference to it outlives one statement, or covers more than that statement touches.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    start: *mut u8,
    bytes: usize,
    borrow: PhantomData<&'a Span>,
}

// SAFETY: `Memory::new` has the caller promise that the threads do not race.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    /// # Safety
    /// The span is on the host. While the result lives, no bytes that one thread writes through it, or
    /// through any other view of the same memory, are read or written by another.
    pub(super) unsafe fn new(span: &'a Span) -> Self {
        Self { start: span.address() as *mut u8, bytes: span.bytes(), borrow: PhantomData }
    }

    #[inline(always)]
    fn pointer<S: Stored>(self, scalars: Range<usize>) -> *mut [S] {
        assert!(
            scalars.start <= scalars.end && scalars.end <= self.bytes / size_of::<S>(),
            "a kernel left its operand"
        );
        std::ptr::slice_from_raw_parts_mut(self.start.cast::<S>().wrapping_add(scalars.start), scalars.len())
    }

    /// `work` does not touch this memory in any other way.
    #[inline(always)]
    pub(super) fn read<S: Stored, R>(self, scalars: Range<usize>, work: impl FnOnce(&[S]) -> R) -> R {
        // SAFETY: the range is within the span, which is aligned for its elements, and nothing writes to it
        // now.
        work(unsafe { &*self.pointer(scalars) })
    }

    /// The same for memory that this thread may write.
    #[inline(always)]
    pub(super) fn write<S: Stored>(self, scalars: Range<usize>, work: impl FnOnce(&mut [S])) {
        // SAFETY: the range is within the span, which is aligned for its elements, and nothing else touches
        // it now.
        work(unsafe { &mut *self.pointer(scalars) });
    }
}

/// The lanes of a frame that have work.
#[inline(always)]
fn working_lanes(registers: &Registers<'_>, frame: usize) -> usize {
    LANES.min(registers.lanes - frame * LANES)
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn read(
    registers: &Registers<'_>,
    (memory, dtype): (Memory<'_>, DType),
    result: Element,
    offset: Register,
    guard: Option<Register>,
) {
    with_stored_part!(dtype, S => match result.im {
        None => read_parts::<S, 1>(registers, memory, [result.re], offset, guard),
        Some(im) => read_parts::<S, 2>(registers, memory, [result.re, im], offset, guard),
    });
}

#[inline(always)]
fn read_parts<S: Stored, const PARTS: usize>(
    registers: &Registers<'_>,
    memory: Memory<'_>,
    parts: [Register; PARTS],
    offset: Register,
    guard: Option<Register>,
) {
    let slots = parts.map(|part| registers.of::<S::Lane>(part));
    for frame in 0..registers.frames {
        let (lanes, guards) =
            (working_lanes(registers, frame), guard.map(|guard| registers.of::<u32>(guard).get(frame)));
        let is_unguarded = guards.is_none_or(|guards| !(!guards).any());
        let mut values = [Lanes::<S::Lane>::default(); PARTS];
        match registers.affine(offset) {
            _ if guards.is_some_and(|guards| !guards.any()) => {}
            Some(affine @ Affine { step: 1, .. }) if is_unguarded && lanes == LANES => {
                let start = affine.at(frame * LANES) as usize * PARTS;
                memory.read(
                    start..start + LANES * PARTS,
                    #[inline(always)]
                    |run: &[S]| {
                        for (part, own) in values.iter_mut().enumerate() {
                            *own = Lanes::from_fn(|lane| run[lane * PARTS + part].into());
                        }
                    },
                );
            }
            Some(Affine { first, step: 0 }) if is_unguarded => {
                let start = first as usize * PARTS;
                memory.read(start..start + PARTS, |run: &[S]| {
                    values = std::array::from_fn(|part| Lanes::splat(run[part].into()))
                });
            }
            _ => {
                let offsets = registers.addresses(offset, frame);
                for lane in
                    (0..lanes).filter(|&lane| guards.as_ref().is_none_or(|guards| guards.0[lane] != 0))
                {
                    let start = offsets.0[lane] as usize * PARTS;
                    memory.read(start..start + PARTS, |run: &[S]| {
                        (0..PARTS).for_each(|part| values[part].0[lane] = run[part].into())
                    });
                }
            }
        }
        for part in 0..PARTS {
            slots[part].set(frame, values[part]);
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn write(
    registers: &Registers<'_>,
    (memory, dtype): (Memory<'_>, DType),
    value: Element,
    offset: Register,
) {
    with_stored_part!(dtype, S => match value.im {
        None => write_parts::<S, 1>(registers, memory, [value.re], offset),
        Some(im) => write_parts::<S, 2>(registers, memory, [value.re, im], offset),
    });
}

#[inline(always)]
fn write_parts<S: Stored, const PARTS: usize>(
    registers: &Registers<'_>,
    memory: Memory<'_>,
    parts: [Register; PARTS],
    offset: Register,
) {
    let slots = parts.map(|part| registers.of::<S::Lane>(part));
    for frame in 0..registers.frames {
        let (lanes, mut values) = (working_lanes(registers, frame), [Lanes::default(); PARTS]);
        for part in 0..PARTS {
            values[part] = slots[part].get(frame);
        }
        match registers.affine(offset) {
            Some(affine @ Affine { step: 1, .. }) if lanes == LANES => {
                let start = affine.at(frame * LANES) as usize * PARTS;
                memory.write(
                    start..start + LANES * PARTS,
                    #[inline(always)]
                    |run: &mut [S]| {
                        for at in 0..LANES * PARTS {
                            run[at] = S::of(values[at % PARTS].0[at / PARTS]);
                        }
                    },
                );
            }
            _ => {
                let offsets = registers.addresses(offset, frame);
                for lane in 0..lanes {
                    let start = offsets.0[lane] as usize * PARTS;
                    memory.write(start..start + PARTS, |run: &mut [S]| {
                        (0..PARTS).for_each(|part| run[part] = S::of(values[part].0[lane]))
                    });
                }
            }
        }
    }
}

/// Some matrices of `len` scalars in memory, one for each lane.
#[derive(Clone, Copy)]
pub(super) struct Matrices<'a> {
    pub(super) memory: Memory<'a>,
    pub(super) dtype: DType,
    pub(super) len: usize,
    /// The first lane's matrix, or `None` if all lanes share one.
    pub(super) first: Option<usize>,
}

/// The scalars of each matrix that are transposed together.
const BLOCK: usize = 4;

/// Reads whole matrices into the local one that starts at this slot.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn fetch(registers: &Registers<'_>, matrices: Matrices<'_>, slot: usize) {
    with_stored_part!(matrices.dtype, S => fetch_as::<S>(registers, matrices, registers.slot(slot)));
}

#[inline(always)]
fn fetch_as<S: Stored>(
    registers: &Registers<'_>,
    Matrices { memory, len, first, .. }: Matrices<'_>,
    local: Slot<'_, S::Lane>,
) {
    for frame in 0..registers.frames {
        let (entries, lanes) = (&local.onwards(frame)[..len], working_lanes(registers, frame));
        let Some(first) = first else {
            memory.read(0..len, |run: &[S]| {
                entries.iter().zip(run).for_each(|(entry, &own)| entry.set(Lanes::splat(own.into())))
            });
            continue;
        };
        let start = (first + frame * LANES) * len;
        memory.read(
            start..start + lanes * len,
            #[inline(always)]
            |run: &[S]| {
                // A lane without work repeats the last matrix, so that it is as easy as the others.
                let mut own = [&run[..len]; LANES];
                for (lane, own) in own.iter_mut().enumerate() {
                    *own = &run[lane.min(lanes - 1) * len..][..len];
                }
                for at in 0..len / BLOCK {
                    let mut block = [[S::default(); BLOCK]; LANES];
                    for lane in 0..LANES {
                        block[lane] = own[lane].as_chunks().0[at];
                    }
                    for (within, entry) in entries.as_chunks::<BLOCK>().0[at].iter().enumerate() {
                        entry.set(Lanes::from_fn(|lane| block[lane][within].into()));
                    }
                }
                for at in len / BLOCK * BLOCK..len {
                    entries[at].set(Lanes::from_fn(|lane| own[lane][at].into()));
                }
            },
        );
    }
}

/// Writes whole matrices from the local one that starts at this slot.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn flush(registers: &Registers<'_>, matrices: Matrices<'_>, slot: usize) {
    with_stored_part!(matrices.dtype, S => flush_as::<S>(registers, matrices, registers.slot(slot)));
}

#[inline(always)]
fn flush_as<S: Stored>(
    registers: &Registers<'_>,
    Matrices { memory, len, first, .. }: Matrices<'_>,
    local: Slot<'_, S::Lane>,
) {
    for frame in 0..registers.frames {
        let (entries, lanes) = (&local.onwards(frame)[..len], working_lanes(registers, frame));
        let start = (first.unwrap_or(0) + frame * LANES) * len;
        memory.write(
            start..start + lanes * len,
            #[inline(always)]
            |run: &mut [S]| {
                let blocks = if lanes == LANES { len / BLOCK } else { 0 };
                for (at, entries) in entries.as_chunks::<BLOCK>().0[..blocks].iter().enumerate() {
                    let block = [entries[0].get(), entries[1].get(), entries[2].get(), entries[3].get()];
                    for lane in 0..LANES {
                        for (own, entry) in run[lane * len + at * BLOCK..][..BLOCK].iter_mut().zip(&block) {
                            *own = S::of(entry.0[lane]);
                        }
                    }
                }
                for (at, entry) in entries.iter().enumerate().skip(blocks * BLOCK) {
                    for (lane, own) in entry.get().0.into_iter().enumerate().take(lanes) {
                        run[lane * len + at] = S::of(own);
                    }
                }
            },
        );
    }
}

//! Moves elements between the operands of a stage and the lanes.

use super::registers::{Lane, Registers, Slot};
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

    #[inline(always)]
    fn get<S: Stored>(self, at: usize) -> S {
        self.read(at..at.wrapping_add(1), |own| own[0])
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

/// The scalars of all full frames, if the lanes' elements follow one another.
#[inline(always)]
fn contiguous(registers: &Registers<'_>, offset: Register, parts: usize) -> Option<Range<usize>> {
    // A read under a guard may start before its operand.
    let start = usize::try_from(
        registers.affine(offset).filter(|affine| affine.step == 1 && registers.are_in_order())?.first,
    )
    .ok()?;
    Some(start * parts..(start + registers.lanes / LANES * LANES) * parts)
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
        None => read_parts::<S, 1>(registers, memory, [registers.of(result.re)], offset, guard),
        Some(im) => read_parts::<S, 2>(registers, memory, [registers.of(result.re), registers.of(im)], offset, guard),
    });
}

#[inline(always)]
fn read_parts<S: Stored, const PARTS: usize>(
    registers: &Registers<'_>,
    memory: Memory<'_>,
    slots: [Slot<'_, S::Lane>; PARTS],
    offset: Register,
    guard: Option<Register>,
) {
    let guard = guard.map(|guard| registers.of::<u32>(guard));
    let guard = guard.filter(|guard| (0..registers.frames).any(|frame| (!guard.get(frame)).any()));
    let mut first_scattered = 0;
    if let Some(scalars) = contiguous(registers, offset, PARTS).filter(|_| guard.is_none()) {
        first_scattered = registers.lanes / LANES;
        memory.read(
            scalars,
            #[inline(always)]
            |run: &[S]| {
                for (frame, own) in run.chunks_exact(LANES * PARTS).enumerate() {
                    for (part, slot) in slots.iter().enumerate() {
                        slot.set(frame, Lanes::from_fn(|lane| own[lane * PARTS + part].into()));
                    }
                }
            },
        );
    }
    let is_uniform = guard.is_none() && registers.affine(offset).is_some_and(|affine| affine.step == 0);
    for frame in first_scattered..registers.frames {
        let (offsets, lanes) = (registers.addresses(offset, frame), registers.working_lanes(frame));
        for (part, slot) in slots.iter().enumerate() {
            let at = |lane: usize| memory.get::<S>(offsets.0[lane] as usize * PARTS + part).into();
            slot.set(
                frame,
                match guard.map(|guard| guard.get(frame)) {
                    None if is_uniform => Lanes::splat(at(0)),
                    None => Lanes::from_fn(|lane| at(lane.min(lanes - 1))),
                    Some(holds) if !holds.any() => Lanes::default(),
                    Some(holds) => Lanes::from_fn(|lane| {
                        if lane < lanes && holds.0[lane] != 0 { at(lane) } else { Default::default() }
                    }),
                },
            );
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
        None => write_parts::<S, 1>(registers, memory, [registers.of(value.re)], offset),
        Some(im) => write_parts::<S, 2>(registers, memory, [registers.of(value.re), registers.of(im)], offset),
    });
}

#[inline(always)]
fn write_parts<S: Stored, const PARTS: usize>(
    registers: &Registers<'_>,
    memory: Memory<'_>,
    slots: [Slot<'_, S::Lane>; PARTS],
    offset: Register,
) {
    let mut first_scattered = 0;
    if let Some(scalars) = contiguous(registers, offset, PARTS) {
        first_scattered = registers.lanes / LANES;
        memory.write(
            scalars,
            #[inline(always)]
            |run: &mut [S]| {
                for (frame, own) in run.chunks_exact_mut(LANES * PARTS).enumerate() {
                    let parts = [slots[0].get(frame), slots[PARTS - 1].get(frame)];
                    for (at, scalar) in own.iter_mut().enumerate() {
                        *scalar = S::of(parts[at % PARTS].0[at / PARTS]);
                    }
                }
            },
        );
    }
    for frame in first_scattered..registers.frames {
        let offsets = registers.addresses(offset, frame);
        for (part, slot) in slots.iter().enumerate() {
            for (offset, value) in
                offsets.0.into_iter().zip(slot.get(frame).0).take(registers.working_lanes(frame))
            {
                let at = offset as usize * PARTS + part;
                memory.write(at..at.wrapping_add(1), |own: &mut [S]| own[0] = S::of(value));
            }
        }
    }
}

/// A run of `len` scalars from `offset` on, in a matrix of `stride` scalars for each lane.
#[derive(Clone, Copy)]
pub(super) struct Matrices<'a> {
    pub(super) memory: Memory<'a>,
    pub(super) dtype: DType,
    pub(super) len: usize,
    pub(super) offset: usize,
    pub(super) stride: usize,
    /// The first lane's matrix, or `None` if all lanes share one.
    pub(super) first: Option<usize>,
}

/// Reads the runs into the local matrix that starts at this slot.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn fetch(registers: &Registers<'_>, matrices: Matrices<'_>, slot: usize) {
    with_stored_part!(matrices.dtype, S => fetch_as::<S>(registers, matrices, registers.slot(slot)));
}

#[inline(always)]
fn fetch_as<S: Stored>(
    registers: &Registers<'_>,
    Matrices { memory, len, offset, stride, first, .. }: Matrices<'_>,
    local: Slot<'_, S::Lane>,
) {
    for frame in 0..registers.frames {
        let (entries, lanes) = (&local.onwards(frame)[..len], registers.working_lanes(frame));
        let (start, matrices) = first.map_or((0, 1), |first| ((first + frame * LANES) * stride, lanes));
        let start = start + offset;
        // A full frame of single scalars moves as one vector.
        if stride == 1 && matrices == LANES {
            let vector =
                memory.read(start..start + LANES, |run: &[S]| Lanes::from_fn(|lane| run[lane].into()));
            entries[0].set(vector);
            continue;
        }
        memory.read(
            start..start + (matrices - 1) * stride + len,
            #[inline(always)]
            |run: &[S]| {
                // A lane without work repeats the last matrix, so that it is as easy as the others.
                let mut own = [&run[..len]; LANES];
                for (lane, own) in own.iter_mut().enumerate() {
                    *own = &run[lane.min(matrices - 1) * stride..][..len];
                }
                for at in 0..len {
                    entries[at].set(if matrices == 1 {
                        Lanes::splat(run[at].into())
                    } else {
                        Lanes::from_fn(|lane| own[lane][at].into())
                    });
                }
            },
        );
    }
}

/// Writes the runs from the local matrix that starts at this slot.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn flush(registers: &Registers<'_>, matrices: Matrices<'_>, slot: usize) {
    with_stored_part!(matrices.dtype, S => flush_as::<S>(registers, matrices, registers.slot(slot)));
}

#[inline(always)]
fn flush_as<S: Stored>(
    registers: &Registers<'_>,
    Matrices { memory, len, offset, stride, first, .. }: Matrices<'_>,
    local: Slot<'_, S::Lane>,
) {
    for frame in 0..registers.frames {
        let (entries, lanes) = (&local.onwards(frame)[..len], registers.working_lanes(frame));
        let start = (first.unwrap_or(0) + frame * LANES) * stride + offset;
        // A full frame of single scalars moves as one vector.
        if stride == 1 && lanes == LANES {
            let vector = entries[0].get().0.map(S::of);
            memory.write(start..start + LANES, |run: &mut [S]| run.copy_from_slice(&vector));
            continue;
        }
        memory.write(
            start..start + (lanes - 1) * stride + len,
            #[inline(always)]
            |run: &mut [S]| {
                for lane in 0..lanes {
                    for (scalar, entry) in run[lane * stride..][..len].iter_mut().zip(entries) {
                        *scalar = S::of(Lanes::lane_of(entry, lane));
                    }
                }
            },
        );
    }
}

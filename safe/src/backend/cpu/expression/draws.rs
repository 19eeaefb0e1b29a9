//! The random draws of the kernel IR, as `draws.cuh` has them.

use super::registers::{Lane, Registers};
use crate::backend::cpu::lanes::{LANES, Lanes};
use crate::backend::philox::math::Real;
use crate::backend::philox::rounds;
use compiler::kernel::{Counter, Register, ScalarType};
use compiler::types::Variate;

/// The four words of each lane's block, each in the low half of an entry.
type Blocks = [[u64; LANES]; 4];

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn draw(registers: &Registers<'_>, results: &[Register], variate: Variate, counter: Counter) {
    let joined = |halves: [Register; 2]| {
        u64::from(registers.first_word(halves[0])) | u64::from(registers.first_word(halves[1])) << 32
    };
    let (key, first_matrix) = (joined(counter.key), joined(counter.first_matrix));
    let step = u64::from(registers.first_word(counter.step));
    for frame in 0..registers.frames {
        let problems =
            registers.addresses(counter.matrix, frame).map(|own| first_matrix.wrapping_add(own as u64));
        let numbers = registers.addresses(counter.block, frame).map(|own| own as u64);
        let mut blocks = [problems.0, problems.map(|own| own >> 32).0, numbers.0, [step; LANES]];
        rounds(&mut blocks, key);
        match registers.kernel.type_of(results[0]) {
            ScalarType::F32 => set_reals::<f32>(registers, (results, frame), variate, &blocks),
            ScalarType::F64 => set_reals::<f64>(registers, (results, frame), variate, &blocks),
            _ => {
                for (&result, words) in results.iter().zip(blocks) {
                    registers.of(result).set(frame, Lanes(words).map(|word| word as u32));
                }
            }
        }
    }
}

#[inline(always)]
fn word_of<R: Real>(blocks: &Blocks, slot: usize, lane: usize) -> R::Word {
    R::word(match size_of::<R>() {
        4 => blocks[slot][lane],
        _ => blocks[2 * slot][lane] & 0xffff_ffff | blocks[2 * slot + 1][lane] << 32,
    })
}

#[inline(always)]
fn set_reals<R: Real + Lane>(
    registers: &Registers<'_>,
    (results, frame): (&[Register], usize),
    variate: Variate,
    blocks: &Blocks,
) {
    for (slot, pair) in (0..).step_by(2).zip(results.chunks(2)) {
        let mut values = [Lanes::<R>::default(); 2];
        if variate == Variate::Normal {
            for lane in 0..LANES {
                let (length, angle) =
                    (word_of::<R>(blocks, slot, lane), word_of::<R>(blocks, slot + 1, lane));
                (values[0].0[lane], values[1].0[lane]) = R::box_muller(length, angle);
            }
        } else {
            for lane in 0..LANES {
                values[0].0[lane] = R::unit(word_of::<R>(blocks, slot, lane));
                values[1].0[lane] = R::unit(word_of::<R>(blocks, slot + 1, lane));
            }
        }
        pair.iter().zip(values).for_each(|(&result, values)| registers.of(result).set(frame, values));
    }
}

//! The generator itself, on many blocks at once so that it vectorises.

use super::Key;

pub(super) const BLOCKS: usize = 64;

/// `Batch[slot][index]` is word `slot` of block `index`.
pub(super) struct Batch(pub(super) [[u32; BLOCKS]; 4]);

impl Batch {
    #[inline(always)]
    pub(super) fn new(key: Key, first_block: u64) -> Self {
        let mut lanes = [[0; BLOCKS]; 4];
        for index in 0..BLOCKS {
            let counter = counter(key, first_block + index as u64, 0);
            lanes.iter_mut().zip(counter).for_each(|(lane, word)| lane[index] = word.into());
        }
        rounds(&mut lanes, key.seed);
        let mut words = [[0; BLOCKS]; 4];
        words
            .as_flattened_mut()
            .iter_mut()
            .zip(lanes.as_flattened())
            .for_each(|(word, &lane)| *word = lane as u32);
        Self(words)
    }
}

pub(crate) fn block(key: Key, index: u64, attempt: u32) -> [u32; 4] {
    one_block(counter(key, index, attempt), key.seed)
}

/// The counter of block `index`. It equals cuRAND's when the attempt and the substream are zero.
#[inline(always)]
fn counter(key: Key, index: u64, attempt: u32) -> [u32; 4] {
    [(index >> 16) as u32, (index >> 48) as u32, index as u32 & 0xffff | attempt << 16, key.substream]
}

pub(crate) fn one_block(counter: [u32; 4], key: u64) -> [u32; 4] {
    let mut lanes = counter.map(|word| [word.into()]);
    rounds(&mut lanes, key);
    lanes.map(|[lane]| lane as u32)
}

/// Each word is the low half of its lane, which is the form that vector units multiply.
#[inline(always)]
pub(in crate::backend) fn rounds<const N: usize>([a, b, c, d]: &mut [[u64; N]; 4], key: u64) {
    let (mut low, mut high) = (key & 0xffff_ffff, key >> 32);
    for _ in 0..10 {
        for at in 0..N {
            let (left, right) = ((a[at] & 0xffff_ffff) * 0xd251_1f53, (c[at] & 0xffff_ffff) * 0xcd9e_8d57);
            [a[at], b[at], c[at], d[at]] =
                [right >> 32 ^ b[at] ^ low, right, left >> 32 ^ d[at] ^ high, left];
        }
        (low, high) = (low + 0x9e37_79b9, high + 0xbb67_ae85);
    }
}

#[cfg(test)]
mod tests {
    use super::one_block;

    #[test]
    fn the_known_answers_of_random123() {
        assert_eq!(one_block([0; 4], 0), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(one_block([u32::MAX; 4], u64::MAX), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        assert_eq!(
            one_block([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], 0x299f_31d0_a409_3822),
            [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
        );
    }
}

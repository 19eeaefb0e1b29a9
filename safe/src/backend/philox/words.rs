//! The generator itself, on many blocks at once so that it vectorises.

use super::Key;

pub(super) const BLOCKS: usize = 64;

/// `Batch[slot][index]` is word `slot` of block `index`.
pub(super) struct Batch(pub(super) [[u32; BLOCKS]; 4]);

impl Batch {
    #[inline(always)]
    pub(super) fn new(key: Key, first_block: u64) -> Self {
        let mut words = [[0; BLOCKS]; 4];
        let [a, b, c, d] = &mut words;
        for index in 0..BLOCKS {
            [a[index], b[index], c[index], d[index]] = block(key, first_block + index as u64, 0);
        }
        Self(words)
    }
}

/// The counter is cuRAND's wherever the attempt and the substream are zero.
#[inline(always)]
pub(super) fn block(key: Key, index: u64, attempt: u32) -> [u32; 4] {
    rounds(
        [(index >> 16) as u32, (index >> 48) as u32, index as u32 & 0xffff | attempt << 16, key.substream],
        key.seed,
    )
}

#[inline(always)]
fn rounds([mut a, mut b, mut c, mut d]: [u32; 4], key: u64) -> [u32; 4] {
    let (mut low, mut high) = (key as u32, (key >> 32) as u32);
    for _ in 0..10 {
        let (left, right) = (u64::from(a) * 0xd251_1f53, u64::from(c) * 0xcd9e_8d57);
        [a, b, c, d] =
            [(right >> 32) as u32 ^ b ^ low, right as u32, (left >> 32) as u32 ^ d ^ high, left as u32];
        (low, high) = (low.wrapping_add(0x9e37_79b9), high.wrapping_add(0xbb67_ae85));
    }
    [a, b, c, d]
}

#[cfg(test)]
mod tests {
    use super::rounds;

    #[test]
    fn the_known_answers_of_random123() {
        assert_eq!(rounds([0; 4], 0), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(rounds([u32::MAX; 4], u64::MAX), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        assert_eq!(
            rounds([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], 0x299f_31d0_a409_3822),
            [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
        );
    }
}

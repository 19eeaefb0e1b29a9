// The random draws of generated kernels, as docs/reference/random-sequence.md defines them.
#pragma once
#include "philox.cuh"

// The values of one block of words.
template <class T> struct Drawn {
    T at[16 / sizeof(T)];
};

INLINE Block words_for(u32 key_low, u32 key_high, u32 step, u64 matrix, u32 first_low, u32 first_high,
                       u32 block) {
    u64 problem = matrix + (first_low | u64(first_high) << 32);
    // The first round multiplies the first and the third word, so a loop does not repeat that.
    return philox({u32(problem), u32(problem >> 32), block, step}, key_low, key_high);
}

INLINE Drawn<u32> draw_bits(Block block) {
    return {block.words[0], block.words[1], block.words[2], block.words[3]};
}

template <class R> INLINE Drawn<R> draw_uniform(Block block) {
    Drawn<R> values;
    UNROLL for (int slot = 0; slot < 16 / sizeof(R); slot++) values.at[slot] = unit(block.word<R>(slot));
    return values;
}

template <class R> INLINE Drawn<R> draw_normal(Block block) {
    Drawn<R> values;
    UNROLL for (int slot = 0; slot < 16 / sizeof(R); slot += 2) {
        box_muller(block.word<R>(slot), block.word<R>(slot + 1), values.at[slot], values.at[slot + 1]);
    }
    return values;
}

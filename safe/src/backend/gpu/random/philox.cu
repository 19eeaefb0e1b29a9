// Fills memory with random numbers, in the sequence that docs/reference/random-sequence.md defines.
//
// Philox turns a counter into a "block" of four 32-bit words. A thread takes BLOCKS_PER_THREAD of those,
// which are THREADS apart, and stores the values from each block with one instruction.
//
//   SAMPLER            The distribution.
//   VALUE_BYTES        The size of a stored value.
//   IS_UNIT            Whether these are uniforms in (0, 1], which need no scaling.
//   THREADS            The threads of a CUDA block.
//   BLOCKS_PER_THREAD  The blocks of words for one thread.
//
// `FillArguments` is defined in mod.rs, and `Sampler`, with the meaning of its parameters, in backend/philox.
#include "arguments.cuh"
#include "philox.cuh"

// DOUBLE means that a value takes two 32-bit words.
typedef WordOf<Real> Word;
typedef Format<Real>::Signed Signed;
constexpr int MANTISSA = Format<Real>::MANTISSA;
constexpr int BIAS = Format<Real>::BIAS;

INLINE u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
INLINE u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }

#if VALUE_BYTES == 1
typedef u8 Value;
#elif VALUE_BYTES == 4
typedef u32 Value;
#else
typedef u64 Value;
#endif

constexpr int PER_BLOCK = 16 / sizeof(Word);

struct alignas(PER_BLOCK * sizeof(Value) < 16 ? PER_BLOCK * sizeof(Value) : 16) Values {
    Value at[PER_BLOCK];
};

// The words of one block. The attempt is 0, except where an integer was rejected.
INLINE Block words_of(const FillArguments& draw, u64 block, u32 attempt) {
    Block counter = {u32(block >> 16), u32(block >> 48), u32(block & 0xffff) | attempt << 16, draw.substream};
    return philox(counter, u32(draw.seed), u32(draw.seed >> 32));
}

// x is split into k ln 2 + r, where ln 2 has two parts so that r is exact enough.
INLINE Real exponential(Real x) {
    const Real limit = DOUBLE ? 1000 : 150;
    // Adding this number rounds to an integer, which is then in the low bits of the sum.
    const Real rounder = Word(3) << (MANTISSA - 1);
    x = fmin(fmax(x, -limit), limit);
    Real rounded = fma(x, Real(1.4426950408889634), rounder);
    Real k = rounded - rounder;
    Real r = fma(k, Real(2.1219444005469058e-4), fma(k, Real(-0.693359375), x));
    // 2^k is applied in two halves, since it may be out of range by itself.
    Signed power = to_bits(rounded) - to_bits(rounder);
    Signed half = power >> 1;
    return fma(r, exp_polynomial(r), Real(1)) * from_bits(Word(half + BIAS) << MANTISSA) *
           from_bits(Word(power - half + BIAS) << MANTISSA);
}

// The values that one block of words gives.
INLINE Values values_of(const FillArguments& draw, u64 block) {
    const u64* parameters = draw.parameters;
    Block words = words_of(draw, block, 0);
    Values values;
    Real normals[PER_BLOCK];
    UNROLL for (int slot = 0; slot < PER_BLOCK; slot++) {
        Word word = words.word<Real>(slot);
        Value& value = values.at[slot];
        if constexpr (SAMPLER == Sampler::Bits) {
            value = word;
        } else if constexpr (SAMPLER == Sampler::Uniform && IS_UNIT) {
            value = to_bits(unit(word));
        } else if constexpr (SAMPLER == Sampler::Uniform) {
            Real low = from_bits(Word(parameters[0]));
            Real width = from_bits(Word(parameters[1]));
            Real least = from_bits(Word(parameters[2]));
            Real greatest = from_bits(Word(parameters[3]));
            Real x = fma(unit(word), width, low);
            x = x < least ? least : x;
            value = to_bits(x > greatest ? greatest : x);
        } else if constexpr (SAMPLER == Sampler::Normal || SAMPLER == Sampler::LogNormal) {
            if (slot % 2 == 0) box_muller(word, words.word<Real>(slot | 1), normals[slot], normals[slot | 1]);
            Real mean = from_bits(Word(parameters[slot % 2]));
            Real deviation = from_bits(Word(parameters[2]));
            Real x = fma(normals[slot], deviation, mean);
            value = to_bits(SAMPLER == Sampler::Normal ? x : exponential(x));
        } else if constexpr (SAMPLER == Sampler::Exponential) {
            Real mean = from_bits(Word(parameters[0]));
            value = to_bits((0 - logarithm(unit(word))) * mean);
        } else if constexpr (SAMPLER == Sampler::Integers) {
            // This is Lemire's method. A count of 0 stands for all values of the type.
            Word low = parameters[0];
            Word count = parameters[1];
            Word rejected_below = parameters[2];
            for (u32 attempt = 1; Word(word * count) < rejected_below; attempt++) {
                word = words_of(draw, block, attempt).word<Real>(slot);
            }
            value = low + (count ? high_product(word, count) : word);
        } else if constexpr (SAMPLER == Sampler::Bernoulli) {
            u64 threshold = parameters[0];
            u64 bits_of_one = parameters[1];
            value = word < threshold ? bits_of_one : 0;
        } else if constexpr (SAMPLER == Sampler::Poisson) {
            // The table has, for each result, the largest word that maps to it. A binary search counts the
            // entries below `word`.
            u64 least = parameters[0];
            u32 below = 0;
            for (u32 step = parameters[1] / 2; step > 0; step /= 2) {
                below += draw.table[below + step - 1] < word ? step : 0;
            }
            value = least + below;
        }
    }
    return values;
}

KERNEL void __launch_bounds__(THREADS) fill(FillArguments draw) {
    // Values are numbered from the start of the first block of words, of which `skip` are not stored.
    Value* out = static_cast<Value*>(draw.out);
    u32 skip = draw.skip;
    u64 end = draw.count + skip;
    u64 first = u64(blockIdx.x) * (BLOCKS_PER_THREAD * THREADS);
    Values* whole_blocks = reinterpret_cast<Values*>(out - skip);
    bool is_inside = first * PER_BLOCK >= skip && (first + BLOCKS_PER_THREAD * THREADS) * PER_BLOCK <= end;
    first += threadIdx.x;

    // Away from both ends of an aligned buffer, each block's values are stored at once. A small fill does
    // without this second copy of the sampler, which would take longer to compile than it could ever save.
    if (BLOCKS_PER_THREAD > 1 && is_inside && u64(whole_blocks) % alignof(Values) == 0) {
        UNROLL for (int step = 0; step < BLOCKS_PER_THREAD; step++) {
            whole_blocks[first + step * THREADS] = values_of(draw, draw.first_block + first + step * THREADS);
        }
        return;
    }

    // Elsewhere they are stored one by one.
    NO_UNROLL for (int step = 0; step < BLOCKS_PER_THREAD; step++, first += THREADS) {
        if (first * PER_BLOCK >= end) return;
        Values values = values_of(draw, draw.first_block + first);
        UNROLL for (int slot = 0; slot < PER_BLOCK; slot++) {
            u64 at = first * PER_BLOCK + slot;
            if (at >= skip && at < end) out[at - skip] = values.at[slot];
        }
    }
}

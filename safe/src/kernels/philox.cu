// Philox4x32-10 and the portable distributions; backend/philox is the CPU's twin, bit for bit.
// A thread takes BLOCKS_A_THREAD blocks of four words, THREADS apart, and stores each in one piece.
// IS_UNIT marks the uniforms in (0, 1], which need no scaling. Contraction is off, so each operation
// rounds exactly as it is written.
#include "scalar.cuh"
#include "coefficients.cuh"

enum Law { BITS, UNIFORM, NORMAL, LOG_NORMAL, EXPONENTIAL, INTEGERS, BERNOULLI, POISSON };

// DOUBLE means that a value takes two words.
#if DOUBLE
typedef u64 Word;
typedef long long Signed;
constexpr int MANTISSA = 52, BIAS = 1023;
INLINE Real from_bits(Word bits) { return __longlong_as_double(bits); }
INLINE Word to_bits(Real value) { return __double_as_longlong(value); }
INLINE Real unit(Word word) { return Real((word >> 11) + 1) * 0x1p-53; }
INLINE Word high_product(Word a, Word b) { return __umul64hi(a, b); }
#else
typedef u32 Word;
typedef int Signed;
constexpr int MANTISSA = 23, BIAS = 127;
INLINE Real from_bits(Word bits) { return __uint_as_float(bits); }
INLINE Word to_bits(Real value) { return __float_as_uint(value); }
INLINE Real unit(Word word) { return fma(Real(word), 0x1p-32f, 0x1p-33f); }
INLINE Word high_product(Word a, Word b) { return __umulhi(a, b); }
#endif

#if VALUE_BYTES == 1
typedef u8 Value;
#elif VALUE_BYTES == 4
typedef u32 Value;
#else
typedef u64 Value;
#endif

constexpr int PER_BLOCK = 16 / sizeof(Word);

struct Words {
    Word at[PER_BLOCK];
};

struct alignas(PER_BLOCK * sizeof(Value) < 16 ? PER_BLOCK * sizeof(Value) : 16) Values {
    Value at[PER_BLOCK];
};

// What `parameters` mean depends on the law; see `Law` in backend/philox/mod.rs.
struct Draw {
    u64 seed, substream, parameters[4];
};

// In C++, the compiler adds a needless carry to each.
INLINE uint2 halves_of_product(u32 a, u32 b) {
    uint2 halves;
    asm("{ .reg .u64 product; mul.wide.u32 product, %2, %3; mov.b64 {%0, %1}, product; }" : "=r"(halves.x), "=r"(halves.y) : "r"(a), "r"(b));
    return halves;
}

INLINE Words philox(const Draw& draw, u64 block, u32 attempt) {
    u32 a = block >> 16, b = block >> 48, c = (block & 0xffff) | attempt << 16, d = draw.substream;
    UNROLL for (u32 round = 0; round < 10; round++) {
        uint2 left = halves_of_product(a, 0xd2511f53u), right = halves_of_product(c, 0xcd9e8d57u);
        a = right.y ^ b ^ (u32(draw.seed) + round * 0x9e3779b9u);
        c = left.y ^ d ^ (u32(draw.seed >> 32) + round * 0xbb67ae85u);
        b = right.x;
        d = left.x;
    }
#if DOUBLE
    return {a | u64(b) << 32, c | u64(d) << 32};
#else
    return {a, b, c, d};
#endif
}

INLINE Real logarithm(Real x) {
    Signed exponent = Signed(to_bits(x) - to_bits(Real(0.70710678118654752))) >> MANTISSA;
    Real f = from_bits(to_bits(x) - (Word(exponent) << MANTISSA)) - 1;
    return fma(Real(int(exponent)), Real(0.69314718055994531), fma(f * f, log_polynomial(f), f));
}

INLINE Real exponential(Real x) {
    const Real limit = DOUBLE ? 1000 : 150, rounder = Word(3) << (MANTISSA - 1);
    x = fmin(fmax(x, -limit), limit);
    Real shifted = fma(x, Real(1.4426950408889634), rounder), k = shifted - rounder;
    Real r = fma(k, Real(2.1219444005469058e-4), fma(k, Real(-0.693359375), x));
    Signed power = to_bits(shifted) - to_bits(rounder), half = power >> 1;
    return fma(r, exp_polynomial(r), Real(1)) * from_bits(Word(half + BIAS) << MANTISSA) * from_bits(Word(power - half + BIAS) << MANTISSA);
}

// The correctly rounded root of zero or of a number far from underflow, without sqrt's branch for the others.
INLINE Real square_root(Real x) {
    if (DOUBLE) return sqrt(x);
    float reciprocal;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(fmaxf(x, 0x1p-60f)));
    Real root = x * reciprocal;
    return fma(fma(-root, root, x), Real(0.5) * reciprocal, root);
}

INLINE void box_muller(Word length, Word angle, Real& first, Real& second) {
    Real radius = square_root(-2 * logarithm(unit(length)));
    Real x = from_bits(Word(BIAS) << MANTISSA | angle >> (8 * sizeof(Word) - MANTISSA)) - Real(1.5);
    x += from_bits(Word(BIAS - MANTISSA - 1) << MANTISSA);
    Real square = x * x, sine = x * sin_polynomial(square), cosine = fma(square, cos_polynomial(square), Real(1));
    if (angle & 2) radius = -radius;
    first = radius * (angle & 1 ? sine : cosine);
    second = radius * (angle & 1 ? cosine : sine);
}

INLINE Values values_of(const Draw& draw, u64 block, const u32* table) {
    const u64* p = draw.parameters;
    Words words = philox(draw, block, 0);
    Values values;
    Real normals[PER_BLOCK];
    UNROLL for (int slot = 0; slot < PER_BLOCK; slot++) {
        Word word = words.at[slot];
        Value& value = values.at[slot];
        if constexpr (LAW == BITS) {
            value = word;
        } else if constexpr (LAW == UNIFORM && IS_UNIT) {
            value = to_bits(unit(word));
        } else if constexpr (LAW == UNIFORM) {
            Real x = fma(unit(word), from_bits(p[1]), from_bits(p[0]));
            x = x < from_bits(p[2]) ? from_bits(p[2]) : x;
            value = to_bits(x > from_bits(p[3]) ? from_bits(p[3]) : x);
        } else if constexpr (LAW == NORMAL || LAW == LOG_NORMAL) {
            if (slot % 2 == 0) box_muller(word, words.at[slot | 1], normals[slot], normals[slot | 1]);
            Real x = fma(normals[slot], from_bits(p[2]), from_bits(p[slot % 2]));
            value = to_bits(LAW == NORMAL ? x : exponential(x));
        } else if constexpr (LAW == EXPONENTIAL) {
            value = to_bits((0 - logarithm(unit(word))) * from_bits(p[0]));
        } else if constexpr (LAW == INTEGERS) {
            Word span = p[1];
            for (u32 attempt = 1; Word(word * span) < Word(p[2]); attempt++) word = philox(draw, block, attempt).at[slot];
            value = Word(p[0]) + (span ? high_product(word, span) : word);
        } else if constexpr (LAW == BERNOULLI) {
            value = word < p[0] ? p[1] : 0;
        } else {
            u32 below = 0;
            for (u32 step = p[1] / 2; step > 0; step /= 2) below += table[below + step - 1] < word ? step : 0;
            value = p[0] + below;
        }
    }
    return values;
}

// Writes `count` values, the first of which is number `skip` of block `first_block`.
KERNEL void __launch_bounds__(THREADS) fill(Value* out, u64 count, u64 first_block, u32 skip, Draw draw, const u32* table) {
    u64 first = u64(blockIdx.x) * (BLOCKS_A_THREAD * THREADS), end = count + skip;
    Values* aligned = reinterpret_cast<Values*>(out - skip);
    bool is_inside = first * PER_BLOCK >= skip && (first + BLOCKS_A_THREAD * THREADS) * PER_BLOCK <= end;
    first += threadIdx.x;
    if (is_inside && u64(aligned) % alignof(Values) == 0) {
        UNROLL for (int step = 0; step < BLOCKS_A_THREAD; step++) {
            aligned[first + step * THREADS] = values_of(draw, first_block + first + step * THREADS, table);
        }
        return;
    }
    NO_UNROLL for (int step = 0; step < BLOCKS_A_THREAD; step++, first += THREADS) {
        if (first * PER_BLOCK >= end) return;
        Values values = values_of(draw, first_block + first, table);
        UNROLL for (int slot = 0; slot < PER_BLOCK; slot++) {
            u64 at = first * PER_BLOCK + slot;
            if (at >= skip && at < end) out[at - skip] = values.at[slot];
        }
    }
}

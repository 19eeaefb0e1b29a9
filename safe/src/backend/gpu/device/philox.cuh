// The counter-based generator Philox4x32-10, and the transforms of its words. backend/philox computes the
// same bits on the CPU. Fused multiply-adds are never formed implicitly in a kernel that includes this, so
// each operation rounds exactly as it is written.
//
// coefficients.cuh is generated from the CPU's polynomials.
#pragma once
#include "coefficients.cuh"

// A `Word` has the bits of one real number.
template <class R> struct Format {
    typedef u32 Word;
    typedef int Signed;
    static constexpr int MANTISSA = 23;
    static constexpr int BIAS = 127;
};

template <> struct Format<double> {
    typedef u64 Word;
    typedef long long Signed;
    static constexpr int MANTISSA = 52;
    static constexpr int BIAS = 1023;
};

template <class R> using WordOf = typename Format<R>::Word;

INLINE float from_bits(u32 bits) { return __uint_as_float(bits); }
INLINE double from_bits(u64 bits) { return __longlong_as_double(bits); }
INLINE u32 to_bits(float value) { return __float_as_uint(value); }
INLINE u64 to_bits(double value) { return __double_as_longlong(value); }

// A counter, or the words that Philox makes of it.
struct Block {
    u32 words[4];

    template <class R> INLINE WordOf<R> word(int slot) const {
        if constexpr (IS_DOUBLE<R>) {
            return words[2 * slot] | u64(words[2 * slot + 1]) << 32;
        } else {
            return words[slot];
        }
    }
};

// The low and the high half of a product. Written in C++, it would get a needless carry from the compiler.
INLINE uint2 halves_of_product(u32 a, u32 b) {
    uint2 halves;
    asm("{ .reg .u64 product; mul.wide.u32 product, %2, %3; mov.b64 {%0, %1}, product; }"
        : "=r"(halves.x), "=r"(halves.y)
        : "r"(a), "r"(b));
    return halves;
}

INLINE Block philox(Block counter, u32 key_low, u32 key_high) {
    auto [a, b, c, d] = counter.words;
    UNROLL for (u32 round = 0; round < 10; round++) {
        uint2 left = halves_of_product(a, 0xd2511f53u);
        uint2 right = halves_of_product(c, 0xcd9e8d57u);
        a = right.y ^ b ^ (key_low + round * 0x9e3779b9u);
        c = left.y ^ d ^ (key_high + round * 0xbb67ae85u);
        b = right.x;
        d = left.x;
    }
    return {a, b, c, d};
}

// A uniform in (0, 1].
INLINE float unit(u32 word) { return fma(float(word), 0x1p-32f, 0x1p-33f); }
INLINE double unit(u64 word) { return double((word >> 11) + 1) * 0x1p-53; }

// For a positive normal x, which is split into 2^exponent × (1 + f) with 1 + f between √½ and √2.
template <class R> INLINE R logarithm(R x) {
    typedef typename Format<R>::Signed Signed;
    constexpr int MANTISSA = Format<R>::MANTISSA;
    Signed exponent = Signed(to_bits(x) - to_bits(R(0.70710678118654752))) >> MANTISSA;
    R f = from_bits(to_bits(x) - (WordOf<R>(exponent) << MANTISSA)) - 1;
    return fma(R(int(exponent)), R(0.69314718055994531), fma(f * f, log_polynomial(f), f));
}

// The correctly rounded root of zero or of a number far from underflow, without sqrt's branch for other
// inputs.
INLINE float square_root(float x) {
    float reciprocal;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(fmaxf(x, 0x1p-60f)));
    float root = x * reciprocal;
    return fma(fma(-root, root, x), 0.5f * reciprocal, root);
}

INLINE double square_root(double x) { return sqrt(x); }

// The Box-Muller transform. The angle's top bits give a point within a quarter turn, and its two lowest bits
// choose the quarter.
template <class R> INLINE void box_muller(WordOf<R> length, WordOf<R> angle, R& first, R& second) {
    typedef WordOf<R> Word;
    constexpr int MANTISSA = Format<R>::MANTISSA;
    constexpr int BIAS = Format<R>::BIAS;
    R radius = square_root(-2 * logarithm(unit(length)));
    R x = from_bits(Word(BIAS) << MANTISSA | angle >> (8 * sizeof(Word) - MANTISSA)) - R(1.5);
    // Half a step makes the points symmetric about zero.
    x += from_bits(Word(BIAS - MANTISSA - 1) << MANTISSA);
    R square = x * x;
    R sine = x * sin_polynomial(square);
    R cosine = fma(square, cos_polynomial(square), R(1));
    if (angle & 2) radius = -radius;
    first = radius * (angle & 1 ? sine : cosine);
    second = radius * (angle & 1 ? cosine : sine);
}

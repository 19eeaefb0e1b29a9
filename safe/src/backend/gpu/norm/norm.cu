// The 1-norm and the infinity norm in one pass, and the steps around them that give a condition number. The
// kernels have no compile-time parameters, and their PTX is committed.
//
// The arguments are defined in mod.rs.
#include "arguments.cuh"
#include "division.cuh"
#include "magnitude.cuh"
#include "range.cuh"
#include "read_ahead.cuh"

// The warps of a block, the lines that a lane adds up at once, and the most sums that a warp keeps, as in
// tuning.rs.
constexpr int WARPS = 4;
constexpr int LINES_AT_ONCE = 32 / sizeof(Scalar);
constexpr int MOST_KEPT = 3072 / sizeof(Real);

// Non-negative floats sort like their bit patterns, with NaN above all, and integers compare faster.
#if DOUBLE
typedef u64 Bits;
INLINE Bits to_bits(Real size) { return __double_as_longlong(size); }
INLINE Real from_bits(Bits bits) { return __longlong_as_double(bits); }
#else
typedef u32 Bits;
INLINE Bits to_bits(Real size) { return __float_as_uint(size); }
INLINE Real from_bits(Bits bits) { return __uint_as_float(bits); }
#endif

// The magnitude, unless the square of a complex number overflows or underflows.
INLINE Real unguarded_magnitude(Scalar value) {
    if (!COMPLEX) return magnitude(value);
    Real root = squared_magnitude(value);
#if DOUBLE
    root = sqrt(root);
#else
    // This is within an ulp, like `hypot` at its best, and takes one instruction.
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(root));
#endif
    return root;
}

// Whether no square overflowed on the way to this sum, and any that underflowed was negligible. Such a term
// is below 2^-63 in single precision and 2^-511 in double, and a line has at most 256 terms.
INLINE bool is_sound(Real sum_of_unguarded) {
    constexpr Real LEAST = DOUBLE ? 0x1p-400 : 0x1p-28;
    return !COMPLEX || (sum_of_unguarded >= LEAST && sum_of_unguarded < real_infinity());
}

// The lines that one lane works on in a round. The lanes that share a line take its terms in turn.
struct Round {
    // This lane's first term of each line, the elements to its next one, and the number of its terms.
    const Scalar* firsts[LINES_AT_ONCE];
    u64 step;
    int terms;

    // Gives every lane that shares the lines the sums of the magnitudes. The whole warp calls this.
    INLINE void add_up(Real (&sums)[LINES_AT_ONCE], const Lanes& sharers) const {
        add_up_unguarded(sums);
        add_across(sums, sharers);
        bool are_all_sound = true;
        UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) { are_all_sound &= is_sound(sums[turn]); }
        if (COMPLEX && __builtin_expect(__any_sync(WHOLE_WARP, !are_all_sound), 0))
            add_up_again(sums, sharers);
    }

private:
    // The reads of two terms of every line are in flight together.
    INLINE void add_up_unguarded(Real (&sums)[LINES_AT_ONCE]) const {
        // The root of zero takes a slow path, so a complex line is padded with a one, which is then left out.
        constexpr Real PADDING = COMPLEX ? 1 : 0;
        const Scalar* next[LINES_AT_ONCE];
        UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) { next[turn] = firsts[turn]; }
        NO_UNROLL for (int unread = terms; unread > 0; unread -= 2) {
            Scalar values[2][LINES_AT_ONCE];
            UNROLL for (int term = 0; term < 2; term++) {
                UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) {
                    values[term][turn] = term < unread ? read_ahead(next[turn]) : scalar(PADDING);
                    next[turn] += step;
                }
            }
            UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) {
                Real second = unguarded_magnitude(values[1][turn]);
                sums[turn] += unguarded_magnitude(values[0][turn]) + (COMPLEX && unread == 1 ? 0 : second);
            }
        }
    }

    // Replaces the sums that are not sound. Small terms are scaled up, since their magnitudes may be
    // subnormal.
    INLINE void add_up_again(Real (&sums)[LINES_AT_ONCE], const Lanes& sharers) const {
        // This makes the least subnormal number normal, and leaves the squares of a small line in range.
        constexpr Real SCALE = DOUBLE ? 0x1p600 : 0x1p90;
        Real guarded[LINES_AT_ONCE] = {};
        NO_UNROLL for (int term = 0; term < terms; term++) {
            UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) {
                guarded[turn] += quick_magnitude(firsts[turn][term * step] * (sums[turn] < 1 ? SCALE : 1));
            }
        }
        add_across(guarded, sharers);
        UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) {
            if (!is_sound(sums[turn])) sums[turn] = guarded[turn] * (sums[turn] < 1 ? 1 / SCALE : 1);
        }
    }

    static INLINE void add_across(Real (&sums)[LINES_AT_ONCE], const Lanes& sharers) {
        NO_UNROLL for (int distance = 1; distance < sharers.count; distance *= 2) {
            UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) {
                sums[turn] += sharers.across(sums[turn], distance);
            }
        }
    }
};

INLINE Bits largest_among(const Lanes& lanes, Bits own) {
    NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) {
        own = max(own, lanes.across(own, distance));
    }
    return own;
}

// The largest sum of magnitudes along the short lines of each matrix, which are its rows or its columns.
//
// A warp takes some whole matrices, or one part of the lines of a large one, and a few neighbouring lanes
// share each line. With several matrices, the sums pass through shared memory to lanes that search them.
KERNEL void __launch_bounds__(32 * WARPS, 8 - COMPLEX) largest_line_sum(LineSumArguments arguments) {
    __shared__ Bits kept_by_warps[WARPS][MOST_KEPT];
    Bits* kept = kept_by_warps[threadIdx.x / 32];
    u32 lane = threadIdx.x % 32;

    // Phase 1: find this warp's lines.
    u32 warp = blockIdx.x * WARPS + threadIdx.x / 32;
    u32 part = warp % arguments.parts;
    u64 first_matrix = u64(warp / arguments.parts) * arguments.matrices_in_share;
    if (first_matrix >= arguments.batch) return;
    u64 first_line = u64(part) * arguments.lines_in_part;
    u32 matrices = min(arguments.batch - first_matrix, u64(arguments.matrices_in_share));
    u32 lines = min(arguments.lines - first_line, u64(arguments.lines_in_part));
    u32 all_lines = matrices * lines;
    u64 matrix_size = arguments.lines * arguments.len;
    // The extra step from a matrix's last line to the next one's first. Only small matrices share a warp, so
    // it fits in 32 bits whenever it is used.
    u32 gap = matrix_size - lines * arguments.line_stride;

    Lanes sharers = Lanes::in_step(1 << arguments.sharer_bits);
    Round round;
    const Scalar* start = arguments.a + first_matrix * matrix_size + first_line * arguments.line_stride +
                          sharers.lane * arguments.term_stride;
    round.step = sharers.count * arguments.term_stride;
    round.terms = (arguments.len + sharers.count - 1 - sharers.lane) >> arguments.sharer_bits;

    // Phase 2: add up each line. A line past the end repeats the last.
    u32 lines_abreast = 32 >> arguments.sharer_bits;
    SmallDivisor by_lines(lines);
    Bits largest = 0;
    NO_UNROLL for (u32 done = 0; done < all_lines; done += LINES_AT_ONCE * lines_abreast) {
        u32 first = done + (lane >> arguments.sharer_bits);
        UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) {
            u32 line = min(first + turn * lines_abreast, all_lines - 1);
            round.firsts[turn] = start + (line * arguments.line_stride + by_lines.quotient(line) * gap);
        }
        Real sums[LINES_AT_ONCE] = {};
        round.add_up(sums, sharers);
        UNROLL for (int turn = 0; turn < LINES_AT_ONCE; turn++) {
            u32 line = first + turn * lines_abreast;
            if (matrices > 1 && sharers.lane == 0 && line < all_lines) kept[line] = to_bits(sums[turn]);
            largest = max(largest, to_bits(sums[turn]));
        }
    }

    // Phase 3: store the largest sum of each matrix, or of the part.
    Real* out = arguments.out + first_matrix * arguments.parts + part;
    if (matrices == 1) {
        largest = largest_among(Lanes::in_step(32), largest);
        if (lane == 0) *out = from_bits(largest);
        return;
    }
    // Each lane reads sums that others have formed.
    __syncwarp();
    Lanes searchers = Lanes::in_step(1 << arguments.searcher_bits);
    NO_UNROLL for (u32 done = 0; done < matrices; done += 32 >> arguments.searcher_bits) {
        u32 matrix = done + (lane >> arguments.searcher_bits);
        const Bits* sums = kept + min(matrix, matrices - 1) * lines;
        largest = 0;
        NO_UNROLL for (u32 line = searchers.lane; line < lines; line += 2 * searchers.count) {
            largest = max(largest, max(sums[line], sums[min(line + searchers.count, lines - 1)]));
        }
        largest = largest_among(searchers, largest);
        if (searchers.lane == 0 && matrix < matrices) out[matrix] = from_bits(largest);
    }
}

// Scales each matrix whose largest magnitude is far from 1 by a power of two that brings it near. A thread
// takes one element.
KERNEL void normalise(NormaliseArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.count) return;
    Real largest = arguments.largest[at / arguments.matrix_size];
    // A complex entry's magnitude may overflow. NaN belongs to a failed matrix, which needs no scaling.
    int exponent = largest == real_infinity() ? MAX_EXPONENT : exponent_of(scalar(largest));
    if (exponent != NO_EXPONENT && abs(exponent) > SAFE_EXPONENT / 4)
        arguments.a[at] = shifted(arguments.a[at], -exponent);
}

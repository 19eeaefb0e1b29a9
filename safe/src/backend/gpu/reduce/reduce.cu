// One pass of a reduction tree. The input is (outer, len, stride) and the output (outer, parts, stride). A
// "run" is the `len` elements with the same outer and inner index, which are `stride` apart.
//
// A block has some teams of `across` × `along` threads. A team takes one part of each of `across`
// neighbouring runs, and its `along` threads take the elements of a run in turn, so that a warp's reads are
// contiguous. The first pass reads elements, the last one writes results, and accumulators pass between them.
//
// There are no compile-time parameters, and the PTX is committed. `ReductionPass` is defined in mod.rs.
#include "arguments.cuh"

// Sums in double precision, which no single-precision input can overflow or underflow. Double-precision
// terms go to one of three bins by their size, as in Blue's algorithm for the 2-norm.
struct Bins {
    static constexpr int MEDIUM = 0;
    static constexpr int SMALL = 1;
    static constexpr int BIG = 2;
    static constexpr int COUNT = DOUBLE ? 3 : 1;
    // Small terms are multiplied by this, and big ones divided by it.
    static constexpr double SCALE = 0x1p600;
    double sums[COUNT] = {};

    static INLINE int bin_of(double size) {
        if (!DOUBLE) return MEDIUM;
        return size > 0x1p450 ? BIG : size < 0x1p-450 ? SMALL : MEDIUM;
    }

    static INLINE double scale_of(int bin) { return bin == SMALL ? SCALE : bin == BIG ? 1 / SCALE : 1; }
    static INLINE double unscale_of(int bin) { return bin == SMALL ? 1 / SCALE : bin == BIG ? SCALE : 1; }

    INLINE void add(int bin, double scaled_term) {
        UNROLL for (int each = 0; each < COUNT; each++) {
            if (each == bin) sums[each] += scaled_term;
        }
    }

    INLINE void add(double term) {
        int bin = bin_of(fabs(term));
        add(bin, term * scale_of(bin));
    }

    INLINE void merge(const Bins& other) {
        UNROLL for (int bin = 0; bin < COUNT; bin++) sums[bin] += other.sums[bin];
    }

    INLINE double total_over(double divisor) const {
        // Fused, because the big bin alone may be out of range although the total is not.
        double total = 0;
        UNROLL for (int bin = 0; bin < COUNT; bin++) {
            // Most bins are empty and most divisors are 1, and a division takes many instructions.
            double quotient = sums[bin];
            if (divisor != 1 && quotient != 0) quotient /= divisor;
            total = fma(quotient, unscale_of(bin), total);
        }
        return total;
    }
};

struct Sum {
    typedef Scalar Result;
    Bins components[COMPLEX ? 2 : 1];

    INLINE void add(Scalar value) {
        components[0].add(real_part(value));
        if (COMPLEX) components[COMPLEX].add(imaginary_part(value));
    }

    INLINE void add(const Sum& other) {
        UNROLL for (int at = 0; at <= COMPLEX; at++) components[at].merge(other.components[at]);
    }

    INLINE Result result(double divisor) const {
        return scalar(components[0].total_over(divisor), components[COMPLEX].total_over(divisor));
    }
};

INLINE Real squared_magnitude(Scalar value) {
    return real_part(value) * real_part(value) + imaginary_part(value) * imaginary_part(value);
}

// Whether a squared magnitude has neither overflowed nor lost digits to underflow. Its root is then as good
// as `hypot`, and much faster.
INLINE bool is_square_in_range(Scalar value, Real square) {
    constexpr Real LEAST = DOUBLE ? 0x1p-900 : 0x1p-100;
    return (square >= LEAST && square < real_infinity()) || equals(value, 0);
}

// The sum of the magnitudes, or with SQUARES the root of the sum of their squares.
template <bool SQUARES> struct Norm {
    typedef Real Result;
    Bins bins;

    INLINE void add(Scalar value) {
        if (COMPLEX && !DOUBLE && !SQUARES) {
            Real square = squared_magnitude(value);
            if (is_square_in_range(value, square)) return bins.add(Bins::MEDIUM, sqrt(square));
        }
        int bin = Bins::bin_of(rank(value));
        double re = real_part(value) * Bins::scale_of(bin);
        double im = imaginary_part(value) * Bins::scale_of(bin);
        double square = COMPLEX ? re * re + im * im : re * re;
        bins.add(bin, SQUARES ? square : COMPLEX ? sqrt(square) : fabs(re));
    }

    INLINE void add(const Norm& other) { bins.merge(other.bins); }

    INLINE Result result(double) const {
        if (!SQUARES) return bins.total_over(1);
        double root = sqrt(bins.sums[Bins::MEDIUM]);
        UNROLL for (int bin = 1; bin < Bins::COUNT; bin++) {
            if (bins.sums[bin] != 0) root = hypot(root, sqrt(bins.sums[bin]) * Bins::unscale_of(bin));
        }
        return root;
    }
};

// The largest magnitude, or NaN if there is one.
struct Largest {
    typedef Real Result;
    Real size = 0;
#if COMPLEX
    // Complex numbers of ordinary size are compared by their squares, so that only one needs a root.
    Real square = 0;
#endif

    INLINE void raise_to(Real other) {
        if (other > size || other != other) size = other;
    }

    INLINE void add(Scalar value) {
#if COMPLEX
        Real other = squared_magnitude(value);
        if (__builtin_expect(is_square_in_range(value, other), 1)) {
            square = other > square ? other : square;
            return;
        }
#endif
        raise_to(magnitude(value));
    }

    INLINE void add(const Largest& other) {
        raise_to(other.size);
#if COMPLEX
        square = other.square > square ? other.square : square;
#endif
    }

    INLINE Result result(double) {
#if COMPLEX
        raise_to(sqrt(square));
#endif
        return size;
    }
};

constexpr int THREADS = 256;

// Where a run's first element lies, if each run has `len` elements.
INLINE u64 start_of(u64 run, u64 len, u64 stride) {
    return stride == 1 ? run * len : run + run / stride * (len - 1) * stride;
}

// Folds `count` inputs that lie `step` apart. Each round has all its reads in flight together, and gets an
// accumulator of its own, which keeps the chains of roundings short.
template <class Accumulator, class Input>
INLINE Accumulator fold_inputs(const Input* input, int count, u64 step) {
    constexpr int ROUND = sizeof(Input) <= 4 ? 16 : sizeof(Input) <= 8 ? 8 : sizeof(Input) <= 16 ? 4 : 2;
    Accumulator total;
    NO_UNROLL for (; count > 0; count -= ROUND) {
        Input values[ROUND];
        UNROLL for (int turn = 0; turn < ROUND; turn++) {
            // Zeros change no accumulator.
            values[turn] = turn < count ? *input : Input{};
            input += step;
        }
        Accumulator round;
        UNROLL for (int turn = 0; turn < ROUND; turn++) { round.add(values[turn]); }
        total.add(round);
    }
    return total;
}

template <class Accumulator> INLINE void fold_parts(const ReductionPass& pass) {
    __shared__ alignas(8) char storage[THREADS * sizeof(Accumulator)];
    Accumulator* accumulators = reinterpret_cast<Accumulator*>(storage);

    // Phase 1: find this thread's run, and its place along that run's part.
    u32 line = threadIdx.x / pass.across;
    u32 place = line % pass.along;
    u32 team = line / pass.along;
    u32 part = blockIdx.x / pass.blocks_per_part;
    u64 first_team = u64(blockIdx.x % pass.blocks_per_part) * pass.teams;
    u64 run = (first_team + team) * pass.across + threadIdx.x % pass.across;
    bool has_run = team < pass.teams && run < pass.runs;

    // Phase 2: fold its own inputs.
    u64 first = u64(part) * pass.part_len;
    u32 part_len = min(pass.len - first, u64(pass.part_len));
    int count = has_run ? (part_len + pass.along - 1 - place) / pass.along : 0;
    u64 start = start_of(run, pass.len, pass.stride) + (first + place) * pass.stride;
    u64 step = pass.along * pass.stride;
    Accumulator total =
        pass.is_first
            ? fold_inputs<Accumulator>(static_cast<const Scalar*>(pass.input) + start, count, step)
            : fold_inputs<Accumulator>(static_cast<const Accumulator*>(pass.input) + start, count, step);

    // Phase 3: halve the threads along each run until one is left.
    NO_UNROLL for (u32 live = pass.along; live > 1;) {
        u32 kept = (live + 1) / 2;
        if (place >= kept && place < live) accumulators[threadIdx.x] = total;
        // Each thread writes its accumulator once and then drops out, so one barrier for each level is
        // enough.
        __syncthreads();
        if (has_run && place + kept < live) total.add(accumulators[threadIdx.x + kept * pass.across]);
        live = kept;
    }

    // Phase 4: store the result, or the accumulator for the next pass.
    if (!has_run || place != 0) return;
    if (pass.parts == 1) {
        static_cast<typename Accumulator::Result*>(pass.out)[run] = total.result(pass.divisor);
    } else {
        static_cast<Accumulator*>(pass.out)[start_of(run, pass.parts, pass.stride) + part * pass.stride] =
            total;
    }
}

// One run this short would give a thread too few reads to have in flight, so each thread takes several.
template <class Accumulator> INLINE void fold_short_runs(const ReductionPass& pass) {
    constexpr int LONGEST = 4;
    constexpr int RUNS = sizeof(Scalar) == 4 ? 4 : sizeof(Scalar) == 8 ? 2 : 1;
    u64 first = u64(blockIdx.x) * RUNS * THREADS + threadIdx.x;
    Scalar values[RUNS][LONGEST];
    UNROLL for (int turn = 0; turn < RUNS; turn++) {
        u64 run = min(first + turn * THREADS, pass.runs - 1);
        const Scalar* input = static_cast<const Scalar*>(pass.input) + start_of(run, pass.len, pass.stride);
        UNROLL for (int at = 0; at < LONGEST; at++) {
            values[turn][at] = at < pass.len ? input[at * pass.stride] : scalar(0);
        }
    }
    UNROLL for (int turn = 0; turn < RUNS; turn++) {
        Accumulator total;
        UNROLL for (int at = 0; at < LONGEST; at++) {
            if (at < pass.len) total.add(values[turn][at]);
        }
        u64 run = first + turn * THREADS;
        if (run < pass.runs)
            static_cast<typename Accumulator::Result*>(pass.out)[run] = total.result(pass.divisor);
    }
}

template <class Accumulator> INLINE void reduce(const ReductionPass& pass) {
    if (pass.has_short_runs) {
        fold_short_runs<Accumulator>(pass);
    } else {
        fold_parts<Accumulator>(pass);
    }
}

// Each has a kernel of its own, so that it takes only the registers that it needs.
KERNEL void __launch_bounds__(THREADS) sum(ReductionPass pass) { reduce<Sum>(pass); }
KERNEL void __launch_bounds__(THREADS) sum_of_magnitudes(ReductionPass pass) { reduce<Norm<false>>(pass); }
KERNEL void __launch_bounds__(THREADS) euclidean_norm(ReductionPass pass) { reduce<Norm<true>>(pass); }
KERNEL void __launch_bounds__(THREADS) largest_magnitude(ReductionPass pass) { reduce<Largest>(pass); }

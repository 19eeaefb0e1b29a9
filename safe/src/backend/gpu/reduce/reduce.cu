// One pass of a reduction tree. The input is (outer, len, stride) and the output (outer, partials, stride).
// A thread folds every `partials`-th element of a run, which keeps neighbouring threads' reads together.
// The first pass reads elements, the last one writes results, and accumulators pass between them.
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
        UNROLL for (int bin = 0; bin < COUNT; bin++) total = fma(sums[bin] / divisor, unscale_of(bin), total);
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

    INLINE void merge(const Sum& other) {
        UNROLL for (int at = 0; at <= COMPLEX; at++) components[at].merge(other.components[at]);
    }

    INLINE Result result(double divisor) const {
        return scalar(components[0].total_over(divisor), components[COMPLEX].total_over(divisor));
    }
};

// The sum of the magnitudes, or with SQUARES the root of the sum of their squares.
template <bool SQUARES> struct Norm {
    typedef Real Result;
    Bins bins;

    INLINE void add(Scalar value) {
        int bin = Bins::bin_of(rank(value));
        double re = real_part(value) * Bins::scale_of(bin);
        double im = imaginary_part(value) * Bins::scale_of(bin);
        double square = COMPLEX ? re * re + im * im : re * re;
        bins.add(bin, SQUARES ? square : COMPLEX ? sqrt(square) : fabs(re));
    }

    INLINE void merge(const Norm& other) { bins.merge(other.bins); }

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

    INLINE void add(Scalar value) { merge({magnitude(value)}); }

    INLINE void merge(const Largest& other) {
        if (other.size > size || other.size != other.size) size = other.size;
    }

    INLINE Result result(double) const { return size; }
};

template <class Accumulator> INLINE void fold_run(const ReductionPass& pass) {
    u64 at = thread_index();
    u64 outer = at / pass.stride / pass.partials;
    u64 first = at / pass.stride % pass.partials;
    u64 start = outer * pass.len * pass.stride + at % pass.stride;
    Accumulator accumulator;
    if (pass.is_first) {
        const Scalar* run = static_cast<const Scalar*>(pass.input) + start;
        UNROLL_BY(4)
        for (u64 step = first; step < pass.len; step += pass.partials)
            accumulator.add(run[step * pass.stride]);
    } else {
        const Accumulator* run = static_cast<const Accumulator*>(pass.input) + start;
        UNROLL_BY(4)
        for (u64 step = first; step < pass.len; step += pass.partials)
            accumulator.merge(run[step * pass.stride]);
    }
    if (pass.partials == 1) {
        static_cast<typename Accumulator::Result*>(pass.out)[at] = accumulator.result(pass.divisor);
    } else {
        static_cast<Accumulator*>(pass.out)[at] = accumulator;
    }
}

KERNEL void reduce(ReductionPass pass) {
    if (thread_index() >= pass.count) return;
    if (pass.fold == Fold::Sum) fold_run<Sum>(pass);
    if (pass.fold == Fold::SumOfMagnitudes) fold_run<Norm<false>>(pass);
    if (pass.fold == Fold::Euclidean) fold_run<Norm<true>>(pass);
    if (pass.fold == Fold::LargestMagnitude) fold_run<Largest>(pass);
}

// The running totals of sums and norms, which neither overflow nor underflow on the way.
#pragma once
#include "magnitude.cuh"

// Sums in double precision, which no single-precision input can overflow or underflow. Double-precision
// terms go to one of three bins by their size, as in Blue's algorithm for the 2-norm.
template <class T> struct Bins {
    static constexpr int MEDIUM = 0;
    static constexpr int SMALL = 1;
    static constexpr int BIG = 2;
    static constexpr int COUNT = IS_DOUBLE<T> ? 3 : 1;
    // Small terms are multiplied by this, and big ones divided by it.
    static constexpr double SCALE = 0x1p600;
    double sums[COUNT] = {};

    static INLINE int bin_of(double size) {
        if (!IS_DOUBLE<T>) return MEDIUM;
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

template <class T> struct Sum {
    typedef T Result;
    Bins<T> components[IS_COMPLEX<T> ? 2 : 1];

    INLINE void add(T value) {
        components[0].add(real_part(value));
        if (IS_COMPLEX<T>) components[IS_COMPLEX<T>].add(imaginary_part(value));
    }

    // Sums the values directly and bins only the total. Adds nothing and returns false if it is not finite.
    template <int COUNT> INLINE bool add_at_once(const T (&values)[COUNT]) {
        T total = values[0];
        UNROLL for (int at = 1; at < COUNT; at++) total = total + values[at];
        if (is_finite(total)) add(total);
        return is_finite(total);
    }

    INLINE void add(const Sum& other) {
        UNROLL for (int at = 0; at <= IS_COMPLEX<T>; at++) components[at].merge(other.components[at]);
    }

    INLINE Result result(double divisor) const {
        return from_parts<T>(components[0].total_over(divisor),
                             components[IS_COMPLEX<T>].total_over(divisor));
    }
};

// The sum of the magnitudes, or with SQUARES the root of the sum of their squares.
template <class T, bool SQUARES> struct Norm {
    typedef RealOf<T> Result;
    Bins<T> bins;

    INLINE void add(T value) {
        if (IS_COMPLEX<T> && !IS_DOUBLE<T> && !SQUARES) {
            RealOf<T> square = squared_magnitude(value);
            if (is_square_in_range(value, square)) return bins.add(Bins<T>::MEDIUM, sqrt(square));
        }
        int bin = Bins<T>::bin_of(abs1(value));
        double re = real_part(value) * Bins<T>::scale_of(bin);
        double im = imaginary_part(value) * Bins<T>::scale_of(bin);
        double square = IS_COMPLEX<T> ? re * re + im * im : re * re;
        bins.add(bin, SQUARES ? square : IS_COMPLEX<T> ? sqrt(square) : fabs(re));
    }

    // Sums the terms without scaling, and adds the total only if it belongs in the medium bin. Any term that
    // underflowed is then negligible. Returns whether it was added.
    template <int COUNT> INLINE bool add_at_once(const T (&values)[COUNT]) {
        double total = 0;
        UNROLL for (int at = 0; at < COUNT; at++) {
            double square = squared_magnitude(values[at]);
            total += SQUARES ? square : IS_COMPLEX<T> ? sqrt(square) : magnitude(values[at]);
        }
        bool is_medium = SQUARES ? total > 0x1p-900 && total < 0x1p900 : total > 0x1p-450 && total < 0x1p450;
        if (is_medium) bins.add(Bins<T>::MEDIUM, total);
        return is_medium;
    }

    INLINE void add(const Norm& other) { bins.merge(other.bins); }

    INLINE Result result(double) const {
        if (!SQUARES) return bins.total_over(1);
        double root = sqrt(bins.sums[Bins<T>::MEDIUM]);
        UNROLL for (int bin = 1; bin < Bins<T>::COUNT; bin++) {
            if (bins.sums[bin] != 0) root = hypot(root, sqrt(bins.sums[bin]) * Bins<T>::unscale_of(bin));
        }
        return root;
    }
};

// The largest magnitude, or NaN if any value is NaN.
template <class T> struct Largest {
    typedef RealOf<T> Result;
    Result size = 0;

    INLINE void add(T value) { size = larger(size, magnitude(value)); }
    // A maximum has no bins, so this shortcut would save nothing.
    template <int COUNT> INLINE bool add_at_once(const T (&)[COUNT]) { return false; }
    INLINE void add(const Largest& other) { size = larger(size, other.size); }
    INLINE Result result(double) const { return size; }
};

// Complex numbers of ordinary size are compared by their squares, so that only one needs a root.
template <class R> struct Largest<Complex<R>> {
    typedef R Result;
    R size = 0;
    R square = 0;

    INLINE void add(Complex<R> value) {
        R other = squared_magnitude(value);
        if (__builtin_expect(is_square_in_range(value, other), 1)) {
            square = other > square ? other : square;
            return;
        }
        size = larger(size, magnitude(value));
    }

    template <int COUNT> INLINE bool add_at_once(const Complex<R> (&)[COUNT]) { return false; }

    INLINE void add(const Largest& other) {
        size = larger(size, other.size);
        square = other.square > square ? other.square : square;
    }

    INLINE Result result(double) const { return larger(size, sqrt(square)); }
};

// Adds one round of inputs. They get an accumulator of their own, which keeps the chains of roundings short.
template <class Accumulator, class Input, int COUNT>
INLINE void add_each(Accumulator& total, const Input (&values)[COUNT]) {
    Accumulator round;
    UNROLL for (int at = 0; at < COUNT; at++) { round.add(values[at]); }
    total.add(round);
}

template <class Accumulator, int COUNT>
INLINE void add_round(Accumulator& total, const Accumulator (&values)[COUNT]) {
    add_each(total, values);
}

template <class Accumulator, int COUNT>
INLINE void add_round(Accumulator& total, const Scalar (&values)[COUNT]) {
    if (!DOUBLE || !total.add_at_once(values)) add_each(total, values);
}

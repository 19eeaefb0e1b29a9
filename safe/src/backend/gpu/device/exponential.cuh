// The matrix exponential by scaling and squaring. The CPU has the same in exponential.rs, which describes the
// method.
#pragma once
#include "small.cuh"
#include "spectral.cuh"

// Taylor's polynomial is a polynomial in X³ with this many coefficients.
constexpr int BLOCKS = TAYLOR_DEGREE / 3;

// 1 / k!.
__constant__ const double TAYLOR[19] = {
    1.0,
    1.0,
    1.0 / 2,
    1.0 / 6,
    1.0 / 24,
    1.0 / 120,
    1.0 / 720,
    1.0 / 5040,
    1.0 / 40320,
    1.0 / 362880,
    1.0 / 3628800,
    1.0 / 39916800,
    1.0 / 479001600,
    1.0 / 6227020800,
    1.0 / 87178291200,
    1.0 / 1307674368000,
    1.0 / 20922789888000,
    1.0 / 355687428096000,
    1.0 / 6402373705728000,
};

// The halvings that keep the squares of the entries of X³ in range.
INLINE int first_halvings(Real largest) {
    constexpr int MOST_EXPONENT = DOUBLE ? 100 : 12;
    return largest > 0 && is_finite(largest) ? max(ilogb(largest) - MOST_EXPONENT, 0) : 0;
}

// The further halvings for the Frobenius norms of X, X² and X³.
INLINE int further_halvings(const Real (&norms)[3]) {
    // The binary logarithm of the largest norm at which the remainder of the series is a rounding.
    constexpr float MOST_LOG = DOUBLE ? 0.12f : 0.54f;
    float logs[3];
    UNROLL for (int k = 0; k < 3; k++) {
        // Single precision is enough, but for its range.
        int exponent;
        logs[k] = __log2f(float(frexp(norms[k], &exponent))) + exponent;
    }
    float by_cubes =
        fmaxf(logs[2] / 3, (TAYLOR_DEGREE * logs[2] / 3 + logs[1] - logs[0]) / (TAYLOR_DEGREE + 1));
    float excess = fminf(logs[1] / 2, by_cubes) - MOST_LOG;
    return excess > 0 && is_finite(excess) ? int(ceilf(excess)) : 0;
}

// One step of Horner's rule for the polynomial less its constant 1: a block of three terms, plus what the
// later blocks have given times X³. `power` is the further halving of X, which the operands do not have.
struct HornerStep {
    Real weights[4];

    // At the first step, `later` is X³ itself.
    INLINE HornerStep(int block, int halvings) {
        Real power = PowerOfTwo(-halvings).applied(Real(1));
        weights[0] = block == 0 ? 0 : TAYLOR[3 * block];
        weights[1] = Real(TAYLOR[3 * block + 1]) * power;
        weights[2] = Real(TAYLOR[3 * block + 2]) * power * power;
        weights[3] = Real(block == BLOCKS - 1 ? TAYLOR[TAYLOR_DEGREE] : 1) * power * power * power;
    }

    INLINE Scalar entry(bool is_diagonal, Scalar x, Scalar square, Scalar later) const {
        return later * weights[3] + square * weights[2] + x * weights[1] +
               scalar(is_diagonal ? weights[0] : 0);
    }
};

// Whether a diagonal entry 1 + e is still better held as e.
INLINE bool is_near_one(Scalar e) { return abs1(e) <= Real(0.5); }

// Estimates how far the squarings have amplified a rounding, from the diagonals of exp(t X) and of X².
struct Amplification {
    // How far a rounding of the rates moves the lasting modes, and the size of those modes.
    Real moved = 0;
    Real total = 0;
    Real largest = 1;

    // Takes the sizes of one entry of each diagonal, for t = 2^`log_time`.
    INLINE void add(Real share, Real squared_rate, int log_time) {
        if (squared_rate == 0) return;
        moved += PowerOfTwo(log_time).applied(ULP * sqrt(squared_rate)) * share;
        total += share;
        largest = fmax(largest, share);
    }

    template <class Team> INLINE void combine(Team& team) {
        Real sums[3] = {moved, total};
        // The sum goes first. In the other order, its terms would overwrite what is still being read.
        team.sum(sums);
        moved = sums[0];
        total = sums[1];
        largest = team.largest(largest);
    }

    INLINE bool is_too_great() const { return moved > MOST_AMPLIFIED_ROUNDING * fmin(largest, total); }
};

// Whether an entry of this size underflows in so many halvings.
INLINE bool underflows(Real size, int halvings) {
    return size > 0 && size < PowerOfTwo(MIN_EXPONENT + halvings).applied(Real(1));
}

// Whether such an entry could matter beside the largest of exp(t X).
INLINE bool may_show_underflow(Real largest, int halvings) {
    return is_finite(largest) && PowerOfTwo(halvings - MOST_UNDERFLOW_GAIN).applied(largest) > 1;
}

// Calls `visit` with the row and the column of each entry of a tile.
template <int N, class Visit> INLINE void for_each_entry(Visit visit) {
    UNROLL for (int at = 0; at < N * N; at++) visit(at % N, at / N);
}

template <class Team, int N> INLINE Real largest_entry(Team& team, const Small<Scalar, N, N>& tile) {
    Real largest = 0;
    for_each_entry<N>([&](int row, int col) { largest = fmax(largest, size_of(tile(row, col))); });
    return team.largest(largest);
}

// Each thread of a `Team` has a tile of N×N entries, and replaces that of A by that of its exponential. The
// team has:
//
//   is_diagonal(row, col)      whether this entry of the tile is on the matrix's diagonal
//   largest(size), sum(terms)  over its threads
//   keep_as_left(tile)         sets the left operand of the next products
//   times(right)               its tile of such a product
//   share(ones, rows, cols)    what the threads on the diagonal have for its rows and columns
//   any(holds)                 over all threads that keep in step with it
//
// Each thread gets the matrix's code.
template <class Team, int N> INLINE Code exponentiate(Team& team, Small<Scalar, N, N>& x) {
    typedef Small<Scalar, N, N> Tile;

    // Phase 1: choose the scaling from the first powers.
    int first = first_halvings(largest_entry(team, x));
    Real least = real_infinity();
    for_each_entry<N>([&](int row, int col) {
        if (!equals(x(row, col), 0)) least = fmin(least, abs1(x(row, col)));
    });
    for_each_entry<N>([&](int row, int col) { x(row, col) = PowerOfTwo(-first).applied(x(row, col)); });
    team.keep_as_left(x);
    Tile square = team.times(x), e = team.times(square);
    Real norms[3] = {};
    for_each_entry<N>([&](int row, int col) {
        norms[0] = plus_square(norms[0], x(row, col));
        norms[1] = plus_square(norms[1], square(row, col));
        norms[2] = plus_square(norms[2], e(row, col));
    });
    team.sum(norms);
    UNROLL for (int k = 0; k < 3; k++) norms[k] = sqrt(norms[k]);
    int halvings = further_halvings(norms);
    int squarings = first + halvings;
    bool has_own_underflow = underflows(least, squarings);

    // Phase 2: sum the series.
    team.keep_as_left(e);
    NO_UNROLL for (int block = BLOCKS - 1;; block--) {
        HornerStep step(block, halvings);
        for_each_entry<N>([&](int row, int col) {
            e(row, col) = step.entry(team.is_diagonal(row, col), x(row, col), square(row, col), e(row, col));
        });
        if (block == 0) break;
        e = team.times(e);
    }

    // Phase 3: square D + E, where D has the ones that the diagonal has not taken in yet.
    Real ones[N];
    UNROLL for (int k = 0; k < N; k++) ones[k] = 1;
    bool is_refused = false;
    NO_UNROLL for (int done = 0;; done++) {
        UNROLL for (int k = 0; k < N; k++) {
            if (!team.is_diagonal(k, k) || (is_near_one(e(k, k)) && done < squarings)) continue;
            e(k, k) = e(k, k) + scalar(ones[k]);
            ones[k] = 0;
        }
        if (done >= FIRST_JUDGED_SQUARING) {
            Amplification amplification;
            UNROLL for (int k = 0; k < N; k++) {
                if (team.is_diagonal(k, k))
                    amplification.add(abs1(e(k, k) + scalar(ones[k])), abs1(square(k, k)), done - halvings);
            }
            amplification.combine(team);
            bool has_underflow = team.largest(has_own_underflow) > 0;
            bool may_show = may_show_underflow(largest_entry(team, e), squarings);
            if (done <= squarings) is_refused |= amplification.is_too_great() || (has_underflow && may_show);
        }
        if (!team.any(done < squarings)) break;
        Real of_rows[N], of_cols[N];
        team.share(ones, of_rows, of_cols);
        team.keep_as_left(e);
        Tile product = team.times(e);
        for_each_entry<N>([&](int row, int col) {
            if (done < squarings)
                e(row, col) = product(row, col) + e(row, col) * (of_rows[row] + of_cols[col]);
        });
    }
    x = e;
    bool is_in_range = team.largest(!are_all_finite(e)) == 0;
    return is_refused ? Code::IllConditioned : is_in_range ? Code::Ok : Code::NotFinite;
}

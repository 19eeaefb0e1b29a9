// Balances a general matrix for its eigenvalues, as LAPACK's gebal does. The CPU has the same in
// eig/balance.rs.
#pragma once
#include "spectral.cuh"

// The matrix T = Z⁻¹ A Z of one eigenproblem, on which some lanes work. Each transformation changes both.
struct Similarity {
    Lanes lanes;
    int n;
    int pitch;
    Scalar* t_entries;
    Scalar* z_entries;

    INLINE Scalar& t(int row, int col) const { return t_entries[col * pitch + row]; }
    INLINE Scalar& z(int row, int col) const { return z_entries[col * pitch + row]; }

    // The lanes take the numbers from `first` to before `end` in turn.
    template <class Visit> INLINE void share(int first, int end, Visit visit) const {
        NO_UNROLL for (int at = first + lanes.lane; at < end; at += lanes.count) visit(at);
    }

    // The largest part of an entry of T, or NaN if there is any.
    INLINE Real largest() const {
        Real largest = 0;
        share(0, n, [&](int row) {
            NO_UNROLL for (int col = 0; col < n; col++) largest = larger(largest, size_of(t(row, col)));
        });
        return largest_across(lanes, largest);
    }

    INLINE void scale(PowerOfTwo power) const {
        share(0, n, [&](int row) {
            NO_UNROLL for (int col = 0; col < n; col++) t(row, col) = power.applied(t(row, col));
        });
        lanes.sync();
    }
};

class Balancing {
    // Within these powers of two, the eigenvectors of a balanced matrix stay in range.
    static constexpr int MOST_SHIFT = DOUBLE ? 400 : 40;
    static constexpr int MOST_SWEEPS = 100;

    const Similarity& matrix;
    // The rows and columns before `first` and from `end` on are triangular already.
    int first = 0;
    int end = matrix.n;

    INLINE void swap(int one, int other) const {
        auto exchange = [](Scalar& x, Scalar& y) {
            Scalar old = x;
            x = y;
            y = old;
        };
        matrix.lanes.sync();
        matrix.share(0, matrix.n, [&](int row) {
            exchange(matrix.t(row, one), matrix.t(row, other));
            exchange(matrix.z(row, one), matrix.z(row, other));
        });
        matrix.lanes.sync();
        matrix.share(0, matrix.n, [&](int col) { exchange(matrix.t(one, col), matrix.t(other, col)); });
        matrix.lanes.sync();
    }

public:
    INLINE explicit Balancing(const Similarity& matrix) : matrix(matrix) {}

    // Moves each row that has only its diagonal entry to the end, and each such column to the front. Their
    // eigenvalues are then exact.
    INLINE void isolate() {
        NO_UNROLL for (int k = end - 1, looked_at = 0; looked_at < end - first; k--, looked_at++) {
            if (k < first || k >= end) k = end - 1;
            bool has_row = false, has_column = false;
            matrix.share(first, end, [&](int at) {
                has_row |= at != k && !equals(matrix.t(k, at), 0);
                has_column |= at != k && !equals(matrix.t(at, k), 0);
            });
            has_row = matrix.lanes.any(has_row);
            if (has_row && matrix.lanes.any(has_column)) continue;
            swap(k, has_row ? first++ : --end);
            looked_at = -1;
        }
    }

    // Makes each row about as large as its column. Both count the diagonal entry, so that a matrix which is
    // nearly triangular is left alone (James, Langou and Lowery, 2014). Returns the range of the exponents of
    // the scales.
    INLINE int equalise(int* shifts) const {
        const Lanes& lanes = matrix.lanes;
        matrix.share(0, matrix.n, [&](int k) { shifts[k] = 0; });
        int least = 0, greatest = 0;
        bool has_changed = true;
        NO_UNROLL for (int sweep = 0; has_changed && sweep < MOST_SWEEPS; sweep++) {
            has_changed = false;
            NO_UNROLL for (int k = first; k < end; k++) {
                lanes.sync();
                Real row = 0, column = 0;
                matrix.share(0, matrix.n, [&](int at) {
                    row += abs1(matrix.t(k, at));
                    column += abs1(matrix.t(at, k));
                });
                row = lanes.sum(row);
                column = lanes.sum(column);
                if (!(row > 0 && column > 0) || (row < 4 * column && column < 4 * row)) continue;
                int old = shifts[k],
                    total = max(-MOST_SHIFT, min(MOST_SHIFT, old + (ilogb(row) - ilogb(column)) / 2));
                if (total == old) continue;
                PowerOfTwo up(total - old), down(old - total);
                lanes.sync();
                matrix.share(0, matrix.n, [&](int at) {
                    matrix.z(at, k) = up.applied(matrix.z(at, k));
                    if (at == k) {
                        shifts[k] = total;
                        return;
                    }
                    matrix.t(at, k) = up.applied(matrix.t(at, k));
                    matrix.t(k, at) = down.applied(matrix.t(k, at));
                });
                least = min(least, total);
                greatest = max(greatest, total);
                has_changed = true;
            }
        }
        lanes.sync();
        return greatest - least;
    }
};

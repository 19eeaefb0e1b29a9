// The eigenvalues and eigenvectors of one general matrix, by some lanes in memory of their own. The CPU has
// the same in eig/.
#pragma once
#include "eigenpairs.cuh"
#include "status.cuh"

// An eigenvector of the Schur form T, for the value in row `last`, by back substitution. Its entries above
// its own block are kept under T's diagonal, in the rows of that block. A pair's two rows have their real and
// imaginary parts.
class SchurVector {
    // Entries beyond this scale the vector down, so that the next cannot overflow.
    static constexpr Real LARGEST_ENTRY = 1024;

    const Similarity& matrix;
    const Value* values;
    // For each row, the entry that its own block's vector has there.
    Value* own_entries;
    int last;
    int first = block_start(last);

    INLINE int block_start(int row) const { return !COMPLEX && values[row].im > 0 ? row - 1 : row; }

    INLINE void set(int row, Value entry) const {
        if (row >= first) {
            own_entries[row] = entry;
            return;
        }
        matrix.t(first, row) = scalar(entry.re, entry.im);
        if (first < last) matrix.t(last, row) = scalar(entry.im);
    }

public:
    INLINE SchurVector(const Similarity& matrix, const Value* values, Value* own_entries, int last)
        : matrix(matrix), values(values), own_entries(own_entries), last(last) {}

    // The sum of the entries from row `start` on, each times what `weights` has for its row.
    INLINE Value product(const Scalar* weights, int start) const {
        Value sum = own_entries[last] * weights[last * matrix.pitch];
        if (first < last) sum = sum + own_entries[first] * weights[first * matrix.pitch];
        UNROLL_BY(2)
        for (int row = start; row < first; row++)
            sum = sum + at(row) * weights[row * matrix.pitch];
        return sum;
    }

    INLINE Value at(int row) const {
        if (row >= first) return own_entries[row];
        return first < last ? Value{real_part(matrix.t(first, row)), real_part(matrix.t(last, row))}
                            : as_value(matrix.t(first, row));
    }

    // One lane calls this. `rounding` is the error that T's entries may have.
    INLINE void substitute(Real rounding) const {
        Value value = values[last];
        auto shifted = [&](int row, int col) {
            return as_value(matrix.t(row, col)) - (row == col ? value : Value{});
        };
        own_entries[last] = {1, 0};
        if (first < last) {
            Value upper = -shifted(last, last), lower = shifted(last, first);
            Real inverse = 1 / (abs1(upper) + abs1(lower));
            own_entries[first] = upper * inverse;
            own_entries[last] = lower * inverse;
        }
        Real largest = 1;
        // A quotient of two rounding errors is taken as zero, so that a repeated value gets independent
        // vectors if it has them.
        auto divided = [&](Value sum, Value pivot) {
            if (abs1(pivot) <= 4 * rounding && abs1(sum) <= 4 * rounding * largest) return Value{};
            return quotient(sum, abs1(pivot) < rounding ? Value{rounding, 0} : pivot);
        };
        NO_UNROLL for (int bottom = first - 1, top; bottom >= 0; bottom = top - 1) {
            top = block_start(bottom);
            Value sum = -product(&matrix.t(bottom, 0), bottom + 1), entry = {}, other = {};
            int col = bottom;
            if (top == bottom) {
                entry = divided(sum, shifted(bottom, bottom));
            } else {
                // A 2×2 block is solved with complete pivoting.
                Value top_sum = -product(&matrix.t(top, 0), bottom + 1);
                int row = bottom;
                NO_UNROLL for (int at = 0; at < 3; at++) {
                    if (abs1(shifted(top + at % 2, top + at / 2)) > abs1(shifted(row, col)))
                        row = top + at % 2, col = top + at / 2;
                }
                int other_row = top + bottom - row, other_col = top + bottom - col;
                Value pivot = shifted(row, col), multiplier = quotient(shifted(other_row, col), pivot);
                Value own_sum = row == top ? top_sum : sum, other_sum = row == top ? sum : top_sum;
                other = divided(other_sum - multiplier * own_sum,
                                shifted(other_row, other_col) - multiplier * shifted(row, other_col));
                entry = divided(own_sum - shifted(row, other_col) * other, pivot);
                set(other_col, other);
            }
            set(col, entry);
            largest = fmax(largest, fmax(abs1(entry), abs1(other)));
            if (largest <= LARGEST_ENTRY) continue;
            NO_UNROLL for (int row = top; row <= last; row++) set(row, at(row) * (1 / largest));
            largest = 1;
        }
    }
};

struct Eigenproblem {
    // A wider range of scales could raise the errors enough to matter.
    static constexpr int HARMLESS_RANGE = 1;

    Similarity matrix;
    // Room for three columns.
    Value* columns;
    const Scalar* a;
    Value* out_values;
    // This is null if the vectors are not wanted.
    Value* out_vectors;

    // Returns the 1-norm of T.
    INLINE Real norm() const {
        Real norm = 0;
        matrix.share(0, matrix.n, [&](int col) {
            Real sum = 0;
            NO_UNROLL for (int row = 0; row < matrix.n; row++) sum += abs1(matrix.t(row, col));
            norm = fmax(norm, sum);
        });
        return matrix.lanes.greatest(norm);
    }

    // The 1-norm of A y − λ y, where A is scaled by `power`.
    INLINE Real residual(PowerOfTwo power, Value value, const Value* y) const {
        Real total = 0;
        matrix.share(0, matrix.n, [&](int row) {
            Value sum = -(value * y[row]);
            UNROLL_BY(2)
            for (int col = 0; col < matrix.n; col++)
                sum = sum + y[col] * power.applied(a[col * matrix.n + row]);
            total += abs1(sum);
        });
        return matrix.lanes.sum(total);
    }

    // Fails as `NotConverged` too if the scaling has spoilt a residual.
    INLINE Code attempt(bool equalises) const {
        const Lanes& lanes = matrix.lanes;
        int n = matrix.n;
        Value *values = columns, *own_entries = columns + n, *y = columns + 2 * n;

        // Phase 1: load and balance the matrix.
        matrix.share(0, n, [&](int row) {
            UNROLL_BY(4) for (int col = 0; col < n; col++) {
                matrix.t(row, col) = a[col * n + row];
                matrix.z(row, col) = scalar(row == col);
            }
        });
        Real largest = matrix.largest();
        if (!is_finite(largest)) return Code::NotFinite;
        PowerOfTwo of_input = PowerOfTwo::bringing(largest, 0), of_balanced(0);
        matrix.scale(of_input);
        Real most_residual = MOST_RESIDUAL * n * ULP * norm();
        Balancing balancing(matrix);
        balancing.isolate();
        int range = equalises ? balancing.equalise(reinterpret_cast<int*>(y)) : 0;
        if (range > 0) {
            of_balanced = PowerOfTwo::bringing(matrix.largest(), 0);
            matrix.scale(of_balanced);
        }
        bool is_checked = range > HARMLESS_RANGE, has_vectors = out_vectors || is_checked;

        // Phase 2: find the values.
        Schur schur(matrix, has_vectors);
        schur.make_hessenberg(reinterpret_cast<Scalar*>(y));
        if (!schur.iterate(values)) return Code::NotConverged;
        auto undone = [](PowerOfTwo power, Value value) {
            return Value{power.undone(value.re), power.undone(value.im)};
        };
        bool overflows = false;
        matrix.share(0, n, [&](int k) {
            Value value = undone(of_input, undone(of_balanced, values[k]));
            overflows |= !is_finite(value);
            out_values[place_of(values, n, k)] = value;
        });
        if (lanes.any(overflows)) return Code::NotFinite;
        if (!has_vectors) return Code::Ok;

        // Phase 3: find the vectors. The first of a pair is the conjugate of the second.
        auto has_own_vector = [&](int k) { return COMPLEX || values[k].im >= 0; };
        Real rounding = ULP * fmax(matrix.largest(), ULP);
        lanes.sync();
        matrix.share(0, n, [&](int k) {
            if (has_own_vector(k)) SchurVector(matrix, values, own_entries, k).substitute(rounding);
        });
        NO_UNROLL for (int k = 0; k < n; k++) {
            if (!has_own_vector(k)) continue;
            // The lanes have finished their substitutions, and are done with the last vector.
            lanes.sync();
            SchurVector x(matrix, values, own_entries, k);
            matrix.share(0, n, [&](int row) { y[row] = x.product(&matrix.z(row, 0), 0); });
            if (!normalise_eigenvector(lanes, y, n)) return Code::NotConverged;
            if (is_checked && !(residual(of_input, undone(of_balanced, values[k]), y) <= most_residual))
                return Code::NotConverged;
            if (!out_vectors) continue;
            Value* out = out_vectors + place_of(values, n, k) * n;
            matrix.share(0, n, [&](int row) {
                out[row] = y[row];
                if (!COMPLEX && values[k].im > 0) out[row - n] = conjugated(y[row]);
            });
        }
        return Code::Ok;
    }

    // A matrix that fails gets NaN.
    INLINE Code solve() const {
        Code code = Code::NotConverged;
        NO_UNROLL for (int turn = 0; turn < 2 && code == Code::NotConverged; turn++) {
            code = attempt(turn == 0);
            matrix.lanes.sync();
        }
        if (code == Code::Ok) return code;
        matrix.share(0, matrix.n, [&](int k) { out_values[k] = {real_nan(), real_nan()}; });
        if (out_vectors)
            matrix.share(0, matrix.n * matrix.n, [&](int at) { out_vectors[at] = {real_nan(), real_nan()}; });
        return code;
    }
};

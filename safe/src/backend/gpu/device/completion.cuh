// Completes an orthonormal basis, by Gram-Schmidt with reorthogonalisation. Both factors of an SVD need
// that where the singular values are negligible.
//
// `Workers` are the threads of one matrix. They have the fields of `Alone`, and take the columns in teams.
#pragma once
#include "column_norm.cuh"

struct Alone {
    Lanes lanes = Lanes(1);
    int team = 0;
    int thread = 0;
    static constexpr int teams = 1;
    static constexpr int group_size = 1;

    INLINE void sync() const {}
};

struct Basis {
    Scalar* entries;
    int pitch;
    int rows;
    int cols;
    // The columns that were longer than `negligible` are orthonormal already.
    const Real* lengths;
    Real negligible;
    // Room for a number for each column.
    Scalar* overlaps;

    INLINE Scalar* column(int col) const { return entries + col * pitch; }

    // Scales a non-zero column to length 1, and returns its previous length.
    template <class Workers> INLINE Real normalise(const Workers& workers, int col) const {
        Real length = norm_of(workers.lanes, column(col), rows);
        // Every team has read the whole column.
        workers.sync();
        NO_UNROLL for (int row = workers.thread; row < rows && length > 0; row += workers.group_size)
            column(col)[row] = column(col)[row] / length;
        // The next step reads other threads' rows.
        workers.sync();
        return length;
    }

    // Orthogonalises a column against the finished ones and normalises it. Returns the length in between.
    template <class Workers> INLINE Real orthonormalise(const Workers& workers, int col) const {
        Scalar* x = column(col);
        NO_UNROLL for (int other = workers.team; other < cols; other += workers.teams) {
            bool is_finished = other < col || lengths[other] > negligible;
            Scalar sum = scalar(0);
            NO_UNROLL for (int row = workers.lanes.lane; row < rows && is_finished;
                           row += workers.lanes.count) sum =
                plus_product(sum, conjugated(column(other)[row]), x[row]);
            sum = workers.lanes.sum(sum);
            if (workers.lanes.lane == 0) overlaps[other] = sum;
        }
        // Each thread needs all the overlaps.
        workers.sync();
        NO_UNROLL for (int row = workers.thread; row < rows; row += workers.group_size) {
            Scalar entry = x[row];
            NO_UNROLL for (int other = 0; other < cols; other++) entry =
                minus_product(entry, column(other)[row], overlaps[other]);
            x[row] = entry;
        }
        // Each team reads the whole column.
        workers.sync();
        return normalise(workers, col);
    }
};

// Replaces each negligible column by a unit vector orthogonal to the others. If too little of the column
// survives orthogonalisation, the next column of the identity is tried instead. The squared lengths that
// survive of all the identity's columns add up to at least 1, and only shrink. So a rejected one is never
// needed again.
template <class Workers> __device__ __noinline__ void complete(Workers workers, Basis basis) {
    int axis = 0;
    NO_UNROLL for (int col = 0; col < basis.cols; col++) {
        if (basis.lengths[col] > basis.negligible) continue;
        basis.normalise(workers, col);
        NO_UNROLL while (true) {
            Real left = basis.orthonormalise(workers, col);
            bool is_enough = 2 * basis.rows * left * left >= 1;
            if (is_enough || axis == basis.rows) break;
            NO_UNROLL for (int row = workers.thread; row < basis.rows; row += workers.group_size)
                basis.column(col)[row] = scalar(row == axis);
            axis++;
            // Each team reads the whole column.
            workers.sync();
        }
        // The second pass removes what rounding has left of the finished columns.
        basis.orthonormalise(workers, col);
    }
}

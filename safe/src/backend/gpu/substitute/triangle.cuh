// A triangular matrix in global memory, numbered by the steps of a substitution.
//
// Step i solves for the unknown in row i if the substitution goes forward, and in the i-th row from the end
// if it goes backward. In that numbering every triangle is a lower one, so one kernel serves them all.
#pragma once
#include "scalar.cuh"
#include "shared_types.cuh"

class Triangle {
    TriangleBatch batch;
    const Scalar* first;
    long long row_stride;
    long long col_stride;

public:
    INLINE Triangle(TriangleBatch batch, u64 matrix) : batch(batch) {
        long long pitch = batch.a.pitch;
        long long sign = batch.direction == Direction::Forward ? 1 : -1;
        first = batch.a.corner + matrix * batch.a.stride + row_of_step(0) * (pitch + 1);
        row_stride = sign * (batch.op == Op::Plain ? 1 : pitch);
        col_stride = sign * (batch.op == Op::Plain ? pitch : 1);
    }

    INLINE int row_of_step(int step) const {
        return batch.direction == Direction::Forward ? step : batch.order - 1 - step;
    }

    // The coefficient of the unknown of step `earlier` in the equation of step `step`.
    INLINE Scalar operator()(int step, int earlier) const {
        Scalar value = first[step * row_stride + earlier * col_stride];
        return batch.op == Op::Adjoint ? conjugated(value) : value;
    }

    INLINE Scalar pivot(int step) const {
        return batch.diagonal == Diagonal::Unit ? scalar(1) : (*this)(step, step);
    }
};

// One row of COUNT solutions, aligned so that it moves in the widest accesses.
template <int COUNT> struct alignas(COUNT * sizeof(Scalar) < 16 ? COUNT * sizeof(Scalar) : 16) Unknowns {
    Scalar at[COUNT];
};

// The routine of eig.cuh, as a generated kernel calls it on a matrix in registers.
#pragma once
#include "eig.cuh"
#include "small.cuh"

// A formula's thread works alone, in local memory, and has this code only once.
__device__ __noinline__ Code solve_eigenproblem_alone(const Scalar* a, int n, Scalar* squares, Value* columns,
                                                      Value* values, Value* vectors) {
    return Eigenproblem{{Lanes(1), n, n, squares, squares + n * n}, columns, a, values, vectors}.solve();
}

template <bool HAS_VECTORS, int N>
INLINE Code find_general_eigenpairs(const Small<Scalar, N, N>& a, Small<Value, N, N>& vectors,
                                    Small<Value, N, 1>& values) {
    // A matrix whose address is taken lives in local memory, so only copies go to the function.
    Small<Scalar, N, N> own_a = a;
    Small<Value, N, N> own_vectors;
    Small<Value, N, 1> own_values;
    Scalar squares[2 * N * N];
    Value columns[3 * N];
    Code code = solve_eigenproblem_alone(own_a.values, N, squares, columns, own_values.values,
                                         HAS_VECTORS ? own_vectors.values : nullptr);
    if (HAS_VECTORS) vectors = own_vectors;
    values = own_values;
    return code;
}

template <int N>
INLINE Code find_general_eigenvalues(const Small<Scalar, N, N>& a, Small<Value, N, 1>& values) {
    Small<Value, N, N> vectors;
    return find_general_eigenpairs<false>(a, vectors, values);
}

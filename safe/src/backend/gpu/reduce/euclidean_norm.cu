// Roots of sums of squared magnitudes. The kernels are in reduce.cuh.
#include "accumulators.cuh"

typedef Norm<Scalar, true> Accumulator;

#include "reduce.cuh"

// Sums and means. The kernels are in reduce.cuh.
#include "accumulators.cuh"

typedef Sum<Scalar> Accumulator;

#include "reduce.cuh"

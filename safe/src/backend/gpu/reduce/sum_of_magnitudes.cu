// Sums of magnitudes. The kernels are in reduce.cuh.
#include "accumulators.cuh"

typedef Norm<Scalar, false> Accumulator;

#include "reduce.cuh"

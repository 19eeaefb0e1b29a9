// The largest magnitudes. The kernels are in reduce.cuh.
#include "accumulators.cuh"

typedef Largest<Scalar> Accumulator;

#include "reduce.cuh"

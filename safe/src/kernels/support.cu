// The kernels that every route needs. Their PTX is committed, for machines without a compiler.
#include "checks.cuh"
#include "determinant.cuh"
#include "elementwise.cuh"
#include "reduce.cuh"
#include "scaling.cuh"
#if COMPLEX
#include "plain_lu.cuh"
#endif

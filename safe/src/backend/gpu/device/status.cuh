// Recording each matrix's outcome, and tests on `Uplo`.
//
// shared_types.cuh is generated from the Rust definitions in launch/shared_types.rs and in types/.
#pragma once
#include "scalar.cuh"
#include "shared_types.cuh"

// A matrix keeps the first failure that is recorded for it.
INLINE void fail(Code* code, Code reason) {
    if (*code == Code::Ok) *code = reason;
}

// Records a matrix's final outcome. The flag is in host memory, so only a failure writes to it.
INLINE void report(Outcomes outcomes, u64 matrix, Code code) {
    outcomes.codes[matrix] = code;
    if (code != Code::Ok) *outcomes.failure_flag = 1;
}

// `Uplo` is a bit mask, with one bit each for below, on and above the diagonal.
__device__ constexpr bool has_below(Uplo uplo) { return u32(uplo) & u32(Uplo::StrictLower); }
__device__ constexpr bool has_diagonal(Uplo uplo) { return u32(uplo) & u32(Uplo::Diagonal); }

// No square matrix that fits in memory has an order beyond 32 bits.
INLINE bool is_in(Uplo uplo, u32 row, u32 col) {
    Uplo position = row > col ? Uplo::StrictLower : row == col ? Uplo::Diagonal : Uplo::StrictUpper;
    return u32(uplo) & u32(position);
}

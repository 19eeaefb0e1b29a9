// The numbers that kernels share with the backend.
#pragma once
#include "scalar.cuh"

enum Code : u8 { OK = 0, SINGULAR = 1, NOT_FINITE = 2, NOT_POSITIVE_DEFINITE = 3 };
enum Op : u32 { PLAIN = 0, TRANSPOSED = 1, ADJOINT = 2 };
enum Form : u32 { LU_FORM = 0, CHOLESKY_FORM = 1, TRIANGULAR_FORM = 2 };
enum Fold : u32 { SUM = 0, SUM_ABS = 1, MAX_ABS = 2, HYPOT = 3 };

// Flags for the part of a square matrix that is read. REAL_DIAGONAL drops the diagonal's imaginary part.
enum Part : u32 { BELOW = 1, DIAGONAL = 2, ABOVE = 4, WHOLE = 7, REAL_DIAGONAL = 8 };

INLINE bool is_in(u32 part, u64 row, u64 col) { return part & (row > col ? BELOW : row == col ? DIAGONAL : ABOVE); }

// The first failure is the one that a matrix keeps.
INLINE void fail(u8* code, u8 reason) {
    if (*code == OK) *code = reason;
}

// The alarm is in host memory, so it is written only on failure.
INLINE void report(u8* code, u8 outcome, u32* alarm) {
    *code = outcome;
    if (outcome != OK) *alarm = 1;
}

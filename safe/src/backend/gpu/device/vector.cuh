// The neighbouring entries that one instruction moves.
#pragma once
#include "scalar.cuh"

constexpr int VECTOR = 16 / sizeof(Scalar);

struct alignas(16) Vector {
    Scalar at[VECTOR];
};

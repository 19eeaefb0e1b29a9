// The screen of a banded elimination whose rows have their largest entries near 1. The CPU has the same in
// banded.rs, which describes it.
#pragma once
#include "screen.cuh"
#include "spectral.cuh"

// A system is suspect if the probe's solution or the reciprocal of a pivot is larger than these.
constexpr Real MOST_OF_PROBE = DOUBLE ? 4.5e7 : 340;
constexpr Real MOST_INVERSE_PIVOT = DOUBLE ? 0x1p26 : 0x1p12;
// So it is if an entry has grown beyond this.
constexpr Real MOST_GROWTH = 64;

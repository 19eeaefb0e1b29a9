// The least or the greatest value that has been seen, with the first index that has it.
#pragma once
#include "shared_types.cuh"

template <class T, Extreme EXTREME> struct Extremum {
    static constexpr u32 NOWHERE = ~0u;
    T value = T();
    u32 index = NOWHERE;

    // NaN is more extreme than any number.
    static INLINE bool beats(T a, T b) {
        bool is_further = EXTREME == Extreme::Least ? a < b : a > b;
        return is_further || (a != a && b == b);
    }

    // Values may come in any order.
    INLINE void add(T other, u32 other_index) {
        bool wins_tie = other_index < index && !beats(value, other);
        if (index == NOWHERE || beats(other, value) || wins_tie) {
            value = other;
            index = other_index;
        }
    }

    INLINE void add(const Extremum& other) {
        if (other.index != NOWHERE) add(other.value, other.index);
    }
};

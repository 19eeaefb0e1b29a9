// The least or the greatest value that has been seen, with the first place that has it.
#pragma once
#include "shared_types.cuh"

template <class T, Extreme EXTREME> struct Extremum {
    static constexpr u32 NOWHERE = ~0u;
    T value = T();
    u32 place = NOWHERE;

    // NaN is more extreme than any number.
    static INLINE bool beats(T a, T b) {
        bool is_further = EXTREME == Extreme::Least ? a < b : a > b;
        return is_further || (a != a && b == b);
    }

    // Values may come in any order.
    INLINE void add(T other, u32 other_place) {
        bool wins_tie = other_place < place && !beats(value, other);
        if (place == NOWHERE || beats(other, value) || wins_tie) {
            value = other;
            place = other_place;
        }
    }

    INLINE void add(const Extremum& other) {
        if (other.place != NOWHERE) add(other.value, other.place);
    }
};

// One function of up to three operands whose types are known only at run time. A thread takes one element. It
// widens the operands to double precision, which holds every value exactly, and rounds the result once.
//
// `MapArguments` is defined in expression/single_map.rs.
#pragma once
#include "arguments.cuh"
#include "functions.cuh"
#include "places.cuh"

typedef Complex<double> Widened;

// Runs the statement with `T` as the type that `type` stands for.
#define WITH_TYPE(type, ...)                                                                                 \
    switch (type) {                                                                                          \
    case ValueType::F32: {                                                                                   \
        typedef float T;                                                                                     \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case ValueType::F64: {                                                                                   \
        typedef double T;                                                                                    \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case ValueType::C32: {                                                                                   \
        typedef Complex<float> T;                                                                            \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case ValueType::C64: {                                                                                   \
        typedef Complex<double> T;                                                                           \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case ValueType::Bool: {                                                                                  \
        typedef bool T;                                                                                      \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case ValueType::Index: {                                                                                 \
        typedef u32 T;                                                                                       \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    }

// An operand without memory is a constant.
INLINE Widened read(const MapOperand& operand, Place<u64> place) {
    Widened value = {};
    WITH_TYPE(operand.value_type, T own;
              if (operand.values) own = static_cast<const T*>(operand.values)[place.offset(operand.steps)];
              else memcpy(&own, &operand.constant, sizeof(T)); value = math::cast<Widened>(own))
    return value;
}

// `evaluate` gives the result for a place and the first two operands there.
template <class Evaluate> INLINE void map_elements(const MapArguments& arguments, Evaluate evaluate) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    Place<u64> place(at, arguments.places);
    Widened result = evaluate(place, read(arguments.first, place), read(arguments.second, place));
    WITH_TYPE(arguments.value_type, static_cast<T*>(arguments.out)[at] = math::cast<T>(result))
}

// One function of up to three operands whose types are known only at run time. A thread takes one element. It
// widens the operands to double precision, which holds every value exactly, and rounds the result once.
//
// `MapArguments` is defined in expression/single_map.rs.
#pragma once
#include "arguments.cuh"
#include "coordinates.cuh"

typedef Complex<double> Widened;

template <class T> INLINE Widened widened(T value) {
    return {double(real_part(value)), double(imaginary_part(value))};
}

// The nearest value, as `Expr::cast` gives it.
template <class T> INLINE T narrowed(Widened value) { return from_parts<T>(value.re, value.im); }
template <> INLINE bool narrowed<bool>(Widened value) { return !equals(value, 0); }
template <> INLINE u32 narrowed<u32>(Widened value) {
    return value.re >= 0x1p32 ? ~0u : value.re > 0 ? u32(value.re) : 0;
}

// Runs the statement with `T` as the type that `type` stands for.
#define WITH_TYPE(type, ...)                                                                                 \
    switch (type) {                                                                                          \
    case DType::F32: {                                                                                       \
        typedef float T;                                                                                     \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case DType::F64: {                                                                                       \
        typedef double T;                                                                                    \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case DType::C32: {                                                                                       \
        typedef Complex<float> T;                                                                            \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case DType::C64: {                                                                                       \
        typedef Complex<double> T;                                                                           \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case DType::Bool: {                                                                                      \
        typedef bool T;                                                                                      \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    case DType::Index: {                                                                                     \
        typedef u32 T;                                                                                       \
        __VA_ARGS__;                                                                                         \
        break;                                                                                               \
    }                                                                                                        \
    }

// An operand without memory is a constant.
INLINE Widened read(const MapOperand& operand, Coordinates<u64> coordinates) {
    Widened value = {};
    WITH_TYPE(operand.dtype, T own; if (operand.values) own = static_cast<const T*>(
                                        operand.values)[coordinates.offset(operand.steps)];
              else memcpy(&own, &operand.constant, sizeof(T)); value = widened(own))
    return value;
}

// `evaluate` gives the result for a position and the first two operands there.
template <class Evaluate> INLINE void map_elements(const MapArguments& arguments, Evaluate evaluate) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    Coordinates<u64> coordinates(at, arguments.extents);
    Widened result =
        evaluate(coordinates, read(arguments.first, coordinates), read(arguments.second, coordinates));
    WITH_TYPE(arguments.dtype, static_cast<T*>(arguments.out)[at] = narrowed<T>(result))
}

// Any one function of an expression, for a card that cannot be given generated kernels. `mapping.cuh` has the
// method.
//
// There are no compile-time parameters, and the PTX is committed.
#include "mapping.cuh"

#define CASE(variant, result)                                                                                \
    case Function::variant:                                                                                  \
        return math::cast<Widened>(result);

// The functions that real and complex numbers have in common.
template <class T> INLINE Widened of_numbers(Function function, T a, T b) {
    switch (function) {
        CASE(Negate, -a)
        CASE(Conjugate, math::conj(a))
        CASE(ImaginaryPart, math::imag(a))
        CASE(Abs, math::abs(a))
        CASE(Phase, math::arg(a))
        CASE(Sign, math::sign(a))
        CASE(Sqrt, math::sqrt(a))
        CASE(Cbrt, math::cbrt(a))
        CASE(Exp, math::exp(a))
        CASE(ExpM1, math::exp_m1(a))
        CASE(Ln, math::ln(a))
        CASE(Ln1p, math::ln_1p(a))
        CASE(Log2, math::log2(a))
        CASE(Log10, math::log10(a))
        CASE(Sin, math::sin(a))
        CASE(Cos, math::cos(a))
        CASE(Tan, math::tan(a))
        CASE(Asin, math::asin(a))
        CASE(Acos, math::acos(a))
        CASE(Atan, math::atan(a))
        CASE(Sinh, math::sinh(a))
        CASE(Cosh, math::cosh(a))
        CASE(Tanh, math::tanh(a))
        CASE(Asinh, math::asinh(a))
        CASE(Acosh, math::acosh(a))
        CASE(Atanh, math::atanh(a))
        CASE(Floor, math::floor(a))
        CASE(Ceil, math::ceil(a))
        CASE(Round, math::round(a))
        CASE(Trunc, math::trunc(a))
        CASE(IsFinite, math::is_finite(a))
        CASE(IsNan, math::is_nan(a))
        CASE(Add, a + b)
        CASE(Subtract, a - b)
        CASE(Multiply, a * b)
        CASE(Divide, math::divide(a, b))
        CASE(Pow, math::pow(a, b))
        CASE(Equal, a == b)
        CASE(NotEqual, a != b)
    default:
        return math::cast<Widened>(a);
    }
}

KERNEL void map(MapArguments arguments) {
    map_elements(arguments, [&](Coordinates<u64> coordinates, Widened a, Widened b) {
        switch (arguments.function) {
            CASE(Identity, coordinates.row == coordinates.col)
            CASE(BatchIndex, coordinates.matrix)
            CASE(RowIndex, coordinates.row)
            CASE(ColIndex, coordinates.col)
            CASE(Atan2, math::atan2(a.re, b.re))
            CASE(Hypot, math::hypot(a.re, b.re))
            CASE(Min, math::min(a.re, b.re))
            CASE(Max, math::max(a.re, b.re))
            CASE(Less, a.re < b.re)
            CASE(LessOrEqual, a.re <= b.re)
            CASE(FromParts, (Widened{a.re, b.re}))
            CASE(Select, a.re != 0 ? b : read(arguments.third, coordinates))
        default:
            DType type = arguments.first.dtype;
            bool is_complex = type == DType::C32 || type == DType::C64;
            return is_complex ? of_numbers(arguments.function, a, b)
                              : of_numbers(arguments.function, a.re, b.re);
        }
    });
}

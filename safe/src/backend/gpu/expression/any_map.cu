// Any one pointwise operation, for a card that cannot be given generated kernels. `mapping.cuh` has the
// method, and the namespace `functions` is generated from the compiler's table of them.
//
// There are no compile-time parameters, and the PTX is committed.
#include "mapping.cuh"

INLINE Widened apply(const MapArguments& arguments, Widened a, Widened b) {
    switch (arguments.first.dtype) {
    case DType::C32:
    case DType::C64:
        return functions::of_complex_numbers(arguments.function, a, b);
    case DType::Index:
        return functions::of_indices(arguments.function, a.re, b.re);
    case DType::F32:
    case DType::F64:
    case DType::Bool:
        break;
    }
    return functions::of_reals(arguments.function, a.re, b.re);
}

KERNEL void map(MapArguments arguments) {
    map_elements(arguments, [&](Coordinates<u64> coordinates, Widened a, Widened b) {
        switch (arguments.kind) {
        case MapKind::Function:
            return apply(arguments, a, b);
        case MapKind::Select:
            return a.re != 0 ? b : read(arguments.third, coordinates);
        case MapKind::Identity:
            return widened(coordinates.row == coordinates.col);
        case MapKind::Index:
            // The other two coordinates are 0.
            return widened(coordinates.matrix + coordinates.row + coordinates.col);
        case MapKind::Cast:
            break;
        }
        return a;
    });
}

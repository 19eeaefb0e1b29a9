// A cast, a sum or a difference, with broadcasting. Small matrices come here so that their methods never wait
// for a kernel of their own. `mapping.cuh` has the method.
//
// There are no compile-time parameters, and the PTX is committed.
#include "mapping.cuh"

KERNEL void map(MapArguments arguments) {
    bool is_cast = arguments.kind == MapKind::Cast;
    bool is_sum = arguments.function == Function::Add;
    map_elements(arguments, [=](Coordinates<u64>, Widened a, Widened b) {
        return is_cast ? a : is_sum ? a + b : a - b;
    });
}

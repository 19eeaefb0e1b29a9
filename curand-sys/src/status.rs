//! What each cuRAND status means.

cuda_sys::statuses! { crate::curandStatus, Curand, "CURAND_STATUS_":
    100 VERSION_MISMATCH "the library and its header differ in version",
    101 NOT_INITIALIZED "the generator was never created",
    102 ALLOCATION_FAILED "cuRAND could not get the memory it needs",
    103 TYPE_ERROR "this engine does not offer that call",
    104 OUT_OF_RANGE "an argument is out of range",
    105 LENGTH_NOT_MULTIPLE "the length is odd, or the dimensions do not divide it",
    106 DOUBLE_PRECISION_REQUIRED "this GPU has no double precision",
    201 LAUNCH_FAILURE "one of cuRAND's kernels did not run",
    202 PREEXISTING_FAILURE "earlier work on the device had failed",
    203 INITIALIZATION_FAILED "cuRAND could not start CUDA",
    204 ARCH_MISMATCH "this GPU lacks a feature that the engine needs",
    999 INTERNAL_ERROR "cuRAND failed internally",
}

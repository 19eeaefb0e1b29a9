//! The hand-written part of the `-sys` crates. `sys_names.rs` names the generated part.

use cusafe::cuda_sys::{self, CallError, Error, Library, LoadError, Loaded};
use cusafe::{curand_sys, cusolver_sys};
use std::ffi::c_void;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// Reads every field of every variant, and gives the library at fault.
fn library_of(error: &Error) -> Option<Library> {
    match error {
        Error::Load(error) => {
            let LoadError { library, tried, remedy, .. } = LoadError::clone(error);
            assert!(tried.iter().chain([&remedy]).all(|line| error.to_string().contains(line)));
            Some(library)
        }
        Error::MissingSymbol { library, path, symbol, .. } => {
            assert!(Path::file_name(path).is_some() && error.to_string().contains(symbol));
            Some(*library)
        }
        Error::Call(failure) => {
            let CallError { library, call, code, location, .. } = **failure;
            assert_eq!(error.code(library), Some(code));
            assert!(failure.to_string().contains(call) && Location::line(location) > 0);
            Some(library)
        }
        _ => None,
    }
}

#[test]
fn a_missing_library_or_symbol_is_an_error() {
    cusafe::add_search_folder("/absent");
    cuda_sys::add_search_folder(PathBuf::from("/absent"));
    let _: fn(Option<PathBuf>) = cuda_sys::set_root;
    for library in [Library::Driver, Library::Nvrtc, Library::Cublas, Library::Cusolver, Library::Curand] {
        let loaded: Result<&'static Loaded, Error> = library.find().and_then(|()| library.load());
        let symbol: Result<NonNull<c_void>, Error> = loaded.clone().and_then(|file| file.symbol("absent"));
        let error = symbol.unwrap_err();
        assert_eq!(library_of(&error), Some(library), "{library}: {:?}", loaded.map(Loaded::path));
        assert!(matches!(cusafe::Error::from(error), cusafe::Error::Cuda { .. }));
    }
}

#[test]
fn statuses_have_names() {
    let name = |description: Option<(&'static str, &'static str)>| description.unwrap().0;
    assert_eq!(name(cuda_sys::CUresult(2).describe()), "CUDA_ERROR_OUT_OF_MEMORY");
    assert_eq!(name(cuda_sys::nvrtcResult(6).describe()), "NVRTC_ERROR_COMPILATION");
    assert_eq!(name(cusolver_sys::cublasStatus_t(3).describe()), "CUBLAS_STATUS_ALLOC_FAILED");
    assert_eq!(name(cusolver_sys::cusolverStatus_t(2).describe()), "CUSOLVER_STATUS_ALLOC_FAILED");
    assert_eq!(name(curand_sys::curandStatus(102).describe()), "CURAND_STATUS_ALLOCATION_FAILED");
}

#[test]
fn the_three_crates_share_their_types() {
    let library: curand_sys::Library = cusolver_sys::Library::Curand;
    assert_eq!(library, Library::Curand);
    let _: fn(curand_sys::Error) -> cusolver_sys::Error = |error: Error| error;
    let _: fn(*mut curand_sys::CUstream_st) -> *mut cusolver_sys::CUstream_st = |raw: cuda_sys::CUstream| raw;
    let _: unsafe fn(u32) -> Result<(), Error> = cuda_sys::cuInit;
}

//! The traits that the public types implement. This file passes by compiling.

use cusafe::cuda::*;
use cusafe::report::*;
use cusafe::settings::*;
use cusafe::{
    Axis, Buffer, Cholesky, CurandOrdering, Device, Engine, Error, Failure, Generator, GeneratorState,
    Layout, Lu, Matrix, MatrixView, MatrixViewMut, Norm, Operand, PhiloxRng, Reason, Refused, Shape, Status,
    Triangle, View, ViewMut, cuda_sys,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::{Debug, Display};
use std::hash::Hash;

macro_rules! implement {
    ([$($bounds:tt)*]: $($type:ty),* $(,)?) => {
        const _: () = {
            const fn check<T: $($bounds)* + Debug + Send + Sync + Unpin>() {}
            $(check::<$type>();)*
        };
    };
}

implement!([Sized]: Buffer<u8>, View<'_, u8>, ViewMut<'_, u8>, Lu<f32>, Cholesky<f32>, Generator);
implement!([Sized]: Event, PinnedBuffer<u8>, Transfer<u8>, cuda_sys::Loaded);
implement!([Display]: Matrix<f32>, MatrixView<'_, f32>, MatrixViewMut<'_, f32>);
implement!([Clone]: Status, PhiloxRng, Source, Module, Function, AllocationRecord);
implement!([Clone + Display]: Device, Context, Report, Origin);
implement!([Clone + Eq]: Context, Stream, Image, Origin, Setting, GeneratorState);
implement!([Clone + Serialize]: Report, BackendReport, LibraryReport, Check, Properties, Setting, Origin);
implement!([Clone + PartialEq + Serialize + DeserializeOwned]: Settings, GeneratorState);
implement!([Copy]: Operand<'_, f32>, Arg<'_>);
implement!([Copy + PartialEq]: Size);
implement!([Copy + Eq]: Failure, LaunchShape);
implement!([Copy + Eq + Hash]: Axis, Norm, Triangle, Reason, Layout, Route, PoolMode, Compiler);
implement!([Copy + Eq + Hash + Default]: Engine, CurandOrdering);
implement!([Copy + Eq + Hash + Display]: Shape, cuda_sys::Library);
implement!([Copy + Ord + Hash + Display + Serialize]: Architecture);
implement!([Copy + Serialize]: MemoryStats);
implement!([Copy + Default + Serialize]: TransferStats, TransferTotals);
implement!([std::error::Error]: Refused<Buffer<u8>>);
implement!([std::error::Error + Clone]: Error, cuda_sys::Error, cuda_sys::CallError, cuda_sys::LoadError);

//! The types that cross the boundary to a kernel.
//!
//! Each argument struct is defined once, in Rust, with [`cuda_struct`]. The kernel sees a declaration
//! that is generated from it, so the two sides cannot disagree about a field's position or type.

use super::Matrices;
use crate::types::KernelEnum;
use std::fmt::Write;
use std::marker::PhantomData;

/// A type that has the same layout in Rust and in CUDA.
pub(crate) trait CudaType {
    fn cuda_name() -> String;
}

/// A type whose CUDA declaration is generated.
pub(crate) trait Declared {
    fn declaration() -> String;
}

/// A value that can be a field of a kernel's argument.
pub(crate) trait Encode {
    /// Writes the value to `bytes`, which has the size of its type. Padding is left as it is.
    fn encode(&self, bytes: &mut [u8]);
}

/// A struct that [`cuda_struct`] defined.
pub(crate) trait CudaStruct: Encode + Copy {}

macro_rules! encode_as_bytes {
    ($($type:ty),*) => {$(
        impl Encode for $type {
            #[inline]
            fn encode(&self, bytes: &mut [u8]) {
                bytes.copy_from_slice(bytemuck::bytes_of(self));
            }
        }
    )*};
}

encode_as_bytes!(bool, i32, u32, u64, usize, u128, [u64; 4]);

/// Stands for the kernel's element type in a pointer.
#[derive(Clone, Copy)]
pub(crate) enum Scalar {}

/// Stands for the real type of the kernel's precision in a pointer.
#[derive(Clone, Copy)]
pub(crate) enum Real {}

/// Stands for a type that the kernel chooses, in a pointer.
#[derive(Clone, Copy)]
pub(crate) enum Void {}

/// One value of the kernel's element type, in the leading bytes of a slot that fits any of them.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct ScalarSlot(pub(crate) u128);

impl Encode for ScalarSlot {
    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        self.0.encode(bytes);
    }
}

macro_rules! cuda_names {
    ($($type:ty => $name:literal,)*) => {$(
        impl CudaType for $type {
            fn cuda_name() -> String {
                $name.to_owned()
            }
        }
    )*};
}

cuda_names! {
    bool => "bool",
    u8 => "u8",
    i16 => "short",
    i32 => "int",
    u32 => "u32",
    u64 => "u64",
    usize => "u64",
    [u64; 4] => "FourWords",
    Scalar => "Scalar",
    Real => "Real",
    Void => "void",
    ScalarSlot => "ScalarSlot",
}

const _: () = assert!(size_of::<usize>() == size_of::<u64>(), "the kernels see a usize as a u64");

macro_rules! pointer {
    ($(#[$meta:meta])* $name:ident, $format:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(crate) struct $name<T>(u64, PhantomData<T>);

        impl<T> From<u64> for $name<T> {
            fn from(address: u64) -> Self {
                Self(address, PhantomData)
            }
        }

        impl<T> From<Matrices<'_>> for $name<T> {
            fn from(matrices: Matrices<'_>) -> Self {
                matrices.address().into()
            }
        }

        /// An absent operand becomes null. A flag or a parameter tells the kernel not to use it.
        impl<T> From<Option<Matrices<'_>>> for $name<T> {
            fn from(matrices: Option<Matrices<'_>>) -> Self {
                matrices.map_or(0, Matrices::address).into()
            }
        }

        impl<T> Encode for $name<T> {
            #[inline]
            fn encode(&self, bytes: &mut [u8]) {
                self.0.encode(bytes);
            }
        }

        impl<T: CudaType> CudaType for $name<T> {
            fn cuda_name() -> String {
                format!($format, T::cuda_name())
            }
        }
    };
}

pointer! {
    /// A device pointer through which the kernel only reads.
    In, "const {}*"
}
pointer! {
    /// A device pointer through which the kernel may write.
    Out, "{}*"
}

impl<T: KernelEnum> CudaType for T {
    fn cuda_name() -> String {
        T::NAME.to_owned()
    }
}

impl<T: KernelEnum> Encode for T {
    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.number().to_le_bytes()[..size_of::<T>()]);
    }
}

impl<T: KernelEnum> Declared for T {
    fn declaration() -> String {
        let mut text = format!("enum class {} : {} {{\n", T::NAME, T::INTEGER);
        for (variant, number) in T::VARIANTS {
            _ = writeln!(text, "    {variant} = {number},");
        }
        text + "};\n"
    }
}

/// Defines a `#[repr(C)]` struct, and generates its CUDA declaration with a check of its size.
macro_rules! cuda_struct {
    ($(
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_meta])* $visibility $field: $type,)*
        }

        const _: () = {
            use $crate::backend::gpu::launch::{CudaStruct, CudaType, Declared, Encode};

            impl CudaStruct for $name {}

            impl Encode for $name {
                #[inline]
                fn encode(&self, bytes: &mut [u8]) {
                    $(Encode::encode(&self.$field, &mut bytes[std::mem::offset_of!($name, $field)..][..size_of::<$type>()]);)*
                }
            }

            impl CudaType for $name {
                fn cuda_name() -> String {
                    stringify!($name).to_owned()
                }
            }

            impl Declared for $name {
                fn declaration() -> String {
                    let (name, size) = (stringify!($name), size_of::<$name>());
                    let fields = [$(format!("    {} {};\n", <$type>::cuda_name(), stringify!($field))),*].concat();
                    format!("struct {name} {{\n{fields}}};\nstatic_assert(sizeof({name}) == {size}, \"{name}\");\n")
                }
            }
        };
    )*};
}
pub(crate) use cuda_struct;

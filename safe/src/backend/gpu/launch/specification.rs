//! Our kernel files, and how each is specialised.

use super::headers::HEADERS;
use super::shared_types;
use crate::backend::philox::polynomials_in_cuda;
use crate::cuda::{BuiltinKey, Source};
use crate::types::{DType, KernelEnum};
use compiler::types::SharedEnum;
use std::collections::{BTreeMap, HashSet};
use std::fmt;

/// A value that specialises a kernel through a macro.
pub(crate) trait Parameter {
    fn number(self) -> u32;
    /// The macro's text for the value with this number.
    fn text(number: u32) -> String {
        number.to_string()
    }
}

impl Parameter for usize {
    fn number(self) -> u32 {
        self as u32
    }
}

impl Parameter for bool {
    fn number(self) -> u32 {
        self.into()
    }
}

impl<T: KernelEnum> Parameter for T {
    fn number(self) -> u32 {
        SharedEnum::number(self)
    }

    fn text(number: u32) -> String {
        let variant = T::VARIANTS.iter().find(|variant| variant.1 == number).map_or("", |variant| variant.0);
        format!("{}::{variant}", T::NAME)
    }
}

/// A parameter's name in Rust, and the function that writes its value for CUDA.
type Macro = (&'static str, fn(u32) -> String);

/// A `.cu` file. [`kernel_file`] and [`precompiled_file`] define them.
pub(crate) struct KernelFile {
    pub(crate) name: &'static str,
    pub(crate) code: &'static str,
    pub(crate) macros: &'static [Macro],
    /// The types that the file finds in `arguments.cuh`.
    pub(crate) declarations: &'static [fn() -> String],
    /// Functions that add the options or headers that only this file needs.
    pub(crate) adjustments: &'static [fn(Source, DType) -> Source],
    /// For a machine without a compiler, the name and text of committed PTX for each [`DType`].
    pub(crate) precompiled: Option<[(&'static str, &'static str); 4]>,
}

/// Defines a struct of a kernel file's parameters. Each field becomes a macro with its name in capitals.
macro_rules! kernel_file {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident for $file:literal declares [$($declared:ty),*] $(adjusted by $adjust:path)? {
            $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug)]
        $visibility struct $name {
            $($(#[$field_meta])* $visibility $field: $type,)*
        }

        impl $name {
            $visibility fn kernel(self, dtype: $crate::types::DType) -> $crate::backend::gpu::launch::Kernel {
                use $crate::backend::gpu::launch::{Declared, KernelFile};

                static FILE: KernelFile = KernelFile {
                    name: $file,
                    code: include_str!($file),
                    macros: &[$((stringify!($field), <$type as $crate::backend::gpu::launch::Parameter>::text)),*],
                    declarations: &[$(<$declared as Declared>::declaration),*],
                    adjustments: &[$($adjust)?],
                    precompiled: None,
                };
                FILE.specialised(dtype, &[$($crate::backend::gpu::launch::Parameter::number(self.$field)),*])
            }
        }
    };
}
pub(crate) use kernel_file;

/// Defines `FILE` for a kernel file without parameters whose PTX is committed, so that it runs without
/// a compiler. `cargo xtask ptx` regenerates that PTX.
///
/// An `untyped` file is told its types at run time, or has a kernel for each. It is compiled only as
/// [`UNTYPED`].
macro_rules! precompiled_file {
    ($name:ident for $stem:literal declares $declared:tt) => {
        precompiled_file!(@define $name, $stem, $declared, "_f32" "_f64" "_c32" "_c64");
    };
    ($name:ident for untyped $stem:literal declares $declared:tt) => {
        precompiled_file!(@define $name, $stem, $declared, "" "" "" "");
    };
    (@define $name:ident, $stem:literal, [$($declared:ty),* $(,)?], $($suffix:literal)*) => {
        pub(in $crate::backend::gpu) static $name: $crate::backend::gpu::launch::KernelFile =
            $crate::backend::gpu::launch::KernelFile {
                name: concat!($stem, ".cu"),
                code: include_str!(concat!($stem, ".cu")),
                macros: &[],
                declarations: &[$(<$declared as $crate::backend::gpu::launch::Declared>::declaration),*],
                adjustments: &[],
                precompiled: Some([$((
                    concat!($stem, $suffix, ".ptx"),
                    include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/backend/gpu/generated/", $stem, $suffix, ".ptx")),
                )),*]),
            };
    };
}
pub(crate) use precompiled_file;

/// The element type for which an untyped file is compiled.
pub(crate) const UNTYPED: DType = DType::F32;

impl KernelFile {
    /// The kernel of a file without parameters.
    pub(crate) fn kernel(&'static self, dtype: DType) -> Kernel {
        self.specialised(dtype, &[])
    }

    /// The kernel whose macros have these `values`, in the order of `self.macros`.
    pub(crate) fn specialised(&'static self, dtype: DType, values: &[u32]) -> Kernel {
        let parameters = std::array::from_fn(|at| values.get(at).copied().unwrap_or(0));
        Kernel { file: self, key: BuiltinKey { file: self.name, dtype, parameters } }
    }

    fn arguments_header(&self) -> String {
        let declarations: String = self.declarations.iter().map(|declare| declare()).collect();
        format!("#pragma once\n#include \"shared_types.cuh\"\n{declarations}")
    }
}

/// The source of a kernel for elements of `dtype`. Beside the common headers, it may include those that
/// `own_header` finds. It gets only the headers that it reaches, so editing any other leaves its cached code
/// valid.
pub(crate) fn source_of(
    name: &str,
    code: &str,
    dtype: DType,
    own_header: impl Fn(&str) -> Option<String>,
) -> Source {
    let find = |name: &str| match HEADERS.iter().find(|header| header.0 == name) {
        Some(&(_, text)) => Some(text.to_owned()),
        None if name == "shared_types.cuh" => Some(shared_types::header()),
        None if name == "coefficients.cuh" => Some(polynomials_in_cuda()),
        None => own_header(name),
    };
    let mut headers = BTreeMap::new();
    let mut unread = vec![code.to_owned()];
    while let Some(text) = unread.pop() {
        for name in text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next()) {
            if !headers.contains_key(name)
                && let Some(header) = find(name)
            {
                headers.insert(name.to_owned(), header.clone());
                unread.push(header);
            }
        }
    }
    let source = Source::text(name, code)
        .minimal()
        .define("DOUBLE", u8::from(dtype.real() == DType::F64))
        .define("COMPLEX", u8::from(dtype.is_complex()));
    headers.into_iter().fold(source, |source, (name, text)| source.header(name, text))
}

/// One specialisation of a file.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    file: &'static KernelFile,
    pub(super) key: BuiltinKey,
}

impl Kernel {
    /// The name and text of this kernel's committed PTX, if it has any.
    pub(crate) fn precompiled(self) -> Option<(&'static str, &'static str)> {
        self.file.precompiled.map(|files| files[self.key.dtype as usize])
    }

    pub(crate) fn source(self) -> Source {
        let dtype = self.key.dtype;
        let arguments = |name: &str| (name == "arguments.cuh").then(|| self.file.arguments_header());
        let mut source = source_of(self.file.name, self.file.code, dtype, arguments);
        for (name, value) in self.macros() {
            source = source.define(&name, value);
        }
        self.file.adjustments.iter().fold(source, |source, adjust| adjust(source, dtype))
    }

    fn macros(self) -> impl Iterator<Item = (String, String)> {
        let pairs = self.file.macros.iter().zip(self.key.parameters);
        pairs.map(|((name, text), number)| (name.to_uppercase(), text(number)))
    }
}

/// The kernels without repeats, in the order of their first appearance.
pub(crate) fn distinct(kernels: impl IntoIterator<Item = Kernel>) -> Vec<Kernel> {
    let mut seen = HashSet::new();
    kernels.into_iter().filter(|kernel| seen.insert(kernel.key)).collect()
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.file.name, self.key.dtype)?;
        self.macros().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

//! The library's own kernels: their sources, and how each is specialised and loaded.

use super::philox;
use crate::Result;
use crate::backend::philox::polynomials_in_cuda;
use crate::cuda::{BuiltinKey, Context, Module, Source, has_compiler};
use crate::element::Kind;
use std::fmt;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../kernels/", $name)))),*] };
}

const HEADERS: &[(&str, &str)] = files![
    "checks.cuh",
    "cluster.cuh",
    "determinant.cuh",
    "elementwise.cuh",
    "equilibrate.cuh",
    "group.cuh",
    "range.cuh",
    "scaling.cuh",
    "wide_substitution.cuh",
    "overlap.cuh",
    "pivots.cuh",
    "plain_lu.cuh",
    "reduce.cuh",
    "scalar.cuh",
    "status.cuh",
    "team.cuh",
    "tensor_core.cuh",
    "triangles.cuh",
    "window.cuh"
];

/// In the order of [`Kind`]'s variants.
pub(super) const SUPPORT_PTX: &[(&str, &str)] = files![
    "generated/support_f32.ptx",
    "generated/support_f64.ptx",
    "generated/support_c32.ptx",
    "generated/support_c64.ptx"
];

/// A `.cu` file, and the macros that specialise it.
pub(super) struct File {
    pub(super) name: &'static str,
    pub(super) code: &'static str,
    pub(super) macros: &'static [&'static str],
}

macro_rules! kernel_file {
    ($name:literal $(, $macro:literal)*) => {
        $crate::backend::cuda::catalogue::File { name: $name, code: include_str!(concat!("../../kernels/", $name)), macros: &[$($macro),*] }
    };
}
pub(super) use kernel_file;

static SUPPORT: File = kernel_file!("support.cu");

/// One specialisation of a file.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    file: &'static File,
    key: BuiltinKey,
}

impl Kernel {
    /// `values` are those of the file's macros.
    pub(super) fn new(file: &'static File, kind: Kind, values: &[usize]) -> Self {
        let parameters = std::array::from_fn(|at| values.get(at).map_or(0, |&value| value as u32));
        Self { file, key: BuiltinKey { file: file.name, kind, parameters } }
    }

    pub(super) fn support(kind: Kind) -> Self {
        Self::new(&SUPPORT, kind, &[])
    }

    pub(super) fn load(self, context: &Context) -> Result<Module> {
        context.builtin_module(self.key, || match SUPPORT_PTX[self.key.kind as usize] {
            (name, ptx) if self.file.name == SUPPORT.name && !has_compiler(context.settings()) => {
                Source::ptx(name, ptx)
            }
            _ => self.source(),
        })
    }

    pub(super) fn source(self) -> Source {
        let (kind, file) = (self.key.kind, self.file);
        let double = kind.real() == Kind::F64;
        let mut source = Source::text(file.name, file.code)
            .define("DOUBLE", u8::from(double))
            .define("COMPLEX", u8::from(kind.is_complex()));
        source = HEADERS.iter().fold(source, |source, &(name, code)| source.header(name, code));
        source = file
            .macros
            .iter()
            .zip(self.key.parameters)
            .fold(source, |source, (name, value)| source.define(name, value));
        if file.name == philox::FILE.name {
            source = source.header("coefficients.cuh", polynomials_in_cuda(double)).option("--fmad=false");
        }
        source
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {:?} {:?}",
            self.file.name,
            self.key.kind,
            &self.key.parameters[..self.file.macros.len()]
        )
    }
}

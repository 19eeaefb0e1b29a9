//! Compiles with NVRTC.

use super::Architecture;
use super::compile::{Image, Target, Toolchain};
use super::source::Recipe;
use crate::Result;
use cuda_sys::{Library, nvrtcProgram, nvrtcResult};
use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(super) struct Nvrtc {
    identity: String,
    version: (u32, u32),
    architectures: Vec<Architecture>,
    /// The toolkit's header folders, for `cuda_fp16.h` and the like.
    includes: Vec<PathBuf>,
}

impl Nvrtc {
    pub(super) fn get() -> Result<&'static Self> {
        static NVRTC: OnceLock<Nvrtc> = OnceLock::new();
        match NVRTC.get() {
            Some(nvrtc) => Ok(nvrtc),
            None => Self::describe().map(|nvrtc| NVRTC.get_or_init(|| nvrtc)),
        }
    }

    fn describe() -> Result<Self> {
        let path = Library::Nvrtc.load()?.path();
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the out-pointers are valid, and the list has the length that NVRTC names.
        let numbers = unsafe {
            cuda_sys::nvrtcVersion(&mut major, &mut minor)?;
            cuda_sys::nvrtcGetNumSupportedArchs(&mut count)?;
            let mut numbers = vec![0; count as usize];
            cuda_sys::nvrtcGetSupportedArchs(numbers.as_mut_ptr())?;
            numbers
        };
        // The version omits the patch level, which the file's size stands in for. Its path and age
        // stay out, so that a filled cache can be copied to another machine.
        let bytes = path.metadata().map_or(0, |file| file.len());
        Ok(Self {
            identity: format!("NVRTC {major}.{minor} ({bytes} bytes)"),
            version: (major as u32, minor as u32),
            architectures: numbers
                .into_iter()
                .map(|number| Architecture::from_number(number as u32))
                .collect(),
            includes: include_folders(path),
        })
    }
}

/// The header folders of the toolkit or the wheels that hold the library at `path`.
fn include_folders(path: &Path) -> Vec<PathBuf> {
    // The library lies in `lib` or `bin`, or with CUDA 13 on Windows in a folder below `bin`.
    let is_below_bin = path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("bin"));
    let Some(root) = path.ancestors().nth(if is_below_bin { 3 } else { 2 }) else {
        return Vec::new();
    };
    // The wheels of CUDA 12 keep each component in a folder of its own.
    ["", "../cuda_runtime", "../cuda_cccl", "../cuda_nvcc"]
        .into_iter()
        .flat_map(|component| ["include", "include/cccl"].map(|folder| root.join(component).join(folder)))
        .filter(|folder| folder.is_dir())
        .collect()
}

impl Toolchain for Nvrtc {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn version(&self) -> (u32, u32) {
        self.version
    }

    fn architectures(&self) -> &[Architecture] {
        &self.architectures
    }

    fn compile(&self, recipe: &Recipe, code: &str, target: Target) -> Result<Image> {
        let folders = recipe
            .folders
            .iter()
            .chain(&self.includes)
            .map(|folder| format!("--include-path={}", folder.display()));
        let minimal = (recipe.is_minimal && self.version >= (12, 4)).then(|| "--minimal".to_owned());
        // NVRTC would start the driver for a cache of its own, even where CUDA is disabled or a fork is to
        // come.
        let no_cache = (self.version >= (12, 9)).then(|| "--no-cache".to_owned());
        let options = recipe.arguments(target).into_iter().chain(folders).chain(minimal).chain(no_cache);
        let options = Strings::new(recipe, options)?;
        let main = Strings::new(recipe, [code, &recipe.name])?;
        let (header_names, headers) =
            (Strings::new(recipe, recipe.headers.keys())?, Strings::new(recipe, recipe.headers.values())?);
        let templates = Strings::new(recipe, &recipe.templates)?;

        let mut program = Program(std::ptr::null_mut());
        // SAFETY: every string ends in NUL and outlives the call, and the counts are the lists'.
        let compiled = unsafe {
            let (code, name) = (main.pointers[0], main.pointers[1]);
            cuda_sys::nvrtcCreateProgram(
                &mut program.0,
                code,
                name,
                headers.count(),
                headers.pointers.as_ptr(),
                header_names.pointers.as_ptr(),
            )?;
            for &template in &templates.pointers {
                cuda_sys::nvrtcAddNameExpression(program.0, template)?;
            }
            cuda_sys::nvrtcCompileProgram(program.0, options.count(), options.pointers.as_ptr())
        };
        if let Err(error) = compiled {
            let log = program.output(cuda_sys::nvrtcGetProgramLogSize, cuda_sys::nvrtcGetProgramLog)?;
            let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
            let plain = error.code(Library::Nvrtc) == Some(nvrtcResult::NVRTC_ERROR_COMPILATION.0 as _);
            return Err(recipe.error(if plain { log } else { format!("{log}\n{error}") }));
        }

        // NVRTC gives an empty CUBIN when the target, which an option may set, is a virtual one.
        let mut bytes = program.output(cuda_sys::nvrtcGetCUBINSize, cuda_sys::nvrtcGetCUBIN)?;
        let is_cubin = !bytes.is_empty();
        if !is_cubin {
            bytes = program.output(cuda_sys::nvrtcGetPTXSize, cuda_sys::nvrtcGetPTX)?;
            bytes.pop();
        }
        let mangle = |(name, &expression): (&String, _)| {
            let mut mangled = std::ptr::null();
            // SAFETY: on success NVRTC gives a C string that lives as long as the program.
            unsafe {
                cuda_sys::nvrtcGetLoweredName(program.0, expression, &mut mangled)?;
                Ok((name.clone(), CStr::from_ptr(mangled).to_string_lossy().into_owned()))
            }
        };
        let names = recipe.templates.iter().zip(&templates.pointers).map(mangle).collect::<Result<_>>()?;
        Ok(Image { bytes, is_cubin, names })
    }
}

/// C strings, and the array of their addresses.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new(recipe: &Recipe, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let owned: Result<Vec<_>, _> = texts.into_iter().map(|text| CString::new(text.as_ref())).collect();
        let owned = owned.map_err(|error| recipe.error(error.to_string()))?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }

    fn count(&self) -> i32 {
        self.pointers.len().try_into().unwrap_or(i32::MAX)
    }
}

struct Program(nvrtcProgram);

type Getter<T> = unsafe fn(nvrtcProgram, *mut T) -> Result<(), cuda_sys::Error>;

impl Program {
    /// Reads one output through its matching pair of functions.
    fn output(&self, size: Getter<usize>, contents: Getter<c_char>) -> Result<Vec<u8>> {
        let mut length = 0;
        // SAFETY: the program is alive, and the buffer has the length that NVRTC asks for.
        unsafe {
            size(self.0, &mut length)?;
            let mut bytes = vec![0u8; length];
            if length > 0 {
                contents(self.0, bytes.as_mut_ptr().cast())?;
            }
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the program is destroyed once.
            _ = unsafe { cuda_sys::nvrtcDestroyProgram(&mut self.0) };
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn headers_are_found_from_each_place_of_the_library() {
        let root = tempfile::tempdir().unwrap();
        let include = root.path().join("include");
        std::fs::create_dir(&include).unwrap();
        for library in ["lib/libnvrtc.so", "bin/nvrtc.dll", "bin/x86_64/nvrtc.dll", "bin/x64/nvrtc.dll"] {
            let found = super::include_folders(&root.path().join(library));
            assert_eq!(found, std::slice::from_ref(&include), "{library}");
        }
    }
}

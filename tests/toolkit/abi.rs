//! The committed bindings agree with the headers and libraries of CUDA 12 and 13.

use crate::{TOOLKITS, in_project};
use cusafe::cuda_sys::{CUresult, Library, nvrtcResult};
use cusafe::curand_sys::curandStatus;
use cusafe::cusolver_sys::{cublasStatus_t, cusolverStatus_t};
use cusafe_tests::child::in_children;
use cusafe_tests::fake::c_compiler;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DRIVER: &str = "cuda-sys/src/generated/driver.rs";
const LIBRARIES: [(Library, &str); 4] = [
    (Library::Nvrtc, "cuda-sys/src/generated/nvrtc.rs"),
    (Library::Cublas, "cusolver-sys/src/generated/cublas.rs"),
    (Library::Cusolver, "cusolver-sys/src/generated/cusolver.rs"),
    (Library::Curand, "curand-sys/src/generated/curand.rs"),
];
const INCLUDES: &str = "#include <stddef.h>\n#include <cuda.h>\n#include <nvrtc.h>\n#include <cublas_v2.h>\n\
                        #include <cusolverDn.h>\n#include <curand.h>\n";

/// `docs/guide/handles-and-raw-calls.md` tells users. The two structs reach the driver only inside padded unions.
const GROWN_IN_13: [&str; 3] = [
    "_Alignof(struct CUtensorMap_st)",
    "sizeof(struct CUDA_CHILD_GRAPH_NODE_PARAMS_st)",
    "sizeof(struct CUdevSmResource_st)",
];

fn read(path: &str) -> String {
    fs::read_to_string(in_project(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs the C compiler with `flags` on the headers of `toolkit`, followed by `code`.
fn with_headers(toolkit: &str, flags: &[&str], code: &str) -> String {
    let (folder, mut compiler) = (tempfile::tempdir().unwrap(), c_compiler());
    fs::write(folder.path().join("abi.c"), [INCLUDES, code].concat()).unwrap();
    let components = fs::read_dir(Path::new(toolkit).join("nvidia")).unwrap();
    for include in
        components.map(|component| component.unwrap().path().join("include")).filter(|path| path.is_dir())
    {
        compiler.arg("-I").arg(include);
    }
    output(compiler.current_dir(&folder).args(flags).arg("abi.c"))
}

/// Pairs of a C and a Rust expression that must be equal: each size, alignment, offset and constant.
fn facts(bindings: &str, headers: &str) -> Vec<(String, String)> {
    let (declared, mut facts, mut record) = (words(headers).collect::<BTreeSet<_>>(), Vec::new(), None);
    let mut owner = "";
    for line in bindings.lines() {
        match words(line).collect::<Vec<_>>()[..] {
            ["impl", name] => owner = name,
            // These tell the headers' version, or count the values of an enum that has grown.
            ["pub", "const", name, ..]
                if name.contains("_VER") || name.ends_with("_MAX") || name == "CU_JIT_NUM_OPTIONS" => {}
            ["pub", "const", name, kind, ..] if declared.contains(name) => {
                facts.push((
                    name.into(),
                    if kind == owner { format!("{owner}::{name}.0") } else { name.into() },
                ));
            }
            ["pub", keyword @ ("struct" | "union"), name] if line.ends_with('{') => {
                let tagged = format!("{keyword} {name}");
                let is_defined =
                    headers.contains(&format!("{tagged} {{")) || headers.contains(&format!("{tagged}\n"));
                record = is_defined.then_some((tagged, name));
                if let Some((tagged, name)) = &record {
                    facts.push((format!("sizeof({tagged})"), format!("size_of::<{name}>()")));
                    facts.push((format!("_Alignof({tagged})"), format!("align_of::<{name}>()")));
                }
            }
            // Later versions give meaning to padding.
            ["pub", field, ..] if !field.starts_with('_') && !field.contains("reserved") => {
                facts.extend(record.iter().map(|(tagged, name)| {
                    let in_c = field.strip_suffix('_').filter(|&word| word != "default").unwrap_or(field);
                    (format!("offsetof({tagged}, {in_c})"), format!("core::mem::offset_of!({name}, {field})"))
                }));
            }
            _ if line == "}" => record = None,
            _ => {}
        }
    }
    facts
}

#[test]
fn sizes_offsets_and_constants_match_the_headers() {
    let folder = tempfile::tempdir().unwrap();
    let mut program = "#![allow(warnings)]\nmacro_rules! functions { ($($any:tt)*) => {} }\nmod shared { pub use crate::{m1::*, m4::*}; }\n".to_owned();
    let modules: Vec<_> = LIBRARIES.iter().map(|library| library.1).chain([DRIVER]).map(read).collect();
    for toolkit in TOOLKITS {
        let (headers, mut main) = (with_headers(toolkit, &["-E", "-dD", "-P"], ""), String::new());
        for (index, bindings) in modules.iter().enumerate() {
            // Each file takes the stream from the driver's, and cuSOLVER's takes cuBLAS's types.
            write!(program, "mod m{index} {{ use crate::shared::*; {bindings} pub fn print() {{").unwrap();
            for (in_c, in_rust) in facts(bindings, &headers) {
                let relation =
                    if toolkit == TOOLKITS[1] && GROWN_IN_13.contains(&&*in_c) { ">" } else { "==" };
                let assertion = format!("_Static_assert((long long)({in_c}) {relation} {{}}LL, \"{in_c}\");");
                writeln!(program, "println!({assertion:?}, {in_rust} as i64);").unwrap();
            }
            program += "}}\n";
            write!(main, "m{index}::print();").unwrap();
        }
        fs::write(folder.path().join("abi.rs"), format!("{program} fn main() {{ {main} }}")).unwrap();
        program.truncate(program.find("mod m0").unwrap());
        output(Command::new("rustc").current_dir(&folder).args(["--edition=2024", "abi.rs"]));
        let assertions = output(&mut Command::new(folder.path().join("abi")));
        for needed in [
            "offsetof(struct CUlaunchConfig_st, attrs)",
            "CUBLAS_OP_C",
            "CUSOLVER_EIG_MODE_VECTOR",
            "CURAND_RNG_QUASI_SOBOL64",
        ] {
            assert!(assertions.contains(needed), "{needed} is not checked");
        }
        with_headers(toolkit, &["-fsyntax-only", "-w"], &assertions);
    }
}

#[test]
fn every_status_in_the_headers_has_its_name_and_a_sentence() {
    type Describe = fn(u32) -> Option<(&'static str, &'static str)>;
    let tables: [(_, Describe); 5] = [
        ("CUDA_ERROR_", |code| CUresult(code).describe()),
        ("NVRTC_ERROR_", |code| nvrtcResult(code).describe()),
        ("CUBLAS_STATUS_", |code| cublasStatus_t(code).describe()),
        ("CUSOLVER_STATUS_", |code| cusolverStatus_t(code).describe()),
        ("CURAND_STATUS_", |code| curandStatus(code).describe()),
    ];
    for toolkit in TOOLKITS {
        let headers = with_headers(toolkit, &["-E", "-P"], "");
        let words: Vec<_> = words(&headers).collect();
        for (prefix, describe) in tables {
            let statuses = words.windows(2).filter(|pair| pair[0].starts_with(prefix) && pair[1] != "0");
            let check = |pair: &[&str]| {
                assert_eq!(describe(pair[1].parse().unwrap()).map(|status| status.0), Some(pair[0]))
            };
            assert!(statuses.map(check).count() > 5, "{prefix}");
        }
    }
}

fn files_under(folder: PathBuf) -> Vec<PathBuf> {
    fs::read_dir(&folder).map_or(vec![folder], |entries| {
        entries.flat_map(|entry| files_under(entry.unwrap().path())).collect()
    })
}

#[test]
fn the_libraries_export_what_the_safe_crate_calls() {
    let sources: String =
        files_under(in_project("safe/src")).iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let used: BTreeSet<_> = words(&sources).collect();
    in_children(&[&[("CUSAFE_CUDA_ROOT", TOOLKITS[0])], &[("CUSAFE_CUDA_ROOT", TOOLKITS[1])]], |_| {
        for (library, file) in LIBRARIES {
            let (bindings, loaded) = (read(file), library.load()?);
            let functions = bindings.split("pub fn ").skip(1).filter_map(|rest| words(rest).next());
            let found = functions.filter(|name| used.contains(name)).map(|name| loaded.symbol(name).unwrap());
            assert!(found.count() > 5, "{library}");
        }
        Ok(())
    });
}

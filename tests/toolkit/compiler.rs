//! Compiling users' kernels, and the disk cache.

use crate::TOOLKITS;
use cusafe::Result;
use cusafe::cuda::{Architecture, Source};
use cusafe::settings::Compiler;
use cusafe_tests::child::{in_children, shared_folder};
use cusafe_tests::{assert_fails, fake};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const HOPPER: Architecture = Architecture::new(9, 0);
const KERNEL: &str = "extern \"C\" __global__ void set(int* x) { *x = VALUE; }";

fn kernel(value: u32) -> Source {
    Source::text("set.cu", KERNEL).define("VALUE", value)
}

fn ptx(source: &Source) -> Result<String> {
    Ok(String::from_utf8(source.compile_to_ptx(HOPPER)?.bytes().to_vec()).unwrap())
}

#[track_caller]
fn with_each_compiler(work: impl FnOnce(Compiler) -> Result<()>) {
    let (cache, _keep) = shared_folder();
    let cases = [(0, "nvrtc"), (1, "nvrtc"), (1, "nvcc")].map(|(toolkit, name)| {
        [("CUSAFE_CUDA_ROOT", TOOLKITS[toolkit]), ("CUSAFE_COMPILER", name), ("CUSAFE_CACHE_DIR", &cache)]
    });
    in_children(&cases.each_ref().map(|case| &case[..]), |_| work(cusafe::Settings::current()?.compiler()));
}

#[test]
fn strings_templates_and_errors() {
    with_each_compiler(|compiler| {
        assert!(kernel(1).compile(HOPPER)?.bytes().starts_with(b"\x7fELF"));
        let template = Source::text("t.cu", "template <class T> __global__ void t(T* x) { *x = 1; }");
        assert!(ptx(&template.instantiate("t<float>"))?.contains(".entry _Z1tIfEvPT_"));
        let by_compiler = Source::text(
            "set.cu",
            format!("#ifdef __CUDACC_RTC__\n#define VALUE 1111\n#else\n#define VALUE 2222\n#endif\n{KERNEL}"),
        );
        assert!(ptx(&by_compiler)?.contains(if compiler == Compiler::Nvcc { "2222" } else { "1111" }));
        assert_fails!(
            Source::text("set.cu", KERNEL).compile(HOPPER),
            Compile,
            "set.cu",
            "\"VALUE\" is undefined"
        );
        assert_fails!(Source::text("set.cu", "int a;\0 int b;").compile(HOPPER), Compile, "NUL");
        assert_fails!(kernel(1).define("SUM", "1 +\n2").compile(HOPPER), Compile, "more than one line");
        assert_fails!(kernel(1).option("--no-such-option").compile(HOPPER), Compile, "no-such-option");
        assert_fails!(kernel(1).compile(Architecture::new(2, 0)), Compile, "too old");
        Ok(())
    });
}

#[test]
fn a_newer_card_or_a_virtual_target_gets_ptx() {
    with_each_compiler(|compiler| {
        let mut images = vec![kernel(1).compile(Architecture::new(99, 0))?];
        if compiler == Compiler::Nvrtc {
            images.push(kernel(1).option("--gpu-architecture=compute_90").compile(HOPPER)?);
        }
        assert!(
            images
                .iter()
                .all(|image| !image.is_cubin()
                    && String::from_utf8_lossy(image.bytes()).contains(".entry set"))
        );
        Ok(())
    });
}

#[test]
fn files_as_people_save_them_and_edits_to_their_headers() {
    with_each_compiler(|_| {
        let folder = tempfile::Builder::new().prefix("a b;$(exit 1) é'").tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        fs::create_dir(folder.path().join("src")).unwrap();
        write("src/set.cu", &format!("\u{feff}#include \"near.cuh\"\r\n{KERNEL}\r\n"));
        write("src/near.cuh", "/* Further on. */ # include <far.cuh>\r\n");
        for value in ["1234", "5678"] {
            write("far.cuh", &format!("#define VALUE {value}"));
            assert!(ptx(&Source::folder(&folder, "src/set.cu")?)?.contains(value));
        }
        assert_fails!(Source::file(folder.path().join("src/set.cu"))?.compile(HOPPER), Compile, "far.cuh");
        assert_fails!(Source::file(folder.path().join("absent.cu")), Io, "absent.cu");
        assert!(
            ptx(&Source::text("set.cu", KERNEL).define("VALUE", "(sizeof(\"$(exit 1); `x`\") + 4307)"))?
                .contains("4322")
        );
        Ok(())
    });
}

#[test]
fn nvcc_stands_in_for_an_absent_nvrtc() {
    let (root, keep) = shared_folder();
    if keep.is_some() {
        fs::create_dir(format!("{root}/bin")).unwrap();
        let script = format!("#!/bin/sh\nexec '{}/nvidia/cu13/bin/nvcc' \"$@\"", TOOLKITS[1]);
        fs::write(format!("{root}/bin/nvcc"), script).unwrap();
        fs::set_permissions(format!("{root}/bin/nvcc"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    in_children(&[&[("CUSAFE_CUDA_ROOT", &root), ("CUSAFE_MAX_DISK_CACHE", "0")]], |_| {
        assert!(kernel(1).compile(HOPPER)?.is_cubin());
        assert_fails!(kernel(1).compiler(Compiler::Nvrtc).compile(HOPPER), Cuda, "NVRTC");
        assert_fails!(kernel(1).option("-G;exit").compile(HOPPER), Compile, "shell");
        Ok(())
    });
}

fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_later_process_hits_unless_the_compiler_or_the_folder_differs() {
    let (cache, _keep) = shared_folder();
    let cases = [(1, &*cache), (1, &cache), (0, &cache), (1, "/proc/read-only")]
        .map(|(toolkit, cache)| [("CUSAFE_CUDA_ROOT", TOOLKITS[toolkit]), ("CUSAFE_CACHE_DIR", cache)]);
    let logs = in_children(&cases.each_ref().map(|case| &case[..]), |_| {
        let images = [
            kernel(1).compile(HOPPER)?,
            kernel(2).compile(HOPPER)?,
            kernel(1).compile(Architecture::new(8, 0))?,
        ];
        assert!(images[0] != images[1] && images[0] != images[2]);
        Ok(())
    });
    assert_eq!(
        logs.iter().map(|log| log.matches("came from the disk cache").count()).collect::<Vec<_>>(),
        [0, 3, 0, 0]
    );
}

#[test]
fn other_users_can_read_an_entry() {
    let (cache, _keep) = shared_folder();
    in_children(&[&[("CUSAFE_CUDA_ROOT", TOOLKITS[1]), ("CUSAFE_CACHE_DIR", &cache)]], |_| {
        // SAFETY: the call cannot fail, and this process runs no other test.
        unsafe { libc::umask(0o022) };
        kernel(1).compile(HOPPER)?;
        assert_eq!(entries(&cache)[0].metadata().unwrap().permissions().mode() & 0o777, 0o644);
        Ok(())
    });
}

#[test]
fn compiling_does_not_start_the_driver() {
    // NVRTC looks for the driver by itself, and finds the fake one on this path.
    let driver = fake::root(&[]);
    let cases = TOOLKITS.map(|toolkit| {
        [("CUSAFE_CUDA_ROOT", toolkit), ("LD_LIBRARY_PATH", &driver), ("CUSAFE_MAX_DISK_CACHE", "0")]
    });
    in_children(&cases.each_ref().map(|case| &case[..]), |_| {
        kernel(1).compile(HOPPER)?;
        assert_eq!(fake::count("cuInit"), 0);
        Ok(())
    });
}

#[test]
fn a_damaged_entry_is_a_miss() {
    let (cache, _keep) = shared_folder();
    in_children(&[&[("CUSAFE_CUDA_ROOT", TOOLKITS[1]), ("CUSAFE_CACHE_DIR", &cache)]], |_| {
        let image = kernel(1).compile(HOPPER)?;
        let path = &entries(&cache)[0];
        let whole = fs::read(path).unwrap();
        for at in (0..whole.len()).step_by(whole.len() / 20).chain([31, 32, 33, whole.len() - 1]) {
            let mut flipped = whole.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(path, damaged).unwrap();
                assert!(
                    kernel(1).compile(HOPPER)? == image && fs::read(path).unwrap() == whole,
                    "at byte {at}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn the_cache_stays_within_its_size_when_threads_race() {
    let (cache, _keep) = shared_folder();
    in_children(
        &[&[
            ("CUSAFE_CUDA_ROOT", TOOLKITS[1]),
            ("CUSAFE_CACHE_DIR", &cache),
            ("CUSAFE_MAX_DISK_CACHE", "20 kB"),
        ]],
        |_| {
            let compile = || (0..12).map(|value| kernel(value).compile(HOPPER).unwrap()).collect::<Vec<_>>();
            let [first, second] = std::thread::scope(|threads| {
                [(); 2].map(|()| threads.spawn(compile)).map(|thread| thread.join().unwrap())
            });
            let bytes: u64 = entries(&cache).iter().map(|path| path.metadata().unwrap().len()).sum();
            assert!(first == second && (10_000..=20_000).contains(&bytes), "{bytes}");
            Ok(())
        },
    );
}

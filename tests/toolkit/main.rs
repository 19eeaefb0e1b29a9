//! What needs NVIDIA's headers and libraries from `cargo xtask toolkit`, but no GPU.

mod abi;
mod compiler;
mod discovery;
mod expressions;
mod kernels;
mod warm;

use cusafe_tests::TOOLKITS;

fn in_project(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

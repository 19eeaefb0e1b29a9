//! What needs NVIDIA's headers and libraries from `cargo xtask toolkit`, but no GPU.

mod abi;
mod compiler;
mod discovery;
mod kernels;

/// The folders of CUDA 12 and 13.
const TOOLKITS: [&str; 2] = [
    concat!(env!("CARGO_MANIFEST_DIR"), "/../.toolkit/cu12"),
    concat!(env!("CARGO_MANIFEST_DIR"), "/../.toolkit/cu13"),
];

fn in_project(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

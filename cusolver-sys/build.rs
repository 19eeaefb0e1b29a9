//! Regenerates the bindings when the `bindgen` feature asks for it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "bindgen")]
    if let Err(error) = cusafe_build::build_script("cusolver-sys") {
        println!("cargo::error={error:#}");
    }
}

//! Rewrites the committed PTX. `cargo xtask ptx` runs this with the pinned compiler.

fn main() -> anyhow::Result<()> {
    for (path, ptx) in cusafe_tests::ptx::compile_all()? {
        std::fs::write(path, ptx)?;
    }
    Ok(())
}

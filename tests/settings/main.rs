//! Each setting has its effect. Each case runs in a process of its own, mostly on the fake driver.

mod backends;
mod memory;
#[cfg(feature = "gpu")]
mod on_a_gpu;
mod values;

use cusafe::Result;
use cusafe_tests::child::in_children;
use cusafe_tests::fake;

/// One child on the fake driver for each set of variables.
#[track_caller]
fn on_the_fake(cases: &[&[(&str, &str)]], work: impl FnOnce(usize) -> Result<()>) -> Vec<String> {
    let root = fake::root(&[]);
    let cases: Vec<_> = cases.iter().map(|case| [&[("CUSAFE_CUDA_ROOT", &*root)], *case].concat()).collect();
    in_children(&cases.iter().map(Vec::as_slice).collect::<Vec<_>>(), work)
}

//! The library's own kernels compile.

use crate::TOOLKITS;
use cusafe::__internals::{class_kernels, exact_kernels};
use cusafe::cuda::{Architecture, Source};
use cusafe_tests::child::in_child;
use rayon::prelude::*;
use std::collections::HashSet;

fn compile(architecture: Architecture, kernels: Vec<(String, Source)>) {
    kernels.par_iter().with_max_len(1).for_each(|(name, source)| {
        let image =
            source.compile(architecture).unwrap_or_else(|error| panic!("{name} for {architecture}: {error}"));
        assert!(image.is_cubin());
    });
}

/// Each card compiles the kernels that no card before it is given. Of the others, whose sources differ only in
/// their branches on the architecture, it compiles those of one element type. `warm.rs` compiles all of sm_90's.
#[test]
fn what_each_card_is_given_compiles_with_cuda_13() {
    in_child(&[("CUSAFE_CUDA_ROOT", TOOLKITS[1]), ("CUSAFE_MAX_DISK_CACHE", "0")], || {
        let mut seen: HashSet<_> =
            class_kernels("sm_90".parse()?).into_iter().map(|kernel| kernel.0).collect();
        for (card, element) in
            [("sm_90", "none"), ("sm_75", "F32"), ("sm_80", "F64"), ("sm_89", "C32"), ("sm_120", "C64")]
        {
            let mut kernels = [class_kernels(card.parse()?), exact_kernels(card.parse()?)].concat();
            kernels.retain(|(name, _)| seen.insert(name.clone()) || name.contains(element));
            compile(card.parse()?, kernels);
        }
        Ok(())
    });
}

#[test]
fn each_file_compiles_with_cuda_12() {
    in_child(&[("CUSAFE_CUDA_ROOT", TOOLKITS[0]), ("CUSAFE_MAX_DISK_CACHE", "0")], || {
        // Only CUDA 12 compiles for sm_60, the oldest card that is supported.
        for card in [Architecture::new(9, 0), Architecture::new(6, 0)] {
            let mut kernels = [class_kernels(card), exact_kernels(card)].concat();
            // The name starts with the file and the element type.
            let mut seen = HashSet::new();
            kernels.retain(|(name, _)| seen.insert(name.split(' ').take(2).collect::<String>()));
            compile(card, kernels);
        }
        Ok(())
    });
}

#[test]
fn the_committed_ptx_is_current() {
    in_child(&[("CUSAFE_CUDA_ROOT", TOOLKITS[0])], || {
        for (path, ptx) in cusafe_tests::ptx::compile_all()? {
            let is_current = std::fs::read_to_string(&path).unwrap() == ptx;
            assert!(is_current, "{} is out of date; run `cargo xtask ptx`", path.display());
        }
        Ok(())
    });
}

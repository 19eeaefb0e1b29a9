//! The kernels that random expressions generate compile, for each kind of card.

use crate::TOOLKITS;
use cusafe::__internals::plan_for;
use cusafe::cuda::Architecture;
use cusafe::{Complex32, Complex64, Device, Result};
use cusafe_tests::child::in_children;
use cusafe_tests::formulas::{Formula, LARGE, MEDIUM, NARROW, TINY};
use cusafe_tests::host::Number;
use cusafe_tests::tuning::{BUSY, IN_SMALL_GROUPS, Tuning, tuned};
use rayon::prelude::*;

fn compile<T: Number>(card: Architecture, tuning: Tuning, seed: usize) -> Result<()> {
    [TINY, NARROW, MEDIUM, LARGE].into_par_iter().try_for_each(|sizes| {
        let formula = Formula::<T>::new(sizes, seed, 8);
        let inputs = formula.upload(&Device::cpu()?)?;
        let inputs: Vec<_> = inputs.iter().collect();
        // SAFETY: nothing is launched.
        let (plan, sources) =
            unsafe { tuned(&[tuning], || plan_for(card, &inputs[..], |inputs| formula.record(&inputs))) }?;
        for source in sources {
            source.compile(card).unwrap_or_else(|error| panic!("{error}\n{plan}"));
        }
        Ok(())
    })
}

#[test]
fn generated_kernels_compile() {
    let variables = TOOLKITS.map(|root| [("CUSAFE_CUDA_ROOT", root), ("CUSAFE_MAX_DISK_CACHE", "0")]);
    in_children(&variables.each_ref().map(|each| &each[..]), |toolkit| {
        let cards = [["sm_60", "sm_90"], ["sm_75", "sm_120"]][toolkit];
        let [older, newer] = [cards[0].parse()?, cards[1].parse()?];
        compile::<f32>(older, &[], 10 * toolkit)?;
        compile::<f64>(newer, BUSY, 10 * toolkit + 1)?;
        compile::<Complex32>(older, IN_SMALL_GROUPS, 10 * toolkit + 2)?;
        compile::<Complex64>(newer, &[], 10 * toolkit + 3)
    });
}

//! The kernels that random expressions generate compile, for each kind of card.

use crate::TOOLKITS;
use cusafe::__internals::plan_for;
use cusafe::cuda::Architecture;
use cusafe::{
    Axis, Complex32, Complex64, Device, Draws, Expr, Generator, Matrix, Norm, Result, Triangle, gradient,
    jacobian, repeat, repeat_while, scan, scan_back,
};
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

fn compile_reflectors<T: Number>(card: Architecture) -> Result<()> {
    let a = Matrix::<T>::zeros(&Device::cpu()?, (9, 3, 2))?;
    let (plan, sources) = plan_for(card, &a, |a| {
        let [tall, wide] = [a, a.t()].map(|a| a.least_squares(a.sum(Axis::Cols)).solution());
        (a.qr().q(), a.t().qr().r(), tall, wide)
    })?;
    assert!(!plan.contains("Ordinary"), "{plan}");
    sources.iter().try_for_each(|source| source.compile(card).map(drop))
}

/// Each factoring of a square matrix, in a loop in registers and then in shared memory.
fn compile_eliminations<T: Number>(card: Architecture) -> Result<()> {
    let a = Matrix::<T>::zeros(&Device::cpu()?, (9, 2, 2))?;
    let eliminations = |a: Expr<T>| {
        let (sign, logarithm) = a.log_determinant();
        let solution = a.cholesky().solve(a.solve(a.solve_triangular(Triangle::UnitUpper, a.inverse())));
        solution * a.determinant() * sign + logarithm.cast::<T>()
    };
    let in_registers =
        plan_for(card, &a, |a| repeat(3, a, |x, t| x.lu().solve(eliminations(x)) * t.cast::<T>()))?;
    // SAFETY: nothing is launched.
    let in_shared_memory = unsafe { tuned(&[IN_SMALL_GROUPS], || plan_for(card, &a, eliminations)) }?;
    [in_registers, in_shared_memory].iter().try_for_each(|(plan, sources)| {
        assert!(sources.len() == 1 && !plan.contains("stage 2"), "{plan}");
        sources[0].compile(card).map(drop)
    })
}

/// The decompositions, exponentials and banded solves of small matrices stay in one kernel.
fn compile_spectral<T: Number>(card: Architecture) -> Result<()> {
    let a = Matrix::<T>::zeros(&Device::cpu()?, (9, 4, 4))?;
    let plans = [
        plan_for(card, &a, |a| (a.exp().eigh().vectors(), a.block(..2, ..).singular_values()))?,
        plan_for(card, &a, |a| (a.exp().nearest_orthogonal(), a.block(..2, ..2).eigvalsh()))?,
        plan_for(card, &a, |a| {
            (a.exp().eig().vectors(), a.block(..3, ..3).expm(), a.block(..2, ..2).eigvals())
        })?,
        plan_for(card, &a, |a| a.block(.., ..3).solve_banded(1, 1, a.diagonal().exp()))?,
        plan_for(card, &a, |a| a.block(..2, ..3).full_svd().v())?,
    ];
    plans.iter().try_for_each(|(plan, sources)| {
        assert!(!plan.contains("Ordinary") && sources.len() == 1, "{plan}");
        sources[0].compile(card).map(drop)
    })
}

/// Scans, a loop with a test, draws and indexing, in registers, from a queue and in shared memory.
fn compile_loops<T: Number>(card: Architecture) -> Result<()> {
    let cpu = Device::cpu()?;
    let (signal, generator) = (Matrix::<T>::zeros(&cpu, (9, 2, 50))?, &mut Generator::new(&cpu, 1)?);
    let halving = |x: Expr<T>| {
        repeat_while(
            9,
            x,
            |x| x.abs().gt(1.0).any(Axis::Rows),
            |x, t| x.take(Axis::Rows, x.index(Axis::Rows) + t) * 0.5,
        )
    };
    let scans = |(signal, random): (Expr<T>, Draws)| {
        let step =
            |x: Expr<T>, t| (x + signal.take(Axis::Cols, t) + random.normal::<T>((9, 2, 1)), halving(x));
        let (last, history) = scan(50, Expr::zeros((1, 1)), step);
        scan_back(50, last, |x, t| (x.cumsum(Axis::Rows), (history.take(Axis::Cols, t), x.abs().gt(0.5)))).1
    };
    for tuning in [&[], BUSY, IN_SMALL_GROUPS] {
        // SAFETY: nothing is launched.
        let plans = unsafe {
            tuned(&[tuning], || {
                [
                    plan_for(card, (&signal, &mut *generator), scans),
                    plan_for(card, &signal, |x| halving(x.block(.., ..1))),
                    plan_for(card, &signal, |x| {
                        let spread = |centre: Expr<T>| (x - centre).norm(Norm::Frobenius);
                        repeat_while(
                            9,
                            x.mean(Axis::Cols),
                            |centre| spread(centre).gt(1.0),
                            |centre, _| centre * 0.5,
                        )
                    }),
                    plan_for(card, &signal, |x| (x.exp().mean(Axis::Batch), x.abs().argmax(Axis::Batch))),
                ]
            })
        };
        for plan in plans {
            let (plan, sources) = plan?;
            assert_eq!(sources.len(), 1, "{plan}");
            sources[0].compile(card).unwrap_or_else(|error| panic!("{error}\n{plan}"));
        }
    }
    Ok(())
}

/// The directions of a long Hessian are the steps of a loop, so that it stays fused.
fn compile_hessian(card: Architecture) -> Result<()> {
    let entries = Matrix::<f32>::zeros(&Device::cpu()?, (99, 9, 1))?;
    let energy = |entries: Expr<f32>| {
        let deformation = entries.reshape((entries.batch(), 3, 3));
        (deformation - deformation.nearest_rotation()).powi(2).sum(Axis::Rows).sum(Axis::Cols)
    };
    let (plan, sources) = plan_for(card, &entries, |x| jacobian(x, |x| gradient(x, energy).1))?;
    assert!(!plan.contains("stage 4") && !plan.contains("HostLoop"), "{plan}");
    sources.iter().try_for_each(|source| source.compile(card).map(drop))
}

#[test]
fn generated_kernels_compile() {
    let variables = TOOLKITS.map(|root| [("CUSAFE_CUDA_ROOT", root), ("CUSAFE_MAX_DISK_CACHE", "0")]);
    in_children(&variables.each_ref().map(|each| &each[..]), |toolkit| {
        let cards = [["sm_60", "sm_90"], ["sm_75", "sm_120"]][toolkit];
        let [older, newer] = [cards[0].parse()?, cards[1].parse()?];
        compile_reflectors::<f32>(older)?;
        compile_reflectors::<Complex64>(newer)?;
        compile_eliminations::<f32>(older)?;
        compile_eliminations::<Complex64>(newer)?;
        compile_hessian(newer)?;
        compile_loops::<f32>(older)?;
        compile_loops::<Complex64>(newer)?;
        compile_spectral::<f32>(older)?;
        compile_spectral::<Complex64>(newer)?;
        compile::<f32>(older, &[], 10 * toolkit)?;
        compile::<f64>(newer, BUSY, 10 * toolkit + 1)?;
        compile::<Complex32>(older, IN_SMALL_GROUPS, 10 * toolkit + 2)?;
        compile::<Complex64>(newer, &[], 10 * toolkit + 3)
    });
}

//! A scan keeps what its unrolled steps give, wherever its histories lie.

use cusafe::__internals::plan_for;
use cusafe::Axis::{Cols, Rows};
use cusafe::{Device, Expr, Layout, Matrix, Result, fuse, fuse_into, repeat, scan, scan_back};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, under_each_schedule};

under_each_schedule!(
    histories_match_their_unrolled_steps,
    scans_nest_in_loops_with_long_states,
    a_walk_may_go_anywhere,
    anything_may_be_kept,
    a_history_may_replace_its_input,
    a_history_that_cannot_be_allocated_names_its_loop,
    briefly
);

type Step<'a, T> = &'a dyn Fn(Expr<T>, Expr<u32>) -> (Expr<T>, Expr<T>);
/// Takes the count, whether the steps go down, the start and the step.
type Scanning<T> = fn(usize, bool, Expr<T>, Step<'_, T>) -> (Expr<T>, Expr<T>);

fn looped<T: Number>(
    count: usize,
    is_backward: bool,
    start: Expr<T>,
    step: Step<'_, T>,
) -> (Expr<T>, Expr<T>) {
    if is_backward { scan_back(count, start, step) } else { scan(count, start, step) }
}

fn unrolled<T: Number>(
    count: usize,
    is_backward: bool,
    mut state: Expr<T>,
    step: Step<'_, T>,
) -> (Expr<T>, Expr<T>) {
    let mut history = vec![state; count];
    for turn in 0..count {
        let t = if is_backward { count - 1 - turn } else { turn };
        (state, history[t]) = step(state, Expr::full((1, 1), t as u32));
    }
    (state, Expr::concat(Cols, &history))
}

/// Filters a signal, and smooths it from a history with two columns for each step.
fn both_ways<T: Number>(a: Expr<T>, signal: Expr<T>, scanning: Scanning<T>) -> [Expr<T>; 3] {
    let (a, count) = (a * (0.5 / a.rows() as f64), signal.cols());
    let (last, filtered) = scanning(count, false, signal.block(.., ..1), &|x, t| {
        let next = a.matmul(x) + signal.take(Cols, t) * 0.5;
        (next, Expr::concat(Cols, &[x, next]))
    });
    let both_columns = Expr::<u32>::zeros((2, 1)).index(Rows);
    let (first, smoothed) = scanning(count, true, last, &|x, t| {
        let next = a.t().matmul(x) + filtered.take(Cols, t * 2 + both_columns).mean(Cols);
        (next, next)
    });
    [filtered, smoothed, first]
}

/// Compares a formula with its unrolled form on the CPU.
fn check<T: Number, const N: usize>(
    device: &Device,
    (batch, n, count): (usize, usize, usize),
    formula: impl Fn(Expr<T>, Expr<T>, Scanning<T>) -> [Expr<T>; N],
) -> Result<()> {
    let mut samples = Samples::new(n);
    let a = upload::<T>(device, &samples.batch::<T>((batch, n, n)))?;
    let signal = upload::<T>(device, &samples.batch::<T>((batch, n, count)))?;
    let found = fuse((&a, &signal), |(a, signal)| formula(a, signal, looped))?;
    let cpu = Device::cpu()?;
    let right =
        fuse((&a.to_device(&cpu)?, &signal.to_device(&cpu)?), |(a, signal)| formula(a, signal, unrolled))?;
    found.iter().zip(&right).try_for_each(|(found, right)| assert_close(found, &download(right)?, 200.0))
}

fn histories_match_their_unrolled_steps(device: &Device) -> Result<()> {
    fn check_type<T: Number>(device: &Device) -> Result<()> {
        check::<T, 3>(device, (77, 3, 45), both_ways)
    }
    for_each_type!(check_type(device))?;
    let sizes = [(77, 4, 1), (77, 2, 3), (40, 4, 33), (1, 1, 100), (9, 20, 19), (2, 130, 4)];
    sizes.into_iter().try_for_each(|size| check::<f32, 3>(device, size, both_ways))
}

/// Each outer step scans its state, which is a whole signal, and may keep the result.
fn sweeps<T: Number>(a: Expr<T>, signal: Expr<T>, scanning: Scanning<T>) -> [Expr<T>; 2] {
    let (last, energies) = scanning(3, false, signal, &|signal, sweep| {
        let smoothed = both_ways(a, signal, scanning)[1];
        (sweep.ne(1).select(smoothed * 0.5, signal), (smoothed * smoothed).mean(Cols))
    });
    [last, energies]
}

fn scans_nest_in_loops_with_long_states(device: &Device) -> Result<()> {
    check::<cusafe::Complex64, 2>(device, (37, 2, 21), sweeps)?;
    [(70, 3, 40), (70, 2, 4)].into_iter().try_for_each(|size| check::<f32, 2>(device, size, sweeps))
}

fn briefly(device: &Device) -> Result<()> {
    check::<f32, 3>(device, (77, 4, 37), both_ways)?;
    check::<f32, 3>(device, (5, 20, 5), both_ways)?;
    check::<f32, 2>(device, (37, 2, 21), sweeps)
}

/// Gives an index from the step and the problem.
type Walk<I> = fn(I, I) -> I;

/// The slices lie in either direction, far apart, or at each problem's own place. The view is not aligned.
fn a_walk_may_go_anywhere(device: &Device) -> Result<()> {
    let (batch, len) = (45, 101);
    let values: Vec<f32> = (0..(batch + 1) * len).map(|value| value as f32).collect();
    let all = Matrix::from_slice(device, (batch + 1, len, 1), Layout::ColMajor, &values)?;
    let walks: [(Walk<Expr<u32>>, Walk<usize>); 4] = [
        (|t, _| 100 - t, |t, _| 100 - t),
        (|t, _| (t * 37 + 50) % 101, |t, _| (t * 37 + 50) % 101),
        (|t, _| t / 3 + 40, |t, _| t / 3 + 40),
        (|t, problem| (t + problem) % 101, |t, problem| (t + problem) % 101),
    ];
    for (walk, on_host) in walks {
        let taken = fuse(&all.view(1..)?, |x| {
            scan(len, (), |(), t| ((), x.take(Rows, walk(t, x.index(cusafe::Axis::Batch))))).1
        })?;
        let right = (0..batch * len).map(|at| ((at / len + 1) * len + on_host(at % len, at / len)) as f32);
        assert_eq!(taken.to_vec(Layout::ColMajor)?, right.collect::<Vec<_>>());
    }
    Ok(())
}

fn anything_may_be_kept(device: &Device) -> Result<()> {
    let ones = Matrix::full(device, (50, 1, 1), 1.0f64)?;
    for count in [0, 3, 200] {
        let (_, (steps, is_odd, [fixed, zeros, old, empty])) = ones.map(|one| {
            scan_back(count, one, |x, t| {
                (
                    x + 1.0,
                    (t, (one.cast::<u32>() * t % 2).eq(1), [one, Expr::zeros((2, 1)), x, x.block(..0, ..)]),
                )
            })
        })?;
        assert_eq!((steps.to_vec()?, is_odd.count()?), (Vec::from_iter(0..count as u32), 50 * (count / 2)));
        assert_eq!(
            (fixed.to_vec(Layout::ColMajor)?, zeros.to_vec(Layout::ColMajor)?),
            (vec![1.0; 50 * count], vec![0.0; 2 * count])
        );
        let countdown: Vec<_> = (0..count).map(|t| (count - t) as f64).collect();
        assert_eq!((old.to_vec(Layout::ColMajor)?, empty.shape()), (countdown.repeat(50), (50, 0, count)));
    }
    Ok(())
}

fn a_history_may_replace_its_input(device: &Device) -> Result<()> {
    let values: Vec<f32> = (0..70 * 90).map(|value| value as f32).collect();
    let mut x = Matrix::from_slice(device, (70, 1, 90), Layout::ColMajor, &values)?;
    fuse_into(&mut x, (), |x, ()| scan(90, (), |(), t| ((), x.take(Cols, 89 - t))).1)?;
    let reversed: Vec<_> = values.chunks(90).flat_map(|row| row.iter().rev()).copied().collect();
    assert_eq!(x.to_vec(Layout::ColMajor)?, reversed);
    Ok(())
}

fn a_history_that_cannot_be_allocated_names_its_loop(device: &Device) -> Result<()> {
    let x = Matrix::<f64>::zeros(device, (1 << 16, 4, 1))?;
    let line = |line: u32| format!("scans.rs:{line} keeps a history");
    assert_fails!(x.map(|x| scan(1 << 30, x, |x, _| (x + 1.0, x)).1), OutOfMemory, &line(line!()));
    assert_eq!(x.map(|x| repeat(2, x, |x, _| x + 1.0))?.get(0, 0, 0)?, 2.0);
    Ok(())
}

#[test]
fn a_gpu_runs_scans_in_one_kernel_whatever_their_count() -> Result<()> {
    let plan = |(n, count), formula: &dyn Fn(Expr<f32>, Expr<f32>) -> Vec<Expr<f32>>| {
        let [a, signal] = [n, count].map(|cols| Matrix::zeros(&Device::cpu()?, (600, n, cols)));
        let (plan, _) = plan_for("sm_90".parse()?, (&a?, &signal?), |(a, signal)| formula(a, signal))?;
        assert!(!plan.contains("stage 2") && !plan.contains("HostLoop"), "{plan}");
        Ok::<_, cusafe::Error>(plan.split_once("// Generated kernel").map(|parts| parts.1.to_owned()))
    };
    for (n, schedule) in [(4, "in registers"), (20, "in shared memory")] {
        let [short, long] =
            [500, 3000].map(|count| plan((n, count), &|a, signal| both_ways(a, signal, looped).into()));
        let (short, long) = (short?, long?);
        assert!(short == long && short.is_some_and(|kernel| kernel.contains(schedule)), "order {n}");
    }
    plan((2, 50), &|a, signal| sweeps(a, signal, looped).into()).map(drop)
}

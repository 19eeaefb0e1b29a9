//! A loop gives what its unrolled steps give, whether one kernel runs it or the host does.

use cusafe::{
    Axis, Device, Expr, Layout, Matrix, Reason, Result, explain, fuse, fuse_each, fuse_into, repeat,
};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type, under_each_schedule};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

under_each_schedule!(
    loops_match_their_unrolled_steps,
    states_may_be_swapped_shared_or_left_alone,
    a_problem_keeps_its_first_failure,
    targets_may_be_states,
    a_shared_state_may_meet_two_batches,
    what_no_output_needs_is_left_out,
    mistakes,
    briefly
);

type Looping<T> = fn(usize, [Expr<T>; 2], &dyn Fn([Expr<T>; 2], Expr<u32>) -> [Expr<T>; 2]) -> [Expr<T>; 2];

/// Two nested loops with a solve, a reduction, the steps, and values from each enclosing scope.
fn relaxation<T: Number>(a: Expr<T>, b: Expr<T>, count: usize, looping: Looping<T>) -> [Expr<T>; 2] {
    let n = a.rows();
    looping(count, [Expr::zeros((n, 1)), b], &|[x, y], t| {
        let shifted = a * (0.2 / n as f64) + Expr::identity((n, n)) * (t.cast::<T>() + 1.0);
        let centre = shifted.solve(b + x * 0.5) - y.mean(Axis::Rows) * 0.25;
        looping(2, [centre, y], &|[u, v], s| {
            [(u + v * 0.25).tanh() * 0.5, v * 0.5 + centre / (s + t + 2).cast::<T>()]
        })
    })
}

fn check_relaxation<T: Number>(device: &Device, (batch, n): (usize, usize), count: usize) -> Result<()> {
    let mut samples = Samples::new(n);
    let a = upload::<T>(device, &samples.batch::<T>((batch, n, n)))?;
    let b = upload::<T>(device, &samples.batch::<T>((batch, n, 1)))?;
    let looped =
        fuse((&a, &b), |(a, b)| relaxation(a, b, count, |count, start, body| repeat(count, start, body)))?;

    let cpu = Device::cpu()?;
    let unrolled = fuse((&a.to_device(&cpu)?, &b.to_device(&cpu)?), |(a, b)| {
        let unroll: Looping<T> =
            |count, start, body| (0..count as u32).fold(start, |state, t| body(state, Expr::full((1, 1), t)));
        relaxation(a, b, count, unroll).map(|end| Expr::full((batch, n, 1), end))
    })?;
    looped.iter().zip(&unrolled).try_for_each(|(found, right)| assert_close(found, &download(right)?, 1000.0))
}

fn loops_match_their_unrolled_steps(device: &Device) -> Result<()> {
    for size in [(77, 3), (2, 70)] {
        for count in [0, 1, 5] {
            for_each_type!(check_relaxation(device, size, count))?;
        }
    }
    Ok(())
}

fn briefly(device: &Device) -> Result<()> {
    check_relaxation::<f32>(device, (77, 3), 3)?;
    check_relaxation::<f32>(device, (2, 70), 2)?;
    // The lanes of a warp share a long sum within the loop.
    let samples = Matrix::full(device, (37, 45, 1), 2.0f32)?;
    let means = samples
        .map(|y| repeat(3, Expr::zeros((1, 1)), |mean, _| mean + (y - mean).mean(Axis::Rows) * 0.5))?;
    assert_eq!(means.to_vec(Layout::ColMajor)?, [1.75; 37]);
    Ok(())
}

fn states_may_be_swapped_shared_or_left_alone(device: &Device) -> Result<()> {
    for (batch, rows) in [(200, 2), (2, 3000)] {
        let one = Matrix::full(device, (batch, rows, 1), 1.0f64)?;
        let (fibonacci, (clock, has_begun), [kept, replaced, same, empty]) = fuse(&one, |one| {
            let zero = Expr::zeros((1, 1));
            let start = (
                [zero, one],
                (Expr::<u32>::zeros((1, 1)), Expr::<bool>::zeros((1, 1))),
                [one, zero, zero, one.block(..0, ..)],
            );
            repeat(10, start, |([a, b], (clock, _), [kept, _, _, empty]), t| {
                ([b, a + b], (clock + t, t.gt(0)), [kept, one, a + b, empty * 2.0])
            })
        })?;
        for (matrix, value) in
            [(&fibonacci[0], 55.0), (&fibonacci[1], 89.0), (&kept, 1.0), (&replaced, 1.0), (&same, 89.0)]
        {
            assert_eq!(matrix.to_vec(Layout::ColMajor)?, vec![value; batch * rows]);
        }
        assert_eq!((clock.to_vec()?, has_begun.count()?, empty.shape()), (vec![45], 1, (batch, 0, 1)));
    }
    Ok(())
}

fn a_problem_keeps_its_first_failure(device: &Device) -> Result<()> {
    for n in [2, 70] {
        let scales = Matrix::from_slice(device, (4, 1, 1), Layout::ColMajor, &[9.0f64, 2.0, 0.5, 9.0])?;
        let (x, status) = fuse_each(&scales, |scale| {
            repeat(4, Expr::full((n, 1), 1.0), |x, t| {
                let a = Expr::identity((n, n)) * (scale - t.cast::<f64>());
                let halfway = a.solve(x);
                a.cholesky().solve(halfway)
            })
        })?;
        let failures: Vec<_> =
            status.failures()?.iter().map(|failure| (failure.index, failure.reason)).collect();
        assert_eq!(failures, [(1, Reason::Singular), (2, Reason::NotPositiveDefinite)], "order {n}");
        assert_eq!(download(&x)?.iter().map(is_all_nan).collect::<Vec<_>>(), [false, true, true, false]);
    }
    Ok(())
}

fn targets_may_be_states(device: &Device) -> Result<()> {
    for (batch, rows) in [(70_000, 2), (2, 3000)] {
        let (mut x, mut time) =
            (Matrix::<f32>::zeros(device, (batch, rows, 1))?, Matrix::full(device, (1, 1), 1.0f32)?);
        fuse_into((&mut x, &mut time), (), |start, ()| {
            repeat(3, start, |(x, time), _| (x + time, time + 1.0))
        })?;
        assert_eq!((x.to_vec(Layout::ColMajor)?, time.get(0, 0, 0)?), (vec![6.0; batch * rows], 4.0));
    }
    Ok(())
}

fn a_shared_state_may_meet_two_batches(device: &Device) -> Result<()> {
    let ones = |batch| Matrix::full(device, (batch, 1, 1), 1.0f64);
    for (inside, outside) in [(5, 3), (3, 500)] {
        let (scaled, summed) =
            fuse((&ones(1)?, &ones(inside)?, &ones(outside)?), |(shared, sum, weight)| {
                let (shared, sum) = repeat(2, (shared, sum), |(shared, sum), _| (shared * 2.0, sum + shared));
                (shared * weight, sum)
            })?;
        assert_eq!(scaled.to_vec(Layout::ColMajor)?, vec![4.0; outside]);
        assert_eq!(summed.to_vec(Layout::ColMajor)?, vec![4.0; inside]);
    }
    Ok(())
}

fn what_no_output_needs_is_left_out(device: &Device) -> Result<()> {
    let one = Matrix::full(device, (1, 1), 1.0f64)?;
    let counted =
        one.map(|one| repeat(2, (one, one * 0.0), |(x, singular), _| (x + 1.0, singular.inverse())).0)?;
    assert_eq!(counted.get(0, 0, 0)?, 3.0);
    // The state widens, so the first recording of the body is abandoned, with its read of `pair`.
    let widened = one.map(|one| {
        repeat(2, one, |x, _| {
            let pair = Expr::concat(Axis::Rows, &[one, one]);
            x + pair + Expr::concat(Axis::Rows, &[pair, one]).sum(Axis::All)
        })
    })?;
    assert_eq!(widened.to_vec(Layout::ColMajor)?, [9.0; 2]);
    Ok(())
}

fn mistakes(device: &Device) -> Result<()> {
    let a = Matrix::<f32>::identity(device, (2, 3))?;
    let here = |lines_up: u32, line: u32| format!("loops.rs:{})", line - lines_up);
    assert_fails!(a.map(|a| repeat(2, a, |x, _| x.t())), Shape, "2×3 into 3×2", &here(0, line!()));
    assert_fails!(a.map(|a| repeat(1, a.block(.., ..1), |x, _| x.t())), Shape, "2×1 into 1×2");
    assert_fails!(a.map(|a| repeat(1 << 32, a, |x, _| x)), Expression, "steps", &here(0, line!()));
    let escaping = |a: Expr<f32>| {
        let mut inner = a;
        _ = repeat(2, a, |x, _| {
            inner = x.exp();
            inner
        });
        inner + 1.0
    };
    assert_fails!(a.map(escaping), Expression, "loop that has ended", &here(2, line!()));
    let interrupted = |a: Expr<f32>| {
        let mut inner = a;
        let body = |x: Expr<f32>, _| {
            inner = x.exp();
            resume_unwind(Box::new(()))
        };
        _ = catch_unwind(AssertUnwindSafe(|| repeat(2, a, body)));
        inner
    };
    assert_fails!(a.map(interrupted), Expression, "loop that has ended");
    Ok(())
}

#[test]
fn explain_says_who_runs_a_loop() -> Result<()> {
    let plan = |n| {
        let a = Matrix::<f32>::zeros(&Device::cpu()?, (100, n, n))?;
        explain(&a, |a| repeat(1000, a, |x, _| x.matmul(a).tanh()))
    };
    assert!(
        !plan(4)?.contains("HostLoop") && plan(100)?.contains("HostLoop, since v2 (matmul) does not suit")
    );
    let x = Matrix::<f32>::zeros(&Device::cpu()?, (100, 2, 2))?;
    let plan = explain(&x, |x| repeat(9, x, |x, _| x - x.mean(Axis::Batch)))?;
    assert!(plan.contains("(reduce[Mean]) reaches across the batch"), "{plan}");
    Ok(())
}

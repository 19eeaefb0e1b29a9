//! Many threads with streams of their own share operands under a tight memory limit, and check every result.

use cusafe::settings::{Route, Size};
use cusafe::{
    Axis, Buffer, Device, Error, Expr, Generator, Layout, Matrix, Result, Settings, Status, fuse_each,
    gradient, repeat,
};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::tuning::{Tunable, Tuning, tuned};
use std::sync::Barrier;
use std::time::{Duration, Instant};

/// There is one for each small problem.
const THREADS: usize = 2 * SHAPES.len();
const LIMIT: usize = 384 << 20;
const IDLE_HANDLES: usize = 8;
const SHAPES: [(usize, usize); 8] =
    [(300, 3), (40, 8), (1, 13), (9, 20), (1, 48), (3, 70), (1, 130), (1, 300)];
/// From this order on, an inverse factors its next block on a second stream.
const LOOK_AHEAD_ORDER: usize = 1281;
/// These settings give smaller inverses that stream too, so that it runs thousands of times.
const EARLY_LOOK_AHEAD: Tuning = &[(Tunable::OuterWidth, 64), (Tunable::LargestOwnUpdate, 0)];
const OPERATIONS: usize = 15;
/// Those after so many operations take far longer, and are drawn less often.
const QUICK_OPERATIONS: usize = 7;

/// Operands on the GPU, with what the CPU makes of them.
struct Problem {
    operands: [Matrix<f64>; 2],
    answers: Vec<Answer>,
}

struct Answer {
    values: Vec<f64>,
    failed: Vec<usize>,
}

/// `first` is on the calling thread's stream, and the shared operands are on another.
fn apply(operation: usize, first: &Matrix<f64>, [a, b]: &[Matrix<f64>; 2]) -> Result<Answer> {
    let with_status = |outcome: Result<(Matrix<f64>, Status)>| outcome.map(|(x, status)| (x, Some(status)));
    let (x, status) = match operation {
        0 => with_status(first.inverse_each())?,
        1 => with_status(first.solve_each(b))?,
        2 => with_status(first.cholesky_each()?.0.solve_each(b))?,
        3 => with_status(a.lu_each()?.0.solve_each(first))?,
        4 => (first.matmul(a)?.matmul(b)?, None),
        5 => (Generator::new(first.device(), 1)?.normal(b.shape(), 0, 1)?.add(b)?, None),
        6 => {
            with_status(fuse_each((first, a, b), |(first, a, b)| first.solve(b.tanh()) + a.mean(Axis::Cols)))?
        }
        7 => with_status(first.qr_each().and_then(|(qr, status)| Ok((qr.r()?, status))))?,
        8 => with_status(first.least_squares_each(b).map(|(fit, status)| (fit.into_solution(), status)))?,
        9 => with_status(first.map_eigenvalues_each(|values| values.sqrt()))?,
        10 => with_status(first.pseudo_inverse_each())?,
        11 => with_status(first.expm_each())?,
        12 => with_status(fuse_each(first, |first| first.eigvals().real()))?,
        13 => with_status(fuse_each((first, b), |(first, b)| {
            // The diagonal is dominant for a matrix of zeros too, so that both devices find the same digits.
            let (beside, diagonal) = (b * 0.3, first.diagonal() + 2.0);
            let bands = Expr::concat(Axis::Cols, &[beside.block(.., ..1), diagonal, beside.block(.., 1..)]);
            repeat(3, b, |x, _| bands.solve_banded(1, 1, x))
        }))?,
        _ => with_status(fuse_each((first, b), |(first, b)| {
            gradient(b, |b| repeat(5, b, |x, _| first.matmul(x).sin() * 0.5).sum(Axis::Rows).sum(Axis::Cols))
                .1
        }))?,
    };
    let failed = status.map_or(Ok(Vec::new()), |status| status.failures())?;
    Ok(Answer {
        values: x.to_vec(Layout::ColMajor)?,
        failed: failed.iter().map(|failure| failure.index).collect(),
    })
}

impl Problem {
    fn new(device: &Device, (batch, n): (usize, usize), has_failure: bool) -> Result<Self> {
        let (cpu, mut samples) = (Device::cpu()?, Samples::new(n));
        let mut hosts: Vec<_> =
            (0..batch).map(|_| samples.dominant::<f64>(n)).map(|a| &a + adjoint(&a)).collect();
        if has_failure {
            hosts[batch / 2] = scaled(&hosts[0], if n % 2 == 0 { 0.0 } else { f64::NAN });
        }
        let on_cpu = [upload(&cpu, &hosts)?, upload(&cpu, &samples.batch::<f64>((batch, n, 2)))?];
        let answers =
            (0..OPERATIONS).map(|operation| apply(operation, &on_cpu[0], &on_cpu)).collect::<Result<_>>()?;
        Ok(Self { operands: [on_cpu[0].to_device(device)?, on_cpu[1].to_device(device)?], answers })
    }

    /// Describes what is wrong with the GPU's answer, if anything is.
    fn check(&self, device: &Device, operation: usize) -> Result<Option<String>> {
        let found = apply(operation, &self.operands[0].to_device(device)?, &self.operands)?;
        let right = &self.answers[operation];
        let agree = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-11 || (a.is_nan() && b.is_nan());
        let wrong = found.values.iter().zip(&right.values).enumerate().filter(|&(_, pair)| !agree(pair));
        let wrong: Vec<_> = wrong.collect();
        let is_wrong = !wrong.is_empty() || found.failed != right.failed;
        Ok(is_wrong.then(|| {
            let (count, first) = (wrong.len(), &wrong[..wrong.len().min(3)]);
            format!(
                "{:?}: {count} wrong values, first {first:?}; failures {:?}",
                self.operands[0], found.failed
            )
        }))
    }
}

/// What became of a thread's calls.
#[derive(Default)]
struct Tally {
    right: usize,
    /// The right results of inverses that were planned with a look-ahead.
    with_look_ahead: usize,
    /// The calls that the memory limit refused.
    refused: usize,
    wrong: usize,
}

fn work(
    devices: &[Device; 2],
    problems: &[Problem],
    samples: &mut Samples,
    time: Duration,
    tally: &mut Tally,
) {
    let start = Instant::now();
    while start.elapsed() < time {
        let is_vendor = samples.below(4) == 0;
        let device = &devices[usize::from(is_vendor)];
        let _ballast = (samples.below(20) == 0).then(|| Buffer::<u8>::zeros(device, samples.below(LIMIT)));
        // The large problem is the last one, and takes as long to check as hundreds of the others.
        let is_large = samples.below(200) == 0;
        let problem =
            &problems[if is_large { problems.len() - 1 } else { samples.below(problems.len() - 1) }];
        let choices = if samples.below(3) == 0 { OPERATIONS } else { QUICK_OPERATIONS };
        let operation = if is_large { 0 } else { samples.below(choices) };
        let is_tuned = !is_large && samples.below(2) == 0;
        let tuning = if is_tuned { EARLY_LOOK_AHEAD } else { &[] };
        let is_blocked_inverse = operation == 0 && !is_vendor && problem.operands[0].rows() > 128;
        // SAFETY: blocks of 64 columns suit every order here.
        let fault = match unsafe { tuned(&[tuning], || problem.check(device, operation)) } {
            Ok(None) => {
                tally.right += 1;
                tally.with_look_ahead += usize::from(is_blocked_inverse && (is_large || is_tuned));
                continue;
            }
            Err(Error::OutOfMemory { .. }) => {
                tally.refused += 1;
                continue;
            }
            Ok(Some(description)) => description,
            Err(error) => error.to_string(),
        };
        tally.wrong += 1;
        if tally.wrong <= 3 {
            println!("operation {operation}, vendor {is_vendor}, early look-ahead {is_tuned}: {fault}");
        }
    }
}

/// Runs each operation in each way. Chance alone would leave some kernels to be compiled or loaded in the second phase, where
/// their memory would look like a leak.
fn try_everything(devices: &[Device; 2], problem: &Problem) {
    for device in devices {
        for tuning in [&[], EARLY_LOOK_AHEAD] {
            for operation in 0..OPERATIONS {
                // SAFETY: as in `work`, which also judges the results.
                _ = unsafe { tuned(&[tuning], || problem.check(device, operation)) };
            }
        }
    }
}

/// What the process holds while all threads are paused.
#[derive(Debug)]
struct Levels {
    live_device_bytes: Option<u64>,
    resident_mebibytes: usize,
}

fn resident_mebibytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
}

/// Counts the handles beyond those that the context keeps idle, once the threads have ended.
///
/// A count at a pause would not tell a leak from chance. A look-ahead takes a second cuBLAS handle, so the number grows
/// whenever more threads than ever before are in one.
fn lost_handles(device: &Device) -> Result<isize> {
    let stream = device.stream()?;
    // This call destroys the surplus of both libraries, and leaves one handle with this thread.
    stream.with_raw((), |scope, []| scope.cublas().map(drop))?;
    let accounted_for = 2 * IDLE_HANDLES + 1;
    Ok(stream.context().handle_count() as isize - accounted_for as isize)
}

#[test]
#[ignore = "takes two minutes"]
fn two_minutes() -> Result<()> {
    let settings = Settings::default().with_max_device_memory(Size::Bytes(LIMIT as u64));
    settings.with_idle_handles(IDLE_HANDLES).install()?;
    let device = Device::cuda(0)?;
    let context = device.stream()?.context();
    let problems =
        SHAPES.iter().flat_map(|&shape| [false, true].map(|fails| Problem::new(&device, shape, fails)));
    let problems = problems.chain([Problem::new(&device, (1, LOOK_AHEAD_ORDER), false)]);
    let (problems, pause) = (problems.collect::<Result<Vec<_>>>()?, Barrier::new(THREADS + 1));
    let (problems, pause, device) = (&problems, &pause, &device);
    let thread = move |index| {
        let own = device.new_stream().unwrap();
        let (devices, mut samples) = ([own.clone(), own.with_route(Route::Vendor)], Samples::new(index));
        let mut tally = Tally::default();
        try_everything(&devices, &problems[index]);
        // No thread takes ballast before this, since a refused call would leave its kernels unloaded.
        pause.wait();
        // The first phase lets the allocators and the libraries reach their working sizes.
        for time in [Duration::from_secs(20), Duration::from_secs(100)] {
            work(&devices, problems, &mut samples, time, &mut tally);
            // The levels are read between these two.
            pause.wait();
            pause.wait();
        }
        tally
    };
    let (levels, tallies) = std::thread::scope(|threads| {
        let running: Vec<_> = (0..THREADS).map(|index| threads.spawn(move || thread(index))).collect();
        pause.wait();
        let levels = [(); 2].map(|()| {
            pause.wait();
            let level = Levels {
                live_device_bytes: context.memory_stats().map(|stats| stats.live).ok(),
                resident_mebibytes: resident_mebibytes(),
            };
            pause.wait();
            level
        });
        (levels, running.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>())
    });
    let total = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let (right, with_look_ahead) = (total(|tally| tally.right), total(|tally| tally.with_look_ahead));
    let (refused, wrong) = (total(|tally| tally.refused), total(|tally| tally.wrong));
    println!("{right} results are right, {with_look_ahead} of them with a look-ahead");
    println!("{wrong} are wrong, and {refused} calls were refused");
    let [early, late] = levels;
    println!("after the first phase: {early:?}\nat the end: {late:?}");
    let lost = lost_handles(device)?;
    println!("{lost} handles are lost");
    assert_eq!(wrong, 0);
    assert!(right >= 200_000 && with_look_ahead >= 1000 && refused > 0);
    assert!(early.live_device_bytes.is_some());
    assert_eq!(late.live_device_bytes, early.live_device_bytes, "the live device memory changed");
    assert_eq!(lost, 0, "handles were lost");
    let (before, after) = (early.resident_mebibytes, late.resident_mebibytes);
    assert!(after <= before + before / 50, "the resident memory grew from {before} to {after} MiB");
    Ok(())
}

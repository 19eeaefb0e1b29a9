//! On the fake driver, each call fails in turn. The driver aborts on a double free, a wrong context
//! or a use that is not ordered before its free.

mod levels;
#[cfg(feature = "toolkit")]
mod refusals;

use cusafe::cuda::{Context, LaunchShape, PinnedBuffer, Source, Stream};
use cusafe::interop::DLManagedTensorVersioned;
use cusafe::{Axis, Buffer, Device, Engine, Error, Generator, Layout, Matrix, Norm, Result, Triangle};
use cusafe::{Mask, fuse_each, fuse_into};
use cusafe_tests::assert_fails;
use cusafe_tests::child::in_children;
use cusafe_tests::fake::{self, on_the_fake};
use cusafe_tests::tuning::{LOW_TILES, Tunable, tuned};
use std::thread;

/// A scenario gets a device, another queue on the same GPU, and a second GPU.
type Scenario = fn(&[Device; 3]) -> Result<()>;

const SCENARIOS: [Scenario; 25] = [
    copies,
    pinned,
    kernel,
    arithmetic,
    one_handle_on_two_streams,
    random,
    exchange,
    look_ahead,
    many_sides,
    expressions,
    slices,
    |devices| factors(devices, (1, 4)),
    |devices| factors(devices, (3, 4)),
    |devices| factors(devices, (1, 130)),
    |devices| oblong(devices, (3, 6, 4)),
    |devices| oblong(devices, (1, 600, 140)),
    |devices| oblong(devices, (1, 4, 6)),
    |devices| spectral(devices, (3, 4, 4)),
    |devices| spectral(devices, (1, 600, 600)),
    |devices| spectral(devices, (1, 3, 200)),
    |devices| general(devices, 4),
    |devices| general(devices, 70),
    |[main, side, _]| {
        Matrix::<f32>::zeros(main, (5000, 3))?
            .solve_banded_each(1, 1, &Matrix::zeros(side, (5000, 1))?)
            .map(drop)
    },
    |[main, ..]| Matrix::<cusafe::Complex32>::zeros(main, (600, 40, 40))?.eigh().map(drop),
    |[main, ..]| Matrix::<f32>::zeros(main, (3, 9, 9))?.map_eigenvalues(|values| values.sqrt()).map(drop),
];

fn copies([main, side, second]: &[Device; 3]) -> Result<()> {
    let mut buffer = Buffer::from_slice(main, &[1u32, 2, 3])?;
    buffer.view_mut(1..)?.copy_from(&Buffer::zeros(side, 2)?)?;
    assert_eq!(buffer.to_device(second)?.to_vec()?, [1, 0, 0]);
    main.stream()?.context().memory_stats().and_then(|_| main.stream()?.context().trim())
}

fn pinned([main, side, _]: &[Device; 3]) -> Result<()> {
    let (stream, mut buffer) = (side.stream()?, Buffer::<u8>::zeros(main, 4)?);
    let (start, host) = (
        stream.record()?,
        buffer.upload_async(PinnedBuffer::from_slice(stream.context(), &[1; 4])?)?.wait()?,
    );
    assert_eq!(*buffer.download_async(host)?.wait()?, [1; 4]);
    stream.record()?.elapsed_since(&start).map(drop)
}

fn kernel([main, side, _]: &[Device; 3]) -> Result<()> {
    let (stream, mut buffer) = (side.stream()?, Buffer::<u8>::zeros(main, 4)?);
    let function = stream.context().function(&Source::ptx("k.ptx", ".entry k(.param .u64 x)"), "k")?;
    // SAFETY: the fake driver runs no kernel.
    unsafe { function.launch(stream, LaunchShape::for_elements(4), (&mut buffer,)) }?;
    stream.with_raw((&buffer,), |scope, _| scope.cublas().map(drop))
}

fn arithmetic([main, side, _]: &[Device; 3]) -> Result<()> {
    let (a, mut b) = (Matrix::<f32>::identity(main, (2, 50, 50))?, Matrix::<f32>::zeros(side, (2, 50, 50))?);
    b.gemm(1.0, a.t(), &a, 1.0)?;
    let long = Matrix::<f32>::zeros(side, (2, 5000, 1))?;
    long.t().matmul(&long)?;
    b.add_scaled(2.0, &a.diagonal()?.matmul(a.diagonal()?.t())?)?;
    a.sub(&b)?.mean(Axis::Batch)?.adjoint().to_matrix()?.norm(Norm::One)?.to_vec(Layout::RowMajor).map(drop)
}

/// The streams share no operand, so only the handle's own fence orders them.
fn one_handle_on_two_streams([main, side, _]: &[Device; 3]) -> Result<()> {
    [main, side].into_iter().try_for_each(|device| {
        let a = Matrix::<f32>::zeros(device, (200, 200))?;
        a.matmul(&a).map(drop)
    })
}

fn random([main, side, _]: &[Device; 3]) -> Result<()> {
    let (mut here, mut there) = (Buffer::<f32>::zeros(main, 5)?, Buffer::<f32>::zeros(side, 5)?);
    Generator::new(main, 1)?.fill_poisson(&mut Buffer::zeros(side, 3)?, 2.0)?;
    let mut generator = Generator::with_engine(main, Engine::Xorwow, 1)?;
    generator.fill_normal(&mut there.view_mut(1..)?, 0, 1)?;
    generator.fill_normal(&mut here, 0, 1)?;
    generator.set_seed(2)
}

fn exchange([main, side, _]: &[Device; 3]) -> Result<()> {
    let tensor = Matrix::<f32>::identity(main, (2, 2))?.into_dlpack()?;
    // SAFETY: the tensor is valid, and is deleted only if the import leaves it with us.
    let a = unsafe {
        Matrix::<f32>::from_dlpack(side, tensor).inspect_err(|_| DLManagedTensorVersioned::delete(tensor))
    }?;
    let (mut samples, factor) = (Matrix::zeros(main, (2, 3))?, a.cholesky()?);
    Generator::new(main, 1)?.fill_multivariate_normal(&mut samples, &a.diagonal()?, &factor)?;
    factor.rcond().map(drop)
}

/// The two streams of a large inverse and of a large QR, at sizes that keep the calls few.
fn look_ahead([main, ..]: &[Device; 3]) -> Result<()> {
    // SAFETY: the fake driver runs no kernel.
    unsafe {
        tuned(&[&[(Tunable::OuterWidth, 64), (Tunable::LargestOwnUpdate, 0)]], || {
            Matrix::<f32>::zeros(main, (200, 200))?.inverse().map(drop)
        })?;
        tuned(&[LOW_TILES], || Matrix::<f32>::zeros(main, (512, 70))?.qr().map(drop))
    }
}

fn many_sides([main, side, _]: &[Device; 3]) -> Result<()> {
    let (a, b) = (Matrix::<f32>::zeros(main, (70, 70))?, Matrix::<f32>::zeros(side, (70, 300))?);
    a.solve_triangular(Triangle::Lower, &b).map(drop)
}

/// A fused kernel over two streams, a cut at a reduction, and a result that cannot be written in place.
fn expressions([main, side, _]: &[Device; 3]) -> Result<()> {
    let (mut a, b) = (Matrix::<f32>::zeros(main, (3, 4, 4))?, Matrix::<f32>::zeros(side, (3, 4, 1))?);
    let (_, status) = fuse_each((&b, &a), |(b, a)| (a.solve(b) * 2.0).argmax(Axis::All))?;
    status.failed()?;
    fuse_into(&mut a, &b, |a, b| a.reshape((3, 16, 1)).reshape((3, 4, 4)).t() + b)
}

/// A loop in one kernel, and one that the host drives, with draws and indexing. These need NVRTC.
#[cfg(feature = "toolkit")]
fn loops([main, side, _]: &[Device; 3]) -> Result<()> {
    use cusafe::{Draws, repeat, scan};

    let (x, generator) = (Matrix::<f32>::zeros(main, (3, 4, 1))?, &mut Generator::new(side, 1)?);
    fuse_each((&x, generator), |(x, random): (_, Draws)| {
        let (last, history) = scan(2, x, |x, _| (x + random.normal::<f32>(x.shape()), x));
        let indices = random.bits((3, 1, 1)) % 3;
        let mixed = repeat(2, last, |x, _| x.cumsum(Axis::Batch).take(Axis::Batch, indices));
        [history, mixed.scatter_add(Axis::Batch, indices, 3)]
    })
    .map(drop)
}

fn slices([main, side, _]: &[Device; 3]) -> Result<()> {
    let (mut a, b) = (Matrix::full(main, (3, 4, 4), 1.0f32)?, Matrix::<f32>::zeros(side, (3, 4, 1))?);
    let indices = Buffer::<u32>::zeros(side, 1)?;
    a.set_block(.., ..1, &b)?;
    a.scatter(Axis::Cols, &indices, &b)?;
    Matrix::concat(Axis::Cols, &[&b, &a.gather(Axis::Cols, &indices)?])?.block(1.., ..)?;
    Mask::full(side, (5, 1), true)?.count().map(drop)
}

fn factors([main, side, _]: &[Device; 3], (batch, n): (usize, usize)) -> Result<()> {
    let (a, b) = (Matrix::<f32>::zeros(main, (batch, n, n))?, Matrix::<f32>::zeros(side, (batch, n, 2))?);
    a.solve(&b).and_then(|_| a.solve_triangular(Triangle::Upper, &b))?;
    a.lu_each()?.0.log_determinant()?;
    a.determinant()?;
    a.cholesky_each()?.0.solve_each(&b)?;
    a.into_inverse()?.to_vec(Layout::ColMajor).map(drop)
}

fn oblong([main, side, _]: &[Device; 3], shape: (usize, usize, usize)) -> Result<()> {
    let (a, b) = (Matrix::<f32>::zeros(main, shape)?, Matrix::<f32>::zeros(side, (shape.1, 2))?);
    a.least_squares(&b)?.ranks()?;
    let qr = a.into_qr()?;
    qr.solve(&b).and_then(|_| qr.q()).map(drop)
}

fn spectral([main, ..]: &[Device; 3], shape: (usize, usize, usize)) -> Result<()> {
    let a = Matrix::<f32>::zeros(main, shape)?;
    if shape.1 == shape.2 {
        a.eigh()?;
    }
    a.pseudo_inverse().map(drop)
}

fn general([main, side, _]: &[Device; 3], n: usize) -> Result<()> {
    let (a, b) = (Matrix::<f32>::zeros(main, (n, n))?, Matrix::<f32>::zeros(side, (n, 1))?);
    a.eig()?;
    a.expm()?;
    a.block(.., ..3)?.solve_banded_each(1, 1, &b)?;
    a.block(..2, ..)?.full_svd().map(drop)
}

fn open_devices() -> Result<[Device; 3]> {
    let first = Context::new(0)?;
    Ok([Stream::new(&first)?.into(), Stream::new(&first)?.into(), Stream::new(&Context::new(1)?)?.into()])
}

/// Opens everything anew, so that set-up and tear-down fail too.
fn run(scenario: Scenario) -> Result<()> {
    scenario(&open_devices()?)
}

fn fail_each_call(root: &str, scenarios: &[Scenario]) {
    in_children(&[&[("CUSAFE_CUDA_ROOT", root)][..]].repeat(scenarios.len()), |case| {
        let mut errors = 0;
        for nth in 1.. {
            fake::fail(nth, 999);
            let outcome = run(scenarios[case]);
            if !fake::has_failed() {
                assert!(
                    outcome.is_ok() && errors * 10 > nth * 8,
                    "{outcome:?} after {errors} errors in {nth} calls"
                );
                break;
            }
            // The rest are retried, or were made by a drop.
            errors += i64::from(outcome.is_err());
            assert!(matches!(outcome, Ok(()) | Err(Error::Cuda { .. })), "call {nth}: {outcome:?}");
            // Memory that came back through DLPack is freed by the next wait.
            Context::new(0)?.synchronize()?;
            assert_eq!(fake::alive(), [0; 8], "call {nth} leaks: {outcome:?}");
            run(scenarios[case])?;
        }
        Ok(())
    });
}

#[test]
fn each_call_fails_in_turn_on_the_vendors_route() {
    fail_each_call(&fake::root(&[]), &SCENARIOS);
}

#[cfg(feature = "toolkit")]
fn root_with_nvrtc() -> String {
    let folder = std::path::Path::new(cusafe_tests::TOOLKITS[1]).join("nvidia/cu13/lib");
    fake::root(&[&folder.join("libnvrtc.so.13"), &folder.join("libnvrtc-builtins.so.13.0")])
}

#[test]
#[cfg(feature = "toolkit")]
fn each_call_fails_in_turn_on_our_route() {
    fail_each_call(&root_with_nvrtc(), &[&SCENARIOS[..], &[loops]].concat());
}

#[test]
fn the_peak_of_memory_keeps_up_with_another_thread() {
    on_the_fake(&[&[]], |_| {
        let device = &Device::cuda(0)?;
        std::thread::scope(|scope| {
            let growing =
                scope.spawn(|| (1..20_000).try_for_each(|len| Buffer::<u64>::zeros(device, len).map(drop)));
            while !growing.is_finished() {
                let stats = device.stream()?.context().memory_stats()?;
                assert!(stats.peak >= stats.live, "{stats:?}");
            }
            growing.join().unwrap()
        })
    });
}

#[test]
fn a_fatal_error_is_named_ever_after() {
    on_the_fake(&[&[][..]; 30], |case| {
        let devices = [Device::cuda(0)?, Device::cuda(0)?.new_stream()?, Device::cuda(1)?];
        fake::fail(1 + 7 * case as i64, 700);
        assert_fails!(
            SCENARIOS.iter().try_for_each(|scenario| scenario(&devices)),
            ContextLost,
            "ILLEGAL_ADDRESS"
        );
        assert_fails!(devices[0].synchronize(), ContextLost, "ILLEGAL_ADDRESS");
        Ok(())
    });
}

#[test]
fn operands_of_two_gpus_are_refused_and_errors_name_the_caller() {
    on_the_fake(&[&[]], |_| {
        let [a, mut b] =
            [0, 1].map(|ordinal| Matrix::<f32>::zeros(&Device::cuda(ordinal).unwrap(), (2, 2)).unwrap());
        assert_fails!(a.solve(&b), DeviceMismatch, "cuda:0", "cuda:1");
        assert_fails!(Generator::new(a.device(), 1)?.fill_uniform(&mut b), DeviceMismatch);
        // Dropped on another thread, with the other GPU current.
        thread::scope(|threads| {
            threads
                .spawn(|| {
                    a.device().stream()?.with_raw((), |_, []| {
                        drop(b);
                        Ok(())
                    })
                })
                .join()
                .unwrap()
        })?;
        fake::fail(1, 999);
        let (outcome, place) = (a.inverse(), format!("{}:{}", file!(), line!()));
        assert_fails!(outcome, Cuda, "cuMemAllocFromPoolAsync", "CUDA_ERROR_UNKNOWN", &place);
        Ok(())
    });
}

#[test]
fn a_thousand_short_threads_share_one_handle() {
    on_the_fake(&[&[]], |_| {
        let work = || Matrix::<f32>::zeros(&Device::cuda(0)?.new_stream()?, (3, 3))?.inverse().map(drop);
        (0..1000).try_for_each(|_| thread::spawn(work).join().unwrap())?;
        assert_eq!(fake::live_handles(), 1);
        Ok(())
    });
}

#[test]
fn a_deleter_does_not_wait_and_the_next_export_frees_its_memory() {
    on_the_fake(&[&[]], |_| {
        let device = Device::cuda(0)?;
        let in_use = || device.stream()?.context().memory_stats().map(|stats| stats.live);
        let mut levels = Vec::new();
        for _ in 0..3 {
            let tensor = Matrix::<f32>::zeros(&device, (100, 100))?.into_dlpack()?;
            let waits = fake::count("cuCtxSynchronize");
            // SAFETY: the tensor is valid, and is not used again.
            unsafe { DLManagedTensorVersioned::delete(tensor) };
            assert_eq!(fake::count("cuCtxSynchronize"), waits);
            levels.push(in_use()?);
        }
        assert_eq!(levels, [40_000; 3]);
        device.stream()?.context().trim()?;
        assert_eq!(in_use()?, 0);
        Ok(())
    });
}

#[test]
#[should_panic(expected = "not ordered")]
fn the_fake_notices_a_missing_fence() {
    on_the_fake(&[&[("FAKE_IGNORES_FENCES", "1")]], |_| run(kernel));
}

#[test]
fn the_fake_notices_a_missing_free() {
    on_the_fake(&[&[("FAKE_IGNORES_FREES", "1")]], |_| {
        run(kernel).map(|()| assert_eq!(fake::alive(), [0, 0, 0, 0, 0, 0, 1, 0]))
    });
}

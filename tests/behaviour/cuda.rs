//! What only a GPU has: pinned memory, events, the pool, kernels and raw calls.

use cusafe::cuda::{Arg, LaunchShape, PinnedBuffer, Source};
use cusafe::settings::{Compiler, Route};
use cusafe::{Buffer, Device, Matrix, Result, cusolver_sys};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, repeats};
use std::sync::atomic::{AtomicBool, Ordering};

const SCALE: &str = r#"
    struct Affine { float factor, shift; };
    template <class T> __global__ void scale(T* x, size_t n, Affine by) {
        size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
        if (i < n) x[i] = x[i] * by.factor + by.shift + EXTRA;
    }"#;

#[test]
fn kernels_run_from_each_compiler_and_from_ready_code() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?;
    let (stream, context) = (device.stream()?, device.stream()?.context());
    let template = Source::text("scale.cu", SCALE).define("EXTRA", 100).instantiate("scale<float>");
    let ptx = String::from_utf8(template.compile_to_ptx(context.properties().architecture)?.bytes().to_vec())
        .unwrap();
    let mangled = ptx.split(".entry ").nth(1).unwrap().split('(').next().unwrap().to_owned();
    // SAFETY: this is the compiler's whole output.
    let cubin =
        unsafe { Source::cubin("scale.cubin", template.compile(context.properties().architecture)?.bytes()) };
    let nvcc = template.clone().compiler(Compiler::Nvcc);
    for (source, name) in [
        (template, "scale<float>"),
        (nvcc, "scale<float>"),
        (Source::ptx("scale.ptx", ptx), &mangled),
        (cubin, &mangled),
    ] {
        let (scale, mut x) =
            (context.function(&source, name)?, Buffer::from_slice(&Device::cuda(0)?, &[1.0f32; 1000])?);
        // SAFETY: the kernel scales `n` floats, and the second launch is refused.
        unsafe {
            scale.launch(
                stream,
                LaunchShape::for_elements(998),
                (&mut x.view_mut(1..999)?, 998usize, Arg::plain(&[2.0f32, 3.0])),
            )?;
            assert_fails!(
                scale.launch(stream, LaunchShape::for_elements(1), (&mut x, 1u32, 0u64)),
                InvalidArgument,
                "[8, 8, 8]"
            );
        }
        assert_eq!(x.to_vec()?, [&[1.0][..], &[105.0; 998], &[1.0]].concat());
        assert_fails!(context.function(&source, "absent"), InvalidArgument, "absent");
    }
    assert_fails!(
        context.module(&Source::ptx("bad.ptx", ".version 8.0\n.target sm_75\nnonsense")),
        Compile,
        "bad.ptx"
    );
    Ok(())
}

#[test]
fn a_new_source_sees_an_edit_to_a_header_that_a_macro_names() -> Result<()> {
    let (device, folder) = (Device::cuda(0)?.new_stream()?, tempfile::tempdir().unwrap());
    let (stream, mut x) = (device.stream()?, Buffer::<u32>::zeros(&device, 1)?);
    for value in [1, 2] {
        std::fs::write(folder.path().join("value.cuh"), format!("#define VALUE {value}")).unwrap();
        let code = "#include HEADER\nextern \"C\" __global__ void set(int* x) { *x = VALUE; }";
        let source = Source::text("set.cu", code).define("HEADER", "<value.cuh>").include_folder(&folder);
        let set = stream.context().function(&source, "set")?;
        // SAFETY: one thread writes one word.
        unsafe { set.launch(stream, LaunchShape::new([1; 3], [1; 3]), (&mut x,)) }?;
        assert_eq!(x.to_vec()?, [value]);
    }
    Ok(())
}

#[test]
fn pinned_transfers_and_events() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?;
    let (stream, data) = (device.stream()?, (0..1 << 22).collect::<Vec<u32>>());
    let (mut buffer, start) = (Buffer::zeros(&device, data.len())?, stream.record()?);
    let refused =
        buffer.view_mut(1..)?.upload_async(PinnedBuffer::from_slice(stream.context(), &data)?).unwrap_err();
    let upload = buffer.upload_async(refused.value)?;
    let download = buffer.download_async(PinnedBuffer::zeros(stream.context(), data.len())?)?;
    drop(buffer);
    assert!(*download.wait()? == data && upload.is_done()? && *upload.wait()? == data);
    std::mem::forget(
        Buffer::<u32>::zeros(&device, 9)?.download_async(PinnedBuffer::zeros(stream.context(), 9)?)?,
    );
    assert!(!stream.record()?.elapsed_since(&start)?.is_zero());
    Ok(())
}

#[test]
fn raw_calls_and_their_errors() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?;
    let mut x = Buffer::from_slice(&Device::cuda(0)?, &[1.0f32, 2.0])?;
    device.stream()?.with_raw((&mut x,), |scope, [x]| {
        // SAFETY: `x` holds two floats.
        Ok(unsafe { cusolver_sys::cublasSscal_v2(scope.cublas()?, 2, &10.0, x as _, 1) }?)
    })?;
    assert_eq!(x.to_vec()?, [10.0, 20.0]);
    let handle = || device.stream()?.with_raw((), |scope, []| Ok(scope.cusolver()? as usize));
    assert_eq!(handle()?, handle()?);
    assert_ne!(handle()?, std::thread::scope(|threads| threads.spawn(handle).join().unwrap())?);
    let on_cpu = Matrix::<f32>::zeros(&Device::cpu()?, (2, 2))?;
    assert_fails!(Matrix::<f32>::zeros(&device, (2, 2))?.matmul(&on_cpu), DeviceMismatch, "cpu", "cuda:0");
    assert_fails!(Device::cuda(4096), Unavailable, "cuda:4096");
    assert!(Device::best()?.is_cuda() && cusafe::Report::collect().is_healthy());
    Ok(())
}

#[test]
fn one_handle_alternates_between_streams() -> Result<()> {
    let vendor = Device::cuda(0)?.with_route(Route::Vendor);
    let host = [Samples::new(1).dominant::<f32>(8)];
    let (both, right) =
        ([vendor.new_stream()?, vendor.new_stream()?], upload::<f32>(&vendor, &host)?.inverse()?);
    let operands = [upload::<f32>(&both[0], &host)?, upload::<f32>(&both[1], &host)?];
    let mut errors = [Matrix::<f32>::zeros(&both[0], (1, 1))?, Matrix::zeros(&both[1], (1, 1))?];
    let rights = [right.to_device(&both[0])?, right.to_device(&both[1])?];
    for side in (0..repeats(20_000)).map(|turn| turn % 2) {
        errors[side]
            .add_scaled(1.0, &operands[side].inverse_each()?.0.sub(&rights[side])?.sum(cusafe::Axis::All)?)?;
    }
    errors.iter().try_for_each(|error| assert_close(error, &[Host::zeros(1, 1)], 0.0))
}

/// Every thread fences against the shared operand's stream, while frees are pending on its own.
#[test]
fn a_workspace_in_use_never_goes_to_another_stream() -> Result<()> {
    let (shared, n) = (Device::cuda(0)?.new_stream()?, 300);
    let (b, is_solving) = (upload::<f64>(&shared, &[Host::ones(n, 1)])?, AtomicBool::new(true));
    let solve = |seed| {
        let a = upload::<f64>(&shared.new_stream()?, &[Samples::new(seed).dominant::<f64>(n)])?;
        let right = download(&a.solve(&b)?)?;
        (0..repeats(500)).try_for_each(|_| assert_close(&a.solve(&b)?, &right, 64.0))
    };
    let scribble = || {
        let own = shared.new_stream()?;
        while is_solving.load(Ordering::Relaxed) {
            own.stream()?.with_raw((&b,), |_, _| Matrix::<f64>::zeros(&own, (n, n)))?;
        }
        own.synchronize()
    };
    std::thread::scope(|threads| {
        let scribblers = [(); 6].map(|()| threads.spawn(scribble));
        let solvers = [0, 1, 2, 3, 4, 5, 6, 7].map(|seed| threads.spawn(move || solve(seed)));
        let outcomes = solvers.map(|solver| solver.join());
        is_solving.store(false, Ordering::Relaxed);
        outcomes
            .into_iter()
            .chain(scribblers.map(|thread| thread.join()))
            .try_for_each(|outcome| outcome.unwrap())
    })
}

//! What only a GPU has: pinned memory, events, the pool, kernels and raw calls.

use crate::accuracy::all_kinds;
use cusafe::cuda::{Arg, LaunchShape, PinnedBuffer, Source};
use cusafe::settings::{Compiler, Route};
use cusafe::{Buffer, Complex32, Complex64, Device, Generator, Layout, Matrix, Norm, Result, cusolver_sys};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, for_each_type};
use rayon::prelude::*;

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
    for side in (0..20_000).map(|turn| turn % 2) {
        errors[side]
            .add_scaled(1.0, &operands[side].inverse_each()?.0.sub(&rights[side])?.sum(cusafe::Axis::All)?)?;
    }
    errors.iter().try_for_each(|error| assert_close(error, &[Host::zeros(1, 1)], 0.0))
}

#[test]
fn large_orders() -> Result<()> {
    for_each_type!(all_kinds(&Device::cuda(0)?.new_stream()?, 1025, true))
}

/// ‖A X v − v‖ / (n ‖A‖ ‖X‖ ‖v‖ eps) for random probes, which bounds the inverse's ratio from below in n² steps.
fn probe<T: Number>(device: &Device, n: usize) -> Result<()> {
    let (mut a, mut v, mut generator) = (
        Matrix::<T>::zeros(device, (n, n))?,
        Matrix::<T>::zeros(device, (n, 4))?,
        Generator::new(device, n as u64)?,
    );
    generator.fill_normal(&mut a, 0, 1)?;
    generator.fill_normal(&mut v, 0, 1)?;
    let norm =
        |a: &Matrix<T>| Ok::<f64, cusafe::Error>(a.norm(Norm::One)?.to_vec(Layout::ColMajor)?[0].into());
    let (x, y) = (a.inverse()?, a.solve(&v)?);
    let errors = [norm(&x.matmul(&a.matmul(&v)?)?.sub(&v)?)?, norm(&a.matmul(&x.matmul(&v)?)?.sub(&v)?)?];
    let error = errors[0].min(errors[1]) / norm(&v)?;
    let ratios = [error / (norm(&a)? * norm(&x)?), norm(&a.matmul(&y)?.sub(&v)?)? / (norm(&a)? * norm(&y)?)]
        .map(|error| error / (n as f64 * T::EPS));
    println!("{a:?}: the probes are off by {error:.1e}; ratios {:.1e}, {:.1e}", ratios[0], ratios[1]);
    // For a large n in single precision, the ratio alone would let a wrong result pass.
    assert!(ratios.iter().all(|&ratio| ratio < 30.0) && error < 0.5, "{a:?}: {error:e}, {ratios:?}");
    Ok(())
}

#[test]
fn probes_of_large_inverses() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?;
    [1000, 2049, 3001, 4097, 8193].into_iter().try_for_each(|n| for_each_type!(probe(&device, n)))
}

#[test]
#[ignore = "needs 60 GB on the card"]
fn huge_matrices() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?;
    probe::<f64>(&device, 16_385)?;
    [Route::Auto, Route::Vendor]
        .into_iter()
        .try_for_each(|route| probe::<f32>(&device.with_route(route), 46_341))?;

    // More than half of an 80 GB card.
    let n = 73_000;
    let (mut a, x) = (Matrix::<f64>::zeros(&device, (n, n))?, upload::<f64>(&device, &[Host::ones(n, 1)])?);
    Generator::new(&device, 1)?.fill_normal(&mut a, 0, 1)?;
    let b = a.matmul(&x)?;
    assert_close(&a.into_lu()?.solve(&b)?, &download(&x)?, 1e-5 / f64::EPS)?;
    device.stream()?.context().trim()
}

fn forward_errors<T: Number, Wide: Number>(device: &Device, n: usize) -> Result<()> {
    let (vendor, mut ratios) = (device.with_route(Route::Vendor), Vec::new());
    for (kind, a) in Samples::new(n).invertible::<T>(n).into_iter().filter(|(kind, _)| kind.contains(',')) {
        let a = &[a];
        let right = &download(&upload::<Wide>(&vendor, a)?.inverse()?)?[0];
        let error =
            |device| download(&upload::<T>(device, a)?.inverse()?).map(|x| one_norm(&(&x[0] - right)));
        ratios.push((error(device)? / error(&vendor)?, kind));
    }
    println!("n = {n}: the worst is {:.1?}", ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0)));
    assert!(ratios.iter().all(|(ratio, _)| *ratio <= 10.0), "n = {n}: {ratios:.1?}");
    Ok(())
}

#[test]
fn forward_errors_are_near_the_vendors() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?;
    [100, 250, 600, 1100].into_par_iter().try_for_each(|n| {
        forward_errors::<f32, f64>(&device, n)
            .and_then(|()| forward_errors::<Complex32, Complex64>(&device, n))
    })
}

#[test]
#[ignore = "takes minutes on few cores"]
fn nested_blocks() -> Result<()> {
    let device = Device::cuda(0)?.new_stream()?;
    forward_errors::<f32, f64>(&device, 3300)
}

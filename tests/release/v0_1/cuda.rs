use cusafe::cuda::{
    AllocationRecord, Architecture, Arg, Args, Context, Event, Function, Image, LaunchShape, MemoryStats,
    Module, PinnedBuffer, Properties, Scope, Source, Stream, Transfer, TransferStats, TransferTotals,
};
use cusafe::settings::Compiler;
use cusafe::{Buffer, Complex32, Complex64, Device, Matrix, Refused, Result, cuda_sys, cusolver_sys};
use std::backtrace::Backtrace;
use std::time::Duration;

const SCALE: &str = r#"
    #include "factor.cuh"
    template <class T> __global__ void scale(T* x, size_t n, T shift) {
        if (threadIdx.x < n) x[threadIdx.x] = x[threadIdx.x] * FACTOR + shift + EXTRA;
    }"#;

#[test]
fn sources_need_no_gpu() -> Result<()> {
    const HOPPER: Architecture = Architecture::new(9, 0);
    assert_eq!((HOPPER.major(), HOPPER.minor(), HOPPER.to_string()), (9, 0, "sm_90".to_owned()));
    let image: Image = Source::ptx("empty.ptx", ".version 8.0").compile(HOPPER)?;
    assert_eq!((image.bytes(), image.is_cubin()), (&b".version 8.0"[..], false));
    assert!(Source::folder("/absent", "main.cu").is_err());
    assert_eq!(
        LaunchShape::for_elements(257),
        LaunchShape::new([2, 1, 1], [256, 1, 1]).with_shared_memory(0)
    );
    Ok(())
}

#[cfg_attr(feature = "gpu", test)]
#[allow(dead_code)]
fn contexts_streams_and_transfers() -> Result<()> {
    let context = Context::new(0)?;
    let Properties { ordinal, name, architecture, total_memory, multiprocessors, max_shared_memory, .. } =
        context.properties().clone();
    assert!(context.to_string().contains(&name) && ordinal == 0usize);
    assert!(architecture.major() > 0 && total_memory > 0u64);
    assert!(multiprocessors > 0u32 && max_shared_memory > 0u32);

    let stream = Stream::new(&context)?;
    let device = Device::from(stream.clone());
    assert!(*device.stream()? == stream && *stream.context() == context);
    let start: Event = stream.record()?;

    let mut host = PinnedBuffer::from_slice(&context, &[1u32, 2])?;
    host[0] = 5;
    let mut buffer = Buffer::<u32>::zeros(&device, 2)?;
    let upload: Result<Transfer<u32>, Refused<PinnedBuffer<u32>>> = buffer.upload_async(host);
    let host = buffer.view_mut(..)?.upload_async(upload?.wait()?)?.wait()?;
    let download = buffer.download_async(PinnedBuffer::zeros(&context, host.len())?)?;
    stream.synchronize()?;
    assert!(download.is_done()?);
    assert_eq!(*download.wait()?, [5, 2]);

    let end = stream.record()?;
    Stream::new(&context)?.wait(&end)?;
    end.synchronize()?;
    assert!(end.is_done()? && end.elapsed_since(&start)? > Duration::ZERO);

    context.synchronize()?;
    context.trim()?;
    let MemoryStats { live, cached, peak, free, .. } = context.memory_stats()?;
    assert!(peak >= live && live >= 8 && cached.max(free) <= total_memory);
    let record = |AllocationRecord { bytes, backtrace, .. }| (bytes, Backtrace::status(&backtrace));
    assert_eq!(context.allocations().into_iter().map(record).count(), 0);
    let TransferStats { uploads, downloads, .. } = context.transfer_stats();
    for TransferTotals { count, bytes, time, .. } in [uploads, downloads] {
        assert_eq!((count, bytes, time), (0u64, 0u64, Duration::ZERO));
    }
    Ok(())
}

#[cfg_attr(feature = "gpu", test)]
#[allow(dead_code)]
fn kernels() -> Result<()> {
    let device = Device::cuda(0)?;
    let stream = device.stream()?;
    let architecture = stream.context().properties().architecture;
    let source = Source::text("scale.cu", SCALE)
        .header("factor.cuh", "#define FACTOR 2")
        .include_folder(".")
        .define("EXTRA", 100)
        .option("--use_fast_math")
        .instantiate("scale<float>")
        .compiler(Compiler::Nvrtc);
    assert!(!source.compile_to_ptx(architecture)?.is_cubin());
    // SAFETY: this is the compiler's whole output.
    let cubin = unsafe { Source::cubin("scale.cubin", source.compile(architecture)?.bytes()) };
    stream.context().module(&cubin)?;

    let module: Module = stream.context().module(&source)?;
    let first: Function = module.function("scale<float>")?;
    let second = stream.context().function(&source, "scale<float>")?;
    let mut x = Buffer::from_slice(&device, &[1.0f32])?;
    let shape = LaunchShape::for_elements(1);
    // SAFETY: the kernel scales one float.
    unsafe {
        first.launch(stream, shape, (&mut x, 1usize, 1.0f32))?;
        second.launch(stream, shape, [Arg::from(&mut x), Arg::from(1u64), Arg::plain(&0.0f32)])?;
    }
    assert_eq!(x.to_vec()?, [306.0]);
    Ok(())
}

#[cfg_attr(feature = "gpu", test)]
#[allow(dead_code)]
fn raw_calls() -> Result<()> {
    fn count_pointers<'a, const N: usize>(stream: &Stream, operands: impl Args<'a, N>) -> Result<usize> {
        stream.with_raw(operands, |_, addresses| Ok(addresses.iter().filter(|&&at| at != 0).count()))
    }
    let device = Device::cuda(0)?;
    let stream = device.stream()?;
    let mut x = Buffer::from_slice(&device, &[1.0f32, 2.0])?;
    stream.with_raw((&mut x,), |scope: &Scope<'_>, [x]: [cuda_sys::CUdeviceptr; 1]| {
        let raw_stream: cuda_sys::CUstream = scope.stream();
        let solver: cusolver_sys::cusolverDnHandle_t = scope.cusolver()?;
        assert!(!raw_stream.is_null() && !solver.is_null());
        // SAFETY: `x` holds two floats, and the factor is read before the call returns.
        Ok(unsafe { cusolver_sys::cublasSscal_v2(scope.cublas()?, 2, &10.0, x as *mut f32, 1) }?)
    })?;
    assert_eq!(x.to_vec()?, [10.0, 20.0]);

    let integers = (0u8, 0i8, 0u16, 0i16, 0u32, 0i32, 0u64, 0i64, 0usize, 0isize);
    let sixteen = (true, 0f32, 0f64, Complex32::ONE, Complex64::ONE, &x, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    assert_eq!(count_pointers(stream, ())? + count_pointers(stream, integers)?, 0);
    assert_eq!(count_pointers(stream, sixteen)?, 1);

    let mut a = Matrix::<f32>::zeros(&device, (1, 1))?;
    assert_eq!(count_pointers(stream, (&x.view(..)?, &a, &a.view(..)?))?, 3);
    assert_eq!(count_pointers(stream, (&x.view_mut(..)?, &a.view_mut(..)?))?, 2);
    assert_eq!(count_pointers(stream, (&mut x.view_mut(..)?, &mut a.view_mut(..)?))?, 2);
    assert_eq!(count_pointers(stream, (&mut a,))?, 1);
    Ok(())
}

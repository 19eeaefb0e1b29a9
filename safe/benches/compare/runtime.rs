//! The host's cost of launches, allocations, transfers and cached kernels.

use crate::table::{OURS, Table};
use anyhow::Result;
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cusafe::cuda::{LaunchShape, PinnedBuffer, Source};
use cusafe::{Buffer, Device, cuda_sys};
use std::ptr::null_mut;
use std::time::Instant;

const ADD: &str = r#"extern "C" __global__ void add(float* c, const float* a, const float* b) { c[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }"#;
/// Few enough that the driver's queue never fills, so that this times the host.
const LAUNCHES: usize = 500;

pub(crate) fn run(device: &Device, table: &mut Table) -> Result<()> {
    let peer = CudaContext::new(0)?;
    launches("launch", device, &peer, table)?;
    let _streams = (device.new_stream()?, device.new_stream()?, peer.new_stream()?);
    launches("launch beside other streams", device, &peer, table)?;

    let (bytes, peer) = (256 << 20, peer.default_stream());
    let row = table.row("allocate and free", "u8", bytes, 1);
    // SAFETY: the memory is never read.
    row.time(OURS, device, || Ok(unsafe { Buffer::<u8>::uninit(device, bytes) }.map(drop)?))?;
    row.time("cudarc", &Device::cpu()?, || {
        // SAFETY: as above.
        Ok(unsafe { peer.alloc::<u8>(bytes) }.map(drop).and_then(|()| peer.synchronize())?)
    })?;

    let context = device.stream()?.context();
    let mut loads = Vec::new();
    for variant in 0..5 {
        let source = || Source::text("add.cu", ADD).define("VARIANT", variant);
        source().compile(context.properties().architecture)?;
        let start = Instant::now();
        context.function(&source(), "add")?;
        loads.push(start.elapsed().as_secs_f64() * 1e3);
    }
    table
        .row("slowest load from the disk cache", "", 1, 1)
        .record(OURS, loads.into_iter().fold(0.0, f64::max));
    transfers(device, table)
}

fn launches(
    name: &str,
    device: &Device,
    peer: &std::sync::Arc<CudaContext>,
    table: &mut Table,
) -> Result<()> {
    let (stream, source) = (device.stream()?, Source::text("add.cu", ADD));
    let (add, image) = (
        stream.context().function(&source, "add")?,
        source.compile(stream.context().properties().architecture)?,
    );
    let (a, b, mut c) = (
        Buffer::<f32>::zeros(device, 32)?,
        Buffer::<f32>::zeros(device, 32)?,
        Buffer::<f32>::zeros(device, 32)?,
    );
    let (row, shape) = (table.row(name, "f32", 32, LAUNCHES), LaunchShape::new([1; 3], [32, 1, 1]));
    row.time(OURS, device, || {
        // SAFETY: 32 threads each touch one of 32 floats.
        Ok((0..LAUNCHES).try_for_each(|_| unsafe { add.launch(stream, shape, (&mut c, &a, &b)) })?)
    })?;

    // SAFETY: as above; the image is whole, and its module is unloaded after the launches have ended.
    stream.with_raw((&mut c, &a, &b), |scope, mut addresses| unsafe {
        let (mut module, mut add, mut arguments) =
            (null_mut(), null_mut(), addresses.each_mut().map(|address| std::ptr::from_mut(address).cast()));
        cuda_sys::cuModuleLoadData(&mut module, image.bytes().as_ptr().cast())?;
        cuda_sys::cuModuleGetFunction(&mut add, module, c"add".as_ptr())?;
        let mut launch = |_| {
            cuda_sys::cuLaunchKernel(
                add,
                1,
                1,
                1,
                32,
                1,
                1,
                0,
                scope.stream(),
                arguments.as_mut_ptr(),
                null_mut(),
            )
        };
        let timed = row.time("raw", device, || Ok((0..LAUNCHES).try_for_each(&mut launch)?));
        cuda_sys::cuModuleUnload(module)?;
        Ok(timed.map(drop))
    })??;

    let (add, stream) = (
        peer.load_module(cudarc::nvrtc::Ptx::from_binary(image.bytes().to_vec()))?.load_function("add")?,
        peer.default_stream(),
    );
    let (a, b, mut c) =
        (stream.alloc_zeros::<f32>(32)?, stream.alloc_zeros::<f32>(32)?, stream.alloc_zeros::<f32>(32)?);
    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: as above.
    let mut launch =
        |_| unsafe { stream.launch_builder(&add).arg(&mut c).arg(&a).arg(&b).launch(shape) }.map(drop);
    row.time("cudarc", &Device::cpu()?, || {
        Ok((0..LAUNCHES).try_for_each(&mut launch).and_then(|()| stream.synchronize())?)
    })?;
    Ok(())
}

fn transfers(device: &Device, table: &mut Table) -> Result<()> {
    let (stream, bytes) = (device.stream()?, 512 << 20);
    let mut data: Vec<u8> = (0..bytes).map(|at| at as u8).collect();
    let (mut buffer, mut pinned) =
        (Buffer::zeros(device, bytes)?, Some(PinnedBuffer::from_slice(stream.context(), &data)?));
    let work = Some((bytes as f64 / 1e9, "GB/s"));
    table.row("upload", "u8", bytes, 1).time(OURS, device, || Ok(buffer.copy_from_slice(&data)?))?.work =
        work;
    table.row("download", "u8", bytes, 1).time(OURS, device, || Ok(buffer.copy_to_slice(&mut data)?))?.work =
        work;
    for (name, upload) in [("pinned upload", true), ("pinned download", false)] {
        let row = table.row(name, "u8", bytes, 1).time(OURS, device, || {
            let host = pinned.take().expect("each transfer hands it back");
            pinned =
                Some(if upload { buffer.upload_async(host) } else { buffer.download_async(host) }?.wait()?);
            Ok(())
        })?;
        let host = pinned.as_mut().expect("each transfer hands it back").as_mut_ptr().cast();
        // SAFETY: both sides have `bytes` bytes, and each timed run waits for its copy.
        let copy = |scope: &cusafe::cuda::Scope<'_>, [address]: [u64; 1]| unsafe {
            Ok(if upload {
                cuda_sys::cuMemcpyHtoDAsync_v2(address, host, bytes, scope.stream())
            } else {
                cuda_sys::cuMemcpyDtoHAsync_v2(host, address, bytes, scope.stream())
            }?)
        };
        row.time("raw", device, || Ok(stream.with_raw((&mut buffer,), copy)?))?.work = work;
    }
    Ok(())
}

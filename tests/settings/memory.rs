//! Limits, the pool, transfers, handles and modules.

use cusafe::cuda::{Context, MemoryStats, PinnedBuffer, Source};
use cusafe::{Buffer, Device, Matrix, Result};
use cusafe_tests::assert_fails;
use cusafe_tests::fake::{self, on_the_fake};
use std::thread;

const MIB: usize = 1 << 20;

fn mebibytes(ordinal: usize, count: usize) -> Result<Buffer<u8>> {
    Buffer::zeros(&Device::cuda(ordinal)?, count * MIB)
}

fn stats() -> Result<MemoryStats> {
    Context::new(0)?.memory_stats()
}

#[test]
fn each_limit_refuses_and_leaves_the_device_usable() {
    let cases: [&[_]; 4] = [
        &[("CUSAFE_MAX_DEVICE_MEMORY", "25%")],
        &[("CUSAFE_MAX_TOTAL_MEMORY", "350 MiB")],
        &[("CUSAFE_MAX_ALLOCATION", "150MiB")],
        &[("FAKE_OTHERS_HOLD", "805000000")],
    ];
    on_the_fake(&cases, |case| {
        let _held = (mebibytes(0, 100)?, mebibytes(1, 100)?);
        let limit = if case == 3 { "free memory" } else { cases[case][0].0 };
        assert_fails!(
            mebibytes(0, 160),
            OutOfMemory,
            "160.0 MiB",
            if case == 1 { "200.0 MiB" } else { "100.0 MiB" },
            limit
        );
        mebibytes(0, 150).map(drop)
    });
    on_the_fake(&[&[("CUSAFE_MAX_WORKSPACE", "1MiB")]], |_| {
        let inverse = |batch| Matrix::<f32>::zeros(&Device::cuda(0)?, (batch, 8, 8))?.inverse();
        // The pivots are a workspace. The factors are a matrix on the way, and exceed the limit in both calls.
        assert_fails!(inverse(40_000), OutOfMemory, "CUSAFE_MAX_WORKSPACE");
        assert_eq!(stats()?.live, 0);
        inverse(10_000).map(drop)
    });
}

#[test]
fn pool_modes() {
    let cases: [&[_]; 5] = [
        &[],
        &[("CUSAFE_POOL", "release")],
        &[("CUSAFE_POOL", "off")],
        &[("CUSAFE_SYNC_BEFORE_FREE", "1")],
        &[("CUSAFE_MANAGED_MEMORY", "1")],
    ];
    on_the_fake(&cases, |case| {
        let buffer = mebibytes(0, 600)?;
        assert_eq!(stats()?.live as usize, 600 * MIB);
        assert_fails!(mebibytes(0, 600), OutOfMemory);
        drop(buffer);
        let calls = ["cuMemAllocFromPoolAsync", "cuMemAlloc_v2", "cuMemAllocManaged", "cuStreamSynchronize"]
            .map(fake::count);
        assert_eq!(calls, [[1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 1], [1, 0, 0, 1], [0, 0, 1, 1]][case]);
        Device::cuda(0)?.synchronize()?;
        let MemoryStats { live, cached, peak, .. } = stats()?;
        assert_eq!(
            [live, cached, peak].map(|bytes| bytes as usize / MIB),
            [0, [600, 0, 0, 600, 0][case], 600]
        );
        Context::new(0)?.trim()?;
        assert_eq!(stats()?.cached, 0);
        Ok(())
    });
}

/// A GPU that shares the host's memory reports less than it can allocate.
#[test]
fn a_large_request_is_tried_although_the_driver_reports_too_little() {
    on_the_fake(&[&[("FAKE_REPORTS_FREE", "1000")]], |_| {
        assert_eq!(mebibytes(0, 600)?.len(), 600 * MIB);
        Ok(())
    });
    on_the_fake(&[&[("FAKE_REPORTS_FREE", "1000"), ("FAKE_OTHERS_HOLD", "805000000")]], |_| {
        assert_fails!(mebibytes(0, 600), OutOfMemory, "free memory");
        assert_eq!(fake::count("cuMemAllocFromPoolAsync"), 0, "the pool must not drain the card");
        Ok(())
    });
}

#[test]
fn cached_memory_expires() {
    on_the_fake(&[&[("CUSAFE_POOL_TTL", "20ms")]], |_| {
        drop(mebibytes(0, 1)?);
        let has_expired = |_| {
            thread::sleep(std::time::Duration::from_millis(10));
            stats().is_ok_and(|stats| stats.cached == 0)
        };
        assert!((0..3000).any(has_expired));
        Ok(())
    });
}

#[test]
fn a_full_pool_is_trimmed_for_memory_and_for_handles() {
    on_the_fake(&[&[]], |_| {
        drop(mebibytes(0, 600)?);
        drop(mebibytes(0, 1000)?);
        assert_eq!(fake::count("cuMemPoolTrimTo"), 1);
        Device::cuda(0)?.stream()?.with_raw((), |scope, []| scope.cusolver().map(drop))?;
        assert_eq!(["cuMemPoolTrimTo", "cusolverDnCreate"].map(fake::count), [2, 2]);
        Ok(())
    });
}

#[test]
fn transfers_are_split_counted_and_traced() {
    on_the_fake(
        &[
            &[],
            &[
                ("CUSAFE_MAX_TRANSFER", "1KiB"),
                ("CUSAFE_TRANSFER_STATS", "on"),
                ("CUSAFE_ALLOCATION_BACKTRACES", "on"),
            ],
        ],
        |on| {
            let (context, data) = (Context::new(0)?, (0..1000).collect::<Vec<u32>>());
            let buffer = Buffer::from_slice(&Device::cuda(0)?, &data)?;
            assert_eq!(*buffer.download_async(PinnedBuffer::zeros(&context, 1000)?)?.wait()?, data);
            assert_eq!(["cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2"].map(fake::count), [[1, 4][on]; 2]);
            for totals in [context.transfer_stats().uploads, context.transfer_stats().downloads] {
                assert_eq!(
                    (totals.count as usize, totals.bytes as usize, totals.time.as_millis() as usize),
                    (on, 4000 * on, on)
                );
            }
            assert_eq!(
                context.allocations().iter().map(|record| record.bytes).collect::<Vec<_>>(),
                [4000][..on]
            );
            assert_eq!(buffer.to_device(&Device::cuda(1)?)?.to_vec()?, data);
            drop(buffer);
            assert!(context.allocations().is_empty());
            Ok(())
        },
    );
}

#[test]
fn ended_threads_leave_only_so_many_handles() {
    on_the_fake(&[&[], &[("CUSAFE_IDLE_HANDLES", "1")]], |case| {
        let (barrier, lease) = (std::sync::Barrier::new(5), || {
            Device::cuda(0)?.stream()?.with_raw((), |scope, []| scope.cublas().map(drop))
        });
        thread::scope(|threads| {
            [(); 5]
                .map(|()| threads.spawn(|| (lease().unwrap(), barrier.wait())))
                .map(|thread| thread.join().unwrap())
        });
        lease()?;
        assert_eq!((fake::count("cublasCreate_v2"), fake::live_handles()), (5, [5, 2][case]));
        Ok(())
    });
}

#[test]
fn modules_load_once_and_only_unused_ones_leave() {
    on_the_fake(&[&[("CUSAFE_MAX_MODULES", "2")]], |_| {
        let context = Context::new(0)?;
        let function =
            |number: usize| context.function(&Source::ptx("k.ptx", format!(".entry k() // {number}")), "k");
        let _held = thread::scope(|threads| {
            [(); 8].map(|()| threads.spawn(|| function(0))).map(|thread| thread.join().unwrap().unwrap())
        });
        assert_fails!(context.module(&Source::ptx("k.ptx", "\x7fELF\x02\x01\x01")), Compile, "not PTX");
        assert_eq!(fake::count("cuModuleLoadDataEx"), 1);
        (1..10).chain([9, 0]).try_for_each(|number| function(number).map(drop))?;
        assert_eq!(["cuModuleLoadDataEx", "cuModuleUnload"].map(fake::count), [10, 8]);
        Ok(())
    });
}

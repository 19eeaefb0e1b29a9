//! Device memory: a stream-ordered pool under the settings' limits.

use super::primary::Primary;
use super::{Properties, Stream};
use crate::settings::PoolMode;
use crate::types::error::has_status;
use crate::{Error, Result};
use bytesize::ByteSize;
use cuda_sys::{CUdeviceptr, CUmemPool_attribute as Attribute, CUmemoryPool, CUresult};
use parking_lot::Mutex;
use std::backtrace::Backtrace;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

static LIVE_ON_ALL_DEVICES: AtomicU64 = AtomicU64::new(0);

/// A GPU's memory, in bytes.
///
/// ```no_run
/// let context = cusafe::cuda::Context::new(0)?;
/// println!("{} bytes are in use", context.memory_stats()?.live);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by buffers and workspaces.
    pub live: u64,
    /// Held by the pool for later allocations.
    pub cached: u64,
    /// The most that was ever alive.
    pub peak: u64,
    /// Free on the card, which means that no process holds it.
    pub free: u64,
}

/// A live allocation and where it was made.
///
/// ```no_run
/// for record in cusafe::cuda::Context::new(0)?.allocations() {
///     println!("{} bytes from {}", record.bytes, record.backtrace);
/// }
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AllocationRecord {
    /// Its size.
    pub bytes: u64,
    /// The calls that made it.
    pub backtrace: Arc<Backtrace>,
}

#[derive(Clone, Copy)]
struct Limit {
    bytes: u64,
    variable: &'static str,
}

impl Limit {
    fn refuse(self, requested: u64, in_use: u64) -> Error {
        Error::OutOfMemory {
            requested,
            in_use,
            limit: format!("{} ({})", self.variable, ByteSize(self.bytes)),
        }
    }

    /// Adds to `live` if that stays within the limit, and returns the sum.
    fn claim(self, live: &AtomicU64, bytes: u64) -> Result<u64> {
        let within = |live: u64| live.checked_add(bytes).filter(|&sum| sum <= self.bytes);
        live.fetch_update(Relaxed, Relaxed, within)
            .map(|before| before + bytes)
            .map_err(|live| self.refuse(bytes, live))
    }
}

pub(super) struct Pool {
    /// This is null if allocations go straight to the driver.
    raw: CUmemoryPool,
    device: Limit,
    total: Limit,
    single: Limit,
    workspace: Limit,
    live: AtomicU64,
    peak: AtomicU64,
    /// The most that was alive since the pool last freed its expired memory.
    recent_peak: AtomicU64,
    records: Mutex<BTreeMap<CUdeviceptr, AllocationRecord>>,
    primary: Arc<Primary>,
}

// SAFETY: the driver's pool functions may be called from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    pub(super) fn new(primary: Arc<Primary>, allowed: &[usize]) -> Result<Arc<Self>> {
        let (settings, card) = (primary.settings, primary.properties.total_memory);
        let cards = allowed
            .iter()
            .map(|&ordinal| Ok(Properties::query(ordinal)?.total_memory))
            .sum::<Result<u64>>()?;
        let mut pool = Self {
            raw: std::ptr::null_mut(),
            device: Limit {
                bytes: settings.max_device_memory().of(card),
                variable: "CUSAFE_MAX_DEVICE_MEMORY",
            },
            total: Limit {
                bytes: settings.max_total_memory().of(cards),
                variable: "CUSAFE_MAX_TOTAL_MEMORY",
            },
            single: Limit { bytes: settings.max_allocation().of(card), variable: "CUSAFE_MAX_ALLOCATION" },
            workspace: Limit { bytes: settings.max_workspace().of(card), variable: "CUSAFE_MAX_WORKSPACE" },
            live: AtomicU64::new(0),
            peak: AtomicU64::new(0),
            recent_peak: AtomicU64::new(0),
            records: Mutex::default(),
            primary: primary.clone(),
        };
        if settings.pool() != PoolMode::Off && !settings.managed_memory() && primary.has_pools()? {
            let mut properties = cuda_sys::CUmemPoolProps {
                allocType: cuda_sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                ..Default::default()
            };
            properties.location.type_ = cuda_sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = primary.properties.ordinal as _;
            let mut kept =
                if settings.pool() == PoolMode::Cache { pool.device.bytes.min(pool.total.bytes) } else { 0 };
            let (threshold, follows_events) = (
                Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                Attribute::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES,
            );
            // SAFETY: the pointers are valid; the first attribute is a 64-bit integer, and the second an
            // `int`.
            primary.enter(|| unsafe {
                cuda_sys::cuMemPoolCreate(&mut pool.raw, &properties)?;
                cuda_sys::cuMemPoolSetAttribute(pool.raw, threshold, (&raw mut kept).cast())?;
                // Memory goes to another stream only once it is free; docs/internals/known-issues.md says
                // why.
                Ok(cuda_sys::cuMemPoolSetAttribute(
                    pool.raw,
                    follows_events,
                    std::ptr::from_mut(&mut 0i32).cast(),
                )?)
            })?;
        }
        let pool = Arc::new(pool);
        if let Some(ttl) = settings.pool_ttl() {
            pool.expire_every(ttl)?;
        }
        Ok(pool)
    }

    /// Starts a thread that frees whatever went unused for a whole period, until the pool is gone.
    fn expire_every(self: &Arc<Self>, period: Duration) -> Result<()> {
        let pool = Arc::downgrade(self);
        let expire = move || {
            loop {
                std::thread::sleep(period);
                let Some(pool) = pool.upgrade() else { return };
                _ = pool.trim_to(pool.recent_peak.swap(pool.live.load(Relaxed), Relaxed));
            }
        };
        let thread = std::thread::Builder::new().name("cusafe-pool-ttl".into()).spawn(expire);
        thread.map(drop).map_err(|error| Error::unavailable("the thread for CUSAFE_POOL_TTL", error))
    }

    pub(super) fn stats(&self) -> Result<MemoryStats> {
        // Another thread may have counted an allocation as live, and not yet raised the peak.
        let live = self.live.load(Relaxed);
        let peak = self.peak.load(Relaxed).max(live);
        self.primary.enter(|| {
            Ok(MemoryStats {
                live,
                cached: self.reserved()?.saturating_sub(live),
                peak,
                free: free_memory()?,
            })
        })
    }

    /// The bytes that the pool holds, alive or cached. The context must be current.
    fn reserved(&self) -> Result<u64> {
        let (mut bytes, attribute) = (0u64, Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
        if !self.raw.is_null() {
            // SAFETY: the pool is alive, and this attribute is a 64-bit integer.
            unsafe { cuda_sys::cuMemPoolGetAttribute(self.raw, attribute, (&raw mut bytes).cast()) }?;
        }
        Ok(bytes)
    }

    pub(super) fn most_workspace_bytes(&self) -> u64 {
        self.workspace.bytes
    }

    pub(super) fn has_room_for(&self, bytes: u64) -> Result<bool> {
        let live = self.live.load(Relaxed);
        let below_limits = (self.device.bytes.saturating_sub(live))
            .min(self.total.bytes.saturating_sub(LIVE_ON_ALL_DEVICES.load(Relaxed)))
            .min(self.single.bytes);
        // `cuMemGetInfo` is slow, so it is called only if the pool's cached memory is not enough.
        self.primary.enter(|| {
            let cached = self.reserved()?.saturating_sub(live);
            Ok(bytes <= below_limits && (bytes <= cached || bytes <= cached + free_memory()?))
        })
    }

    pub(super) fn records(&self) -> Vec<AllocationRecord> {
        self.records.lock().values().cloned().collect()
    }

    pub(super) fn trim(&self) -> Result<()> {
        // The driver releases only memory whose frees it has seen finish.
        self.primary.synchronize()?;
        self.trim_to(0)
    }

    fn trim_to(&self, bytes: u64) -> Result<()> {
        if self.raw.is_null() {
            return Ok(());
        }
        // SAFETY: the pool is alive.
        self.primary.enter(|| Ok(unsafe { cuda_sys::cuMemPoolTrimTo(self.raw, bytes as usize) }?))
    }

    fn claim(&self, bytes: u64) -> Result<u64> {
        let live = self.device.claim(&self.live, bytes)?;
        let others = match bytes > self.single.bytes {
            true => Err(self.single.refuse(bytes, live - bytes)),
            false => self.total.claim(&LIVE_ON_ALL_DEVICES, bytes),
        };
        others.map(|_| live).inspect_err(|_| _ = self.live.fetch_sub(bytes, Relaxed))
    }

    fn unclaim(&self, bytes: u64) {
        self.live.fetch_sub(bytes, Relaxed);
        LIVE_ON_ALL_DEVICES.fetch_sub(bytes, Relaxed);
    }

    /// Gives `None` if the card has no room. The context must be current.
    fn try_allocate(&self, stream: &Stream, bytes: usize) -> Result<Option<CUdeviceptr>> {
        let mut address = 0;
        // SAFETY: the out-pointer is valid, and the pool and the stream are alive.
        let outcome = unsafe {
            if !self.raw.is_null() {
                cuda_sys::cuMemAllocFromPoolAsync(&mut address, bytes, self.raw, stream.raw())
            } else if !self.primary.settings.managed_memory() {
                cuda_sys::cuMemAlloc_v2(&mut address, bytes)
            } else if bytes as u64 <= free_memory()? {
                cuda_sys::cuMemAllocManaged(
                    &mut address,
                    bytes,
                    cuda_sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL.0 as _,
                )
            } else {
                // The driver would grant more managed memory than is free, and oversubscribing can hang the
                // GPU.
                return Ok(None);
            }
        };
        match outcome {
            Err(error) if has_status(&error, CUresult::CUDA_ERROR_OUT_OF_MEMORY) => Ok(None),
            outcome => Ok(outcome.map(|()| Some(address))?),
        }
    }

    /// Whether the pool may be able to allocate `bytes`, while `live` bytes are in use. Before it fails, the
    /// pool takes all the card's memory, which is slow and starves other processes.
    fn may_have_room(&self, bytes: usize, live: u64) -> Result<bool> {
        let is_large = bytes as u64 > self.primary.properties.total_memory / 8;
        if self.raw.is_null() || !is_large {
            return Ok(true);
        }
        let cached = self.reserved()?.saturating_sub(live);
        if free_memory()? + cached >= bytes as u64 {
            return Ok(true);
        }
        // The driver reports too little where the GPU shares memory with the host, which can reclaim its
        // page cache. A plain allocation finds out, and fails without taking anything.
        self.trim()?;
        let mut address = 0;
        // SAFETY: the out-pointer is valid, and the memory is freed once and never used.
        match unsafe {
            cuda_sys::cuMemAlloc_v2(&mut address, bytes).and_then(|()| cuda_sys::cuMemFree_v2(address))
        } {
            Err(error) if has_status(&error, CUresult::CUDA_ERROR_OUT_OF_MEMORY) => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        }
    }

    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<CUdeviceptr> {
        let requested = bytes as u64;
        let live = self.claim(requested).or_else(|_| {
            self.primary.free_returned_memory()?;
            self.claim(requested)
        })?;
        let attempts = || {
            if self.may_have_room(bytes, live - requested)? {
                for _ in 0..2 {
                    if let Some(address) = self.try_allocate(stream, bytes)? {
                        return Ok(address);
                    }
                    self.trim()?;
                }
            }
            let limit = format!("the card's free memory ({})", ByteSize(free_memory()?));
            Err(Error::OutOfMemory { requested, in_use: live - requested, limit })
        };
        let address = self.primary.enter(attempts).inspect_err(|_| self.unclaim(requested))?;
        self.peak.fetch_max(live, Relaxed);
        self.recent_peak.fetch_max(live, Relaxed);
        if self.primary.settings.allocation_backtraces() {
            let record =
                AllocationRecord { bytes: requested, backtrace: Arc::new(Backtrace::force_capture()) };
            self.records.lock().insert(address, record);
        }
        Ok(address)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: the pool is destroyed once; the driver waits for frees that are pending.
            self.primary.release("a memory pool", || unsafe { cuda_sys::cuMemPoolDestroy(self.raw) });
        }
    }
}

fn free_memory() -> Result<u64> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: the out-pointers are valid.
    unsafe { cuda_sys::cuMemGetInfo_v2(&mut free, &mut total) }?;
    Ok(free as u64)
}

/// Uninitialised device memory, freed in the order of its home stream.
pub(crate) struct Allocation {
    address: CUdeviceptr,
    bytes: usize,
    home: Stream,
}

impl Allocation {
    pub(crate) fn new(home: &Stream, bytes: usize) -> Result<Self> {
        let address = if bytes == 0 { 0 } else { home.context().0.pool.allocate(home, bytes)? };
        Ok(Self { address, bytes, home: home.clone() })
    }

    pub(super) fn workspace(home: &Stream, bytes: usize) -> Result<Self> {
        let pool = &home.context().0.pool;
        if bytes as u64 > pool.workspace.bytes {
            return Err(pool.workspace.refuse(bytes as u64, pool.live.load(Relaxed)));
        }
        Self::new(home, bytes)
    }

    pub(crate) fn address(&self) -> CUdeviceptr {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes == 0 || self.home.is_in_doubt() {
            return;
        }
        let (pool, stream) = (&self.home.context().0.pool, self.home.raw());
        let settings = pool.primary.settings;
        if settings.allocation_backtraces() {
            pool.records.lock().remove(&self.address);
        }
        // SAFETY: the memory is freed once, and all work on it is ordered before the home's tail.
        pool.primary.release("device memory", || unsafe {
            if pool.raw.is_null() || settings.sync_before_free() {
                cuda_sys::cuStreamSynchronize(stream)?;
            }
            if pool.raw.is_null() {
                cuda_sys::cuMemFree_v2(self.address)
            } else {
                cuda_sys::cuMemFreeAsync(self.address, stream)
            }
        });
        pool.unclaim(self.bytes as u64);
    }
}

//! Launching a kernel.

use super::Function;
use crate::cuda::args::check_homes;
use crate::cuda::{Arg, Args, Scope, Stream};
use crate::types::error::AtCaller;
use crate::{Error, Result};
use std::ptr::null_mut;

/// The grid, block and dynamic shared memory of a launch.
///
/// ```
/// use cusafe::cuda::LaunchShape;
///
/// let one_thread_each = LaunchShape::for_elements(1_000_000);
/// let tiled = LaunchShape::new([64, 64, 1], [16, 16, 1]).with_shared_memory(1024);
/// assert_ne!(one_thread_each, tiled);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchShape {
    grid: [u64; 3],
    block: [u32; 3],
    shared_bytes: u32,
    cluster: u32,
    starts_early: bool,
    cooperates: bool,
}

impl LaunchShape {
    /// A `grid` of blocks with `block` threads each, both in x, y and z. An empty grid launches nothing.
    #[inline]
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid: grid.map(u64::from),
            block,
            shared_bytes: 0,
            cluster: 1,
            starts_early: false,
            cooperates: false,
        }
    }

    /// At least one thread for each of `count` elements, in blocks of 256 along x.
    #[inline]
    pub fn for_elements(count: usize) -> Self {
        Self::blocks(count.div_ceil(256), 256)
    }

    /// Gives each block `bytes` of dynamic shared memory.
    #[must_use]
    pub fn with_shared_memory(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    #[inline]
    pub(crate) fn blocks(count: usize, threads: u32) -> Self {
        Self { grid: [count as u64, 1, 1], ..Self::new([1; 3], [threads, 1, 1]) }
    }

    /// Groups the blocks into clusters of `blocks` along x. A cluster of more than one needs sm_90.
    pub(crate) fn with_cluster(self, blocks: u32) -> Self {
        Self { cluster: blocks, ..self }
    }

    /// Programmatic dependent launch: the blocks may start before the stream's previous kernel has ended,
    /// which needs sm_90; see `early_launch.cuh`.
    pub(crate) fn starting_early(self, starts_early: bool) -> Self {
        Self { starts_early, ..self }
    }

    /// A cooperative launch: all blocks are resident at once, so that they can wait for each other. The card
    /// must have room for them.
    pub(crate) fn cooperating(self, cooperates: bool) -> Self {
        Self { cooperates, ..self }
    }

    /// The attributes beyond those of a plain launch, and how many of them apply.
    fn attributes(self) -> ([cuda_sys::CUlaunchAttribute; 2], u32) {
        use cuda_sys::{CUlaunchAttribute as Attribute, CUlaunchAttributeID as Id};
        if self.cooperates {
            let mut cooperative = Attribute { id: Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, ..Default::default() };
            cooperative.value.cooperative = 1;
            return ([cooperative; 2], 1);
        }
        let mut cluster = Attribute { id: Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, ..Default::default() };
        (cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z) =
            (self.cluster, 1, 1);
        let mut early =
            Attribute { id: Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, ..Default::default() };
        early.value.programmaticStreamSerializationAllowed = self.starts_early.into();
        ([early, cluster], 1 + u32::from(self.cluster > 1))
    }

    fn config(self, stream: cuda_sys::CUstream) -> cuda_sys::CUlaunchConfig {
        let mut config = cuda_sys::CUlaunchConfig {
            sharedMemBytes: self.shared_bytes,
            hStream: stream,
            ..Default::default()
        };
        [config.gridDimX, config.gridDimY, config.gridDimZ] = self.grid.map(|count| count as u32);
        [config.blockDimX, config.blockDimY, config.blockDimZ] = self.block;
        config
    }
}

impl Function {
    /// Enqueues the kernel on `stream`, in order with all other use of its buffers.
    ///
    /// The number and sizes of the arguments are checked on drivers for CUDA 12.4 and later.
    /// Wraps `cuLaunchKernel`.
    ///
    /// # Errors
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the stream or an argument is on another device,
    /// and [`InvalidArgument`](crate::Error::InvalidArgument) if the grid is too large or the driver shows
    /// that the arguments do not fit the kernel.
    ///
    /// ```no_run
    /// use cusafe::cuda::{LaunchShape, Source};
    ///
    /// let device = cusafe::Device::cuda(0)?;
    /// let stream = device.stream()?;
    /// let source = Source::text("twice.cu", r#"
    ///     extern "C" __global__ void twice(float* x, size_t n) {
    ///         size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    ///         if (i < n) x[i] *= 2;
    ///     }"#);
    /// let twice = stream.context().function(&source, "twice")?;
    /// let mut x = cusafe::Buffer::from_slice(&device, &[1.0f32, 2.0, 3.0])?;
    /// let n = x.len();
    /// // SAFETY: the kernel takes floats and stays below `n`.
    /// unsafe { twice.launch(stream, LaunchShape::for_elements(n), (&mut x, n)) }?;
    /// assert_eq!(x.to_vec()?, [2.0, 4.0, 6.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    ///
    /// # Safety
    /// The arguments have the kernel's parameter types. The kernel stays within its buffers, writes
    /// only to those passed by `&mut`, and has no data race.
    #[inline]
    #[track_caller]
    pub unsafe fn launch<'a, const N: usize>(
        &self,
        stream: &Stream,
        shape: LaunchShape,
        args: impl Args<'a, N>,
    ) -> Result<()> {
        if self.module.context != *stream.context() {
            return Err(Error::device_mismatch(stream.context(), &self.module.context));
        }
        let args = args.into_args();
        // SAFETY: the caller vouches for the kernel, and `enqueue` fences its buffers.
        stream
            .enqueue(&check_homes(stream, &args)?, |scope| unsafe { self.launch_in(scope, shape, args) })
            .at_caller()
    }

    /// The largest cluster of this kernel that the card runs, in blocks. The result is cached, so `threads`
    /// must be the same in every call. The context must be current.
    pub(crate) fn largest_cluster(&self, threads: u32) -> Result<usize> {
        if let Some(&blocks) = self.entry.largest_cluster.get() {
            return Ok(blocks);
        }
        let mut blocks = 0;
        // SAFETY: the function is alive, and the pointers are valid.
        unsafe {
            cuda_sys::cuOccupancyMaxPotentialClusterSize(
                &mut blocks,
                self.entry.raw,
                &LaunchShape::blocks(16, threads).config(null_mut()),
            )?;
        }
        Ok(*self.entry.largest_cluster.get_or_init(|| blocks as usize))
    }

    /// The launch itself, for a caller that has fenced the buffers.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and the scope is on this function's GPU.
    #[inline]
    pub(crate) unsafe fn launch_in<'a, const N: usize>(
        &self,
        scope: &Scope<'_>,
        shape: LaunchShape,
        args: impl Args<'a, N>,
    ) -> Result<()> {
        let args = args.into_args();
        let parameters = args.each_ref().map(Arg::parameter);
        let sizes = parameters.map(|(_, size)| size);
        if let Some(expected) = self.entry.sizes.as_ref().filter(|expected| expected[..] != sizes) {
            let message =
                format!("{} takes arguments of {expected:?} bytes, but was given {sizes:?}", self.entry.name);
            return Err(Error::argument("args", message));
        }
        if shape.grid.contains(&0) {
            return Ok(());
        }
        if shape.grid[0] > i32::MAX as u64 {
            return Err(Error::argument(
                "shape",
                format!("{} blocks are more than a grid holds", shape.grid[0]),
            ));
        }
        let ([x, y, z], [width, height, depth]) = (shape.grid.map(|count| count as u32), shape.block);
        let mut pointers = parameters.map(|(pointer, _)| pointer);
        if shape.cluster > 1 || shape.starts_early || shape.cooperates {
            let (mut attributes, count) = shape.attributes();
            let config = cuda_sys::CUlaunchConfig {
                attrs: attributes.as_mut_ptr(),
                numAttrs: count,
                ..shape.config(scope.stream())
            };
            // SAFETY: as below, and the configuration has at least `count` attributes.
            return Ok(unsafe {
                cuda_sys::cuLaunchKernelEx(&config, self.entry.raw, pointers.as_mut_ptr(), null_mut())
            }?);
        }
        // SAFETY: the function is alive, and the driver copies the parameters before it returns.
        Ok(unsafe {
            cuda_sys::cuLaunchKernel(
                self.entry.raw,
                x,
                y,
                z,
                width,
                height,
                depth,
                shape.shared_bytes,
                scope.stream(),
                pointers.as_mut_ptr(),
                null_mut(),
            )
        }?)
    }
}

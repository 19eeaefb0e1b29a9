//! Cholesky factorisation.

mod by_tiles;
mod tuning;

use super::card::{Card, logged};
use super::input_check::{self, Purpose};
use super::launch::{
    In, Kernel, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, TileLayout, cuda_struct, kernel_file,
};
use super::{product, vendor};
use crate::cuda::LaunchShape;
use crate::types::DType;
use crate::{Result, Shape};

kernel_file! {
    struct InRegistersParameters for "cholesky_in_registers.cu" declares [CholeskyArguments] {
        n: usize,
        lanes: usize,
        warps: usize,
        threads: usize,
        pitch: usize,
        stride: usize,
    }
}

kernel_file! {
    struct InBlockParameters for "cholesky_in_block.cu" declares [CholeskyArguments] {
        width: usize,
        threads: usize,
    }
}

cuda_struct! {
    struct CholeskyArguments {
        l: Out<Scalar>,
        a: In<Scalar>,
        batch: usize,
        n: i32,
        outcomes: Outcomes,
    }
}

#[derive(Debug)]
enum Plan {
    /// A thread group holds each matrix in its registers.
    InRegisters(Kernel, LaunchShape),
    /// A block factors each matrix a few columns at a time, with a thread for each row.
    InBlock(Kernel, LaunchShape),
    ByTiles(by_tiles::Plan),
    Vendor,
}

fn plan(card: &Card, dtype: DType, a: Shape) -> Plan {
    let own_kernel = plan_in_registers(card, dtype, a).or_else(|| plan_in_block(card, dtype, a));
    let own_kernel = own_kernel.or_else(|| by_tiles::Plan::new(card, dtype).map(Plan::ByTiles));
    own_kernel.filter(|_| card.allows_own_kernels).unwrap_or(Plan::Vendor)
}

fn plan_in_registers(card: &Card, dtype: DType, Shape { batch, rows: n, .. }: Shape) -> Option<Plan> {
    let group = card.cholesky_group(dtype, n, batch)?;
    // Lanes can read a long column 16 bytes at a time if it is aligned to 16 bytes.
    let pitch = if n > 32 { n.next_multiple_of(16 / dtype.size()) } else { n };
    // A 16-bit shift for each row lies behind each tile.
    let layout = TileLayout::new(dtype, group, pitch, n, 2 * n);
    let parameters = InRegistersParameters {
        n,
        lanes: group.lanes,
        warps: group.warps,
        threads: group.threads,
        pitch: layout.pitch,
        stride: layout.stride,
    };
    card.can_run(layout.shared_bytes)
        .then(|| Plan::InRegisters(parameters.kernel(dtype), layout.launch_shape(batch)))
}

fn plan_in_block(card: &Card, dtype: DType, Shape { batch, rows: n, .. }: Shape) -> Option<Plan> {
    let [width, threads] = card.cholesky_block_shape(dtype, n, batch)?;
    let shape = LaunchShape::blocks(batch, n.next_multiple_of(32) as u32);
    Some(Plan::InBlock(InBlockParameters { width, threads }.kernel(dtype), shape))
}

/// `l` may be `a`.
pub(super) fn factor(
    launcher: Launcher<'_>,
    l: Matrices<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
) -> Result<()> {
    match logged("cholesky", plan(&launcher.card(), launcher.dtype, a.shape)) {
        Plan::InRegisters(kernel, shape) | Plan::InBlock(kernel, shape) => {
            let Shape { batch, rows, .. } = a.shape;
            let arguments = CholeskyArguments {
                l: l.into(),
                a: a.into(),
                batch,
                n: rows as i32,
                outcomes: statuses.into(),
            };
            // SAFETY: the plan is for the shape of `a`, which `l` has too, and each matrix has a code.
            unsafe { launcher.launch(kernel, "cholesky", shape, arguments) }
        }
        Plan::ByTiles(plan) => {
            launcher.load_all(kernels(&launcher.card(), launcher.dtype, a.shape))?;
            with_input_check(launcher, l, a, statuses, None, || plan.factor(launcher, l))
        }
        Plan::Vendor => {
            launcher
                .load_all([&input_check::FILE, &vendor::ADAPTERS].map(|file| file.kernel(launcher.dtype)))?;
            let info = launcher.workspace(statuses.codes.shape, size_of::<i32>())?;
            let info = info.matrices();
            with_input_check(launcher, l, a, statuses, Some(info), || launcher.potrf(l, info))
        }
    }
}

/// Copies `a` to `l`, and runs `factor_in_place` between the checks and the scaling. If that is potrf, it
/// writes `info`.
fn with_input_check(
    launcher: Launcher<'_>,
    l: Matrices<'_>,
    a: Matrices<'_>,
    statuses: Statuses<'_>,
    info: Option<Matrices<'_>>,
    factor_in_place: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let shifts = launcher.shifts_for(a)?;
    launcher.check_and_equilibrate(l, a, Purpose::Cholesky, shifts.matrices(), statuses)?;
    factor_in_place()?;
    launcher.check_cholesky(l, info, statuses.codes)?;
    launcher.finish_factoring(l, Purpose::Cholesky, shifts.matrices(), None, statuses)
}

/// Our kernels for factoring matrices of this shape.
pub(super) fn kernels(card: &Card, dtype: DType, a: Shape) -> Vec<Kernel> {
    match plan(card, dtype, a) {
        Plan::InRegisters(kernel, _) | Plan::InBlock(kernel, _) => vec![kernel],
        Plan::ByTiles(plan) => {
            let update =
                product::update_kernel(card, dtype, a).filter(|_| !card.takes_tiles_at_once(dtype, a));
            [plan.kernel, input_check::FILE.kernel(dtype)].into_iter().chain(update).collect()
        }
        Plan::Vendor => Vec::new(),
    }
}

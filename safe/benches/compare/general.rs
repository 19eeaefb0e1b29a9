//! General eigenvalues, the matrix exponential and tridiagonal solves, through the public API with the status
//! checked.

use crate::common::{Number, seeded};
use crate::table::{OURS, Table, VALUES_ALONE};
use anyhow::Result;
use cusafe::{Axis, Device};

const ORDERS: [usize; 5] = [4, 8, 16, 32, 64];
const SYSTEM_LENGTHS: [usize; 3] = [64, 1024, ELEMENTS];
/// The elements of each batch of matrices, and the unknowns of each batch of systems.
const ELEMENTS: usize = 1 << 24;

pub(crate) fn run<T: Number>(device: &Device, table: &mut Table) -> Result<()> {
    for n in ORDERS {
        let batch = ELEMENTS / (n * n);
        let a = seeded::<T>(device, (batch, n, n), 1)?;
        let row = table.row("eig", T::NAME, n, batch);
        row.time(OURS, device, || Ok(a.eig()?))?.time(VALUES_ALONE, device, || Ok(a.eigvals()?))?;
        // The 1-norms are near 1.
        let a = a.scaled(T::of(1.0 / n as f32))?;
        table.row("expm", T::NAME, n, batch).time(OURS, device, || Ok(a.expm()?))?;
    }
    for n in SYSTEM_LENGTHS {
        let batch = ELEMENTS / n;
        // The diagonal is large enough for every system to be well conditioned, but some rows still need a
        // swap.
        let bands = seeded::<T>(device, (batch, n, 3), 1)?
            .map(|noise| noise.index(Axis::Cols).eq(1).select(noise.abs().cast::<T>() + 4.0, noise))?;
        let b = seeded::<T>(device, (batch, n, 1), 2)?;
        table
            .row("tridiagonal", T::NAME, n, batch)
            .time(OURS, device, || Ok(bands.solve_banded(1, 1, &b)?))?;
    }
    Ok(())
}

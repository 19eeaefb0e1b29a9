//! Cumulative sums and scatters. The terms are added in order, and real ones in double precision.

use crate::Result;
use crate::backend::cores::try_for_each;
use crate::backend::{Lines, Scatter};
use crate::storage::{Array, zeroed_vec};
use crate::types::DType;
use bytemuck::Pod;
use compiler::types::Combination;

/// The terms that are worth waking a thread for.
const GRAIN: usize = 1 << 16;

trait Term: Pod + Send + Sync {
    type Total: Pod;

    fn added_to(self, total: Self::Total) -> Self::Total;
    fn rounded(total: Self::Total) -> Self;
}

macro_rules! reals {
    ($($real:ty),*) => {$(
        impl Term for $real {
            type Total = f64;

            fn added_to(self, total: f64) -> f64 {
                total + f64::from(self)
            }

            fn rounded(total: f64) -> Self {
                total as Self
            }
        }
    )*};
}
reals!(f32, f64);

impl Term for u32 {
    type Total = u32;

    fn added_to(self, total: u32) -> u32 {
        total.wrapping_add(self)
    }

    fn rounded(total: u32) -> Self {
        total
    }
}

/// Calls `work` with the number, the results and the terms of each group, and `totals` totals that are zero.
fn for_each_group<T: Term>(
    (out, terms): (&mut Array, &Array),
    (along, totals): (Lines, usize),
    work: impl Fn(usize, &mut [T], &[T], &mut [T::Total]) + Sync,
) -> Result<()> {
    let (out, terms) = (out.span.host_mut::<T>(), terms.span.host::<T>());
    let (results_in_group, terms_in_group) = (out.len() / along.groups, along.len * along.stride);
    let together = GRAIN.div_ceil(terms_in_group);
    try_for_each(out.chunks_mut(together * results_in_group).enumerate(), |(chunk, out)| {
        let mut totals = zeroed_vec(totals)?;
        for (group, out) in (chunk * together..).zip(out.chunks_mut(results_in_group)) {
            work(group, out, &terms[group * terms_in_group..][..terms_in_group], &mut totals);
            bytemuck::fill_zeroes(&mut totals);
        }
        Ok(())
    })
}

pub(super) fn cumulative_sum(out: &mut Array, terms: &Array, along: Lines) -> Result<()> {
    match out.dtype.real() {
        DType::F32 => accumulate::<f32>(out, terms, along),
        DType::F64 => accumulate::<f64>(out, terms, along),
        _ => accumulate::<u32>(out, terms, along),
    }
}

fn accumulate<T: Term>(out: &mut Array, terms: &Array, along: Lines) -> Result<()> {
    for_each_group((out, terms), (along, along.stride), |_, sums: &mut [T], terms, totals| {
        // A single total stays in a register.
        if let &mut [mut total] = totals {
            for (sum, term) in sums.iter_mut().zip(terms) {
                total = term.added_to(total);
                *sum = T::rounded(total);
            }
            return;
        }
        for (sums, terms) in sums.chunks_mut(along.stride).zip(terms.chunks(along.stride)) {
            for ((sum, term), total) in sums.iter_mut().zip(terms).zip(&mut *totals) {
                *total = term.added_to(*total);
                *sum = T::rounded(*total);
            }
        }
    })
}

pub(super) fn scatter_terms(out: &mut Array, scatter: Scatter<'_>) -> Result<()> {
    match (out.dtype.real(), scatter.combination) {
        (_, Combination::Greatest) => combine::<u32>(out, scatter, u32::max),
        (DType::F32, Combination::Sum) => combine(out, scatter, f32::added_to),
        (DType::F64, Combination::Sum) => combine(out, scatter, f64::added_to),
        (_, Combination::Sum) => combine(out, scatter, u32::added_to),
    }
}

fn combine<T: Term>(
    out: &mut Array,
    Scatter { terms, along, indices, groups_per_list, extent, .. }: Scatter<'_>,
    combined: impl Fn(T, T::Total) -> T::Total + Sync,
) -> Result<()> {
    let (indices, width) = (indices.host::<u32>(), along.stride);
    for_each_group((out, terms), (along, extent * width), |group, results: &mut [T], terms, totals| {
        let list = &indices[groups_per_list.map_or(0, |groups| group / groups) * along.len..];
        if width == 1 {
            // Single terms would spend most of their time on the inner loop's set-up.
            for (&term, &index) in terms.iter().zip(list) {
                if let Some(total) = totals.get_mut(index as usize) {
                    *total = combined(term, *total);
                }
            }
        } else {
            for (slice, &index) in
                terms.chunks_exact(width).zip(list).filter(|pair| (*pair.1 as usize) < extent)
            {
                let own_totals = totals[index as usize * width..].iter_mut();
                own_totals.zip(slice).for_each(|(total, &term)| *total = combined(term, *total));
            }
        }
        results.iter_mut().zip(totals).for_each(|(result, total)| *result = T::rounded(*total));
    })
}

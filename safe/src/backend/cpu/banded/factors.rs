//! The LU factors of a banded matrix whose rows are scaled to a largest entry near 1, and substitution with
//! them.

use crate::Result;
use crate::backend::cpu::range::{ExponentLimits, largest_part, shifted};
use crate::backend::cpu::scalar::{Scalar, all_finite};
use crate::backend::screen::BandedLimits;
use crate::storage::zeroed_vec;

#[derive(Clone, Copy)]
pub(super) struct Band {
    pub(super) n: usize,
    pub(super) below: usize,
    pub(super) above: usize,
}

/// Evaluates `$body` with constant widths in `$band` if they are the usual ones, so that its short loops
/// unroll.
macro_rules! with_widths {
    ($band:ident = $of:expr, $body:expr) => {
        with_widths!($band = $of, $body, 1 2)
    };
    ($band:ident = $of:expr, $body:expr, $($width:literal)*) => {
        match $of {
            $(Band { n, below: $width, above: $width } => {
                let $band = Band { n, below: $width, above: $width };
                $body
            })*
            $band => $body,
        }
    };
}

impl Band {
    /// The column and the value of each entry of a row that lies in the matrix.
    #[inline(always)]
    pub(super) fn entries<T: Copy>(self, bands: &[T], row: usize) -> impl Iterator<Item = (usize, T)> {
        let cols = row.saturating_sub(self.below)..(row + self.above + 1).min(self.n);
        cols.map(move |col| (col, bands[(col + self.below - row) * self.n + row]))
    }

    /// The rows that [`Factors::substitute`] takes. The zeros after the last spare it a test in each step.
    pub(super) fn padded_rows(self) -> usize {
        self.n + self.below + self.above
    }

    /// A row of the factors has room for the fill from pivoting.
    fn row_len(self) -> usize {
        2 * self.below + self.above + 1
    }

    /// The entries beside the diagonal in a row of U, if no pivot so far came from further below than
    /// `most_offset`. A narrow band counts all its room, since a loop of constant length is faster than a
    /// shorter one.
    #[inline(always)]
    fn upper_len(self, most_offset: usize) -> usize {
        self.above + if self.below <= 2 { self.below } else { most_offset }
    }
}

/// What an elimination has found.
#[derive(Clone, Copy)]
pub(super) struct Findings {
    pub(super) is_finite: bool,
    /// Such a pivot is replaced, so that the probe can show better weights.
    pub(super) has_zero_pivot: bool,
    /// Whether a pivot is small, or an entry has grown.
    pub(super) is_suspect: bool,
}

pub(super) struct Factors<T> {
    pub(super) band: Band,
    /// Row k starts as the scaled entries from column k − `below` on. Step k leaves its multipliers there,
    /// and then the reciprocal of its pivot and the rest of U's row. The multipliers are not yet divided by
    /// the pivot.
    entries: Vec<T>,
    /// The exponent by which each row is scaled.
    shifts: Vec<i32>,
    /// How far below the diagonal each step found its pivot. A band with more than 2³² rows and diagonals
    /// would not fit in memory.
    offsets: Vec<u32>,
    most_offset: usize,
}

impl<T: Scalar> Factors<T> {
    pub(super) fn new(band @ Band { n, .. }: Band) -> Result<Self> {
        let entries = zeroed_vec(n * band.row_len())?;
        Ok(Self { band, entries, shifts: zeroed_vec(n)?, offsets: zeroed_vec(n)?, most_offset: 0 })
    }

    /// An entry of the matrix or of a right-hand side, scaled as its row is.
    #[inline(always)]
    pub(super) fn scaled(&self, entry: T, row: usize) -> T {
        shifted(entry, self.shifts[row])
    }

    /// Scales each row by its largest entry, or by its share of |A| |`weights`|, and eliminates.
    pub(super) fn compute(&mut self, bands: &[T], weights: Option<&[T]>) -> Findings {
        #[multiversion::multiversion(targets("x86_64+avx2+fma"))]
        fn vectorised<T: Scalar>(factors: &mut Factors<T>, bands: &[T], weights: Option<&[T]>) -> Findings {
            with_widths!(band = factors.band, factors.eliminate(band, bands, weights))
        }
        vectorised(self, bands, weights)
    }

    /// Solves for `SIDES` scaled right-hand sides at once, whose steps hide each other's latency. `x` has
    /// the band's padded rows.
    pub(super) fn substitute<const SIDES: usize>(&self, x: &mut [[T; SIDES]]) {
        #[multiversion::multiversion(targets("x86_64+avx2+fma"))]
        fn vectorised<T: Scalar, const SIDES: usize>(factors: &Factors<T>, x: &mut [[T; SIDES]]) {
            with_widths!(band = factors.band, {
                factors.substitute_forward(band, x);
                factors.substitute_back(band, x);
            });
        }
        x[self.band.n..].fill([T::of(0.0); SIDES]);
        vectorised(self, x);
    }

    /// Solves for one side in `room`. `right_side` gives each row, already scaled.
    pub(super) fn solve_one<'a>(&self, room: &'a mut [T], right_side: &dyn Fn(usize) -> T) -> &'a [T] {
        let (n, x) = (self.band.n, &mut room[..self.band.padded_rows()]);
        x[..n].iter_mut().enumerate().for_each(|(row, entry)| *entry = right_side(row));
        self.substitute::<1>(x.as_chunks_mut().0);
        &x[..n]
    }

    /// Returns whether the row is finite.
    #[inline(always)]
    fn load_row(&mut self, band: Band, bands: &[T], row: usize, weights: Option<&[T]>) -> bool {
        let Band { n, below, above } = band;
        let (own, fill) =
            self.entries[row * band.row_len()..][..band.row_len()].split_at_mut(below + above + 1);
        fill.fill(T::of(0.0));
        for (diagonal, entry) in own.iter_mut().enumerate() {
            let is_inside = (below..n + below).contains(&(row + diagonal));
            *entry = if is_inside { bands[diagonal * n + row] } else { T::of(0.0) };
        }
        let largest = largest_part(own.iter().copied());
        let mut shift = if largest > 0.0 && largest.is_finite() { -libm::ilogb(largest) } else { 0 };
        if let Some(weights) = weights {
            shift += shift_for_weights(band.entries(bands, row), shift, weights);
        }
        self.shifts[row] = shift;
        own.iter_mut().for_each(|entry| *entry = shifted(*entry, shift));
        all_finite(own)
    }

    /// Each row is loaded just before the first step that reads it, so that the matrix passes through the
    /// cache only once.
    #[inline(always)]
    fn eliminate(&mut self, band: Band, bands: &[T], weights: Option<&[T]>) -> Findings {
        let (Band { n, below, .. }, row_len) = (band, band.row_len());
        let limits = BandedLimits::of(T::DTYPE);
        let mut findings = Findings { is_finite: true, has_zero_pivot: false, is_suspect: false };
        let mut most_offset = 0;
        for entering in 0..n + below {
            if entering < n {
                findings.is_finite &= self.load_row(band, bands, entering, weights);
            }
            let Some(k) = entering.checked_sub(below) else { continue };
            let (own, later) = self.entries[k * row_len..].split_at_mut(row_len);
            let (multipliers, own) = own.split_at_mut(below);
            // Each later row starts one column further right.
            let in_column_k = |offset: usize| (offset - 1) * row_len + below - offset;
            let later_rows = 1..1 + below.min(n - 1 - k);

            let (mut offset, mut pivot) = (0, own[0]);
            for candidate in later_rows.clone() {
                if later[in_column_k(candidate)].size() > pivot.size() {
                    (offset, pivot) = (candidate, later[in_column_k(candidate)]);
                }
            }
            self.offsets[k] = offset as u32;
            most_offset = most_offset.max(offset);
            let own = &mut own[..1 + band.upper_len(most_offset)];
            if offset > 0 {
                own.swap_with_slice(&mut later[in_column_k(offset)..][..1 + band.upper_len(most_offset)]);
            }

            let is_zero = pivot == T::of(0.0);
            findings.has_zero_pivot |= is_zero;
            findings.is_suspect |= pivot.size() * limits.inverse_pivot < 1.0;
            findings.is_suspect |= own.iter().fold(false, |any, entry| any | (entry.size() > limits.growth));
            let inverse = if is_zero { T::of(T::DTYPE.ulp().powi(2)) } else { pivot }.reciprocal();
            own[0] = inverse;
            for offset in later_rows {
                let other = &mut later[in_column_k(offset)..][..own.len()];
                multipliers[offset - 1] = other[0];
                let multiplier = other[0] * inverse;
                other[1..]
                    .iter_mut()
                    .zip(&own[1..])
                    .for_each(|(entry, &of_pivot)| *entry -= multiplier * of_pivot);
            }
        }
        self.most_offset = most_offset;
        findings
    }

    #[inline(always)]
    fn substitute_forward<const SIDES: usize>(&self, band: Band, x: &mut [[T; SIDES]]) {
        let rows = self.entries.chunks_exact(band.row_len()).zip(&self.offsets);
        for (k, (row, &offset)) in rows.enumerate() {
            let x = &mut x[k..][..1 + band.below];
            if offset > 0 {
                x.swap(0, offset as usize);
            }
            let weights = x[0].map(|entry| entry * row[band.below]);
            let multipliers = &row[..band.below.min(band.n - 1 - k)];
            for (sums, &multiplier) in x[1..].iter_mut().zip(multipliers) {
                subtract_multiples(sums, multiplier, weights);
            }
        }
    }

    #[inline(always)]
    fn substitute_back<const SIDES: usize>(&self, band: Band, x: &mut [[T; SIDES]]) {
        let len = 1 + band.upper_len(self.most_offset);
        for (k, row) in self.entries.chunks_exact(band.row_len()).enumerate().rev() {
            let (row, x) = (&row[band.below..][..len], &mut x[k..][..len]);
            let mut sums = x[0];
            // The unknown that was found last is the last to be needed.
            for (&entry, &unknowns) in row[1..].iter().zip(&x[1..]).rev() {
                subtract_multiples(&mut sums, entry, unknowns);
            }
            x[0] = sums.map(|sum| sum * row[0]);
        }
    }
}

#[inline(always)]
fn subtract_multiples<T: Scalar, const SIDES: usize>(sums: &mut [T; SIDES], factor: T, values: [T; SIDES]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum -= factor * value);
}

/// The further exponent that brings a row's share of |A| |`weights`| near 1, once it is scaled by `shift`.
#[cold]
fn shift_for_weights<T: Scalar>(row: impl Iterator<Item = (usize, T)>, shift: i32, weights: &[T]) -> i32 {
    let share: f64 = row.map(|(col, entry)| shifted(entry, shift).size() * weights[col].size()).sum();
    let most = ExponentLimits::of::<T>().safe;
    if share > 0.0 && share.is_finite() { -libm::ilogb(share).clamp(-most, most) } else { 0 }
}

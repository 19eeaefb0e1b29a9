//! A square matrix in memory of its own.

use crate::Result;
use crate::storage::zeroed_vec;
use std::ops::{Index, IndexMut};

pub(super) struct Square<W> {
    pub(super) n: usize,
    /// Column after column.
    pub(super) entries: Vec<W>,
}

impl<W: bytemuck::Pod> Square<W> {
    pub(super) fn zeros(n: usize) -> Result<Self> {
        Ok(Self { n, entries: zeroed_vec(n * n)? })
    }

    pub(super) fn column(&self, col: usize) -> &[W] {
        &self.entries[col * self.n..][..self.n]
    }

    /// The columns from `first` on.
    pub(super) fn columns_mut(&mut self, first: usize) -> std::slice::ChunksExactMut<'_, W> {
        self.entries[first * self.n..].chunks_exact_mut(self.n)
    }
}

impl<W> Index<(usize, usize)> for Square<W> {
    type Output = W;

    fn index(&self, (row, col): (usize, usize)) -> &W {
        &self.entries[col * self.n + row]
    }
}

impl<W> IndexMut<(usize, usize)> for Square<W> {
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut W {
        &mut self.entries[col * self.n + row]
    }
}

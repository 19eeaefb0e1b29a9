//! Copies of blocks, broadcasts and selected slices.

use super::launch::{
    CudaStruct, Extents, In, Launcher, Out, ScalarSlot, Spacing, UNTYPED, Void, cuda_struct, precompiled_file,
};
use crate::backend::{Selection, StridedInput, Strides};
use crate::cuda::{FailureFlag, LaunchShape};
use crate::storage::{Array, Span};
use crate::{Complex64, Result, Shape};

precompiled_file!(FILE for untyped "strided" declares [CopyArguments, FillArguments, SelectionArguments]);
precompiled_file!(INDICES for untyped "indices" declares [IndexArguments]);

const THREADS: usize = 256;

cuda_struct! {
    struct CopyArguments {
        out: Out<Void>,
        source: In<Void>,
        extents: Extents,
        to: Spacing,
        from: Spacing,
    }

    struct FillArguments {
        value: ScalarSlot,
        out: Out<Void>,
        extents: Extents,
        to: Spacing,
    }

    struct SelectionArguments {
        /// For a gather, the element that an index out of range gives, repeated to fill any word.
        missing: ScalarSlot,
        out: Out<Void>,
        source: In<Void>,
        indices: In<u32>,
        /// For a scatter, the last position that has each index.
        last_positions: In<u32>,
        extents: Extents,
        extent: usize,
        scatters: bool,
    }

    struct IndexArguments {
        out: Out<u32>,
        indices: In<u32>,
        count: usize,
        extent: usize,
    }
}

/// The largest word of at least `element` bytes that divides each of the numbers of bytes.
fn widest_word(element: usize, bytes: impl IntoIterator<Item = usize>) -> usize {
    let alignment = bytes.into_iter().fold(16, |all, bytes| all | bytes);
    [16, 8, 4].into_iter().find(|word| alignment % word == 0).unwrap_or(element)
}

fn address_of(values: &Array, strides: Strides) -> u64 {
    values.span.address() + (strides.start * values.dtype.size()) as u64
}

impl Launcher<'_> {
    /// Launches the kernel for words of this size. `reach` bounds the offsets, in words, and with `count`
    /// decides between 32-bit and 64-bit indices.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn move_words(
        self,
        stem: &str,
        word: usize,
        count: usize,
        reach: usize,
        arguments: impl CudaStruct,
    ) -> Result<()> {
        let turns = (32 / word).min(8);
        let name =
            format!("{}{stem}_{word}", if reach.max(count) > Extents::MOST_NARROW { "wide_" } else { "" });
        let shape = LaunchShape::blocks(count.div_ceil(THREADS * turns), THREADS as u32);
        // SAFETY: as the caller promises.
        unsafe { self.launch(FILE.kernel(UNTYPED), &name, shape, arguments) }
    }

    /// The elements within `shape` are in bounds on both sides.
    pub(super) fn copy(self, shape: Shape, out: &Array, to: Strides, source: StridedInput<'_>) -> Result<()> {
        let element = out.dtype.size();
        let (values, from) = match source {
            StridedInput::Stored(values, from) => (values, from),
            StridedInput::Constant(value) => {
                let value = ScalarSlot(crate::types::encode(out.dtype, value));
                let arguments = FillArguments {
                    value,
                    out: address_of(out, to).into(),
                    extents: Extents::of(shape),
                    to: to.into(),
                };
                // SAFETY: the shape is within `out`.
                return unsafe { self.move_words("fill", element, shape.len(), out.shape.len(), arguments) };
            }
        };
        let addresses = [address_of(out, to), address_of(values, from)];

        // Columns that are contiguous on both sides move in wider words where everything is aligned to them.
        let counts = [shape.rows, to.steps[0], to.steps[2], from.steps[0], from.steps[2]];
        let bytes =
            counts.map(|count| count * element).into_iter().chain(addresses.map(|address| address as usize));
        let word = if (to.steps[1], from.steps[1]) == (1, 1) { widest_word(element, bytes) } else { element };
        let in_words = |Strides { steps: [matrix, row, col], .. }| Spacing {
            matrix: matrix * element / word,
            row,
            col: col * element / word,
        };
        let extents = Extents::of(Shape { rows: shape.rows * element / word, ..shape });
        let arguments = CopyArguments {
            out: addresses[0].into(),
            source: addresses[1].into(),
            extents,
            to: in_words(to),
            from: in_words(from),
        };
        // SAFETY: the shape is within both sides, which are aligned to the word.
        unsafe {
            self.move_words("copy", word, extents.count, out.shape.len().max(values.shape.len()), arguments)
        }
    }

    pub(super) fn gather(
        self,
        out: &Array,
        a: &Array,
        selection: Selection<'_>,
        missing: Complex64,
    ) -> Result<()> {
        self.select(out, a, selection, missing, None)
    }

    pub(super) fn scatter(self, out: &Array, a: &Array, selection: Selection<'_>) -> Result<()> {
        // No index reaches further than a `u32` does.
        let last_positions = self.workspace((selection.extent.min(1 << 32), 1), size_of::<u32>())?;
        let address = last_positions.matrices().address();
        for name in ["clear_last_positions", "find_last_positions"] {
            // SAFETY: the workspace has an entry for each index that is in range.
            unsafe { self.look_through(name, selection.indices, selection.extent, address) }?;
        }
        self.select(out, a, selection, Complex64::ZERO, Some(address))
    }

    /// Gathers, or with the address of the indices' last positions, scatters.
    fn select(
        self,
        out: &Array,
        source: &Array,
        selection: Selection<'_>,
        missing: Complex64,
        last_positions: Option<u64>,
    ) -> Result<()> {
        let element = out.dtype.size();
        let addresses = [out.span.address(), source.span.address()];
        let word =
            widest_word(element, [selection.width * element, addresses[0] as usize, addresses[1] as usize]);
        let extents =
            Extents::of((selection.groups, selection.width * element / word, selection.count()).into());
        let missing = crate::types::encode(out.dtype, missing).to_ne_bytes();
        let arguments = SelectionArguments {
            missing: ScalarSlot(u128::from_ne_bytes(std::array::from_fn(|byte| missing[byte % element]))),
            out: addresses[0].into(),
            source: addresses[1].into(),
            indices: selection.indices.address().into(),
            last_positions: last_positions.unwrap_or(0).into(),
            extents,
            extent: selection.extent,
            scatters: last_positions.is_some(),
        };
        // SAFETY: one side is the whole array that the selection describes, and the other has its slices. For
        // an index that is out of range, the kernel neither reads nor writes the whole array. Among equal
        // indices, only the last one writes.
        unsafe {
            self.move_words("select", word, extents.count, out.shape.len().max(source.shape.len()), arguments)
        }
    }

    pub(super) fn check_indices(self, indices: &Span, extent: usize, flag: &FailureFlag) -> Result<()> {
        // SAFETY: the kernel writes one word.
        unsafe { self.look_through("check_indices", indices, extent, flag.address()) }
    }

    /// # Safety
    /// `out` points to enough memory for all that the kernel `name` writes.
    unsafe fn look_through(self, name: &str, indices: &Span, extent: usize, out: u64) -> Result<()> {
        let count = indices.bytes() / size_of::<u32>();
        let arguments = IndexArguments { out: out.into(), indices: indices.address().into(), count, extent };
        // SAFETY: as the caller promises.
        unsafe { self.launch_threads(&INDICES, name, count, arguments) }
    }
}

//! Sums and norms. Threads, blocks and passes each fold a few values, so together they form a tree.

use super::cards::{Card, even_part};
use super::launch::{In, Launcher, Matrices, Out, Void, Workspace, cuda_struct, precompiled_file};
use crate::Result;
use crate::backend::Reduction;
use crate::cuda::LaunchShape;
use crate::types::element::Kind;

precompiled_file!(FILE for "reduce" declares [ReductionPass]);

/// A block's threads, and the longest run of which a thread takes several, as in `reduce.cu`.
const THREADS: usize = 256;
const LONGEST_SHORT_RUN: usize = 4;

cuda_struct! {
    struct ReductionPass {
        /// The results if each run is one part, and accumulators otherwise.
        out: Out<Void>,
        /// Elements in the first pass, and accumulators in the later ones.
        input: In<Void>,
        runs: usize,
        len: usize,
        stride: usize,
        divisor: usize,
        /// The runs of a team, its threads along each of them, and the teams of a block.
        across: u32,
        along: u32,
        teams: u32,
        part_len: u32,
        parts: u32,
        blocks_per_part: u32,
        is_first: bool,
        has_short_runs: bool,
    }
}

/// How a pass shares its runs out among the threads.
struct Teams {
    across: usize,
    along: usize,
    teams: usize,
    part_len: usize,
}

impl Teams {
    fn new(card: &Card, runs: usize, len: usize, stride: usize, input_bytes: usize) -> Self {
        /// About the threads that the largest card holds at once.
        const PLENTY_OF_THREADS: usize = 1 << 18;
        const MOST_ROUNDS_IN_LAST_PASS: usize = 8;
        // A thread reads 64 bytes in each round. More rounds spread its fixed costs, but leave fewer threads.
        let round = (64 / input_bytes).max(2);
        let most_per_thread = card.most_folded_by_thread(input_bytes);
        let per_thread = (runs * len / PLENTY_OF_THREADS).clamp(1, most_per_thread).next_multiple_of(round);
        let in_sector = (32 / input_bytes).max(1);

        // A small input is better read in short pieces than in one more pass.
        let along_for_one_pass = len.div_ceil(round * MOST_ROUNDS_IN_LAST_PASS / 2);
        let most_across =
            if runs * len < 1 << 20 { (THREADS / along_for_one_pass).clamp(in_sector, 16) } else { 64 };
        let across = even_part(stride, most_across);

        // The threads along a run should fill a sector of memory between them.
        let wanted_along = len.div_ceil(per_thread).max((in_sector / across).min(len.div_ceil(round)));
        if wanted_along == 1 {
            return Self { across: THREADS, along: 1, teams: 1, part_len: len };
        }
        let teams = (THREADS / (across * wanted_along)).max(1);
        let along = THREADS / (across * teams);
        let is_one_part = len <= along * per_thread.max(round * MOST_ROUNDS_IN_LAST_PASS);
        Self { across, along, teams, part_len: if is_one_part { len } else { along * per_thread } }
    }
}

impl Launcher<'_> {
    /// Folds runs of `len` elements that lie `stride` apart.
    pub(super) fn reduce(
        self,
        out: Matrices<'_>,
        a: Matrices<'_>,
        len: usize,
        stride: usize,
        reduction: Reduction,
    ) -> Result<()> {
        // A sum has bins of `f64` for the real and the imaginary part, and a norm has one set of them.
        let bin_bytes = if self.kind.real() == Kind::F64 { 3 } else { 1 } * size_of::<f64>();
        let (name, divisor, accumulator_bytes) = match reduction {
            Reduction::Sum { divisor } => {
                ("sum", divisor, bin_bytes * (1 + usize::from(self.kind.is_complex())))
            }
            Reduction::SumAbs => ("sum_of_magnitudes", 1, bin_bytes),
            Reduction::Hypot => ("euclidean_norm", 1, bin_bytes),
            Reduction::MaxAbs => ("largest_magnitude", 1, self.kind.size()),
        };
        let (card, runs) = (self.card(), out.len());
        let mut previous: Option<Workspace> = None;
        let mut len = len;
        loop {
            let is_first = previous.is_none();
            let input_bytes = if is_first { self.kind.size() } else { accumulator_bytes };
            let Teams { across, along, teams, part_len } = Teams::new(&card, runs, len, stride, input_bytes);
            let has_short_runs = is_first && len <= LONGEST_SHORT_RUN;
            let runs_per_block = if has_short_runs { THREADS * 16 / input_bytes } else { teams * across };
            let (parts, blocks_per_part) = (len.div_ceil(part_len), runs.div_ceil(runs_per_block));
            let accumulators =
                (parts > 1).then(|| self.workspace((runs, parts), accumulator_bytes)).transpose()?;
            let pass = ReductionPass {
                out: accumulators.as_ref().map_or(out, Workspace::matrices).into(),
                input: previous.as_ref().map_or(a, Workspace::matrices).into(),
                runs,
                len,
                stride,
                divisor,
                across: across as u32,
                along: along as u32,
                teams: teams as u32,
                part_len: part_len as u32,
                parts: parts as u32,
                blocks_per_part: blocks_per_part as u32,
                is_first,
                has_short_runs,
            };
            let shape = LaunchShape::blocks(parts * blocks_per_part, THREADS as u32);
            // SAFETY: the input has `len` values for each of `out`, and the output has `parts`. The teams fit a block.
            unsafe { self.launch(FILE.kernel(self.kind), name, shape, pass) }?;
            if parts == 1 {
                return Ok(());
            }
            (previous, len) = (accumulators, parts);
        }
    }
}

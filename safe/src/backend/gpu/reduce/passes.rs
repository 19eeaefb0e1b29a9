//! Cuts a reduction into passes, and shares the runs of each pass among the threads.

use super::segments::{self, THREADS};
use crate::Result;
use crate::backend::gpu::card::{Card, even_part};
use crate::backend::gpu::launch::{In, Launcher, Matrices, Out, Void, Workspace, cuda_struct};
use crate::cuda::LaunchShape;
use crate::types::DType;

/// How a pass shares its runs out among the threads.
#[derive(Clone, Copy)]
pub(super) enum Method {
    InTeams,
    /// Each thread takes several runs.
    ShortRuns,
    /// The runs pass through shared memory, and a thread takes each.
    CopiedRuns,
}

cuda_struct! {
    pub(super) struct ReductionPass {
        /// The results if each run is one part, and accumulators otherwise.
        out: Out<Void>,
        /// Elements in the first pass, and accumulators in the later ones.
        input: In<Void>,
        runs: usize,
        len: usize,
        stride: usize,
        divisor: usize,
        /// A team takes `across` runs, with `along` threads on each. A block has `teams` teams.
        across: u32,
        along: u32,
        teams: u32,
        part_len: u32,
        parts: u32,
        blocks_per_part: u32,
        runs_per_block: u32,
        is_first: bool,
    }
}

/// The threads that share each run.
pub(super) struct Teams {
    across: usize,
    along: usize,
    teams: usize,
    part_len: usize,
}

impl Teams {
    /// No two threads share a run.
    fn single_threads(len: usize) -> Self {
        Self { across: THREADS, along: 1, teams: 1, part_len: len }
    }

    pub(super) fn new(card: &Card, runs: usize, len: usize, stride: usize, input_bytes: usize) -> Self {
        /// About the threads that the largest card holds at once.
        const PLENTY_OF_THREADS: usize = 1 << 18;
        const MOST_ROUNDS_IN_LAST_PASS: usize = 8;
        // A thread reads 64 bytes in each round. More rounds spread its fixed costs, but leave fewer threads.
        let round = (64 / input_bytes).max(2);
        let most_per_thread = card.most_folded_by_thread(len, stride, input_bytes);
        let per_thread = (runs * len / PLENTY_OF_THREADS).clamp(1, most_per_thread).next_multiple_of(round);
        let in_sector = (32 / input_bytes).max(1);

        // A small input is better read in short pieces than in one more pass.
        let along_for_one_pass = len.div_ceil(round * MOST_ROUNDS_IN_LAST_PASS / 2);
        let most_across =
            if runs * len < 1 << 20 { (THREADS / along_for_one_pass).clamp(in_sector, 16) } else { 64 };
        let across = even_part(stride, most_across);

        // The threads along a run should read enough neighbouring bytes between them.
        let abreast = card.least_read_abreast(input_bytes);
        let wanted_along = len.div_ceil(per_thread).max((abreast / across).min(len.div_ceil(round)));
        if wanted_along == 1 {
            return Self::single_threads(len);
        }
        let teams = (THREADS / (across * wanted_along)).max(1);
        let along = THREADS / (across * teams);
        let is_one_part = len <= along * per_thread.max(round * MOST_ROUNDS_IN_LAST_PASS);
        if is_one_part {
            return Self { across, along, teams, part_len: len };
        }

        // A last wave of few blocks would leave the card nearly idle for as long as a full one takes.
        let (blocks_in_part, resident) =
            (runs.div_ceil(teams * across), card.resident_reduction_blocks(input_bytes));
        let parts = len.div_ceil(along * per_thread);
        let full_waves = parts * blocks_in_part / resident;
        let parts = if full_waves == 0 { parts } else { (full_waves * resident / blocks_in_part).max(1) };
        Self { across, along, teams, part_len: len.div_ceil(parts).next_multiple_of(along * round) }
    }
}

/// The shape of one pass.
pub(super) struct Plan {
    method: Method,
    teams: Teams,
    runs_per_block: usize,
    shared_bytes: usize,
}

impl Plan {
    pub(super) fn for_elements(card: &Card, dtype: DType, runs: usize, len: usize, stride: usize) -> Self {
        let for_short_runs = |method, runs_per_block, shared_bytes| Self {
            method,
            teams: Teams::single_threads(len),
            runs_per_block,
            shared_bytes,
        };
        let copied_matrices = segments::most_copied(dtype) / segments::pitch(len * stride);
        if copied_matrices > 0 && card.copies_runs(dtype, len, stride) {
            let shared_bytes = copied_matrices * segments::pitch(len * stride) * dtype.size();
            for_short_runs(Method::CopiedRuns, copied_matrices * stride, shared_bytes)
        } else if card.has_short_runs(dtype, runs, len, stride) {
            for_short_runs(Method::ShortRuns, THREADS * 16 / dtype.size(), 0)
        } else {
            Self::in_teams(Teams::new(card, runs, len, stride, dtype.size()))
        }
    }

    pub(super) fn in_teams(teams: Teams) -> Self {
        Self { method: Method::InTeams, runs_per_block: teams.teams * teams.across, teams, shared_bytes: 0 }
    }
}

impl Launcher<'_> {
    /// Calls `launch` for each pass of the tree. For each element of `out`, a pass reads `len` values and
    /// writes `parts`. The teams fit a block, and copied runs fit its shared memory.
    pub(super) fn in_passes(
        self,
        out: Matrices<'_>,
        a: Matrices<'_>,
        stride: usize,
        first: Plan,
        accumulator_bytes: usize,
        launch: impl Fn(Method, LaunchShape, ReductionPass) -> Result<()>,
    ) -> Result<()> {
        let runs = out.len();
        let mut previous: Option<Workspace> = None;
        let (mut plan, mut len) = (first, a.len() / runs);
        loop {
            let Plan {
                method,
                teams: Teams { across, along, teams, part_len },
                runs_per_block,
                shared_bytes,
            } = plan;
            let (parts, blocks_per_part) = (len.div_ceil(part_len), runs.div_ceil(runs_per_block));
            let accumulators =
                (parts > 1).then(|| self.workspace((runs, parts), accumulator_bytes)).transpose()?;
            let pass = ReductionPass {
                out: accumulators.as_ref().map_or(out, Workspace::matrices).into(),
                input: previous.as_ref().map_or(a, Workspace::matrices).into(),
                runs,
                len,
                stride,
                divisor: 1,
                across: across as u32,
                along: along as u32,
                teams: teams as u32,
                part_len: part_len as u32,
                parts: parts as u32,
                blocks_per_part: blocks_per_part as u32,
                runs_per_block: runs_per_block as u32,
                is_first: previous.is_none(),
            };
            let shape = LaunchShape::blocks(parts * blocks_per_part, THREADS as u32);
            launch(method, shape.with_shared_memory(shared_bytes as u32), pass)?;
            if parts == 1 {
                return Ok(());
            }
            plan = Plan::in_teams(Teams::new(&self.card(), runs, parts, stride, accumulator_bytes));
            (previous, len) = (accumulators, parts);
        }
    }
}

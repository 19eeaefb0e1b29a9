//! Programs written against each release, as an outside crate would write them.
//!
//! Every later version must compile and pass them. `.ci/run` checks the files against `SHA256SUMS`. A new release
//! adds a folder and its checksums, and a file changes only together with an upgrade step in the changelog.

mod v0_1;
mod v0_2;

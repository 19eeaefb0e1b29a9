//! Programs written against each release, as an outside crate would write them.
//!
//! Every later version must compile and pass them unchanged. `.ci/run` checks the files against
//! `SHA256SUMS`, so a new release adds a folder and its checksums, and edits none.

mod v0_1;

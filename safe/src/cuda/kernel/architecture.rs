//! Compute capabilities, and their names.

use crate::{Error, Result};
use std::fmt;
use std::str::FromStr;

/// A compute capability, such as 9.0 for the H100.
///
/// ```
/// let hopper = cusafe::cuda::Architecture::new(9, 0);
/// assert_eq!((hopper.major(), hopper.minor()), (9, 0));
/// assert_eq!(hopper, "sm_90".parse()?);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Architecture {
    major: u32,
    minor: u32,
}

impl Architecture {
    /// The capability `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The number before the dot.
    pub fn major(self) -> u32 {
        self.major
    }

    /// The number after the dot.
    pub fn minor(self) -> u32 {
        self.minor
    }

    /// From the compilers' notation: 90 for 9.0.
    pub(super) fn from_number(number: u32) -> Self {
        Self::new(number / 10, number % 10)
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.major, self.minor)
    }
}

/// Takes `sm_86`, `compute_86`, `86` or `8.6`.
impl FromStr for Architecture {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase();
        let number =
            ["sm_", "sm", "compute_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
        let parsed = match number.split_once('.') {
            Some((major, minor)) => major.parse().and_then(|major| Ok(Self::new(major, minor.parse()?))),
            None => number.parse().map(Self::from_number),
        };
        parsed.ok().filter(|found| (1..100).contains(&found.major) && found.minor < 10).ok_or_else(|| {
            Error::argument(
                "architecture",
                format!("{text:?} is not a compute capability, such as sm_86 or 8.6"),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_spelling_is_read() {
        for text in ["sm_86", "SM_86", "sm86", "compute_86", "86", "8.6", " 8.6\r\n"] {
            assert_eq!(text.parse::<Architecture>().unwrap(), Architecture::new(8, 6), "{text:?}");
        }
        assert_eq!("sm_120".parse::<Architecture>().unwrap(), Architecture::new(12, 0));
    }

    #[test]
    fn other_text_is_refused_with_an_example() {
        for text in ["", "9", "8.60", "H100", "sm_", "-8.6", "8.6.1", "99999999999"] {
            assert!(text.parse::<Architecture>().unwrap_err().to_string().contains("sm_86"), "{text:?}");
        }
    }
}

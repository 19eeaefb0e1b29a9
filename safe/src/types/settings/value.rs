//! The types of settings, read as people type them.

use bytesize::ByteSize;
use std::path::PathBuf;
use std::time::Duration;

/// A value that survives a round trip through text.
pub(super) trait Value: Sized {
    const ACCEPTED: &'static str;
    /// The word that stands for "not set".
    const UNSET: &'static str = "auto";

    fn parse(text: &str) -> Option<Self>;
    fn show(&self) -> String;

    fn accepted() -> String {
        Self::ACCEPTED.to_owned()
    }
}

/// An amount of device memory.
///
/// ```
/// use cusafe::settings::{Settings, Size};
///
/// let settings = Settings::default().with_max_workspace(Size::Bytes(1 << 30)).install()?;
/// assert_eq!(settings.max_workspace(), Size::Bytes(1 << 30));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Size {
    /// So many bytes.
    Bytes(u64),
    /// A share of the card's memory, above 0 and up to 100.
    Percent(f64),
}

impl Size {
    pub(crate) fn of(self, whole: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(share) => ((whole as f64 * (share / 100.0)) as u64).max(1),
        }
    }
}

impl Value for Size {
    const ACCEPTED: &'static str =
        "a size above zero, such as 8GiB, 8 gb or 1.5G, or a share of the card such as 80%";

    fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(share) => {
                share.trim().parse().ok().filter(|&share| share > 0.0 && share <= 100.0).map(Self::Percent)
            }
            None => <u64 as Value>::parse(text).filter(|&bytes| bytes > 0).map(Self::Bytes),
        }
    }

    fn show(&self) -> String {
        match self {
            Self::Bytes(bytes) => bytes.show(),
            Self::Percent(share) => format!("{share}%"),
        }
    }
}

/// A number of bytes.
impl Value for u64 {
    const ACCEPTED: &'static str = "a size such as 512MiB, 1 gb or 0";

    fn parse(text: &str) -> Option<Self> {
        text.parse::<ByteSize>().ok().map(|size| size.0)
    }

    fn show(&self) -> String {
        let short = ByteSize(*self).to_string();
        if <Self as Value>::parse(&short) == Some(*self) { short } else { self.to_string() }
    }
}

impl Value for bool {
    const ACCEPTED: &'static str = "1, true, on or yes; or 0, false, off or no";

    fn parse(text: &str) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Some(true),
            "0" | "false" | "off" | "no" => Some(false),
            _ => None,
        }
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

macro_rules! integers {
    ($($type:ty: $accepted:literal),*) => {$(
        impl Value for $type {
            const ACCEPTED: &'static str = $accepted;

            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }

            fn show(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
integers!(i32: "a whole number", usize: "a whole number from 0 up");

/// A backend's name.
impl Value for String {
    const ACCEPTED: &'static str = "a backend's name";

    fn parse(text: &str) -> Option<Self> {
        Some(text.to_lowercase())
    }

    fn show(&self) -> String {
        self.clone()
    }
}

impl Value for PathBuf {
    const ACCEPTED: &'static str = "a path";

    fn parse(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| text.into())
    }

    fn show(&self) -> String {
        self.display().to_string()
    }
}

impl Value for Duration {
    const ACCEPTED: &'static str = "a time of 1ms or more, such as 30 (seconds), 500ms or 5 min";
    const UNSET: &'static str = "never";

    fn parse(text: &str) -> Option<Self> {
        let time = match text.parse() {
            Ok(seconds) => Self::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
        };
        time.filter(|time| time.as_millis() > 0)
    }

    fn show(&self) -> String {
        humantime::format_duration(*self).to_string()
    }
}

/// Device numbers.
impl Value for Vec<usize> {
    const ACCEPTED: &'static str = "distinct device numbers, such as 0,2";
    const UNSET: &'static str = "all";

    fn parse(text: &str) -> Option<Self> {
        let items = text.split([',', ';', ' ', '[', ']']).filter(|item| !item.is_empty());
        let numbers: Self = items.map(|item| item.parse().ok()).collect::<Option<_>>()?;
        let distinct = numbers.iter().collect::<std::collections::HashSet<_>>().len() == numbers.len();
        (distinct && !numbers.is_empty()).then_some(numbers)
    }

    fn show(&self) -> String {
        self.iter().map(usize::to_string).collect::<Vec<_>>().join(",")
    }
}

impl<T: Value> Value for Option<T> {
    const ACCEPTED: &'static str = T::ACCEPTED;

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case(T::UNSET) { Some(None) } else { T::parse(text).map(Some) }
    }

    fn show(&self) -> String {
        self.as_ref().map_or_else(|| T::UNSET.to_owned(), T::show)
    }

    fn accepted() -> String {
        format!("{}, or {}", T::ACCEPTED, T::UNSET)
    }
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident, $accepted:literal { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl Value for $name {
            const ACCEPTED: &'static str = $accepted;

            fn parse(text: &str) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|choice| choice.show().eq_ignore_ascii_case(text))
            }

            fn show(&self) -> String {
                format!("{self:?}").to_lowercase()
            }
        }
    )*};
}

choices! {
    /// Whose kernels do the linear algebra on a GPU.
    ///
    /// ```
    /// use cusafe::settings::{Route, Settings};
    ///
    /// let settings = Settings::default().with_route(Route::Vendor).install()?;
    /// assert_eq!(settings.route(), Route::Vendor);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    Route, "auto or vendor" {
        /// Whichever is fastest for the size.
        Auto,
        /// Only cuSOLVER's and cuBLAS's.
        Vendor,
    }
    /// What happens to freed device memory.
    ///
    /// ```
    /// use cusafe::settings::{PoolMode, Settings};
    ///
    /// let settings = Settings::default().with_pool(PoolMode::Release).install()?;
    /// assert_eq!(settings.pool(), PoolMode::Release);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    PoolMode, "cache, release or off" {
        /// It is kept for later allocations.
        Cache,
        /// It is reused until the next synchronisation, then returned to the driver.
        Release,
        /// There is no pool: each free waits for its stream and goes to the driver.
        Off,
    }
    /// Which compiler builds kernels.
    ///
    /// ```
    /// use cusafe::settings::{Compiler, Settings};
    ///
    /// let settings = Settings::default().with_compiler(Compiler::Nvrtc).install()?;
    /// assert_eq!(settings.compiler(), Compiler::Nvrtc);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    Compiler, "auto, nvrtc or nvcc" {
        /// NVRTC, or nvcc where NVRTC is absent.
        Auto,
        /// NVRTC only.
        Nvrtc,
        /// nvcc only.
        Nvcc,
    }
}

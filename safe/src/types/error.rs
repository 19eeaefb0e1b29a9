//! The crate's error type.

use bytesize::ByteSize;
use compiler::types::{DType, Mistake, Shape};
use std::fmt;
use std::panic::Location;
use std::path::PathBuf;
use std::sync::Arc;

/// A result whose error is cusafe's [`Error`].
///
/// ```
/// fn identity(n: usize) -> cusafe::Result<cusafe::Matrix<f64>> {
///     cusafe::Matrix::identity(&cusafe::Device::best()?, (n, n))
/// }
/// assert_eq!(identity(3)?.rows(), 3);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong in cusafe.
///
/// ```
/// use cusafe::{Device, Error, Matrix};
///
/// let zero = Matrix::<f64>::zeros(&Device::best()?, (2, 2))?;
/// assert!(matches!(zero.inverse(), Err(Error::Singular { index: 0, .. })));
/// # Ok::<(), Error>(())
/// ```
///
/// # Device errors
/// Any call that works on a device may fail in these ways, besides those that it lists itself:
/// [`OutOfMemory`](Self::OutOfMemory) if it needs memory, and on a GPU [`Cuda`](Self::Cuda),
/// [`Compile`](Self::Compile), [`ContextLost`](Self::ContextLost) or [`Forked`](Self::Forked).
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A matrix is singular, or so nearly that the result would have no correct digit.
    #[error(
        "matrix {index} is singular, or too nearly so for a correct digit; `least_squares` gives the best fit at any rank"
    )]
    #[non_exhaustive]
    Singular {
        /// The matrix's index in its batch.
        index: usize,
    },
    /// The input holds NaN or infinity, or the result overflowed.
    #[error("matrix {index} holds NaN or infinity, or its result overflowed")]
    #[non_exhaustive]
    NotFinite {
        /// The matrix's index in its batch.
        index: usize,
    },
    /// A Cholesky factorisation met a pivot that is not positive, or the B of `generalised_eigh` is all but
    /// singular.
    #[error("matrix {index} is not positive definite")]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The matrix's index in its batch.
        index: usize,
    },
    /// No method for the eigenvalues or the singular values converged, or the test of a
    /// [`repeat_while`](crate::repeat_while) still holds after its last step.
    #[error("the eigenvalues, the singular values or the `repeat_while` of matrix {index} did not converge")]
    #[non_exhaustive]
    NotConverged {
        /// The matrix's index in its batch.
        index: usize,
    },
    /// An index in a formula is out of range.
    #[error("matrix {index} has an index that is out of range")]
    #[non_exhaustive]
    OutOfRange {
        /// The matrix's index in its batch.
        index: usize,
    },
    /// A derivative does not exist or cannot be found, as that of an eigenvector whose value is repeated.
    #[error(
        "matrix {index} has no finite derivative; look for a repeated eigenvalue or singular value, or a length of 0"
    )]
    #[non_exhaustive]
    NoDerivative {
        /// The matrix's index in its batch.
        index: usize,
    },
    /// An exponential is so sensitive to roundings that it may have no correct digit.
    #[error(
        "the exponential of matrix {index} may have no correct digit, since its norm is too large for its precision"
    )]
    #[non_exhaustive]
    IllConditioned {
        /// The matrix's index in its batch.
        index: usize,
    },
    /// Shapes, lengths or ranges do not fit.
    #[error("{message} (at {}:{})", location.file(), location.line())]
    #[non_exhaustive]
    Shape {
        /// What was needed and what was given.
        message: String,
        /// The caller's file and line.
        location: &'static Location<'static>,
    },
    /// An argument has a value that the call does not accept.
    #[error("invalid `{name}`: {message}")]
    #[non_exhaustive]
    InvalidArgument {
        /// The argument's name.
        name: &'static str,
        /// What is wrong with it.
        message: String,
    },
    /// Operands are on different devices.
    #[error("an operand is on {found}, but the call runs on {expected}; move it with `to_device` (at {}:{})", location.file(), location.line())]
    #[non_exhaustive]
    DeviceMismatch {
        /// The device that runs the call.
        expected: String,
        /// The operand's device.
        found: String,
        /// The caller's file and line.
        location: &'static Location<'static>,
    },
    /// An [`Expr`](crate::Expr) is misused in another way than by its shape, or the expression is too long.
    #[error("{message} (at {}:{})", location.file(), location.line())]
    #[non_exhaustive]
    Expression {
        /// What is wrong.
        message: String,
        /// The file and line of the mistake.
        location: &'static Location<'static>,
    },
    /// An allocation was refused. The device stays usable.
    #[error("cannot allocate {} with {} in use: the limit is {limit}", ByteSize(*requested), ByteSize(*in_use))]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes asked for; `u64::MAX` if their count overflows.
        requested: u64,
        /// The bytes that cusafe holds alive under that limit.
        in_use: u64,
        /// The limit that applied.
        limit: String,
    },
    /// A backend or device cannot be used.
    #[error("{what} is not available: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The backend or device.
        what: String,
        /// Why not.
        reason: String,
    },
    /// This device or engine does not offer the call.
    #[error("{message}")]
    #[non_exhaustive]
    Unsupported {
        /// What was asked, and what would work.
        message: String,
    },
    /// A setting has a bad value.
    #[error("{name} is `{value}`, but it accepts {accepted}")]
    #[non_exhaustive]
    Setting {
        /// The variable, or the key and its file.
        name: String,
        /// The value as it was given.
        value: String,
        /// The values that work.
        accepted: String,
    },
    /// A kernel does not compile or load.
    #[error("{name} does not compile:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The source's name.
        name: String,
        /// The compiler's log.
        log: String,
    },
    /// A file cannot be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        cause: Arc<std::io::Error>,
    },
    /// One of NVIDIA's libraries is missing, or a call into it failed.
    #[error("{cause}")]
    #[non_exhaustive]
    Cuda {
        /// The library's error.
        cause: cuda_sys::Error,
    },
    /// An error, such as a kernel's bad access, has ended the device's context.
    #[error("the GPU's context is lost and the process must restart to use it: {cause}")]
    #[non_exhaustive]
    ContextLost {
        /// The first error that was seen.
        cause: cuda_sys::Error,
    },
    /// The process was forked after it used CUDA.
    #[error("CUDA cannot be used after a fork; start a new program, or fork before the first use")]
    #[non_exhaustive]
    Forked,
}

impl Error {
    #[track_caller]
    pub(crate) fn shape(message: impl Into<String>) -> Self {
        Self::Shape { message: message.into(), location: Location::caller() }
    }

    #[track_caller]
    pub(crate) fn device_mismatch(expected: impl fmt::Display, found: impl fmt::Display) -> Self {
        Self::DeviceMismatch {
            expected: expected.to_string(),
            found: found.to_string(),
            location: Location::caller(),
        }
    }

    #[track_caller]
    pub(crate) fn expression(message: impl Into<String>) -> Self {
        Self::Expression { message: message.into(), location: Location::caller() }
    }

    pub(crate) fn argument(name: &'static str, message: impl Into<String>) -> Self {
        Self::InvalidArgument { name, message: message.into() }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::Unsupported { message: message.into() }
    }

    /// The error of an operation on numbers that is given this type.
    pub(crate) fn not_a_number_type(dtype: DType) -> Self {
        Self::unsupported(format!("linear algebra needs numbers, not {}", dtype.name()))
    }

    pub(crate) fn host_is_full(bytes: usize) -> Self {
        Self::OutOfMemory { requested: bytes as u64, in_use: 0, limit: "the host's memory".into() }
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause: Arc::new(cause) }
    }

    /// Says that a backend or device cannot be used, for a [`Provider`](crate::Provider)'s probe.
    pub fn unavailable(what: impl Into<String>, reason: impl fmt::Display) -> Self {
        Self::Unavailable { what: what.into(), reason: reason.to_string() }
    }
}

#[doc(hidden)]
impl From<Mistake> for Error {
    #[track_caller]
    fn from(mistake: Mistake) -> Self {
        match mistake {
            Mistake::Shape(message) => Self::shape(message),
            Mistake::Type(message) => Self::expression(message),
            Mistake::TooLarge(requested) => {
                Self::OutOfMemory { requested, in_use: 0, limit: "the address space".to_owned() }
            }
        }
    }
}

impl From<cuda_sys::Error> for Error {
    fn from(cause: cuda_sys::Error) -> Self {
        Self::Cuda { cause }
    }
}

pub(crate) fn has_status(error: &cuda_sys::Error, status: cuda_sys::CUresult) -> bool {
    error.code(cuda_sys::Library::Driver) == Some(status.0 as _)
}

/// The size of `count` elements of `size` bytes, refused if no address space could hold it.
pub(crate) fn checked_bytes(count: usize, size: usize) -> Result<usize> {
    Ok(Shape::from((count, 1)).bytes(size)?)
}

/// A call's refusal, with the value that it would have consumed. `?` turns it into an [`Error`].
///
/// ```
/// use cusafe::{Device, Matrix};
///
/// let oblong = Matrix::<f64>::zeros(&Device::best()?, (2, 3))?;
/// let refused = oblong.into_lu().unwrap_err();
/// assert_eq!(refused.value.cols(), 3);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Refused<V> {
    /// Why the call was refused.
    pub error: Error,
    /// The value, handed back.
    pub value: V,
}

impl<V> fmt::Debug for Refused<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<V> From<Refused<V>> for Error {
    fn from(refused: Refused<V>) -> Self {
        refused.error
    }
}

pub(crate) trait AtCaller {
    /// Points a mistake or a failed CUDA call at the user's line, which says more than a line of this crate.
    #[track_caller]
    fn at_caller(self) -> Self;
}

impl<T> AtCaller for Result<T> {
    #[inline]
    fn at_caller(mut self) -> Self {
        match &mut self {
            Err(Error::Cuda { cause: cuda_sys::Error::Call(call) }) => call.location = Location::caller(),
            Err(
                Error::Shape { location, .. }
                | Error::DeviceMismatch { location, .. }
                | Error::Expression { location, .. },
            ) => *location = Location::caller(),
            _ => {}
        }
        self
    }
}

//! Turns generated declarations into functions that load their symbol and check their status.

use crate::{Error, Library};
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

/// The address of one C function, looked up on first use.
pub struct Symbol {
    library: Library,
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Symbol {
    /// A symbol that has not been looked up.
    pub const fn new(library: Library, name: &'static str) -> Self {
        Self { library, name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// The address, loading the library if need be.
    ///
    /// # Errors
    /// [`Error::Load`] if the library is missing, and [`Error::MissingSymbol`] if it lacks the function.
    #[inline]
    pub fn address(&self) -> Result<*mut c_void, Error> {
        let address = self.address.load(Ordering::Acquire);
        if address.is_null() { self.resolve() } else { Ok(address) }
    }

    #[cold]
    fn resolve(&self) -> Result<*mut c_void, Error> {
        let address = self.library.load()?.symbol(self.name)?.as_ptr();
        self.address.store(address, Ordering::Release);
        Ok(address)
    }
}

/// What a C function returns: a status to check, or a value to pass on.
pub trait Return {
    /// What is left after the check.
    type Value;

    /// Turns a failing status of `call` into an error.
    ///
    /// # Errors
    /// [`Error::Call`] for any status but success.
    #[track_caller]
    fn check(self, call: &'static str) -> Result<Self::Value, Error>;
}

macro_rules! plain_returns {
    ($($type:ty),*) => {$(
        impl Return for $type {
            type Value = Self;

            #[inline]
            fn check(self, _: &'static str) -> Result<Self, Error> {
                Ok(self)
            }
        }
    )*};
}
plain_returns!((), c_int, usize, *const c_char);

/// Includes one generated file, committed or regenerated, and re-exports it.
#[doc(hidden)]
#[macro_export]
macro_rules! bindings {
    ($module:ident: $file:literal $(, $import:item)?) => {
        #[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
        mod $module {
            use $crate::functions;
            $($import)?
            #[cfg(feature = "bindgen")]
            include!(concat!(env!("OUT_DIR"), $file));
            #[cfg(not(feature = "bindgen"))]
            include!(concat!("generated", $file));
        }
        pub use $module::*;
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! functions {
    (@returns) => { () };
    (@returns $type:ty) => { $type };
    ($library:ident; $(pub fn $name:ident($($arg:ident: $type:ty),* $(,)?) $(-> $returns:ty)?;)*) => {$(
        #[inline]
        #[track_caller]
        pub unsafe fn $name($($arg: $type),*)
            -> Result<<$crate::functions!(@returns $($returns)?) as $crate::__private::Return>::Value, $crate::Error>
        {
            static SYMBOL: $crate::__private::Symbol =
                $crate::__private::Symbol::new($crate::Library::$library, stringify!($name));
            type Function = unsafe extern "C" fn($($type),*) $(-> $returns)?;
            // SAFETY: the header declares this symbol with this signature, libraries are never
            // unloaded, and the caller upholds the function's own contract.
            let returned = unsafe {
                ::core::mem::transmute::<*mut ::core::ffi::c_void, Function>(SYMBOL.address()?)($($arg),*)
            };
            $crate::__private::Return::check(returned, stringify!($name))
        }
    )*};
}

/// Gives a status type its names and sentences, and makes every code but 0 an error.
///
/// The table is by number, since it covers codes that are newer than the generating headers.
#[doc(hidden)]
#[macro_export]
macro_rules! statuses {
    ($type:ty, $library:ident, $prefix:literal: $($code:literal $name:ident $sentence:literal,)*) => {
        impl $type {
            /// The status's C name and its meaning, or `None` for success and for unknown codes.
            pub fn describe(self) -> Option<(&'static str, &'static str)> {
                match self.0 {
                    $($code => Some((concat!($prefix, stringify!($name)), $sentence)),)*
                    _ => None,
                }
            }
        }

        impl $crate::__private::Return for $type {
            type Value = ();

            #[inline]
            fn check(self, call: &'static str) -> Result<(), $crate::Error> {
                match self.0 {
                    0 => Ok(()),
                    code => Err($crate::Error::from_status($crate::Library::$library, call, code as u32, self.describe())),
                }
            }
        }
    };
}

//! Enums that Rust and the CUDA kernels both use. The CUDA declaration is generated from the Rust one.

/// What is needed to declare an enum in CUDA.
pub trait SharedEnum: Copy {
    const NAME: &str;
    /// The integer type that holds it. The kernels have Rust's names for these types.
    const INTEGER: &str;
    const VARIANTS: &[(&str, u32)];

    fn number(self) -> u32;
}

/// Defines an enum, and implements [`SharedEnum`] for it.
#[macro_export]
macro_rules! shared_enum {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $name:ident: $integer:ident {
            $($(#[$variant_meta:meta])* $variant:ident $(= $number:tt)?,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr($integer)]
        $visibility enum $name {
            $($(#[$variant_meta])* $variant $(= $number)?,)*
        }

        impl $crate::types::SharedEnum for $name {
            const NAME: &str = stringify!($name);
            const INTEGER: &str = stringify!($integer);
            const VARIANTS: &[(&str, u32)] = &[$((stringify!($variant), Self::$variant as u32)),*];

            fn number(self) -> u32 {
                self as u32
            }
        }
    };
}

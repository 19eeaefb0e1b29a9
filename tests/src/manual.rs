//! The examples in the README and the manual, as tests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        pub mod $name {}
    )*};
}

pages! {
    readme: "../../README.md",
    eigenvalues: "../../docs/eigenvalues.md",
    expressions: "../../docs/expressions.md",
    from_pytorch: "../../docs/from-pytorch.md",
    interop: "../../docs/interop.md",
    kernels: "../../docs/kernels.md",
    linear_algebra: "../../docs/linear-algebra.md",
    random: "../../docs/random.md",
    raw_calls: "../../docs/raw-calls.md",
    settings: "../../docs/settings.md",
    tutorial: "../../docs/tutorial.md",
}

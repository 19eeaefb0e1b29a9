//! The examples in the README and the manual, as tests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        pub mod $name {}
    )*};
}

pages! {
    readme: "../../README.md",
    exchange: "../../docs/guide/exchange.md",
    factoring: "../../docs/guide/factoring.md",
    general_matrices: "../../docs/guide/general-matrices.md",
    formulas: "../../docs/guide/formulas.md",
    handles_and_raw_calls: "../../docs/guide/handles-and-raw-calls.md",
    kernels: "../../docs/guide/kernels.md",
    loops: "../../docs/guide/loops.md",
    derivatives: "../../docs/guide/derivatives.md",
    random_numbers: "../../docs/guide/random-numbers.md",
    solving: "../../docs/guide/solving.md",
    from_pytorch: "../../docs/reference/from-pytorch.md",
    settings: "../../docs/reference/settings.md",
}

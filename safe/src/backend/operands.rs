//! What the backends' operations take, beside plain arrays.

use crate::storage::{Array, Span};
use crate::types::element::Kind;
use crate::types::{Op, shared_enum};
use crate::{Axis, Complex64, Shape, Triangle};

/// Where an operation finds its input.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    /// The output holds the input, and overwrites it.
    InPlace,
    Separate(&'a Array),
}

impl<'a> Input<'a> {
    /// The array to read, for an operation that writes `output`.
    pub(crate) fn beside(self, output: &'a Array) -> &'a Array {
        match self {
            Self::InPlace => output,
            Self::Separate(array) => array,
        }
    }
}

/// The right-hand sides of linear systems.
#[derive(Clone, Copy)]
pub(crate) enum RightSides<B> {
    /// The solutions are the inverses.
    Identity,
    Columns(B),
}

impl<B> RightSides<B> {
    pub(crate) fn map<C>(self, convert: impl FnOnce(B) -> C) -> RightSides<C> {
        match self {
            Self::Identity => RightSides::Identity,
            Self::Columns(b) => RightSides::Columns(convert(b)),
        }
    }

    /// The memory that holds them. The identity has none.
    pub(crate) fn stored(self) -> Option<B> {
        match self {
            Self::Identity => None,
            Self::Columns(b) => Some(b),
        }
    }
}

/// What a determinant is taken of.
#[derive(Clone, Copy)]
pub(crate) enum Determinand<'a> {
    /// They are factored in such a way that neither their range nor growth spoils the result.
    Matrices(&'a Array),
    Factors(Factor<'a>),
}

impl<'a> Determinand<'a> {
    pub(crate) fn array(self) -> &'a Array {
        match self {
            Self::Matrices(array) | Self::Factors(Factor { array, .. }) => array,
        }
    }
}

/// How determinants are given.
#[derive(Clone, Copy)]
pub(crate) enum Notation<Logarithms> {
    Plain,
    /// The main result has the signs, and the logarithms of the magnitudes go here.
    Logarithmic(Logarithms),
}

/// The numbers that describe how a matrix of order `n` was equilibrated: a flag, which says whether it
/// was, then the exponent that each row was scaled by, and then that of each column.
pub(crate) fn shift_count(n: usize) -> usize {
    1 + 2 * n
}

/// Square matrices that can be solved with by substitution.
#[derive(Clone, Copy)]
pub(crate) struct Factor<'a> {
    pub(crate) array: &'a Array,
    pub(crate) form: Form<'a>,
    /// How factoring went; a failure there is the reason for any later one. LU factors have their verdicts here.
    pub(crate) codes: Option<&'a Span>,
}

#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    Lu {
        pivots: &'a Span,
    },
    Cholesky,
    /// The triangle is named before `Op` is applied. Its entries are not yet checked.
    Triangular(Triangle, Op),
}

/// One side of a product.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) array: &'a Array,
    pub(crate) op: Op,
}

impl Side<'_> {
    pub(crate) fn shape(self) -> crate::Shape {
        if self.op == Op::Plain { self.array.shape } else { self.array.shape.transposed() }
    }
}

/// A scaled array.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    pub(crate) scale: Complex64,
    pub(crate) array: Input<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Sum {
        divisor: usize,
    },
    SumAbs,
    MaxAbs,
    /// The root of the sum of squares, without overflow on the way.
    Hypot,
}

impl Reduction {
    /// The type of the result for elements of `kind`.
    pub(crate) fn result(self, kind: Kind) -> Kind {
        if matches!(self, Self::Sum { .. }) { kind } else { kind.real() }
    }
}

/// The direction in which a norm adds up magnitudes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Line {
    Row,
    Column,
}

impl Line {
    /// The lines of a matrix, the elements of each, and how far apart those lie.
    pub(crate) fn layout(self, Shape { rows, cols, .. }: Shape) -> (usize, usize, usize) {
        match self {
            Self::Row => (rows, cols, rows),
            Self::Column => (cols, rows, 1),
        }
    }
}

shared_enum! {
    /// The end of the order that a search looks for.
    pub(crate) enum Extreme: u32 {
        Least,
        Greatest,
    }
}

shared_enum! {
    /// What a search gives for each extreme.
    pub(crate) enum Wanted: u32 {
        Values,
        /// The first place along the run that has the value, as a `u32`.
        Places,
    }
}

/// Some slices of a batch along one axis. The whole is taken as `groups` × `extent` slices of `width`
/// neighbouring elements, and the same ones are selected in each group.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    /// They are of type `u32`.
    pub(crate) indices: &'a Span,
    pub(crate) groups: usize,
    pub(crate) extent: usize,
    pub(crate) width: usize,
}

impl<'a> Selection<'a> {
    /// `whole` is not empty.
    pub(crate) fn new(whole: Shape, axis: Axis, indices: &'a Span) -> Self {
        let (extent, width) = (axis.extent(whole), axis.stride(whole));
        Self { indices, groups: whole.len() / (extent * width), extent, width }
    }

    pub(crate) fn count(self) -> usize {
        self.indices.bytes() / size_of::<u32>()
    }
}

/// What a QR factorisation keeps beside its packed factors. Only the backend that made it can read it.
pub(crate) struct Reflectors {
    /// The scalar of each reflector, as one column for each matrix.
    pub(crate) taus: Array,
    pub(crate) tiling: Tiling,
}

/// How the reflectors lie in the packed factors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tiling {
    /// As in LAPACK, each takes all of its column under the diagonal.
    Flat,
    /// Each belongs to a tile of up to so many rows; see `gpu/qr/tree.rs`.
    Tree { height: usize },
}

/// A product with the stored Q.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Application {
    Plain,
    Adjoint,
    /// The plain product with a diagonal matrix, which takes less work.
    Forming,
}

/// The stored factors are Q D⁻¹ and D R, where the diagonal matrix D has the phases of the stored R's diagonal.
/// These are the places where D is needed.
#[derive(Clone, Copy)]
pub(crate) enum PhaseStep<B> {
    /// The output is R.
    R,
    /// The output is D times these, with zeros under them.
    BeforeQ(RightSides<B>),
    /// The output is multiplied by D⁻¹ in place.
    AfterAdjoint,
}

/// The results of least squares.
pub(crate) struct Fit<'a> {
    pub(crate) x: &'a mut Array,
    /// A real number for each column of `x`.
    pub(crate) residuals: &'a mut Array,
    /// A `u32` for each problem, which is 0 if that failed.
    pub(crate) ranks: &'a mut Span,
}

/// Which values of a matrix are wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spectral {
    /// Those of a Hermitian matrix, from its lower triangle, in ascending order.
    Eigen,
    /// In descending order.
    Singular,
}

impl Spectral {
    /// Where a method's results are checked, this is the most of each ratio in docs/eigenvalues.md that is accepted.
    pub(crate) const MOST_RATIO: f64 = 30.0;
}

/// Eigenvalues or singular values, with the vectors that are wanted. An SVD has both factors or neither.
#[derive(Clone, Copy)]
pub(crate) struct Spectrum<A> {
    /// A real column for each matrix.
    pub(crate) values: A,
    /// U, or V if the matrix is wide.
    pub(crate) tall: Option<A>,
    /// The other factor, or the eigenvectors. The rule for phases is for these.
    pub(crate) square: Option<A>,
}

/// The factors of an SVD in the order of [`Spectrum`].
pub(crate) fn tall_and_square<'a>(u: &'a mut Array, v: &'a mut Array) -> [Option<&'a mut Array>; 2] {
    if u.shape.rows >= v.shape.rows { [u, v] } else { [v, u] }.map(Some)
}

impl<A> Spectrum<A> {
    pub(crate) fn map<B>(self, convert: impl Fn(A) -> B) -> Spectrum<B> {
        Spectrum {
            values: convert(self.values),
            tall: self.tall.map(&convert),
            square: self.square.map(&convert),
        }
    }
}

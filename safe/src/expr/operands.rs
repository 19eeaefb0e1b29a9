//! What goes into an expression, and what comes out.

use super::Expr;
use super::recording::{self, Handles};
use crate::run::Arrays;
use crate::storage::{Array, Span};
use crate::types::Op;
use crate::{Buffer, Element, Indices, Mask, Matrix, MatrixView, MatrixViewMut, Operand, Shape, Value, View};
use compiler::types::Type;
use smallvec::SmallVec;

/// The memory of each input.
pub(crate) type Memory = SmallVec<[Array; 8]>;
type Results = <Arrays as IntoIterator>::IntoIter;

/// What an expression reads: a tuple, an array or a slice of these, or just one of them.
///
/// | Input | In the closure |
/// |---|---|
/// | `&Matrix<T>`, a reference to a view of one, `a.t()` or `a.adjoint()` | `Expr<T>` |
/// | `&Mask` | `Expr<bool>` |
/// | `&Indices` | `Expr<u32>` |
/// | `&Buffer<u32>`, or a reference to a view of one | `Expr<u32>`, as a batch of 1×1 matrices |
/// | `&mut Generator`, though not in a slice | [`Draws`](crate::Draws) |
///
/// ```
/// use cusafe::{Device, Matrix, fuse};
///
/// let a = Matrix::<f64>::identity(&Device::best()?, (2, 3))?;
/// let gram = fuse((a.t(), [&a, &a]), |(transposed, [b, c])| transposed.matmul(b + c))?;
/// assert_eq!(gram.shape(), (1, 3, 3));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Inputs: sealed::Inputs<Self::Exprs> {
    /// The same arrangement with an [`Expr`] for each input. A slice becomes a `Vec`.
    type Exprs;
}

/// What the closure of an expression returns: a tuple, an array or a `Vec` of [`Expr`]s, or just one.
///
/// An `Expr<T>` becomes a `Matrix<T>`, an `Expr<bool>` a [`Mask`], and an `Expr<u32>` [`Indices`].
///
/// ```
/// use cusafe::{Device, Mask, Matrix, fuse};
///
/// let a = Matrix::<f64>::identity(&Device::best()?, (2, 2))?;
/// let (twice, is_one): (Matrix<f64>, Mask) = fuse(&a, |a| (a + a, a.eq(1.0)))?;
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Outputs: sealed::Outputs<Self::Stored> {
    /// The same arrangement with the computed values.
    type Stored;
}

/// What [`fuse_into`](crate::fuse_into) overwrites: a tuple or an array of `&mut Matrix<T>`,
/// `&mut MatrixViewMut<T>`, `&mut Mask` and `&mut Indices`, or just one of them.
///
/// ```
/// use cusafe::{Device, Matrix, fuse_into};
///
/// let mut a = Matrix::<f64>::zeros(&Device::best()?, (4, 2, 2))?;
/// fuse_into(&mut a.view_mut(1..)?, (), |old, ()| old + 1.0)?;
/// # Ok::<(), cusafe::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Targets: sealed::Targets<Self::Exprs> {
    /// The same arrangement with an [`Expr`] for each target. The closure takes the old values in this form,
    /// and returns the new ones.
    type Exprs: Outputs;
}

pub(super) mod sealed {
    use super::{Handles, Memory, Results};

    pub(crate) trait Inputs<Exprs> {
        /// Records each input, and adds an alias of its memory to `memory`.
        ///
        /// # Safety
        /// The aliases are dropped while `self` lives, and are only read.
        unsafe fn bind(&self, memory: &mut Memory) -> Exprs;

        /// Moves each generator on, once the call has run.
        fn advance(&mut self) {}
    }

    pub(crate) trait Targets<Exprs> {
        /// As for the inputs.
        ///
        /// # Safety
        /// The aliases are dropped while `self` lives, and nothing else uses `self` until then.
        unsafe fn bind(&mut self, memory: &mut Memory) -> Exprs;
    }

    pub(crate) trait Outputs<Stored> {
        fn add_handles(&self, handles: &mut Handles);
        /// Takes one of `values` for each handle, of the handle's type. It gives `None` only if there are too
        /// few.
        fn take(&self, values: &mut Results) -> Option<Stored>;
    }
}

/// # Safety
/// As for [`Span::alias`], while the new entry of `memory` lives.
unsafe fn bind_span<T: Value>(span: &Span, shape: Shape, memory: &mut Memory) -> Expr<T> {
    // SAFETY: as the caller promises.
    bind_array(Array { span: unsafe { span.alias(0..usize::MAX) }, dtype: T::TYPE, shape }, memory)
}

/// `array` has elements of type `T`.
pub(super) fn bind_array<T: Value>(array: Array, memory: &mut Memory) -> Expr<T> {
    let own = Type::new(T::TYPE, array.shape);
    memory.push(array);
    Expr::new(recording::add_input(own))
}

/// Implements `Inputs` or `Targets` for references whose span and shape follow from `$own`.
macro_rules! single {
    ($trait:ident $(<$T:ident>)? for $type:ty: $value:ty, |$own:ident: $receiver:ty| $memory:expr) => {
        impl$(<$T: Element>)? $trait for $type {
            type Exprs = Expr<$value>;
        }

        impl$(<$T: Element>)? sealed::$trait<Expr<$value>> for $type {
            unsafe fn bind(self: $receiver, memory: &mut Memory) -> Expr<$value> {
                let $own = self;
                let (span, shape) = $memory;
                // SAFETY: `self` is a borrow of the memory, which the caller keeps for long enough.
                unsafe { bind_span(span, shape, memory) }
            }
        }
    };
}

single!(Inputs<T> for &Matrix<T>: T, |own: &Self| (&own.array.span, own.array.shape));
single!(Inputs<T> for &MatrixView<'_, T>: T, |own: &Self| (&own.array.span, own.array.shape));
single!(Inputs<T> for &MatrixViewMut<'_, T>: T, |own: &Self| (&own.array.span, own.array.shape));
single!(Inputs for &Mask: bool, |own: &Self| (&own.array.span, own.array.shape));
single!(Inputs for &Indices: u32, |own: &Self| (&own.buffer.span, own.shape));
single!(Inputs for &Buffer<u32>: u32, |own: &Self| (&own.span, (own.len(), 1, 1).into()));
single!(Inputs for &View<'_, u32>: u32, |own: &Self| (&own.span, (own.len(), 1, 1).into()));
single!(Targets<T> for &mut Matrix<T>: T, |own: &mut Self| (&own.array.span, own.array.shape));
single!(Targets<T> for &mut MatrixViewMut<'_, T>: T, |own: &mut Self| (&own.array.span, own.array.shape));
single!(Targets for &mut Indices: u32, |own: &mut Self| (&own.buffer.span, own.shape));
single!(Targets for &mut Mask: bool, |own: &mut Self| (&own.array.span, own.array.shape));

impl<T: Element> Inputs for Operand<'_, T> {
    type Exprs = Expr<T>;
}

impl<T: Element> sealed::Inputs<Expr<T>> for Operand<'_, T> {
    unsafe fn bind(&self, memory: &mut Memory) -> Expr<T> {
        let operand = self.untyped();
        // SAFETY: the operand borrows the matrix, and the caller keeps it for long enough.
        let stored: Expr<T> = unsafe { bind_span(&operand.array.span, operand.array.shape, memory) };
        match operand.op {
            Op::Plain => stored,
            Op::Transposed => stored.t(),
            Op::Adjoint => stored.adjoint(),
        }
    }
}

// A generator in a shared slice could not be moved on, and is the only input that is not `Copy`.
impl<I: Inputs + Copy> Inputs for &[I] {
    type Exprs = Vec<I::Exprs>;
}

impl<I: Inputs + Copy> sealed::Inputs<Vec<I::Exprs>> for &[I] {
    unsafe fn bind(&self, memory: &mut Memory) -> Vec<I::Exprs> {
        // SAFETY: as the caller promises.
        self.iter().map(|input| unsafe { input.bind(memory) }).collect()
    }
}

impl<I: Inputs, const N: usize> Inputs for [I; N] {
    type Exprs = [I::Exprs; N];
}

impl<I: Inputs, const N: usize> sealed::Inputs<[I::Exprs; N]> for [I; N] {
    unsafe fn bind(&self, memory: &mut Memory) -> [I::Exprs; N] {
        // SAFETY: as the caller promises.
        self.each_ref().map(|input| unsafe { input.bind(memory) })
    }

    fn advance(&mut self) {
        self.iter_mut().for_each(|input| input.advance());
    }
}

impl<W: Targets, const N: usize> Targets for [W; N] {
    type Exprs = [W::Exprs; N];
}

impl<W: Targets, const N: usize> sealed::Targets<[W::Exprs; N]> for [W; N] {
    unsafe fn bind(&mut self, memory: &mut Memory) -> [W::Exprs; N] {
        // SAFETY: as the caller promises.
        self.each_mut().map(|target| unsafe { target.bind(memory) })
    }
}

macro_rules! single_output {
    ($(<$T:ident>)? Expr<$value:ty> => $stored:ty, $wrap:expr) => {
        impl$(<$T: Element>)? Outputs for Expr<$value> {
            type Stored = $stored;
        }

        impl$(<$T: Element>)? sealed::Outputs<$stored> for Expr<$value> {
            fn add_handles(&self, handles: &mut Handles) {
                handles.push(self.handle);
            }

            fn take(&self, values: &mut Results) -> Option<$stored> {
                values.next().map($wrap)
            }
        }
    };
}

single_output!(<T> Expr<T> => Matrix<T>, |Array { span, shape, .. }| Matrix::wrap(Array { span, dtype: T::DTYPE, shape }));
single_output!(Expr<bool> => Mask, |array| Mask { array });
single_output!(Expr<u32> => Indices, |Array { span, shape, .. }| Indices { buffer: Buffer::from_span(span, shape.len()), shape });

impl<O: Outputs> Outputs for Vec<O> {
    type Stored = Vec<O::Stored>;
}

impl<O: Outputs> sealed::Outputs<Vec<O::Stored>> for Vec<O> {
    fn add_handles(&self, handles: &mut Handles) {
        self.iter().for_each(|output| output.add_handles(handles));
    }

    fn take(&self, values: &mut Results) -> Option<Vec<O::Stored>> {
        self.iter().map(|output| output.take(values)).collect()
    }
}

impl<O: Outputs, const N: usize> Outputs for [O; N] {
    type Stored = [O::Stored; N];
}

impl<O: Outputs, const N: usize> sealed::Outputs<[O::Stored; N]> for [O; N] {
    fn add_handles(&self, handles: &mut Handles) {
        self.iter().for_each(|output| output.add_handles(handles));
    }

    fn take(&self, values: &mut Results) -> Option<[O::Stored; N]> {
        self.iter().map(|output| output.take(values)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl Inputs for () {
    type Exprs = ();
}

impl sealed::Inputs<()> for () {
    unsafe fn bind(&self, _: &mut Memory) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name: Inputs),*> Inputs for ($($name,)*) {
            type Exprs = ($($name::Exprs,)*);
        }

        impl<$($name: Targets),*> Targets for ($($name,)*) {
            type Exprs = ($($name::Exprs,)*);
        }

        impl<$($name: Outputs),*> Outputs for ($($name,)*) {
            type Stored = ($($name::Stored,)*);
        }

        #[allow(non_snake_case, reason = "each member is named after its type")]
        const _: () = {
            impl<$($name: Inputs),*> sealed::Inputs<($($name::Exprs,)*)> for ($($name,)*) {
                fn advance(&mut self) {
                    let ($($name,)*) = self;
                    $($name.advance();)*
                }

                unsafe fn bind(&self, memory: &mut Memory) -> ($($name::Exprs,)*) {
                    let ($($name,)*) = self;
                    // SAFETY: as the caller promises.
                    unsafe { ($($name.bind(memory),)*) }
                }
            }

            impl<$($name: Targets),*> sealed::Targets<($($name::Exprs,)*)> for ($($name,)*) {
                unsafe fn bind(&mut self, memory: &mut Memory) -> ($($name::Exprs,)*) {
                    let ($($name,)*) = self;
                    // SAFETY: as the caller promises.
                    unsafe { ($($name.bind(memory),)*) }
                }
            }

            impl<$($name: Outputs),*> sealed::Outputs<($($name::Stored,)*)> for ($($name,)*) {
                fn add_handles(&self, handles: &mut Handles) {
                    let ($($name,)*) = self;
                    $($name.add_handles(handles);)*
                }

                fn take(&self, values: &mut Results) -> Option<($($name::Stored,)*)> {
                    let ($($name,)*) = self;
                    Some(($($name.take(values)?,)*))
                }
            }
        };
    };
}
tuples!(A B C D E F G H I J K L M N O P);

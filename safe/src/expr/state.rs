//! The arrangements of values that a loop carries and keeps.

use super::Expr;
use super::recording::{Handle, Handles};
use crate::Value;

/// What a loop carries from one step to the next, or keeps of each: an [`Expr`], or a tuple or an array of
/// states.
///
/// ```
/// use cusafe::{State, repeat};
///
/// fn twice<S: State>(start: S, step: impl Fn(S) -> S) -> S {
///     repeat(2, start, |state, _| step(state))
/// }
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait State: sealed::State + Copy {}

mod sealed {
    pub(crate) trait State {
        fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut super::Handle));
    }
}

impl<T: Value> State for Expr<T> {}

impl<T: Value> sealed::State for Expr<T> {
    fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        visit(&mut self.handle);
    }
}

impl State for () {}

impl sealed::State for () {
    fn for_each_handle(&mut self, _: &mut dyn FnMut(&mut Handle)) {}
}

impl<S: State, const N: usize> State for [S; N] {}

impl<S: State, const N: usize> sealed::State for [S; N] {
    fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        self.iter_mut().for_each(|state| state.for_each_handle(visit));
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: State, $($rest: State),*> State for ($first, $($rest,)*) {}

        impl<$first: State, $($rest: State),*> sealed::State for ($first, $($rest,)*) {
            #[allow(non_snake_case, reason = "each member is named after its type")]
            fn for_each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
                let ($first, $($rest,)*) = self;
                $first.for_each_handle(visit);
                $($rest.for_each_handle(visit);)*
            }
        }

        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);

pub(super) fn handles_of(mut state: impl State) -> Handles {
    let mut handles = Handles::new();
    state.for_each_handle(&mut |handle| handles.push(*handle));
    handles
}

/// The same arrangement with other values. Where there are too few, the old ones stay.
pub(super) fn with_handles<S: State>(mut state: S, handles: &[Handle]) -> S {
    let mut handles = handles.iter();
    state.for_each_handle(&mut |own| *own = *handles.next().unwrap_or(own));
    state
}

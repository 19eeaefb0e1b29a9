//! Random values inside a formula. `docs/reference/random-sequence.md` defines them.

use super::Expr;
use super::operands::{Memory, bind_array};
use super::recording::{Handle, note_mistake, try_with_current};
use crate::backend::philox::one_block;
use crate::storage::Array;
use crate::types::DType;
use crate::{Device, Element, Result, Shape, Value};
use compiler::functions::Function;
use compiler::ops::{Constant, Operation};
use compiler::types::{Type, Variate};
use std::f64::consts::FRAC_1_SQRT_2;

/// What a `&mut Generator` among the inputs of [`fuse`](crate::fuse) becomes in the closure.
///
/// Each call of one of its methods is a draw of its own, which is fresh at each step of each loop around it.
/// A value depends only on the generator's state, the number of the draw, those steps and the element's
/// position. So it has the same bits on every backend, and takes no memory. Each `fuse` moves the generator
/// on. Only the default [`Engine`](crate::Engine) has draws.
///
/// ```
/// use cusafe::{Axis, Device, Draws, Expr, Generator, fuse, repeat};
///
/// let mut generator = Generator::new(&Device::best()?, 1)?;
/// let variance = fuse(&mut generator, |random: Draws| {
///     let walks = repeat(100, Expr::zeros((1, 1)), |x, _| x + random.normal::<f32>((10_000, 1, 1)));
///     (walks * walks).mean(Axis::Batch)
/// })?;
/// assert!((variance.get(0, 0, 0)? - 100.0).abs() < 5.0);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Draws {
    /// The empty input that stands for the generator, and ties this to its call.
    input: Expr<u32>,
    /// Its number among the call's generators.
    generator: usize,
    /// The block of the generator's sequence that the call takes.
    words: [u32; 4],
    first_problem: u64,
}

impl Draws {
    /// Records a generator on this device as an input. An error becomes the call's mistake.
    pub(crate) fn bind(device: &Device, words: Result<[u32; 4]>, memory: &mut Memory) -> Self {
        let placeholder = Array::scratch(device.place(), DType::Index, (0, 0).into());
        let input = placeholder.map(|array| bind_array(array, memory)).unwrap_or_else(|error| {
            note_mistake(error);
            Expr::zeros((0, 0))
        });
        let generator = try_with_current(|recording| {
            recording.draws.push(0);
            Ok(recording.draws.len() - 1)
        });
        let words = words.map_err(note_mistake).unwrap_or_default();
        Self { input, generator: generator.unwrap_or(0), words, first_problem: 0 }
    }

    /// Draws for a shard of a larger batch, whose first problem has this number there. A problem then gets
    /// the same values however the batch is cut into shards, if all start from the same state of the
    /// generator. For a value that all problems share, use the original `Draws`.
    ///
    /// ```
    /// use cusafe::{Device, Draws, Generator, fuse};
    ///
    /// let generator = || Generator::new(&Device::best()?, 1);
    /// let all = fuse(&mut generator()?, |random: Draws| random.bits((10, 1, 1)))?;
    /// let shard = fuse(&mut generator()?, |random: Draws| random.starting_at(7).bits((3, 1, 1)))?;
    /// assert_eq!(shard.to_vec()?, all.to_vec()?[7..]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[must_use]
    pub fn starting_at(self, first_problem: usize) -> Self {
        Self { first_problem: self.first_problem.wrapping_add(first_problem as u64), ..self }
    }

    /// Standard normals. Each part of a complex one has half the variance.
    #[track_caller]
    pub fn normal<T: Element>(self, shape: impl Into<Shape>) -> Expr<T> {
        self.numbers(Variate::Normal, shape.into())
    }

    /// Uniforms in (0, 1]. The parts of a complex one are drawn separately.
    #[track_caller]
    pub fn uniform<T: Element>(self, shape: impl Into<Shape>) -> Expr<T> {
        self.numbers(Variate::Uniform, shape.into())
    }

    /// Words of 32 random bits.
    #[track_caller]
    pub fn bits(self, shape: impl Into<Shape>) -> Expr<u32> {
        self.draw(Variate::Bits, shape.into())
    }

    #[track_caller]
    fn numbers<T: Element>(self, variate: Variate, shape: Shape) -> Expr<T> {
        if !T::DTYPE.is_complex() {
            return self.draw(variate, shape);
        }
        let mut parts = [self.draw::<T::Real>(variate, shape), self.draw(variate, shape)];
        if variate == Variate::Normal {
            parts = [parts[0] * FRAC_1_SQRT_2, parts[1] * FRAC_1_SQRT_2];
        }
        Expr::of(Operation::Map(Function::FromParts), &parts.map(|part| part.handle))
    }

    #[track_caller]
    fn draw<T: Value>(self, variate: Variate, shape: Shape) -> Expr<T> {
        let (number, loops) = try_with_current(|recording| {
            recording.value_of(self.input.handle)?;
            recording.draws[self.generator] += 1;
            Ok((recording.draws[self.generator] - 1, recording.enclosing_loops()))
        })
        .unwrap_or_default();
        let [seed_low, seed_high, third, fourth] = self.words;
        let [key_low, key_high, ..] =
            one_block([number, 0, third, fourth], u64::from(seed_low) | u64::from(seed_high) << 32);

        let zero = Expr::zeros((1, 1));
        let (mut key, mut step) = ([index(key_low), index(key_high)], zero);
        for (depth, id) in loops.into_iter().enumerate() {
            // The counter has room for one step, so that of each outer loop makes a new key.
            if depth > 0 {
                let halves: Expr<u32> =
                    from_counter(Variate::Bits, (2, 1).into(), [key[0], key[1], step, zero, zero]);
                key = [halves.at(0, 0), halves.at(1, 0)];
            }
            step = Expr::constant(Constant::Step(id), (1, 1).into());
        }
        let (first_low, first_high) =
            (index(self.first_problem as u32), index((self.first_problem >> 32) as u32));
        from_counter(variate, shape, [key[0], key[1], step, first_low, first_high])
    }
}

#[track_caller]
fn index(number: u32) -> Expr<u32> {
    Expr::number(f64::from(number).into())
}

#[track_caller]
fn from_counter<T: Value>(variate: Variate, shape: Shape, operands: [Expr<u32>; 5]) -> Expr<T> {
    let handles: [Handle; 5] = operands.map(|operand| operand.handle);
    Expr::of(Operation::Draw(variate, Type::new(T::TYPE, shape)), &handles)
}

//! A generator as an input of a formula.

use super::state::Last;
use super::{EngineState, Generator, GeneratorState};
use crate::backend::philox::block;
use crate::expr::{Memory, SealedInputs};
use crate::{Draws, Inputs, Result};

impl Generator {
    /// The next whole block of the sequence, and the state after it.
    fn next_block(&self) -> Result<([u32; 4], GeneratorState)> {
        let EngineState::Philox(state, _) = &self.engine_state else {
            return Err(self.engine.lacks("draws inside a formula", "Philox"));
        };
        let (offset, after) = state.advanced(Last::PairsF64, 4, 1)?;
        Ok((block(state.key(), offset / 4, 0), after))
    }
}

impl Inputs for &mut Generator {
    type Exprs = Draws;
}

impl SealedInputs<Draws> for &mut Generator {
    #[expect(unsafe_code, reason = "the method is unsafe for other inputs, and this one lends no memory")]
    unsafe fn bind(&self, memory: &mut Memory) -> Draws {
        Draws::bind(&self.device, self.next_block().map(|(words, _)| words), memory)
    }

    fn advance(&mut self) {
        if let (Ok((_, after)), EngineState::Philox(state, _)) = (self.next_block(), &mut self.engine_state) {
            *state = after;
        }
    }
}

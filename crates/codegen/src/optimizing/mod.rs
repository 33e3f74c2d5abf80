//! What the optimizing tier of every target shares.
//!
//! ```text
//! IR ─► plan ─► select ─► clean up ─► allocate ─► lay out ─► emit
//! ```
//!
//! Selection and emission are the target's own. The tier takes what hot code is made of. A function
//! with anything else, or one that is too large for the allocator, is *declined*, and the baseline
//! tier compiles it or says why nothing can. So both tiers accept the same modules.

mod allocate;
mod cleanup;
pub mod emit;
mod instruction;
pub mod late_frame;
pub mod layout;
pub mod machine;
mod operand;
pub mod plan;
mod print;
pub mod select;

pub use allocate::Mask;
pub use print::Names;

use crate::output::Output;
use crate::{Compiler, Phase};
use allocate::trace::{self, Trace};
use irmill_ir::GlobalId;

use machine::{Function, MachineInst};

const MOST_INSTRUCTIONS: usize = 1 << 19;
/// In bytes. A function with a larger frame is declined.
pub const LARGEST_FRAME: u64 = 1 << 29;

/// Why a function is left to the baseline tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declined(pub &'static str);

/// The phases between selection and layout, with the buffers that a worker keeps for them.
#[derive(Default)]
pub struct Allocation<I: MachineInst> {
    cleanup: cleanup::Cleanup<I>,
    allocator: allocate::Allocator<I>,
}

impl<I: MachineInst> Allocation<I> {
    /// Takes selected code, and leaves only physical variables in it. `hoisted` has instructions to
    /// insert, each with the position that it goes before. `output` has the names that the code uses,
    /// and learns where variables are.
    pub fn run<A>(
        &mut self,
        compiler: &Compiler,
        id: GlobalId,
        output: &mut Output<A>,
        function: &mut Function<I>,
        hoisted: &mut [(u32, I)],
    ) -> Result<(), Declined> {
        if function.insts.len() > MOST_INSTRUCTIONS {
            return Err(Declined("it is too large"));
        }
        let names = Names {
            compiler,
            unit: &output.unit,
            register: I::REGISTERS.name,
        };
        let mut variables = output.debug.variables.as_deref_mut();
        let parameters = variables.is_some().then(|| trace::parameters(function));
        self.cleanup
            .run(function, hoisted, variables.as_deref_mut());
        let mut trace = variables
            .as_deref()
            .zip(parameters)
            .map(|(variables, parameters)| Trace::new(function, variables, parameters));
        compiler.dump(id, Phase::Selection, || print::function(function, &names));
        self.allocator.run(function, trace.as_mut())?;
        if let Some((trace, variables)) = trace.zip(variables) {
            trace.finish(function, variables);
        }
        compiler.dump(id, Phase::Allocation, || print::function(function, &names));
        Ok(())
    }
}

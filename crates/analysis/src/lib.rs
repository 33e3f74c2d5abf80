//! Questions about a function. Nothing here changes the IR, and every search is bounded by counted
//! work.

mod alias;
mod bounds;
mod captures;
mod env;
mod evolution;
mod frequency;
mod indices;
mod library;
mod lifetimes;
mod loops;
mod pointers;
mod prover;
mod safety;
mod scratch;
mod tbaa;
mod transfer;
mod view;

pub use alias::{Aliases, Location};
pub use bounds::Bounds;
pub use captures::Capture;
pub use env::Env;
pub use evolution::{
    Counts, Evolution, ExitCount, Expr, Formula, Kind, Operator, Recurrence, inverse,
};
pub use frequency::Frequencies;
pub use library::{LibraryFunction, LibraryTraits};
pub use lifetimes::Lifetimes;
pub use loops::{Loop, LoopId, Loops};
pub use pointers::{Address, Gep, LinearAddress};
pub use prover::Prover;
pub use scratch::Scratch;
pub use view::{Arithmetic, Connective, Point, View, no_wrap};

//! Questions about a function. Nothing here changes the IR, and every search is bounded by counted work.

mod alias;
mod bounds;
mod env;
mod induction;
mod library;
mod loops;
mod pointers;
mod safety;
mod tbaa;
mod transfer;

pub use alias::{Aliases, Location};
pub use bounds::Bounds;
pub use env::Env;
pub use induction::{Recurrence, TripCount};
pub use library::{LibraryFunction, LibraryTraits};
pub use loops::{Loop, LoopId, Loops};
pub use pointers::Address;

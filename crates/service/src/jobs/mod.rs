//! Jobs. A job is one caller's handle, and identical jobs share one piece of work.

mod registry;
mod run;
mod view;
mod work;

pub use registry::Registry;
pub use run::cancelled;
pub use view::Job;
pub use work::{Claim, Ending, Outcome, Spec, Work};

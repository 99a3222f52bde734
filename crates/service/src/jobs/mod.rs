//! Jobs. A job is one caller's handle on a piece of *work*, which identical jobs share.
//!
//! Work may need other work, which it *nests*. It runs in *steps*, and holds a slot, the
//! quarantine and the blame for a crash only during a step, never while it waits for nested work.

mod job;
mod keys;
pub mod record;
mod registry;
mod run;
mod slots;
mod spec;
mod strikes;
mod work;
mod works;

pub use job::{Job, JobStatus};
pub use keys::speakers_key;
pub use registry::Jobs;
pub use run::{Run, Runner};
pub use slots::Slots;
pub use spec::*;
pub use work::{Progress, Work};

//! What each kind of work does.

pub mod speech;

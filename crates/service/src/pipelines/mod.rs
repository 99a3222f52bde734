//! What each kind of work does.

mod frames;
pub mod outputs;
pub mod playlist;
pub mod prepare;
pub mod screen_text;
pub mod speech;
pub mod words;

//! Our int8 engine for x86-64 with AVX2 or better. On other targets the crate is empty.
//!
//! [`kernels`] multiplies int8 matrices, and [`layers`] builds the parts of a transformer on that.
//! Neither knows of any model. [`whisper`] is one network made of them.

#![cfg(target_arch = "x86_64")]

pub mod kernels;
pub mod layers;
pub mod whisper;

#[cfg(test)]
mod testing;

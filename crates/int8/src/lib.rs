//! Our int8 engine for x86-64 with AVX2 or better. On other targets the crate is empty.
//!
//! [`kernels`] multiplies int8 matrices, and [`layers`] builds the parts of a transformer on that.
//! Neither knows of any model. [`whisper`] and [`parakeet`] are networks made of them.

#![cfg(target_arch = "x86_64")]

pub mod kernels;
pub mod layers;
pub mod parakeet;
mod weight_reader;
pub mod whisper;

#[cfg(test)]
mod testing;

fn thread_pool(model: &'static str, threads: usize) -> video_mcp_core::Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let named = builder.thread_name(move |index| format!("{model}-{index}"));
    named.build().map_err(video_mcp_core::Error::internal)
}

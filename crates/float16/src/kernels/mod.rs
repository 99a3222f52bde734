//! The kernels, each behind a method of [`Stream`] that checks the sizes it relies on.
//!
//! A method queues its work and returns. Only reading a result waits for the card.

mod attention;
mod decoding;
mod linear;
mod rows;
#[cfg(test)]
mod tests;

pub use decoding::{Listener, SoundKv, Trace};
pub use linear::{Linear, Product};
pub use rows::{Layout, Norm, Residual};

use cudarc::cublas::CudaBlas;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchArgs,
    LaunchConfig,
};
use cudarc::nvrtc::Ptx;
use half::f16;
use std::sync::Arc;
use video_mcp_core::{Error, Result};

const FATBIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin"));

/// Rows of equal length in the card's memory.
pub struct Rows<T = f16> {
    pub values: CudaSlice<T>,
    pub width: usize,
}

impl<T> Rows<T> {
    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }
}

/// One queue of work on one card.
pub struct Stream {
    queue: Arc<CudaStream>,
    blas: CudaBlas,
    kernels: Kernels,
}

struct Kernels {
    unfold: CudaFunction,
    embed: CudaFunction,
    gelu: CudaFunction,
    add_and_normalize: CudaFunction,
    attend_within: CudaFunction,
    attend_to_past: CudaFunction,
    attend_to_sound: CudaFunction,
    affinity: CudaFunction,
    likeliest: CudaFunction,
}

impl Stream {
    /// `card` is CUDA's ordinal.
    pub fn open(card: usize) -> Result<Self> {
        if FATBIN.is_empty() {
            return Err(Error::internal("it was built without the feature nvcc"));
        }
        let context = CudaContext::new(card).map_err(failure)?;
        // SAFETY: all that is allocated through this context is used on this one stream.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(Ptx::from_binary(FATBIN.to_vec()));
        let module = module.map_err(failure)?;
        let kernel = |name| module.load_function(name).map_err(failure);
        let queue = context.new_stream().map_err(failure)?;
        Ok(Self {
            blas: CudaBlas::new(queue.clone()).map_err(failure)?,
            queue,
            kernels: Kernels {
                unfold: kernel("unfold")?,
                embed: kernel("embed")?,
                gelu: kernel("gelu")?,
                add_and_normalize: kernel("add_and_normalize")?,
                attend_within: kernel("attend_within")?,
                attend_to_past: kernel("attend_to_past")?,
                attend_to_sound: kernel("attend_to_sound")?,
                affinity: kernel("affinity")?,
                likeliest: kernel("likeliest")?,
            },
        })
    }

    /// Their values are arbitrary until a kernel writes them.
    pub fn rows<T: DeviceRepr>(&self, count: usize, width: usize) -> Result<Rows<T>> {
        // SAFETY: any bits are a value of the types that a card holds.
        let values = unsafe { self.queue.alloc(count * width) }.map_err(failure)?;
        Ok(Rows { values, width })
    }

    pub fn upload<T: DeviceRepr>(&self, values: &[T]) -> Result<CudaSlice<T>> {
        self.queue.clone_htod(values).map_err(failure)
    }

    pub fn download<T: DeviceRepr>(&self, values: &impl DevicePtr<T>) -> Result<Vec<T>> {
        self.queue.clone_dtoh(values).map_err(failure)
    }
}

/// # Safety
///
/// The arguments must have the kernel's types, and be as long as it takes them to be.
unsafe fn launch(call: &mut LaunchArgs, grid: [usize; 3], threads: usize) -> Result<()> {
    let config = LaunchConfig {
        grid_dim: grid.map(|blocks| blocks as u32).into(),
        block_dim: (threads as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: the caller's.
    unsafe { call.launch(config) }.map(drop).map_err(failure)
}

/// A size as the kernels take it.
fn int(size: usize) -> i32 {
    i32::try_from(size).expect("a batch is far smaller")
}

fn failure(cause: impl std::fmt::Display) -> Error {
    video_mcp_gpu::failure(&cause.to_string())
}

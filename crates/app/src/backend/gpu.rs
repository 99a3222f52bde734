//! CUDA, if this build has it.

use crate::settings::{DeviceChoice, Settings};
use std::path::Path;
use video_mcp_whisper::engine::Engine;

/// The GPUs as an engine. The error is a clause that says why there is none.
pub fn find(settings: &Settings) -> Result<Box<dyn Engine>, String> {
    // The condition is split so that clippy sees this call in a build with only `ct2`.
    #[cfg(any(feature = "cuda", all(feature = "ct2", clippy)))]
    if cfg!(feature = "cuda") {
        return find_cuda(settings.compute);
    }
    let has_nvidia_driver = Path::new("/dev/nvidiactl").exists();
    let advice = match has_nvidia_driver || settings.device == DeviceChoice::Cuda {
        true => ": install the CUDA toolkit, then use scripts/run or build with `--features cuda`",
        false => "",
    };
    Err(format!("this build has no CUDA support{advice}"))
}

#[cfg(any(feature = "cuda", all(feature = "ct2", clippy)))]
fn find_cuda(compute: crate::settings::Compute) -> Result<Box<dyn Engine>, String> {
    use crate::settings::Compute;
    use video_mcp_gpu::{Arithmetic, Gpus};
    let arithmetic = match compute {
        Compute::Auto => None,
        Compute::Float16 => Some(Arithmetic::Float16),
        Compute::Int8Float16 => Some(Arithmetic::Int8Float16),
        Compute::Int8 => Some(Arithmetic::Int8),
        Compute::Float32 => Some(Arithmetic::Float32),
    };
    let cuda = video_mcp_ct2::Cuda::find(super::allocator::return_freed_pages)?;
    Ok(Box::new(Gpus::new(std::sync::Arc::new(cuda), arithmetic)))
}

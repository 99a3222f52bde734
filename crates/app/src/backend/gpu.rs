//! CUDA, if this build has it.

use crate::settings::{DeviceChoice, Settings};
use std::path::Path;
use video_mcp_whisper::engine::Engine;

/// The GPUs as an engine. The error is a clause that says why there is none.
pub fn find(settings: &Settings) -> Result<Box<dyn Engine>, &'static str> {
    // The condition is split so that a build with only `ct2` still compiles and lints this call.
    #[cfg(feature = "ct2")]
    if cfg!(feature = "cuda") {
        let release = super::allocator::return_freed_pages;
        let cuda = video_mcp_ct2::Cuda::find(arithmetic(settings.compute), release)?;
        return Ok(Box::new(cuda));
    }
    let has_nvidia_driver = Path::new("/dev/nvidiactl").exists();
    if has_nvidia_driver || settings.device == DeviceChoice::Cuda {
        return Err("this build has no CUDA support: install the CUDA toolkit, \
                    then use scripts/run or build with `--features cuda`");
    }
    Err("this build has no CUDA support")
}

#[cfg(feature = "ct2")]
fn arithmetic(compute: crate::settings::Compute) -> video_mcp_ct2::Arithmetic {
    use crate::settings::Compute;
    use video_mcp_ct2::Arithmetic;
    match compute {
        Compute::Auto => Arithmetic::Auto,
        Compute::Float16 => Arithmetic::Float16,
        Compute::Int8Float16 => Arithmetic::Int8Float16,
        Compute::Int8 => Arithmetic::Int8,
        Compute::Float32 => Arithmetic::Float32,
    }
}

//! Chooses the device that Whisper runs on.

mod cpu;
mod ct2;
mod cuda;
pub mod memory;

use crate::settings::{DeviceChoice, Settings};
use anyhow::{Result, bail};
use std::sync::Arc;
use video_mcp_infer::backend::Backend;

pub fn choose(settings: &Settings) -> Result<Arc<dyn Backend>> {
    let why_not_cuda = match settings.device {
        DeviceChoice::Cpu => "VIDEO_MCP_DEVICE is cpu".to_owned(),
        choice => match cuda::Cuda::find(settings.compute) {
            Ok(cuda) => return Ok(Arc::new(cuda)),
            Err(reason) if choice == DeviceChoice::Cuda => {
                bail!("VIDEO_MCP_DEVICE is cuda, but {reason}.")
            }
            Err(reason) => reason,
        },
    };
    Ok(Arc::new(cpu::Cpu::new(settings.compute, why_not_cuda)))
}

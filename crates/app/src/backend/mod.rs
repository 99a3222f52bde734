//! Chooses the device and the engine, and builds the recogniser on them.

mod allocator;
mod cpu;
mod gpu;
mod memory;

use crate::settings::{DeviceChoice, Settings};
use anyhow::{Result, bail};
use cpu::{Cpu, CpuLibrary};
use std::sync::Arc;
use video_mcp_speech::Recognizer;
use video_mcp_whisper::WhisperRecognizer;
use video_mcp_whisper::engine::Engine;
use video_mcp_whisper::model::Catalog;

/// Suits the allocator to the engine that the CPU would run. Call it before any thread starts.
pub fn prepare_allocator(settings: &Settings) {
    allocator::limit_arenas(CpuLibrary::choose(settings.compute));
}

/// Loads no model. Fails if the settings ask for what this machine or this build cannot do, and
/// then says how to get it.
pub fn recognizer(settings: &Settings) -> Result<Arc<dyn Recognizer>> {
    let engine = engine(settings)?;
    let recognizer = WhisperRecognizer::start(engine, catalog(settings)?, settings.idle_unload())?;
    Ok(Arc::new(recognizer))
}

/// The speech models' folder and hub, for a command that needs no engine.
pub fn catalog(settings: &Settings) -> Result<Catalog> {
    let hub = settings.model_hub().to_owned();
    Ok(Catalog::new(settings.models_dir()?, hub))
}

fn engine(settings: &Settings) -> Result<Box<dyn Engine>> {
    let why_not_cuda = match settings.device {
        DeviceChoice::Cpu => "VIDEO_MCP_DEVICE is cpu",
        choice => match gpu::find(settings) {
            Ok(cuda) => return Ok(cuda),
            Err(reason) if choice == DeviceChoice::Cuda => {
                bail!("VIDEO_MCP_DEVICE is cuda, but {reason}.")
            }
            Err(reason) => reason,
        },
    };
    let library = CpuLibrary::choose(settings.compute);
    Ok(Box::new(Cpu::new(library, why_not_cuda)?))
}

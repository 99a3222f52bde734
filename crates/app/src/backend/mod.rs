//! Chooses the device and the engine, and builds the recogniser on them.

mod allocator;
mod cpu;
mod gpu;
mod memory;
mod parakeet;

use crate::settings::{DeviceChoice, Settings};
use anyhow::{Result, bail};
use cpu::{Cpu, CpuLibrary};
use std::sync::Arc;
use video_mcp_auto::Models;
use video_mcp_models::{Catalog, ModelKind};
use video_mcp_speech::Recognizer;
use video_mcp_whisper::WhisperRecognizer;
use video_mcp_whisper::engine::Engine;

/// Suits the allocator to the engine that the CPU would run. Call it before any thread starts.
pub fn prepare_allocator(settings: &Settings) {
    if let Ok(library) = CpuLibrary::choose(settings) {
        allocator::limit_arenas(library);
    }
}

/// Loads no model. Fails if the settings ask for what this machine or this build cannot do, and
/// then says how to get it.
pub fn recognizer(settings: &Settings) -> Result<Arc<dyn Recognizer>> {
    let Engines { engine, fallback } = engines(settings)?;
    let (catalog, idle_unload) = (catalog(settings)?, settings.idle_unload());
    let whisper = WhisperRecognizer::start(engine, fallback, catalog, idle_unload)?;
    let (parakeet, too_small) = (parakeet::start(settings)?, parakeet::lack_of_memory());
    Ok(Arc::new(Models::new(whisper, parakeet, too_small)))
}

/// The speech models' folder and hub, for a command that needs no engine.
pub fn catalog<Kind: ModelKind>(settings: &Settings) -> Result<Catalog<Kind>> {
    let hub = settings.model_hub().to_owned();
    Ok(Catalog::new(settings.models_dir()?, hub))
}

struct Engines {
    engine: Box<dyn Engine>,
    fallback: Option<Box<dyn Engine>>,
}

fn engines(settings: &Settings) -> Result<Engines> {
    let cpu = |why_not_cuda: &str| -> Result<Box<dyn Engine>> {
        let library = CpuLibrary::choose(settings)?;
        Ok(Box::new(Cpu::new(library, why_not_cuda)?))
    };
    let (engine, fallback) = match settings.device {
        DeviceChoice::Cpu => (cpu("VIDEO_MCP_DEVICE is cpu")?, None),
        DeviceChoice::Cuda => match gpu::find(settings) {
            Ok(gpus) => (gpus, None),
            Err(reason) => bail!("VIDEO_MCP_DEVICE is cuda, but {reason}."),
        },
        DeviceChoice::Auto => match gpu::find(settings) {
            Ok(gpus) => (gpus, Some(cpu("every GPU has failed")?)),
            Err(reason) => (cpu(&reason)?, None),
        },
    };
    Ok(Engines { engine, fallback })
}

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
    let Engines { engine, fallback } = engines(settings)?;
    let (catalog, idle_unload) = (catalog(settings)?, settings.idle_unload());
    let recognizer = WhisperRecognizer::start(engine, fallback, catalog, idle_unload)?;
    Ok(Arc::new(recognizer))
}

/// The speech models' folder and hub, for a command that needs no engine.
pub fn catalog(settings: &Settings) -> Result<Catalog> {
    let hub = settings.model_hub().to_owned();
    Ok(Catalog::new(settings.models_dir()?, hub))
}

struct Engines {
    engine: Box<dyn Engine>,
    fallback: Option<Box<dyn Engine>>,
}

fn engines(settings: &Settings) -> Result<Engines> {
    let cpu = |why_not_cuda: &str| -> Result<Box<dyn Engine>> {
        let library = CpuLibrary::choose(settings.compute);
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

//! Parakeet runs on the CPU, in our own engine, whichever device Whisper has.

use super::cpu::CpuLibrary;
use super::memory;
use crate::settings::Settings;
use anyhow::Result;
use video_mcp_parakeet::Parakeet;
use video_mcp_parakeet::engine::Engine;
use video_mcp_parakeet::model::Catalog;

/// For both models of `auto`, and their batches.
const NEEDED_BYTES: u64 = 2 << 30;

/// Loads no model. The inner error says why it cannot run here.
pub fn start(settings: &Settings) -> Result<Result<Parakeet, String>> {
    let engine = engine(CpuLibrary::choose(settings)?);
    let Some(engine) = engine else {
        return Ok(Err("Parakeet needs int8 on a CPU with AVX2".to_owned()));
    };
    let catalog: Catalog = super::catalog(settings)?;
    Ok(Ok(Parakeet::start(
        engine,
        catalog,
        settings.idle_unload(),
    )?))
}

/// Why it is not to be the default, if memory is short.
pub fn lack_of_memory() -> Option<String> {
    let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    let (needed, free) = (gib(NEEDED_BYTES), gib(memory::available()));
    (free < needed).then(|| format!("that needs {needed} GiB of memory, and {free:.1} are free"))
}

#[cfg(not(target_arch = "x86_64"))]
fn engine(_: CpuLibrary) -> Option<Box<dyn Engine>> {
    None
}

#[cfg(target_arch = "x86_64")]
fn engine(library: CpuLibrary) -> Option<Box<dyn Engine>> {
    use super::{allocator, cpu};
    use video_mcp_int8::{kernels::Isa, parakeet::Int8Parakeet};
    use video_mcp_parakeet::{engine::Model, model::ParakeetFiles};
    use video_mcp_speech::scheduler::LaneSpec;

    struct Int8Engine(Isa);

    impl Engine for Int8Engine {
        fn lane(&self) -> LaneSpec {
            cpu::lane()
        }

        fn load(&self, files: &ParakeetFiles) -> video_mcp_core::Result<Box<dyn Model>> {
            cpu::prepare_lane(CpuLibrary::Int8(self.0));
            Ok(Box::new(Int8Parakeet::load(files, self.0, cpu::threads())?))
        }

        fn release_spare_memory(&self) {
            allocator::return_freed_pages();
        }
    }

    match library {
        CpuLibrary::Int8(isa) => Some(Box::new(Int8Engine(isa))),
        CpuLibrary::Ct2Int8 | CpuLibrary::Ct2Float32 => None,
    }
}

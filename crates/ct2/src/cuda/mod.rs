//! The real cards: CUDA for the work, and NVIDIA's management library for what is reported.

mod runtime;

use crate::Ct2Whisper;
use ct2rs::sys::{self, Config};
use nvml_wrapper::Nvml;
use runtime::Device;
use std::ffi::CString;
use video_mcp_core::Result;
#[cfg(feature = "float16")]
use video_mcp_float16::{Float16Whisper, MIN_CAPABILITY};
use video_mcp_gpu::{Arithmetic, Card, Driver, Memory, failure};
use video_mcp_speech::Gpu;
use video_mcp_whisper::engine::Model;
use video_mcp_whisper::model::ModelFiles;

/// All the GPUs that CUDA can see.
pub struct Cuda {
    cards: Vec<FoundCard>,
    /// `None` if the library is missing. Cards then have no names and no metrics.
    nvml: Option<Nvml>,
    release_host_memory: fn(),
}

struct FoundCard {
    device: Device,
    capability: (u32, u32),
    /// CUDA and NVML count cards in different orders, but agree on this.
    bus_id: String,
}

impl Cuda {
    /// Looks for GPUs, and loads no model. The error is a clause for the operator that says why
    /// none can be used. `release_host_memory` is called whenever a lane goes idle.
    pub fn find(release_host_memory: fn()) -> Result<Self, String> {
        let major = runtime::major_version()?;
        let describe = |device: Device| {
            Ok(FoundCard {
                device,
                capability: device.capability()?,
                bus_id: device.bus_id().unwrap_or_default(),
            })
        };
        let cards = Device::all()
            .and_then(|devices| devices.into_iter().map(describe).collect())
            .map_err(|words: String| {
                format!(
                    "CUDA {major} finds no GPU ({words}): \
                     check nvidia-smi, the driver's version and the container's devices"
                )
            })?;
        // CTranslate2 loads only the major version that it was built with.
        let cublas = format!("libcublas.so.{major}");
        if !can_load(&cublas) {
            return Err(format!(
                "{cublas} is not installed: add its folder to LD_LIBRARY_PATH"
            ));
        }
        Ok(Self {
            cards,
            nvml: Nvml::init().ok(),
            release_host_memory,
        })
    }
}

fn can_load(library: &str) -> bool {
    // SAFETY: the name is a C string, and CTranslate2 would load the same library.
    let open = |name: CString| unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
    CString::new(library).is_ok_and(|name| !open(name).is_null())
}

impl Driver for Cuda {
    fn cards(&self) -> Vec<Card> {
        let card = |(index, found): (usize, &FoundCard)| Card {
            name: self.report(index).map_or("NVIDIA".into(), |gpu| gpu.name),
            capability: found.capability,
        };
        self.cards.iter().enumerate().map(card).collect()
    }

    fn memory(&self, card: usize) -> Result<Memory> {
        let memory = self.cards[card].device.memory();
        memory.map_err(|words| failure(&words))
    }

    fn report(&self, card: usize) -> Option<Gpu> {
        let bus_id = self.cards[card].bus_id.as_str();
        let card = self.nvml.as_ref()?.device_by_pci_bus_id(bus_id).ok()?;
        let memory = card.memory_info().ok()?;
        Some(Gpu {
            name: card.name().ok()?,
            total_bytes: memory.total,
            free_bytes: memory.free,
        })
    }

    fn load(&self, card: usize, files: &ModelFiles, kind: Arithmetic) -> Result<Box<dyn Model>> {
        let device = self.cards[card].device;
        // A card without pools has nothing to keep.
        let _ = device.keep_freed_memory();
        #[cfg(feature = "float16")]
        if kind == Arithmetic::Float16 && self.cards[card].capability >= MIN_CAPABILITY {
            return Ok(Box::new(Float16Whisper::load(files, card)?));
        }
        let config = Config {
            device: sys::Device::CUDA,
            device_indices: vec![device.0],
            ..Config::default()
        };
        Ok(Box::new(Ct2Whisper::load(files, kind, config)?))
    }

    fn release_pool(&self, card: usize) {
        let _ = self.cards[card].device.release_freed_memory();
        (self.release_host_memory)();
    }
}

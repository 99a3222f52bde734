//! Whisper on NVIDIA GPUs. Each is one lane, with its own copy of the model.

use crate::{Arithmetic, Ct2Whisper};
use ct2rs::sys::{self, Config};
use nvml_wrapper::Nvml;
use std::ffi::CStr;
use video_mcp_core::Result;
use video_mcp_speech::{Device, Gpu};
use video_mcp_whisper::engine::{Engine, Model};
use video_mcp_whisper::model::ModelFiles;

/// Each further window adds less speed, and makes a newcomer wait longer.
const MAX_BATCH: u64 = 64;
/// A model is loaded beside another only if a batch of this size would fit too.
const MIN_SHARED_BATCH: u64 = 4;
/// Used when the driver will not say how much memory is free. Running out of memory corrects it.
const FALLBACK_BATCH: usize = 16;
/// Left free for cuBLAS and for other users of the card.
const HEADROOM_BYTES: u64 = 768 << 20;
/// CTranslate2 refuses float16 before this compute capability, which is Volta's.
const MIN_FLOAT16_CAPABILITY: i32 = 7;
const CUBLAS_LIBRARIES: [&CStr; 2] = [c"libcublas.so.12", c"libcublas.so.13"];

/// All the GPUs that CUDA can see.
pub struct Cuda {
    gpu_count: usize,
    arithmetic: Arithmetic,
    /// `None` if the driver's management library is missing. Free memory is then unknown.
    nvml: Option<Nvml>,
    release_host_memory: fn(),
}

/// The memory that a model takes on a card.
struct Footprint {
    weight_bytes: u64,
    /// What each window of a batch adds.
    window_bytes: u64,
}

impl Cuda {
    /// Looks for GPUs, and loads no model. The error is a clause for the operator that says why
    /// none can be used. `release_host_memory` is called whenever a lane goes idle.
    pub fn find(arithmetic: Arithmetic, release_host_memory: fn()) -> Result<Self, &'static str> {
        let gpu_count = sys::get_device_count(sys::Device::CUDA).max(0) as usize;
        if gpu_count == 0 {
            return Err("CUDA finds no GPU: \
                        check nvidia-smi, the driver's version and the container's devices");
        }
        // CTranslate2 would load it only at the first batch, when it is too late to fall back.
        if !CUBLAS_LIBRARIES.into_iter().any(can_load) {
            return Err(
                "cuBLAS is not installed: add the folder of libcublas.so to LD_LIBRARY_PATH",
            );
        }
        let nvml = Nvml::init().ok();
        let arithmetic = match arithmetic {
            Arithmetic::Auto if !nvml.as_ref().is_some_and(lacks_float16) => Arithmetic::Float16,
            chosen => chosen,
        };
        Ok(Self {
            gpu_count,
            arithmetic,
            nvml,
            release_host_memory,
        })
    }

    /// NVML counts all the machine's cards, and CUDA only the visible ones.
    fn gpu(&self, lane: usize) -> Option<Gpu> {
        let nvml = self.nvml.as_ref()?;
        let index_or_uuid = match std::env::var("CUDA_VISIBLE_DEVICES") {
            Ok(visible) => visible.split(',').nth(lane)?.trim().to_owned(),
            Err(_) => lane.to_string(),
        };
        let card = match index_or_uuid.parse() {
            Ok(index) => nvml.device_by_index(index).ok()?,
            Err(_) => nvml.device_by_uuid(index_or_uuid).ok()?,
        };
        let memory = card.memory_info().ok()?;
        Some(Gpu {
            name: card.name().ok()?,
            total_bytes: memory.total,
            free_bytes: memory.free,
        })
    }

    fn footprint(&self, files: &ModelFiles) -> Footprint {
        // The file is in float16.
        let weight_bytes = match self.arithmetic {
            Arithmetic::Float32 => 2 * files.weight_bytes,
            _ => files.weight_bytes,
        };
        // This is fitted to large-v3 in float16, where a window has 246 MB of keys and values, and
        // needs nearly as much again while they are made or reordered.
        let window_bytes = weight_bytes / 9 + (96 << 20);
        Footprint {
            weight_bytes,
            window_bytes,
        }
    }
}

fn can_load(library: &CStr) -> bool {
    // SAFETY: the name is a C string, and CTranslate2 would load the same library.
    let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) };
    !handle.is_null()
}

fn lacks_float16(nvml: &Nvml) -> bool {
    nvml.device_by_index(0)
        .and_then(|card| card.cuda_compute_capability())
        .is_ok_and(|capability| capability.major < MIN_FLOAT16_CAPABILITY)
}

impl Engine for Cuda {
    fn device(&self) -> Device {
        let lanes = 0..self.gpu_count;
        let gpus: Vec<Gpu> = lanes.filter_map(|lane| self.gpu(lane)).collect();
        let names: Vec<&str> = gpus.iter().map(|gpu| gpu.name.as_str()).collect();
        Device {
            device: "cuda".to_owned(),
            compute: self.arithmetic.name().to_owned(),
            reason: format!("CUDA finds {} GPU: {}", self.gpu_count, names.join(", ")),
            gpus,
        }
    }

    fn lanes(&self) -> usize {
        self.gpu_count
    }

    fn fits(&self, lane: usize, files: &ModelFiles) -> bool {
        let model = self.footprint(files);
        let needed = model.weight_bytes + MIN_SHARED_BATCH * model.window_bytes + HEADROOM_BYTES;
        self.gpu(lane).is_some_and(|gpu| gpu.free_bytes > needed)
    }

    fn load(&self, lane: usize, files: &ModelFiles) -> Result<Box<dyn Model>> {
        let config = Config {
            device: sys::Device::CUDA,
            compute_type: self.arithmetic.compute_type(),
            device_indices: vec![lane as i32],
            ..Config::default()
        };
        let fitting = |gpu: Gpu| {
            let spare_bytes = gpu.free_bytes.saturating_sub(HEADROOM_BYTES);
            (spare_bytes / self.footprint(files).window_bytes).clamp(1, MAX_BATCH) as usize
        };
        let batch_size = || self.gpu(lane).map_or(FALLBACK_BATCH, fitting);
        Ok(Box::new(Ct2Whisper::load(files, config, batch_size)?))
    }

    fn release_spare_memory(&self) {
        (self.release_host_memory)();
    }
}

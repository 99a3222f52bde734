//! Whisper on NVIDIA GPUs, each with its own copy of the model and its own permit.

use super::ct2::Ct2Model;
use super::memory;
use crate::settings::Compute;
use ct2rs::sys::{self, ComputeType, Config};
use nvml_wrapper::Nvml;
use video_mcp_core::Result;
use video_mcp_infer::backend::{Backend, Device, Gpu, Model};
use video_mcp_infer::models::ModelFiles;

/// Each further window adds less speed, and makes a newcomer wait longer.
const LARGEST_BATCH: u64 = 64;
/// For cuBLAS and for other users of the card.
const HEADROOM_BYTES: u64 = 768 << 20;
/// Used when the driver will not say how much memory is free. Running out of memory corrects it.
const BLIND_BATCH: usize = 16;

pub struct Cuda {
    count: usize,
    compute: (ComputeType, &'static str),
    nvml: Option<Nvml>,
}

impl Cuda {
    /// Or why there is none.
    pub fn find(compute: Compute) -> Result<Self, String> {
        if !cfg!(feature = "cuda") {
            return Err("this build has no CUDA support".to_owned());
        }
        let count = sys::get_device_count(sys::Device::CUDA).max(0) as usize;
        if count == 0 {
            return Err(
                "CUDA finds no GPU: check nvidia-smi, the driver's version and the container's devices"
                    .to_owned(),
            );
        }
        // SAFETY: loads a library that CTranslate2 would load at the first batch, when falling back is too late.
        let loads = |name: &&std::ffi::CStr| unsafe {
            !libc::dlopen(name.as_ptr(), libc::RTLD_LAZY).is_null()
        };
        if ![c"libcublas.so.12", c"libcublas.so.13"].iter().any(loads) {
            return Err(
                "cuBLAS is not installed: add the folder of libcublas.so to LD_LIBRARY_PATH"
                    .to_owned(),
            );
        }
        let nvml = Nvml::init().ok();
        let capability = nvml
            .as_ref()
            .and_then(|nvml| nvml.device_by_index(0).ok()?.cuda_compute_capability().ok());
        let compute = match compute {
            // CTranslate2 refuses float16 before Volta.
            Compute::Auto if capability.is_some_and(|capability| capability.major < 7) => {
                (ComputeType::AUTO, "auto")
            }
            Compute::Auto | Compute::Float16 => (ComputeType::FLOAT16, "float16"),
            Compute::Int8Float16 => (ComputeType::INT8_FLOAT16, "int8_float16"),
            Compute::Int8 => (ComputeType::INT8, "int8"),
            Compute::Float32 => (ComputeType::FLOAT32, "float32"),
        };
        Ok(Self {
            count,
            compute,
            nvml,
        })
    }

    /// NVML counts all the machine's cards, and CUDA only the visible ones.
    fn gpu(&self, lane: usize) -> Option<Gpu> {
        let nvml = self.nvml.as_ref()?;
        let name = match std::env::var("CUDA_VISIBLE_DEVICES") {
            Ok(visible) => visible.split(',').nth(lane)?.trim().to_owned(),
            Err(_) => lane.to_string(),
        };
        let card = name
            .parse()
            .map_or_else(
                |_| nvml.device_by_uuid(&*name),
                |index| nvml.device_by_index(index),
            )
            .ok()?;
        let memory = card.memory_info().ok()?;
        Some(Gpu {
            name: card.name().ok()?,
            total_bytes: memory.total,
            free_bytes: memory.free,
        })
    }

    /// What the model's weights take, and what each window of a batch adds. For large-v3 in float16
    /// a window is 246 MB of keys and values, and as much again while they are made or reordered.
    fn needs(&self, model: &ModelFiles) -> (u64, u64) {
        let weights = model.weight_bytes
            * if self.compute.0 == ComputeType::FLOAT32 {
                2
            } else {
                1
            };
        (weights, weights / 9 + (96 << 20))
    }
}

impl Backend for Cuda {
    fn device(&self) -> Device {
        let gpus: Vec<Gpu> = (0..self.count).filter_map(|lane| self.gpu(lane)).collect();
        let names: Vec<&str> = gpus.iter().map(|gpu| gpu.name.as_str()).collect();
        Device {
            device: "cuda",
            compute: self.compute.1,
            reason: format!("CUDA finds {} GPU: {}", self.count, names.join(", ")),
            gpus,
        }
    }

    fn lanes(&self) -> usize {
        self.count
    }

    fn fits(&self, lane: usize, model: &ModelFiles) -> bool {
        let (weights, window) = self.needs(model);
        self.gpu(lane)
            .is_some_and(|gpu| gpu.free_bytes > weights + 4 * window + HEADROOM_BYTES)
    }

    fn load(&self, lane: usize, files: &ModelFiles) -> Result<Box<dyn Model>> {
        let config = Config {
            device: sys::Device::CUDA,
            compute_type: self.compute.0,
            device_indices: vec![lane as i32],
            ..Config::default()
        };
        let model = Ct2Model::load(files, config)?;
        let fitting = |gpu: Gpu| {
            (gpu.free_bytes.saturating_sub(HEADROOM_BYTES) / self.needs(files).1)
                .clamp(1, LARGEST_BATCH) as usize
        };
        Ok(Box::new(model.with_batch_size(
            self.gpu(lane).map_or(BLIND_BATCH, fitting),
        )))
    }

    fn rest(&self) {
        memory::return_freed_pages();
    }
}

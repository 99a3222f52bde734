//! Chooses the device, and runs Whisper on it with CTranslate2.

mod ct2;
mod memory;

use crate::settings::{Compute, DeviceChoice, Settings};
use anyhow::{Result, bail};
use ct2::Ct2Model;
use ct2rs::sys::{self, ComputeType, Config};
use nvml_wrapper::Nvml;
use std::sync::{Arc, Mutex, Weak};
use video_mcp_infer::backend::{Backend, Device, Gpu, Model};
use video_mcp_infer::models::ModelFiles;

pub fn choose(settings: &Settings) -> Result<Arc<dyn Backend>> {
    let reason = match (settings.device, usable_gpus()) {
        (DeviceChoice::Cpu, _) => "VIDEO_MCP_DEVICE is cpu".to_owned(),
        (_, Ok(count)) => {
            return Ok(Arc::new(Cuda { count, compute: settings.compute, nvml: Nvml::init().ok() }));
        }
        (DeviceChoice::Cuda, Err(reason)) => bail!("VIDEO_MCP_DEVICE is cuda, but {reason}."),
        (DeviceChoice::Auto, Err(reason)) => reason.to_owned(),
    };
    memory::keep_freed_pages();
    let compute = if settings.compute == Compute::Float32 { Compute::Float32 } else { Compute::Int8 };
    Ok(Arc::new(Cpu { reason, compute, loaded: Mutex::default() }))
}

fn usable_gpus() -> Result<usize, &'static str> {
    if !cfg!(feature = "cuda") {
        return Err("this build has no CUDA support");
    }
    match sys::get_device_count(sys::Device::CUDA) {
        ..=0 => Err("CUDA finds no GPU: check nvidia-smi, the driver's version and the container's devices"),
        count => Ok(count as usize),
    }
}

fn compute_type(compute: Compute) -> (ComputeType, &'static str) {
    match compute {
        Compute::Auto | Compute::Float16 => (ComputeType::FLOAT16, "float16"),
        Compute::Int8Float16 => (ComputeType::INT8_FLOAT16, "int8_float16"),
        Compute::Int8 => (ComputeType::INT8, "int8"),
        Compute::Float32 => (ComputeType::FLOAT32, "float32"),
    }
}

fn tune(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

struct Cpu {
    reason: String,
    compute: Compute,
    loaded: Mutex<Vec<(std::path::PathBuf, Weak<sys::Whisper>)>>,
}

impl Backend for Cpu {
    fn device(&self) -> Device {
        Device {
            device: "cpu",
            compute: compute_type(self.compute).1,
            reason: self.reason.clone(),
            gpus: Vec::new(),
        }
    }
    fn lanes(&self) -> usize {
        tune("T_LANES", 2)
    }
    fn fits(&self, _: usize, _: &ModelFiles) -> bool {
        true
    }
    fn load(&self, _: usize, files: &ModelFiles) -> video_mcp_core::Result<Box<dyn Model>> {
        let mut loaded = self.loaded.lock().unwrap();
        let whisper = match loaded.iter().filter(|(f, _)| *f == files.folder).find_map(|(_, w)| w.upgrade()) {
            Some(w) => w,
            None => {
                let config = Config {
                    compute_type: compute_type(self.compute).0,
                    device_indices: vec![0; self.lanes()],
                    num_threads_per_replica: 2 / self.lanes(),
                    ..Config::default()
                };
                let w = ct2::load(files, config)?;
                loaded.push((files.folder.clone(), Arc::downgrade(&w)));
                w
            }
        };
        Ok(Box::new(Ct2Model::new(whisper, files, tune("T_BATCH", 4))))
    }
}

struct Cuda {
    count: usize,
    compute: Compute,
    nvml: Option<Nvml>,
}

impl Backend for Cuda {
    fn device(&self) -> Device {
        let _ = (&self.nvml, self.compute, None::<Gpu>);
        todo!()
    }
    fn lanes(&self) -> usize {
        self.count
    }
    fn fits(&self, _: usize, _: &ModelFiles) -> bool {
        true
    }
    fn load(&self, _: usize, _: &ModelFiles) -> video_mcp_core::Result<Box<dyn Model>> {
        todo!()
    }
}

//! Whisper on the CPU: one batch at a time, on all the cores that the process may use.

use super::ct2::Ct2Model;
use super::memory;
use crate::settings::Compute;
use ct2rs::sys::{ComputeType, Config};
use video_mcp_core::Result;
use video_mcp_infer::backend::{Backend, Device, Model};
use video_mcp_infer::models::ModelFiles;

/// Beyond this, threads wait for memory and for each other.
const MOST_THREADS: usize = 32;
/// CTranslate2's attention takes about this much for each window in a batch.
const CT2_WINDOW_BYTES: u64 = 400 << 20;

pub struct Cpu {
    float32: bool,
    threads: usize,
    why_not_cuda: String,
}

impl Cpu {
    pub fn new(compute: Compute, why_not_cuda: String) -> Self {
        // This follows the affinity mask and a container's CPU quota.
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_THREADS);
        Self {
            float32: compute == Compute::Float32,
            threads,
            why_not_cuda,
        }
    }
}

impl Backend for Cpu {
    fn device(&self) -> Device {
        let reason = format!("{}; {} threads", self.why_not_cuda, self.threads);
        Device {
            device: "cpu",
            compute: if self.float32 { "float32" } else { "int8" },
            reason,
            gpus: Vec::new(),
        }
    }

    fn lanes(&self) -> usize {
        1
    }

    fn fits(&self, _: usize, model: &ModelFiles) -> bool {
        memory::available() > model.weight_bytes * if self.float32 { 4 } else { 2 }
    }

    fn load(&self, _: usize, files: &ModelFiles) -> Result<Box<dyn Model>> {
        // On Linux this affects only the lane's thread, and the model's threads that it starts.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(None, video_mcp_media::process::NICENESS);
        #[cfg(target_arch = "x86_64")]
        if let Some(isa) = video_mcp_infer::x86::Isa::available()
            .next()
            .filter(|_| !self.float32)
        {
            memory::keep_freed_pages(false);
            return Ok(Box::new(video_mcp_infer::x86::Whisper::load(
                files,
                isa,
                self.threads,
                memory::available(),
            )?));
        }
        memory::keep_freed_pages(true);
        let compute_type = if self.float32 {
            ComputeType::FLOAT32
        } else {
            ComputeType::INT8
        };
        let model = Ct2Model::load(
            files,
            Config {
                compute_type,
                num_threads_per_replica: self.threads,
                ..Config::default()
            },
        )?;
        Ok(Box::new(model.with_batch_size(
            (memory::available() / 2 / CT2_WINDOW_BYTES).clamp(1, 8) as usize,
        )))
    }

    fn rest(&self) {
        memory::return_freed_pages();
    }
}

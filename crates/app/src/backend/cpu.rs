//! Whisper on the CPU: one batch at a time, on all the cores that the process may use.

use super::{allocator, memory};
use crate::settings::{Compute, Settings};
use video_mcp_core::{Error, Result, cores, error};
#[cfg(target_arch = "x86_64")]
use video_mcp_int8::{kernels::Isa, whisper::Int8Whisper};
use video_mcp_speech::scheduler::LaneSpec;
use video_mcp_speech::{Device, ModelName};
use video_mcp_whisper::engine::{Engine, Model};
use video_mcp_whisper::model::ModelFiles;

/// Beyond this, threads wait for memory and for each other.
const MAX_THREADS: usize = 32;

/// The code that does a CPU's arithmetic. Loading and the allocator both follow this one choice.
#[derive(Clone, Copy, PartialEq)]
pub enum CpuLibrary {
    /// Our own engine.
    #[cfg(target_arch = "x86_64")]
    Int8(Isa),
    Ct2Int8,
    Ct2Float32,
}

impl CpuLibrary {
    /// Our own engine wherever it runs. A CPU takes the float16 types as int8. Fails if the CPU lacks
    /// the instructions that were asked for.
    pub fn choose(settings: &Settings) -> Result<Self> {
        if settings.compute == Compute::Float32 {
            return Ok(Self::Ct2Float32);
        }
        let wanted = settings.cpu_isa.as_deref();
        #[cfg(target_arch = "x86_64")]
        if let Some(isa) = Isa::available()
            .find(|isa| wanted.is_none_or(|name| name.eq_ignore_ascii_case(isa.name())))
        {
            isa.limit_vectors();
            return Ok(Self::Int8(isa));
        }
        match wanted {
            Some(name) => Err(error!(
                InvalidArgument,
                "VIDEO_MCP_CPU_ISA is {name}, which this CPU lacks. Leave it unset."
            )),
            None => Ok(Self::Ct2Int8),
        }
    }

    pub fn is_ct2(self) -> bool {
        matches!(self, Self::Ct2Int8 | Self::Ct2Float32)
    }

    /// Says how to get CTranslate2, in a build that needs it and lacks it.
    fn not_built_in(self) -> Error {
        let need = match self {
            Self::Ct2Float32 => "WHISPER_COMPUTE=float32",
            _ => "A CPU without AVX2",
        };
        error!(
            ToolMissing,
            "{need} needs CTranslate2, which this build leaves out. \
             Use scripts/run, which adds it, or build with `--features ct2`."
        )
    }
}

pub fn threads() -> usize {
    cores().min(MAX_THREADS)
}

pub fn lane() -> LaneSpec {
    LaneSpec {
        device: "the CPU".to_owned(),
        ..LaneSpec::default()
    }
}

/// Call it on a lane's thread, before that loads a model.
pub fn prepare_lane(library: CpuLibrary) {
    // On Linux this affects only the lane's thread, and the model's threads that it starts.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, video_mcp_media::process::NICENESS);
    allocator::keep_freed_pages(library);
}

pub struct Cpu {
    library: CpuLibrary,
    threads: usize,
    why_not_cuda: String,
}

impl Cpu {
    /// Fails if this build does not have the library.
    pub fn new(library: CpuLibrary, why_not_cuda: &str) -> Result<Self> {
        if library.is_ct2() && !cfg!(feature = "ct2") {
            return Err(library.not_built_in());
        }
        Ok(Self {
            library,
            threads: threads(),
            why_not_cuda: why_not_cuda.to_owned(),
        })
    }

    fn is_float32(&self) -> bool {
        self.library == CpuLibrary::Ct2Float32
    }

    #[cfg(feature = "ct2")]
    fn load_in_ct2(&self, files: &ModelFiles) -> Result<Box<dyn Model>> {
        use video_mcp_ct2::Ct2Whisper;
        use video_mcp_gpu::Arithmetic;
        let arithmetic = if self.is_float32() {
            Arithmetic::Float32
        } else {
            Arithmetic::Int8
        };
        let model = Ct2Whisper::load_on_cpu(files, arithmetic, self.threads, memory::available)?;
        Ok(Box::new(model))
    }

    #[cfg(not(feature = "ct2"))]
    fn load_in_ct2(&self, _: &ModelFiles) -> Result<Box<dyn Model>> {
        Err(self.library.not_built_in())
    }
}

impl Engine for Cpu {
    fn device(&self) -> Device {
        let kernel = match self.library {
            #[cfg(target_arch = "x86_64")]
            CpuLibrary::Int8(isa) => isa.name(),
            CpuLibrary::Ct2Int8 | CpuLibrary::Ct2Float32 => "CTranslate2",
        };
        Device {
            device: "cpu".to_owned(),
            compute: if self.is_float32() { "float32" } else { "int8" }.to_owned(),
            reason: format!(
                "{}; {} threads with {kernel}",
                self.why_not_cuda, self.threads
            ),
            gpus: Vec::new(),
        }
    }

    fn lanes(&self) -> Vec<LaneSpec> {
        vec![lane()]
    }

    fn default_model(&self) -> ModelName {
        ModelName::small()
    }

    /// The weights are stored in float16. The rest of the allowance is for loading and for batches.
    fn fits(&self, _: usize, files: &ModelFiles) -> bool {
        let times_file_size = if self.is_float32() { 4 } else { 2 };
        memory::available() > files.weight_bytes * times_file_size
    }

    fn load(&self, _: usize, files: &ModelFiles) -> Result<Box<dyn Model>> {
        prepare_lane(self.library);
        match self.library {
            #[cfg(target_arch = "x86_64")]
            CpuLibrary::Int8(isa) => {
                let model = Int8Whisper::load(files, isa, self.threads, memory::available())?;
                Ok(Box::new(model))
            }
            CpuLibrary::Ct2Int8 | CpuLibrary::Ct2Float32 => self.load_in_ct2(files),
        }
    }

    fn release_spare_memory(&self, _: usize) {
        allocator::return_freed_pages();
    }
}

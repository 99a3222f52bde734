//! What is asked of CUDA and of the library that runs Whisper on it.

use video_mcp_core::Result;
use video_mcp_speech::Gpu;
use video_mcp_whisper::engine::Model;
use video_mcp_whisper::model::ModelFiles;

/// The machine's cards. Each `card` is a place in [`Self::cards`], which is CUDA's own order.
pub trait Driver: Send + Sync {
    fn cards(&self) -> Vec<Card>;

    /// Fails once the card is lost to this process.
    fn memory(&self, card: usize) -> Result<Memory>;

    /// The card as `nvidia-smi` shows it. It never waits for the card's work.
    fn report(&self, card: usize) -> Option<Gpu>;

    /// The errors of this call and of the model come from [`failure`](crate::failure).
    fn load(&self, card: usize, files: &ModelFiles, kind: Arithmetic) -> Result<Box<dyn Model>>;

    /// Gives [`Memory::pooled_bytes`] back to other programs.
    fn release_pool(&self, card: usize);
}

#[derive(Clone, Debug)]
pub struct Card {
    pub name: String,
    /// The major and minor compute capability.
    pub capability: (u32, u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub free_bytes: u64,
    /// Freed by an earlier batch, and kept for the next.
    pub pooled_bytes: u64,
}

impl Memory {
    /// What this process could allocate.
    pub(crate) fn usable_bytes(self) -> u64 {
        self.free_bytes + self.pooled_bytes
    }
}

/// The type that a model computes in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Float16,
    Int8Float16,
    /// With float16 where the card has that, and otherwise float32.
    Int8,
    Float32,
}

impl Arithmetic {
    /// As `WHISPER_COMPUTE` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float16 => "float16",
            Self::Int8Float16 => "int8_float16",
            Self::Int8 => "int8",
            Self::Float32 => "float32",
        }
    }
}

impl Card {
    /// CTranslate2 refuses float16 before Volta.
    pub(crate) fn has_float16(&self) -> bool {
        self.capability >= (7, 0)
    }

    /// Of the older cards, only those of capability 6.1 have int8.
    pub(crate) fn best_arithmetic(&self) -> Arithmetic {
        match self.capability {
            _ if self.has_float16() => Arithmetic::Float16,
            (6, 1) => Arithmetic::Int8,
            _ => Arithmetic::Float32,
        }
    }
}

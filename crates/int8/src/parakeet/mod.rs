//! Parakeet in int8: a Conformer encoder, and a transducer that gives each token and its duration.

mod conformer;
mod subsampling;
mod transducer;

use crate::kernels::Isa;
use crate::thread_pool;
use crate::weight_reader::WeightReader;
use conformer::ConformerLayer;
use rayon::ThreadPool;
use rayon::prelude::*;
use subsampling::Subsampling;
use transducer::Transducer;
use video_mcp_core::Result;
use video_mcp_parakeet::engine::{Emission, Model};
use video_mcp_parakeet::features::Features;
use video_mcp_parakeet::model::ParakeetFiles;

/// Threads also share the work within a window, so more windows would only take more memory.
const MAX_BATCH: usize = 8;

/// Parakeet in memory, with the threads that run it.
pub struct Int8Parakeet {
    subsampling: Subsampling,
    layers: Vec<ConformerLayer>,
    transducer: Transducer,
    pool: ThreadPool,
}

impl Int8Parakeet {
    /// Reads and quantises the weights. Fails with `ModelMissing` if the files are damaged.
    pub fn load(files: &ParakeetFiles, isa: Isa, threads: usize) -> Result<Self> {
        let pool = thread_pool("parakeet", threads)?;
        let read = || {
            let weights = &WeightReader::open(files, isa)?;
            let layers = ConformerLayer::read_all(weights)?;
            Ok((
                Subsampling::read(weights)?,
                layers,
                Transducer::read(weights)?,
            ))
        };
        let (subsampling, layers, transducer) =
            pool.install(read).map_err(|cause| files.damaged(cause))?;
        Ok(Self {
            subsampling,
            layers,
            transducer,
            pool,
        })
    }

    /// The encoder's states after so many of its layers, for holding them to the reference's.
    pub fn states(&self, features: &Features, layers: usize) -> Vec<f32> {
        self.pool.install(|| {
            let mut states = self.subsampling.apply(&features.0);
            for layer in self.layers.iter().take(layers) {
                layer.apply(&mut states);
            }
            states
        })
    }
}

impl Model for Int8Parakeet {
    fn batch_size(&self) -> usize {
        self.pool.current_num_threads().min(MAX_BATCH)
    }

    fn transcribe(&self, windows: &[&Features]) -> Vec<Vec<Emission>> {
        let transcribe = |features: &&Features| match features.0.is_empty() {
            true => Vec::new(),
            false => self
                .transducer
                .decode(&self.states(features, self.layers.len())),
        };
        self.pool
            .install(|| windows.par_iter().map(transcribe).collect())
    }
}

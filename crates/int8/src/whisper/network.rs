//! Whisper's layers, in the forms that the int8 kernels take.

use crate::kernels::{Isa, PackedMatrix};
use crate::layers::{Activation, FeedForward, LayerNorm};
use crate::weight_reader::WeightReader;
use video_mcp_core::Result;
use video_mcp_models::Variables;
use video_mcp_whisper::model::ModelFiles;
use video_mcp_whisper::network::{Layers, Parts};

pub struct Network {
    pub isa: Isa,
    layers: Layers<WeightReader>,
}

impl Network {
    /// Reads the layers in parallel, on the current thread pool.
    pub fn load(files: &ModelFiles, isa: Isa) -> Result<Self> {
        let layers = Layers::load(files, &WeightReader::open(files, isa)?)?;
        Ok(Self { isa, layers })
    }
}

impl std::ops::Deref for Network {
    type Target = Layers<WeightReader>;

    fn deref(&self) -> &Self::Target {
        &self.layers
    }
}

impl Parts for WeightReader {
    type Floats = Vec<f32>;
    type Linear = PackedMatrix;
    type Norm = LayerNorm;
    type FeedForward = FeedForward;

    fn variables(&self) -> &Variables {
        self
    }

    fn floats(&self, values: Vec<f32>) -> Result<Vec<f32>> {
        Ok(values)
    }

    fn linear(&self, scope: &str) -> Result<PackedMatrix> {
        WeightReader::linear(self, scope)
    }

    fn norm(gamma: Vec<f32>, beta: Vec<f32>) -> LayerNorm {
        LayerNorm { gamma, beta }
    }

    fn feed_forward(norm: LayerNorm, [expand, contract]: [PackedMatrix; 2]) -> FeedForward {
        FeedForward {
            norm,
            expand,
            activation: Activation::Gelu,
            contract,
        }
    }
}

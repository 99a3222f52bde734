//! Whisper's layers on a card, and what its encoder and decoder do alike.

use crate::kernels::{Linear, Norm, Product, Residual, Rows, Stream};
use cudarc::driver::CudaSlice;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_models::Variables;
use video_mcp_whisper::model::ModelFiles;
use video_mcp_whisper::network::{Layers, Parts};

pub struct Network {
    pub layers: Layers<Uploader>,
    pub stream: Arc<Stream>,
}

pub struct FeedForward {
    norm: Norm,
    expand: Linear,
    contract: Linear,
}

impl Network {
    pub fn load(files: &ModelFiles, card: usize) -> Result<Self> {
        let uploader = Uploader {
            variables: Variables::open(files)?,
            stream: Arc::new(Stream::open(card)?),
        };
        Ok(Self {
            layers: Layers::load(files, &uploader)?,
            stream: uploader.stream,
        })
    }

    /// The states, normalised and then multiplied.
    pub fn project<'a>(
        &self,
        states: &mut Residual,
        norm: &Norm,
        layer: &'a Linear,
    ) -> Result<Product<'a>> {
        let normalized = self.stream.normalize(states, norm)?;
        self.stream.multiply(layer, &normalized)
    }

    /// Adds a layer's output to the states.
    pub fn add<'a>(&self, states: &mut Residual<'a>, layer: &'a Linear, input: Rows) -> Result<()> {
        states.add(self.stream.multiply(layer, &input)?);
        Ok(())
    }

    pub fn feed_forward<'a>(&self, states: &mut Residual<'a>, with: &'a FeedForward) -> Result<()> {
        let expanded = self.project(states, &with.norm, &with.expand)?;
        self.add(states, &with.contract, self.stream.gelu(expanded)?)
    }
}

pub struct Uploader {
    variables: Variables,
    stream: Arc<Stream>,
}

impl Parts for Uploader {
    type Floats = CudaSlice<f32>;
    type Linear = Linear;
    type Norm = Norm;
    type FeedForward = FeedForward;

    fn variables(&self) -> &Variables {
        &self.variables
    }

    fn floats(&self, values: Vec<f32>) -> Result<CudaSlice<f32>> {
        self.stream.upload(&values)
    }

    fn linear(&self, scope: &str) -> Result<Linear> {
        let (weights, bias) = (format!("{scope}/weight"), format!("{scope}/bias"));
        let inputs = self.variables.shape(&weights)?[1..].iter().product();
        let bias = match self.variables.has(&bias) {
            true => self.variables.floats(&bias)?,
            false => Vec::new(),
        };
        let weights = self.variables.floats(&weights)?;
        self.stream.linear(&weights, inputs, bias)
    }

    fn norm(gamma: CudaSlice<f32>, beta: CudaSlice<f32>) -> Norm {
        Norm { gamma, beta }
    }

    fn feed_forward(norm: Norm, [expand, contract]: [Linear; 2]) -> FeedForward {
        FeedForward {
            norm,
            expand,
            contract,
        }
    }
}

//! Whisper's layers, and which of a model's variables makes each.

use crate::kernels::{Isa, PackedMatrix};
use crate::layers::{Activation, Convolution, FeedForward, HEAD_WIDTH, LayerNorm};
use crate::weight_reader::WeightReader;
use rayon::prelude::*;
use video_mcp_core::{Error, Result};
use video_mcp_whisper::model::{AttentionHeadId, ModelFiles, Token};

/// Each alignment head's weights are kept for every token, so a longer list is thinned out.
const MAX_ALIGNMENT_HEADS: usize = 32;

pub struct SelfAttention {
    pub norm: LayerNorm,
    /// Makes the queries, keys and values at once.
    pub qkv: PackedMatrix,
    pub output: PackedMatrix,
}

/// The decoder's attention to the sound.
pub struct CrossAttention {
    pub norm: LayerNorm,
    pub query: PackedMatrix,
    /// Makes the keys and values at once, from the encoder's output.
    pub kv: PackedMatrix,
    pub output: PackedMatrix,
}

pub struct EncoderLayer {
    pub self_attention: SelfAttention,
    pub feed_forward: FeedForward,
}

pub struct DecoderLayer {
    pub self_attention: SelfAttention,
    pub cross_attention: CrossAttention,
    pub feed_forward: FeedForward,
}

pub struct Network {
    pub isa: Isa,
    /// The length of a state.
    pub width: usize,
    pub convolutions: [Convolution; 2],
    pub encoder_positions: Vec<f32>,
    pub encoder: Vec<EncoderLayer>,
    pub encoder_norm: LayerNorm,
    /// One column for each token. It is also the output layer.
    pub embeddings: PackedMatrix,
    pub decoder_positions: Vec<f32>,
    pub decoder: Vec<DecoderLayer>,
    pub decoder_norm: LayerNorm,
    pub alignment_heads: Vec<AttentionHeadId>,
    pub suppressed_tokens: Vec<Token>,
    pub suppressed_first_tokens: Vec<Token>,
}

impl Network {
    /// Reads the layers in parallel, on the current thread pool.
    pub fn load(files: &ModelFiles, isa: Isa) -> Result<Self> {
        let weights = &WeightReader::open(files, isa)?;
        let decoder_norm = norm(weights, "decoder")?;
        let width = decoder_norm.width();
        if width == 0 || !width.is_multiple_of(HEAD_WIDTH) {
            return Err(Error::internal("its width is not one of Whisper's"));
        }
        let convolution = |scope, stride| {
            let weights = weights.linear(scope);
            weights.map(|weights| Convolution { weights, stride })
        };
        let config = &files.config;
        Ok(Self {
            isa,
            width,
            convolutions: [
                convolution("encoder/conv1", 1)?,
                convolution("encoder/conv2", 2)?,
            ],
            encoder_positions: weights.floats("encoder/position_encodings/encodings")?,
            encoder: layers(weights, "encoder", encoder_layer)?,
            encoder_norm: norm(weights, "encoder")?,
            embeddings: weights.linear("decoder/embeddings")?,
            decoder_positions: weights.floats("decoder/position_encodings/encodings")?,
            decoder: layers(weights, "decoder", decoder_layer)?,
            decoder_norm,
            alignment_heads: thinned(&config.alignment_heads),
            suppressed_tokens: config.suppressed_tokens.clone().unwrap_or_default(),
            suppressed_first_tokens: config.suppressed_first_tokens.clone().unwrap_or_default(),
        })
    }

    /// The most tokens that a sequence can have, its prompt included.
    pub fn max_sequence_length(&self) -> usize {
        self.decoder_positions.len() / self.width
    }

    pub fn head_count(&self) -> usize {
        self.width / HEAD_WIDTH
    }
}

/// The file does not say how many layers there are, so they are counted.
fn layers<Layer: Send>(
    weights: &WeightReader,
    stack: &str,
    read: fn(&WeightReader, &str) -> Result<Layer>,
) -> Result<Vec<Layer>> {
    let scopes: Vec<String> = (0..)
        .map(|index| format!("{stack}/layer_{index}"))
        .take_while(|scope| weights.has(&format!("{scope}/ffn/linear_0/weight")))
        .collect();
    scopes
        .par_iter()
        .map(|scope| read(weights, scope))
        .collect()
}

fn norm(weights: &WeightReader, scope: &str) -> Result<LayerNorm> {
    Ok(LayerNorm {
        gamma: weights.floats(&format!("{scope}/layer_norm/gamma"))?,
        beta: weights.floats(&format!("{scope}/layer_norm/beta"))?,
    })
}

fn encoder_layer(weights: &WeightReader, layer: &str) -> Result<EncoderLayer> {
    Ok(EncoderLayer {
        self_attention: self_attention(weights, layer)?,
        feed_forward: feed_forward(weights, layer)?,
    })
}

fn decoder_layer(weights: &WeightReader, layer: &str) -> Result<DecoderLayer> {
    Ok(DecoderLayer {
        self_attention: self_attention(weights, layer)?,
        cross_attention: CrossAttention {
            norm: norm(weights, &format!("{layer}/attention"))?,
            query: weights.linear(&format!("{layer}/attention/linear_0"))?,
            kv: weights.linear(&format!("{layer}/attention/linear_1"))?,
            output: weights.linear(&format!("{layer}/attention/linear_2"))?,
        },
        feed_forward: feed_forward(weights, layer)?,
    })
}

fn self_attention(weights: &WeightReader, layer: &str) -> Result<SelfAttention> {
    Ok(SelfAttention {
        norm: norm(weights, &format!("{layer}/self_attention"))?,
        qkv: weights.linear(&format!("{layer}/self_attention/linear_0"))?,
        output: weights.linear(&format!("{layer}/self_attention/linear_1"))?,
    })
}

fn feed_forward(weights: &WeightReader, layer: &str) -> Result<FeedForward> {
    Ok(FeedForward {
        norm: norm(weights, &format!("{layer}/ffn"))?,
        expand: weights.linear(&format!("{layer}/ffn/linear_0"))?,
        activation: Activation::Gelu,
        contract: weights.linear(&format!("{layer}/ffn/linear_1"))?,
    })
}

/// At most [`MAX_ALIGNMENT_HEADS`], evenly spread from the first to the last.
fn thinned(heads: &[AttentionHeadId]) -> Vec<AttentionHeadId> {
    const GAPS: usize = MAX_ALIGNMENT_HEADS - 1;
    if heads.len() <= MAX_ALIGNMENT_HEADS {
        return heads.to_vec();
    }
    let nearest = |place: usize| heads[(place * (heads.len() - 1) + GAPS / 2) / GAPS];
    (0..MAX_ALIGNMENT_HEADS).map(nearest).collect()
}

//! Whisper's layers, and which of a model's variables makes each.

use crate::model::{AttentionHeadId, ModelFiles, Token};
use rayon::prelude::*;
use video_mcp_core::{Error, Result};
use video_mcp_models::Variables;

/// It is the same in every size of Whisper.
pub const HEAD_WIDTH: usize = 64;
/// Each alignment head's weights are kept for every token, so a longer list is thinned out.
const MAX_ALIGNMENT_HEADS: usize = 32;
const SUPPRESSION: f32 = -1e9;

/// The forms in which an engine keeps weights, and how it makes each.
pub trait Parts: Sync + Sized {
    type Floats: Send;
    type Linear: Send;
    type Norm: Send;
    type FeedForward: Send;

    fn variables(&self) -> &Variables;

    fn floats(&self, values: Vec<f32>) -> Result<Self::Floats>;

    /// Reads a linear layer or a convolution, with its bias if it has one.
    fn linear(&self, scope: &str) -> Result<Self::Linear>;

    fn norm(gamma: Self::Floats, beta: Self::Floats) -> Self::Norm;

    /// GELU lies between the two linear layers.
    fn feed_forward(norm: Self::Norm, linears: [Self::Linear; 2]) -> Self::FeedForward;
}

pub struct SelfAttention<P: Parts> {
    pub norm: P::Norm,
    /// Makes the queries, keys and values at once.
    pub qkv: P::Linear,
    pub output: P::Linear,
}

/// The decoder's attention to the sound.
pub struct CrossAttention<P: Parts> {
    pub norm: P::Norm,
    pub query: P::Linear,
    /// Makes the keys and values at once, from the encoder's output.
    pub kv: P::Linear,
    pub output: P::Linear,
}

pub struct EncoderLayer<P: Parts> {
    pub self_attention: SelfAttention<P>,
    pub feed_forward: P::FeedForward,
}

pub struct DecoderLayer<P: Parts> {
    pub self_attention: SelfAttention<P>,
    pub cross_attention: CrossAttention<P>,
    pub feed_forward: P::FeedForward,
}

pub struct Layers<P: Parts> {
    /// The length of a state.
    pub width: usize,
    /// Each is over three frames, and the second has a stride of two.
    pub convolutions: [P::Linear; 2],
    pub encoder_positions: P::Floats,
    pub encoder: Vec<EncoderLayer<P>>,
    pub encoder_norm: P::Norm,
    /// One output for each token. It is also the output layer.
    pub embeddings: P::Linear,
    pub decoder_positions: P::Floats,
    pub decoder: Vec<DecoderLayer<P>>,
    pub decoder_norm: P::Norm,
    /// The most tokens that a sequence can have, its prompt included.
    pub max_sequence_length: usize,
    /// In the order in which the decoder comes to them.
    pub alignment_heads: Vec<AttentionHeadId>,
    penalties: P::Floats,
    first_penalties: P::Floats,
}

impl<P: Parts> Layers<P> {
    /// Reads the layers in parallel, on the current thread pool.
    pub fn load(files: &ModelFiles, parts: &P) -> Result<Self> {
        const DECODER_POSITIONS: &str = "decoder/position_encodings/encodings";
        let (max_sequence_length, width) = match *parts.variables().shape(DECODER_POSITIONS)? {
            [length, width] if width.is_multiple_of(HEAD_WIDTH) => (length, width),
            _ => return Err(Error::internal("its width is not one of Whisper's")),
        };
        let decoder = stack(parts, "decoder", decoder_layer)?;
        let config = &files.config;
        let heads_of = |layer| (0..width / HEAD_WIDTH).map(move |head| [layer, head].into());
        let heads = (0..decoder.len()).flat_map(heads_of);
        let alignment_heads = heads.filter(|id| config.alignment_heads.contains(id));

        let end_of_text = files.vocabulary.special.end_of_text;
        let always = config.suppressed_tokens.iter().flatten();
        let at_first = config.suppressed_first_tokens.iter().flatten();
        Ok(Self {
            width,
            convolutions: [
                parts.linear("encoder/conv1")?,
                parts.linear("encoder/conv2")?,
            ],
            encoder_positions: floats(parts, "encoder/position_encodings/encodings")?,
            encoder: stack(parts, "encoder", encoder_layer)?,
            encoder_norm: norm(parts, "encoder")?,
            embeddings: parts.linear("decoder/embeddings")?,
            decoder_positions: floats(parts, DECODER_POSITIONS)?,
            decoder,
            decoder_norm: norm(parts, "decoder")?,
            max_sequence_length,
            alignment_heads: thinned(alignment_heads.collect()),
            penalties: parts.floats(penalties(always.clone(), end_of_text))?,
            first_penalties: parts.floats(penalties(always.chain(at_first), end_of_text))?,
        })
    }

    pub fn head_count(&self) -> usize {
        self.width / HEAD_WIDTH
    }

    /// What is added to the logits before a token is chosen. Tokens past its end are never chosen.
    pub fn penalties(&self, is_first_token: bool) -> &P::Floats {
        match is_first_token {
            true => &self.first_penalties,
            false => &self.penalties,
        }
    }
}

/// All the tokens after the end of the text are special.
fn penalties<'a>(suppressed: impl Iterator<Item = &'a Token>, end_of_text: Token) -> Vec<f32> {
    let mut penalties = vec![0.0; end_of_text + 1];
    for &token in suppressed.filter(|&&token| token <= end_of_text) {
        penalties[token] = SUPPRESSION;
    }
    penalties
}

/// The file does not say how many layers there are, so they are counted.
fn stack<P: Parts, Layer: Send>(
    parts: &P,
    name: &str,
    read: fn(&P, &str) -> Result<Layer>,
) -> Result<Vec<Layer>> {
    let variables = parts.variables();
    let scopes: Vec<String> = (0..)
        .map(|index| format!("{name}/layer_{index}"))
        .take_while(|scope| variables.has(&format!("{scope}/ffn/linear_0/weight")))
        .collect();
    scopes.par_iter().map(|scope| read(parts, scope)).collect()
}

fn floats<P: Parts>(parts: &P, name: &str) -> Result<P::Floats> {
    parts.floats(parts.variables().floats(name)?)
}

fn norm<P: Parts>(parts: &P, scope: &str) -> Result<P::Norm> {
    let read = |name| floats(parts, &format!("{scope}/layer_norm/{name}"));
    Ok(P::norm(read("gamma")?, read("beta")?))
}

fn encoder_layer<P: Parts>(parts: &P, layer: &str) -> Result<EncoderLayer<P>> {
    Ok(EncoderLayer {
        self_attention: self_attention(parts, layer)?,
        feed_forward: feed_forward(parts, layer)?,
    })
}

fn decoder_layer<P: Parts>(parts: &P, layer: &str) -> Result<DecoderLayer<P>> {
    Ok(DecoderLayer {
        self_attention: self_attention(parts, layer)?,
        cross_attention: CrossAttention {
            norm: norm(parts, &format!("{layer}/attention"))?,
            query: parts.linear(&format!("{layer}/attention/linear_0"))?,
            kv: parts.linear(&format!("{layer}/attention/linear_1"))?,
            output: parts.linear(&format!("{layer}/attention/linear_2"))?,
        },
        feed_forward: feed_forward(parts, layer)?,
    })
}

fn self_attention<P: Parts>(parts: &P, layer: &str) -> Result<SelfAttention<P>> {
    Ok(SelfAttention {
        norm: norm(parts, &format!("{layer}/self_attention"))?,
        qkv: parts.linear(&format!("{layer}/self_attention/linear_0"))?,
        output: parts.linear(&format!("{layer}/self_attention/linear_1"))?,
    })
}

fn feed_forward<P: Parts>(parts: &P, layer: &str) -> Result<P::FeedForward> {
    let linear = |index| parts.linear(&format!("{layer}/ffn/linear_{index}"));
    let norm = norm(parts, &format!("{layer}/ffn"))?;
    Ok(P::feed_forward(norm, [linear(0)?, linear(1)?]))
}

/// At most [`MAX_ALIGNMENT_HEADS`], evenly spread from the first to the last.
fn thinned(heads: Vec<AttentionHeadId>) -> Vec<AttentionHeadId> {
    const GAPS: usize = MAX_ALIGNMENT_HEADS - 1;
    if heads.len() <= MAX_ALIGNMENT_HEADS {
        return heads;
    }
    let nearest = |place: usize| heads[(place * (heads.len() - 1) + GAPS / 2) / GAPS];
    (0..MAX_ALIGNMENT_HEADS).map(nearest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn penalties_suppress_the_listed_tokens_and_leave_out_the_special_ones() {
        let expected = [0.0, SUPPRESSION, 0.0, SUPPRESSION];
        assert_eq!(penalties([3, 1, 4, 9].iter(), 3), expected);
    }
}

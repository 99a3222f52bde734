//! What our own engines share: the network's layers, and the search for a text and its times.
//! An engine supplies the arithmetic, as [`Parts`] and a [`Decoder`].

mod beam_search;
mod generate;
mod layers;
mod warping;

pub use beam_search::{NextToken, Sequence};
pub use generate::{Decoder, Generator};
pub use layers::{
    CrossAttention, DecoderLayer, EncoderLayer, HEAD_WIDTH, Layers, Parts, SelfAttention,
};
pub use warping::Affinity;

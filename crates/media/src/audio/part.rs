//! A decoder that runs by itself, as far ahead of its reader as it is allowed.

use super::BLOCK_SAMPLES;
use super::decoder::Decoder;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use video_mcp_core::{Error, Result};

/// How far the decoder stays ahead of what is being read.
const SLACK_BLOCKS: usize = 4;

/// Blocks and samples are counted from the start of the whole range.
pub struct Part {
    channels: usize,
    blocks: mpsc::UnboundedReceiver<Result<Vec<f32>>>,
    /// The decoder waits before this block.
    limit: watch::Sender<usize>,
    /// Gives the decoder back once its sound has ended.
    decoding: AbortOnDropHandle<Decoder>,
    /// Interleaved samples that were received, and not yet taken.
    held: Vec<f32>,
    /// Where those start.
    position: usize,
}

impl Part {
    pub fn new(mut decoder: Decoder, channels: usize, first_block: usize) -> Self {
        let (sender, blocks) = mpsc::unbounded_channel();
        let (limit, mut allowed) = watch::channel(first_block);
        let decode = async move {
            let mut index = first_block;
            while allowed.wait_for(|&limit| index < limit).await.is_ok() {
                let Some(block) = decoder.next().await.transpose() else {
                    break;
                };
                let failed = block.is_err();
                if sender.send(block).is_err() || failed {
                    break;
                }
                index += 1;
            }
            decoder
        };
        Self {
            channels,
            blocks,
            limit,
            decoding: AbortOnDropHandle::new(tokio::spawn(decode.in_current_span())),
            held: Vec::new(),
            position: first_block * BLOCK_SAMPLES,
        }
    }

    /// Allows so many more blocks, up to the block `end` and what it takes to join there.
    pub fn decode_ahead(&self, blocks: usize, end: usize) {
        let limit = *self.limit.borrow();
        self.allow((limit + blocks).min(end + SLACK_BLOCKS));
    }

    fn allow(&self, until: usize) {
        if until > *self.limit.borrow() {
            self.limit.send_replace(until);
        }
    }

    /// The next `samples` samples, which stay to be read. Fewer only at the end.
    pub async fn peek(&mut self, samples: usize) -> Result<&[f32]> {
        let length = samples * self.channels;
        self.allow((self.position + samples) / BLOCK_SAMPLES + SLACK_BLOCKS);
        while self.held.len() < length {
            match self.blocks.recv().await.transpose()? {
                Some(block) if self.held.is_empty() => self.held = block,
                Some(block) => self.held.extend(block),
                None => break,
            }
        }
        Ok(&self.held[..length.min(self.held.len())])
    }

    async fn take(&mut self, samples: usize) -> Result<Vec<f32>> {
        let length = self.peek(samples).await?.len();
        self.position += samples;
        let rest = self.held.split_off(length);
        Ok(std::mem::replace(&mut self.held, rest))
    }

    /// A whole block, less at the end, and then nothing.
    pub async fn take_block(&mut self) -> Result<Vec<f32>> {
        self.take(BLOCK_SAMPLES).await
    }

    pub async fn skip_to(&mut self, position: usize) -> Result<()> {
        while self.position < position {
            self.take(BLOCK_SAMPLES.min(position - self.position))
                .await?;
        }
        Ok(())
    }

    /// Returns whether the sound broke off. All of it must have been taken.
    pub async fn finish(self) -> Result<bool> {
        let decoder = self.decoding.await.map_err(Error::internal)?;
        decoder.finish().await
    }
}

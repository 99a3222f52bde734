//! The decoder's own kernels.
//!
//! Each token that is read gets a slot, which holds its keys, values and alignment weights. A
//! sequence is a list of slots, so beams share their past and nothing is ever copied.

use super::{Product, Rows, Stream, failure, int, launch};
use cudarc::driver::{CudaSlice, DeviceRepr, PushKernelArg};
use video_mcp_core::Result;
use video_mcp_whisper::engine::STEPS;
use video_mcp_whisper::network::{Affinity, HEAD_WIDTH, NextToken};

/// The attention is written for this many.
const THREADS: usize = 256;
const CHOOSING_THREADS: usize = 1024;

/// One layer's keys and values, with [`STEPS`] rows for each window.
pub type SoundKv<'a> = Product<'a>;

/// A sequence, as its attention to the sound needs it.
#[derive(Clone, Copy)]
pub struct Listener {
    pub window: usize,
    pub filled_steps: usize,
}

/// The sequences of one step, on the card.
pub struct Step {
    /// A row for each sequence, which ends with the slot of its new token.
    slots: Rows<i32>,
    /// For each sequence its window, its filled steps and its new slot.
    listeners: Rows<i32>,
    /// One more than the greatest of each.
    slot_count: usize,
    window_count: usize,
}

/// The weights of the heads that align.
pub struct Trace {
    /// A row for each layer, with each head's rank among those that align, or -1.
    ranks: Rows<i32>,
    heads: usize,
    /// A row for each slot, with [`STEPS`] weights for each of those heads.
    weights: Rows<f32>,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Choice {
    token: u32,
    log_probability: f32,
}

// SAFETY: it has the layout of the kernel's struct, and any bits are a value of it.
unsafe impl DeviceRepr for Choice {}

impl Stream {
    /// `aligns` has a flag for each of a layer's `layer_heads`, layer by layer.
    pub fn trace(&self, aligns: &[bool], layer_heads: usize, slots: usize) -> Result<Trace> {
        let mut heads = 0;
        let rank = |&aligns: &bool| {
            heads += usize::from(aligns);
            if aligns { int(heads - 1) } else { -1 }
        };
        let ranks = self.table(aligns.iter().map(rank).collect(), layer_heads)?;
        let weights = self.rows(slots, (heads * STEPS).max(1))?;
        Ok(Trace {
            ranks,
            heads,
            weights,
        })
    }

    /// Each sequence has as many slots, and the last is its new token's.
    pub fn step(&self, sequences: &[(Listener, &[usize])]) -> Result<Step> {
        let length = sequences[0].1.len();
        let describe = |&(listener, slots): &(Listener, &[usize])| {
            assert!(slots.len() == length && length <= STEPS && listener.filled_steps <= STEPS);
            [listener.window, listener.filled_steps, slots[length - 1]].map(int)
        };
        let slots = sequences.iter().flat_map(|(_, slots)| *slots).copied();
        let windows = sequences.iter().map(|(listener, _)| listener.window);
        Ok(Step {
            listeners: self.table(sequences.iter().flat_map(describe).collect(), 3)?,
            slots: self.table(slots.clone().map(int).collect(), length)?,
            slot_count: slots.max().unwrap_or(0) + 1,
            window_count: windows.max().unwrap_or(0) + 1,
        })
    }

    /// Also puts each new token's key and value in its row of `cache`.
    pub fn attend_to_past(&self, qkv: &Product, cache: &mut Rows, step: &Step) -> Result<Rows> {
        let (count, width) = (step.slots.count(), cache.width / 2);
        assert_eq!((qkv.rows.count(), qkv.rows.width), (count, 3 * width));
        assert!(step.slot_count <= cache.count() && width.is_multiple_of(HEAD_WIDTH));
        let mut out = self.rows(count, width)?;
        let length = int(step.slots.width);
        let mut call = self.queue.launch_builder(&self.kernels.attend_to_past);
        call.arg(&qkv.rows.values).arg(qkv.bias);
        call.arg(&mut cache.values).arg(&step.slots.values);
        call.arg(&length).arg(&mut out.values);
        // SAFETY: the sizes were checked above.
        unsafe { launch(&mut call, [width / HEAD_WIDTH, count, 1], THREADS) }?;
        Ok(out)
    }

    /// Also puts the weights of this layer's alignment heads in `trace`.
    pub fn attend_to_sound(
        &self,
        queries: &Product,
        kv: &SoundKv,
        step: &Step,
        trace: &mut Trace,
        layer: usize,
    ) -> Result<Rows> {
        let (count, heads) = (step.slots.count(), trace.ranks.width);
        let width = heads * HEAD_WIDTH;
        assert_eq!((queries.rows.count(), queries.rows.width), (count, width));
        assert!(kv.rows.width == 2 * width && step.window_count * STEPS <= kv.rows.count());
        assert!(step.slot_count <= trace.weights.count());
        let mut out = self.rows(count, width)?;
        let ranks = trace.ranks.values.slice(layer * heads..(layer + 1) * heads);
        let (steps, ranked_heads) = (int(STEPS), int(trace.heads));
        let mut call = self.queue.launch_builder(&self.kernels.attend_to_sound);
        call.arg(&queries.rows.values).arg(queries.bias);
        call.arg(&kv.rows.values).arg(kv.bias).arg(&steps);
        call.arg(&step.listeners.values).arg(&ranks);
        call.arg(&ranked_heads).arg(&mut trace.weights.values);
        call.arg(&mut out.values);
        // SAFETY: the sizes were checked above.
        unsafe { launch(&mut call, [heads, count, 1], THREADS) }?;
        Ok(out)
    }

    /// For each text, from its tokens' slots.
    pub fn affinities(
        &self,
        trace: &Trace,
        texts: &[(Listener, &[usize])],
    ) -> Result<Vec<Affinity>> {
        if trace.heads == 0 {
            return Ok(texts.iter().map(|_| Affinity::default()).collect());
        }
        let (mut described, mut slots, mut ends) = (Vec::new(), Vec::new(), vec![0]);
        for (index, &(Listener { filled_steps, .. }, own)) in texts.iter().enumerate() {
            assert!(filled_steps <= STEPS && own.iter().all(|&slot| slot < trace.weights.count()));
            described.extend([slots.len(), own.len(), filled_steps, ends[index]].map(int));
            slots.extend(own.iter().copied().map(int));
            ends.push(ends[index] + own.len() * filled_steps);
        }
        let (described, slots) = (self.upload(&described)?, self.upload(&slots)?);
        let mut out = (self.queue.alloc_zeros::<f32>(ends[texts.len()])).map_err(failure)?;
        let (steps, ranked_heads) = (int(STEPS), int(trace.heads));
        let mut call = self.queue.launch_builder(&self.kernels.affinity);
        call.arg(&trace.weights.values).arg(&ranked_heads);
        call.arg(&steps).arg(&described).arg(&slots).arg(&mut out);
        // SAFETY: each text was checked, and has its own part of `out`.
        unsafe {
            launch(
                &mut call,
                [STEPS.div_ceil(THREADS), texts.len(), 1],
                THREADS,
            )
        }?;
        let read = |index: usize| {
            Ok(Affinity {
                values: self.download(&out.slice(ends[index]..ends[index + 1]))?,
                steps: texts[index].0.filled_steps,
            })
        };
        (0..texts.len()).map(read).collect()
    }

    /// The `count` best tokens of each row, best first, among those that have a penalty.
    pub fn likeliest(
        &self,
        logits: &Rows<f32>,
        penalties: &CudaSlice<f32>,
        count: usize,
    ) -> Result<Vec<Vec<NextToken>>> {
        assert!(count <= penalties.len() && penalties.len() <= logits.width);
        let mut out: Rows<Choice> = self.rows(logits.count(), count)?;
        let [pitch, tokens, wanted] = [logits.width, penalties.len(), count].map(int);
        let mut call = self.queue.launch_builder(&self.kernels.likeliest);
        call.arg(&logits.values).arg(&pitch).arg(penalties);
        call.arg(&tokens).arg(&wanted).arg(&mut out.values);
        // SAFETY: the sizes were checked above.
        unsafe { launch(&mut call, [logits.count(), 1, 1], CHOOSING_THREADS) }?;
        let next_token = |choice: &Choice| NextToken {
            token: choice.token as usize,
            log_probability: choice.log_probability,
        };
        let choices = self.download(&out.values)?;
        let rows = choices.chunks(count);
        Ok((rows.map(|row| row.iter().map(next_token).collect())).collect())
    }

    fn table(&self, values: Vec<i32>, width: usize) -> Result<Rows<i32>> {
        let values = self.upload(&values)?;
        Ok(Rows { values, width })
    }
}

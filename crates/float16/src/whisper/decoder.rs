//! Whisper's decoder, which steps all the sequences of a batch together.

use super::encoder::Encoded;
use super::network::Network;
use crate::kernels::{Listener, Rows, Trace};
use video_mcp_core::Result;
use video_mcp_whisper::network::{Affinity, Decoder, NextToken, Sequence};

/// The slots of a sequence's tokens.
type Slots = Vec<usize>;

pub struct Float16Decoder<'a> {
    network: &'a Network,
    encoded: &'a Encoded<'a>,
    /// For each layer, a row with the key and the value of each slot.
    caches: Vec<Rows>,
    trace: Trace,
    used_slots: usize,
    /// Those of the latest step, normalised.
    states: Option<Rows>,
}

impl<'a> Float16Decoder<'a> {
    /// It can read `slots` tokens in all.
    pub fn new(network: &'a Network, encoded: &'a Encoded<'a>, slots: usize) -> Result<Self> {
        let Network { layers, stream } = network;
        let heads = layers.head_count();
        let mut aligns = vec![false; layers.decoder.len() * heads];
        for id in &layers.alignment_heads {
            aligns[id.layer * heads + id.head] = true;
        }
        let cache = |_| stream.rows(slots, 2 * layers.width);
        Ok(Self {
            network,
            encoded,
            caches: layers.decoder.iter().map(cache).collect::<Result<_>>()?,
            trace: stream.trace(&aligns, heads, slots)?,
            used_slots: 0,
            states: None,
        })
    }

    /// With its slots from the one at `first` on.
    fn listener<'s>(&self, sequence: &'s Sequence<Slots>, first: usize) -> (Listener, &'s [usize]) {
        let listener = Listener {
            window: sequence.window,
            filled_steps: self.encoded.filled_steps[sequence.window],
        };
        (listener, &sequence.past[first..])
    }

    fn logits_on_card(&self) -> Result<Rows<f32>> {
        let Network { layers, stream } = self.network;
        let states = self.states.as_ref().expect("a step came first");
        Ok(stream.multiply(&layers.embeddings, states)?.rows)
    }
}

impl Decoder for Float16Decoder<'_> {
    type Past = Slots;

    fn step(&mut self, sequences: &mut [Sequence<Slots>]) -> Result<()> {
        let network @ Network { layers, stream } = self.network;
        let picks = sequences.iter().map(|one| (one.next_token, one.past.len()));
        let table = &layers.embeddings.weights;
        let mut states = stream.embed(table, &layers.decoder_positions, picks)?;
        for sequence in sequences.iter_mut() {
            sequence.past.push(self.used_slots);
            self.used_slots += 1;
        }
        let listeners: Vec<_> = sequences.iter().map(|one| self.listener(one, 0)).collect();
        let step = stream.step(&listeners)?;

        for (index, layer) in layers.decoder.iter().enumerate() {
            let attention = &layer.self_attention;
            let qkv = network.project(&mut states, &attention.norm, &attention.qkv)?;
            let attended = stream.attend_to_past(&qkv, &mut self.caches[index], &step)?;
            network.add(&mut states, &attention.output, attended)?;

            let (attention, kv) = (&layer.cross_attention, &self.encoded.cross_kv[index]);
            let queries = network.project(&mut states, &attention.norm, &attention.query)?;
            let attended = stream.attend_to_sound(&queries, kv, &step, &mut self.trace, index)?;
            network.add(&mut states, &attention.output, attended)?;

            network.feed_forward(&mut states, &layer.feed_forward)?;
        }
        self.states = Some(stream.normalize(&mut states, &layers.decoder_norm)?);
        Ok(())
    }

    fn logits(&self) -> Result<Vec<f32>> {
        self.network.stream.download(&self.logits_on_card()?.values)
    }

    fn likeliest(&self, count: usize, is_first_token: bool) -> Result<Vec<Vec<NextToken>>> {
        let Network { layers, stream } = self.network;
        let penalties = layers.penalties(is_first_token);
        stream.likeliest(&self.logits_on_card()?, penalties, count)
    }

    fn affinities(&self, texts: &[&Sequence<Slots>], first: usize) -> Result<Vec<Affinity>> {
        let texts: Vec<_> = (texts.iter().map(|text| self.listener(text, first))).collect();
        self.network.stream.affinities(&self.trace, &texts)
    }
}

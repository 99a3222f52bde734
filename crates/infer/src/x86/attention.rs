//! One attention head's keys and values for a whole window, in int8.

use super::kernel::{Isa, PANEL};
use super::matrix::{Packed, Precision, Rows};
use super::vector::{exponentiate, widest};

/// Every Whisper model has heads of this width.
pub const HEAD: usize = PANEL;
/// One over the square root of that.
pub const QUERY_SCALE: f32 = 0.125;

pub struct Head {
    keys: Packed,
    values: Packed,
}

impl Head {
    /// `rows` holds `width` values for each step. The head's keys and values start at these two offsets.
    pub fn new(isa: Isa, rows: &[Vec<f32>], width: usize, offsets: [usize; 2]) -> Self {
        // Without their means, both use int8's range better. The keys' mean changes no weight, and the
        // values' comes back as a bias.
        let [(keys, _), (values, mean)] = offsets.map(|offset| centred(rows, width, offset));
        let mut head = Self {
            keys: Packed::from_columns(isa, keys.as_flattened(), HEAD),
            values: Packed::from_rows(isa, &values),
        };
        head.keys.bias[keys.len()..].fill(-1e9);
        head.values.bias = mean.to_vec();
        head
    }

    /// The result for each query, and for each its weights over the steps, not yet summing to one.
    pub fn attend<'a>(
        &self,
        queries: impl ExactSizeIterator<Item = &'a [f32]>,
        precision: Precision,
    ) -> (Vec<f32>, Vec<f32>) {
        let (count, steps) = (queries.len(), self.keys.columns());
        let mut rows = Rows::with_room(count, HEAD, precision);
        queries.for_each(|query| rows.push(query, None, QUERY_SCALE));
        let mut weights = self.keys.multiply(&rows);
        // Much of the weight can lie in hundreds of small values, which 8 bits would lose.
        let mut rows = Rows::with_room(count, steps, Precision::Fine);
        for weights in weights.chunks_mut(steps) {
            let total = exponentiate(weights).1;
            rows.push(weights, Some(1.0), 1.0 / total);
        }
        (self.values.multiply(&rows), weights)
    }
}

fn centred(blocks: &[Vec<f32>], width: usize, offset: usize) -> (Vec<[f32; HEAD]>, [f32; HEAD]) {
    let mut rows: Vec<[f32; HEAD]> = Vec::with_capacity(super::encoder::STEPS);
    let mut mean = [0.0; HEAD];
    widest(
        #[inline(always)]
        || {
            for block in blocks {
                for row in block.chunks(width) {
                    let row = row[offset..].as_chunks::<HEAD>().0[0];
                    rows.push(row);
                    for lane in 0..HEAD {
                        mean[lane] += row[lane] / super::encoder::STEPS as f32;
                    }
                }
            }
            for row in &mut rows {
                for lane in 0..HEAD {
                    row[lane] -= mean[lane];
                }
            }
        },
    );
    (rows, mean)
}

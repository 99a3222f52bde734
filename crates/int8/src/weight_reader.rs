//! Packs a model's variables for the kernels.

use crate::kernels::{Isa, PackedMatrix, vector};
use rayon::prelude::*;
use video_mcp_core::{Error, Result};
use video_mcp_models::{ModelFolder, ModelKind, Variables};

/// Columns that are read and packed at a time, which bounds the memory of loading.
const SLAB_COLUMNS: usize = 1024;

pub struct WeightReader {
    variables: Variables,
    pub isa: Isa,
}

impl WeightReader {
    pub fn open<Kind: ModelKind>(files: &ModelFolder<Kind>, isa: Isa) -> Result<Self> {
        let variables = Variables::open(files)?;
        Ok(Self { variables, isa })
    }

    /// A depthwise filter, with a row of all the channels for each tap.
    pub fn taps(&self, name: &str) -> Result<Vec<f32>> {
        let mut values = self.floats(name)?;
        order_by_tap(&mut values, self.shape(name)?[1..].iter().product());
        Ok(values)
    }

    /// The weights of a linear layer or a convolution, with the bias if there is one.
    pub fn linear(&self, scope: &str) -> Result<PackedMatrix> {
        let name = format!("{scope}/weight");
        let taps = self.shape(&name)?.iter().skip(2).product();
        self.matrix(&name, &format!("{scope}/bias"), taps)
    }

    /// Each column has this many taps for each channel.
    pub fn matrix(&self, name: &str, bias: &str, taps: usize) -> Result<PackedMatrix> {
        let shape = self.shape(name)?;
        let columns = shape[0];
        let depth: usize = shape[1..].iter().product();
        let read_slab = |first: usize| {
            let mut values = self.rows(name, first..columns.min(first + SLAB_COLUMNS))?;
            if taps > 1 {
                for column in values.chunks_mut(depth) {
                    order_by_tap(column, taps);
                }
            }
            Ok(PackedMatrix::from_columns(self.isa, &values, depth))
        };
        let firsts = (0..columns).into_par_iter().step_by(SLAB_COLUMNS);
        let slabs = firsts.map(read_slab).collect::<Result<_>>()?;
        let mut packed = PackedMatrix::joined(slabs)
            .ok_or_else(|| Error::internal(format!("{name} is empty")))?;
        if self.has(bias) {
            vector::add(packed.bias_mut(), &self.floats(bias)?);
        }
        Ok(packed)
    }
}

impl std::ops::Deref for WeightReader {
    type Target = Variables;

    fn deref(&self) -> &Variables {
        &self.variables
    }
}

/// The file has each channel's taps together. Our inputs have each tap's channels together.
fn order_by_tap(column: &mut [f32], taps: usize) {
    let reordered: Vec<f32> = (0..taps)
        .flat_map(|tap| column[tap..].iter().step_by(taps).copied())
        .collect();
    column.copy_from_slice(&reordered);
}

//! Reads variables of a model's weight file as floats, and packs them for the kernels.

use crate::kernels::{Isa, PackedMatrix, vector};
use fs_err::File;
use fs_err::os::unix::fs::FileExt;
use half::{bf16, f16, slice::HalfFloatSliceExt};
use rayon::prelude::*;
use std::ops::Range;
use video_mcp_core::{Error, Result};
use video_mcp_models::weight_file::{DataType, SCALE_SUFFIX, VariableEntry, WeightIndex};
use video_mcp_models::{ModelFolder, ModelKind, WEIGHTS_FILE};

/// Columns that are read and packed at a time, which bounds the memory of loading.
const SLAB_COLUMNS: usize = 1024;

pub struct WeightReader {
    file: File,
    index: WeightIndex,
    pub isa: Isa,
}

impl WeightReader {
    pub fn open<Kind: ModelKind>(files: &ModelFolder<Kind>, isa: Isa) -> Result<Self> {
        let path = &files.folder.join(WEIGHTS_FILE);
        Ok(Self {
            index: WeightIndex::read(path, Kind::SPEC)?,
            file: File::open(path)?,
            isa,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.index.get(name).is_some()
    }

    /// A whole variable, flattened.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>> {
        self.rows(name, 0..self.tensor(name)?.shape[0])
    }

    /// A depthwise filter, with a row of all the channels for each tap.
    pub fn taps(&self, name: &str) -> Result<Vec<f32>> {
        let mut values = self.floats(name)?;
        order_by_tap(&mut values, self.tensor(name)?.shape[1..].iter().product());
        Ok(values)
    }

    /// The weights of a linear layer or a convolution, with the bias if there is one.
    pub fn linear(&self, scope: &str) -> Result<PackedMatrix> {
        let name = format!("{scope}/weight");
        let taps = self.tensor(&name)?.shape.iter().skip(2).product();
        self.matrix(&name, &format!("{scope}/bias"), taps)
    }

    /// Each column has this many taps for each channel.
    pub fn matrix(&self, name: &str, bias: &str, taps: usize) -> Result<PackedMatrix> {
        let shape = &self.tensor(name)?.shape;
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

    /// A variable that is neither a scalar nor empty.
    fn tensor(&self, name: &str) -> Result<&VariableEntry> {
        self.index
            .get(name)
            .filter(|entry| !entry.shape.is_empty() && !entry.shape.contains(&0))
            .ok_or_else(|| Error::internal(format!("it has no {name}")))
    }

    /// Part of a variable's first axis.
    fn rows(&self, name: &str, rows: Range<usize>) -> Result<Vec<f32>> {
        let entry = self.tensor(name)?;
        let row_bytes = (entry.bytes.end - entry.bytes.start) as usize / entry.shape[0];
        let mut raw = vec![0; rows.len() * row_bytes];
        let position = entry.bytes.start + (rows.start * row_bytes) as u64;
        self.file.read_exact_at(&mut raw, position)?;
        match entry.data_type {
            DataType::Float32 => Ok(parse(&raw, f32::from_le_bytes)),
            DataType::BFloat16 => Ok(parse(&raw, |bytes| bf16::from_le_bytes(bytes).to_f32())),
            DataType::Float16 => Ok(parse(&raw, f16::from_le_bytes).to_f32_vec()),
            DataType::Int8 => {
                let scales = self.rows(&format!("{name}{SCALE_SUFFIX}"), rows)?;
                let rows = raw.chunks(row_bytes.max(1)).zip(scales);
                let values = rows.flat_map(|(row, scale)| {
                    row.iter().map(move |&byte| f32::from(byte as i8) / scale)
                });
                Ok(values.collect())
            }
            DataType::Int16 | DataType::Int32 => Err(Error::internal(
                "its weights are of a type that only WHISPER_COMPUTE=float32 reads",
            )),
        }
    }
}

fn parse<T, const SIZE: usize>(raw: &[u8], read: impl Fn([u8; SIZE]) -> T) -> Vec<T> {
    let (values, _) = raw.as_chunks::<SIZE>();
    values.iter().copied().map(read).collect()
}

/// The file has each channel's taps together. Our inputs have each tap's channels together.
fn order_by_tap(column: &mut [f32], taps: usize) {
    let reordered: Vec<f32> = (0..taps)
        .flat_map(|tap| column[tap..].iter().step_by(taps).copied())
        .collect();
    column.copy_from_slice(&reordered);
}

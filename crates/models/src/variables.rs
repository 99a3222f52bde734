//! The variables of a model's weight file, as floats.

use crate::weight_file::{DataType, SCALE_SUFFIX, VariableEntry, WeightIndex};
use crate::{ModelFolder, ModelKind, WEIGHTS_FILE};
use fs_err::File;
use fs_err::os::unix::fs::FileExt;
use half::{bf16, f16, slice::HalfFloatSliceExt};
use std::ops::Range;
use video_mcp_core::{Error, Result};

/// Several threads may read at once.
pub struct Variables {
    file: File,
    index: WeightIndex,
}

impl Variables {
    pub fn open<Kind: ModelKind>(files: &ModelFolder<Kind>) -> Result<Self> {
        let path = &files.folder.join(WEIGHTS_FILE);
        Ok(Self {
            index: WeightIndex::read(path, Kind::SPEC)?,
            file: File::open(path)?,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.index.get(name).is_some()
    }

    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.tensor(name)?.shape)
    }

    /// A whole variable, flattened.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>> {
        self.rows(name, 0..self.shape(name)?[0])
    }

    /// A variable that is neither a scalar nor empty.
    fn tensor(&self, name: &str) -> Result<&VariableEntry> {
        self.index
            .get(name)
            .filter(|entry| !entry.shape.is_empty() && !entry.shape.contains(&0))
            .ok_or_else(|| Error::internal(format!("it has no {name}")))
    }

    /// Part of a variable's first axis.
    pub fn rows(&self, name: &str, rows: Range<usize>) -> Result<Vec<f32>> {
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

//! Reads single tensors of a safetensors checkpoint.

use crate::weight_file::{DataType, Variable};
use fs_err::File;
use fs_err::os::unix::fs::FileExt;
use half::{bf16, f16, slice::HalfFloatSliceExt};
use safetensors::tensor::{Dtype, Metadata};
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use video_mcp_core::{Error, Result, error};

const MAX_HEADER_BYTES: u64 = 16 << 20;
const READ_BYTES: u64 = 1 << 20;
/// Rounding a tensor that is smaller than this saves nothing to speak of.
const SMALL_BYTES: u64 = 64 << 10;

struct StoredTensor {
    file: Rc<File>,
    bytes: Range<u64>,
    dtype: Dtype,
    /// Never empty.
    shape: Vec<usize>,
}

/// The tensors of one or more shards, by name.
pub struct Safetensors(HashMap<String, StoredTensor>);

impl Safetensors {
    /// Reads only the headers. A shard is its header's length, that header as JSON, and the values.
    pub fn open(shards: &[PathBuf]) -> Result<Self> {
        let mut tensors = HashMap::new();
        for path in shards {
            let file = Rc::new(File::open(path)?);
            let file_bytes = file.metadata()?.len();
            let mut length = [0; 8];
            file.read_exact_at(&mut length, 0).map_err(malformed)?;
            let header_start = length.len() as u64;
            let header_bytes = u64::from_le_bytes(length).min(MAX_HEADER_BYTES);
            let mut header = vec![0; header_bytes as usize];
            file.read_exact_at(&mut header, header_start)
                .map_err(malformed)?;
            let metadata: Metadata = serde_json::from_slice(&header).map_err(malformed)?;
            let position = |offset| (header_start + header_bytes).saturating_add(offset as u64);
            for (name, info) in metadata.tensors() {
                let (start, end) = info.data_offsets;
                if position(end) > file_bytes {
                    return Err(malformed(format!("{name} is cut off")));
                }
                // A scalar is only a count from training.
                if info.shape.is_empty() {
                    continue;
                }
                let tensor = StoredTensor {
                    file: file.clone(),
                    bytes: position(start)..position(end),
                    dtype: info.dtype,
                    shape: info.shape.clone(),
                };
                tensors.insert(name, tensor);
            }
        }
        Ok(Self(tensors))
    }

    /// In alphabetical order.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.0.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    pub fn float16(&self, name: &str) -> Result<Variable> {
        let tensor = self.tensor(name)?;
        let mut bytes = Vec::new();
        tensor.append_as_float16(&mut bytes)?;
        Ok(Variable {
            shape: tensor.shape.clone(),
            data_type: DataType::Float16,
            bytes,
        })
    }

    /// As [`Self::float16`], but a small tensor stays in float32.
    pub fn compact(&self, name: &str) -> Result<Variable> {
        let tensor = self.tensor(name)?;
        let length = tensor.bytes.end - tensor.bytes.start;
        if tensor.dtype != Dtype::F32 || length >= SMALL_BYTES {
            return self.float16(name);
        }
        let mut bytes = vec![0; length as usize];
        tensor.file.read_exact_at(&mut bytes, tensor.bytes.start)?;
        Ok(Variable {
            shape: tensor.shape.clone(),
            data_type: DataType::Float32,
            bytes,
        })
    }

    fn tensor(&self, name: &str) -> Result<&StoredTensor> {
        let tensor = self.0.get(name);
        tensor.ok_or_else(|| malformed(format!("{name} is missing")))
    }
}

impl StoredTensor {
    fn append_as_float16(&self, out: &mut Vec<u8>) -> Result<()> {
        for position in self.bytes.clone().step_by(READ_BYTES as usize) {
            let mut raw = vec![0; READ_BYTES.min(self.bytes.end - position) as usize];
            self.file.read_exact_at(&mut raw, position)?;
            out.extend(match self.dtype {
                Dtype::F16 => raw,
                Dtype::F32 => to_float16(&raw, f32::from_le_bytes),
                Dtype::BF16 => to_float16(&raw, |bytes| bf16::from_le_bytes(bytes).to_f32()),
                other => return Err(malformed(format!("it holds {other:?} weights"))),
            });
        }
        Ok(())
    }
}

fn to_float16<const SIZE: usize>(raw: &[u8], read: impl Fn([u8; SIZE]) -> f32) -> Vec<u8> {
    let (values, _) = raw.as_chunks::<SIZE>();
    let floats: Vec<f32> = values.iter().copied().map(read).collect();
    let mut halves = vec![f16::ZERO; floats.len()];
    halves.convert_from_f32_slice(&floats);
    halves.iter().flat_map(|half| half.to_le_bytes()).collect()
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs_err::read(path)?).map_err(malformed)
}

pub fn malformed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    error!(
        DownloadFailed,
        "The download is not a checkpoint that can be converted ({cause})."
    )
    .caused_by(cause)
}

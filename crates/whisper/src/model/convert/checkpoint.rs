//! Reads single tensors of a safetensors checkpoint as float16.

use super::malformed;
use crate::model::weight_file::{DataType, Variable};
use fs_err::File;
use fs_err::os::unix::fs::FileExt;
use half::{bf16, f16, slice::HalfFloatSliceExt};
use safetensors::tensor::{Dtype, Metadata};
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use video_mcp_core::Result;

const MAX_HEADER_BYTES: u64 = 16 << 20;
const READ_BYTES: u64 = 1 << 20;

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
                if position(end) > file_bytes || info.shape.is_empty() {
                    return Err(malformed(format!("{name} is cut off")));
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

    /// One or more tensors of one shape, stacked along their first axis.
    pub fn stacked(&self, names: &[String]) -> Result<Variable> {
        let mut shape = Vec::new();
        let mut bytes = Vec::new();
        for name in names {
            // Keys have no bias, so they get zeros of the size that the values' bias has.
            let stand_in = name
                .strip_suffix("k_proj.bias")
                .map(|attention| format!("{attention}v_proj.bias"));
            let tensor = self.tensor(stand_in.as_ref().unwrap_or(name))?;
            shape.clone_from(&tensor.shape);
            let start = bytes.len();
            tensor.append_as_float16(&mut bytes)?;
            if stand_in.is_some() {
                bytes[start..].fill(0);
            }
        }
        shape[0] *= names.len();
        Ok(Variable {
            shape,
            data_type: DataType::Float16,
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

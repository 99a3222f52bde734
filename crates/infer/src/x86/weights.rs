//! Reads a CTranslate2 model folder, and packs its weights for the int8 kernel.

use super::attention::HEAD;
use super::kernel::Isa;
use super::matrix::Packed;
use super::vector::LayerNorm;
use crate::backend::Token;
use half::{bf16, f16, slice::HalfFloatSliceExt};
use rayon::prelude::*;
use serde::Deserialize;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use video_mcp_core::{Error, Result, error};

/// Columns that are read and packed at a time, which bounds the memory of loading.
const SLAB: usize = 1024;
const MOST_ALIGNMENT_HEADS: usize = 32;

pub struct Block {
    pub norm: LayerNorm,
    pub input: Packed,
    pub output: Packed,
}

pub struct Layer {
    /// Self-attention. Its input makes queries, keys and values at once.
    pub own: Block,
    pub dense: Block,
}

/// A decoder layer's attention to the sound.
pub struct Across {
    pub block: Block,
    pub keys_and_values: Packed,
}

pub struct Network {
    pub isa: Isa,
    pub width: usize,
    pub convolutions: [Packed; 2],
    pub encoder_positions: Vec<f32>,
    pub encoder: Vec<Layer>,
    pub encoder_norm: LayerNorm,
    /// Also the output layer.
    pub embeddings: Packed,
    pub decoder_positions: Vec<f32>,
    pub decoder: Vec<(Layer, Across)>,
    pub decoder_norm: LayerNorm,
    pub alignment_heads: Vec<(usize, usize)>,
    pub never: Vec<Token>,
    pub never_first: Vec<Token>,
}

#[derive(Deserialize)]
struct Config {
    alignment_heads: Vec<(usize, usize)>,
    suppress_ids: Option<Vec<Token>>,
    suppress_ids_begin: Option<Vec<Token>>,
}

impl Network {
    pub fn load(folder: &Path, isa: Isa) -> Result<Self> {
        Self::read(folder, isa).map_err(|cause| {
            error!(
                ModelMissing,
                "The model in {} is damaged ({cause}). Remove that folder and install it again.",
                folder.display()
            )
        })
    }

    fn read(folder: &Path, isa: Isa) -> Result<Self> {
        let config: Config = serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
        let file = &WeightFile::open(&folder.join("model.bin"), isa)?;
        let layers = |side: &str| -> Vec<String> {
            let scopes = (0..).map(|index| format!("{side}/layer_{index}"));
            scopes
                .take_while(|scope| {
                    file.tensors
                        .contains_key(&format!("{scope}/ffn/linear_0/weight"))
                })
                .collect()
        };
        let layer = |scope: &String| {
            Ok(Layer {
                own: file.block(&format!("{scope}/self_attention"), 1)?,
                dense: file.block(&format!("{scope}/ffn"), 1)?,
            })
        };
        let across = |scope: &String| {
            let scope = format!("{scope}/attention");
            Ok::<_, Error>(Across {
                block: file.block(&scope, 2)?,
                keys_and_values: file.linear(&format!("{scope}/linear_1"))?,
            })
        };
        let decoder_norm = file.norm("decoder")?;
        let width = decoder_norm.gain.len();
        if width == 0 || !width.is_multiple_of(HEAD) {
            return Err(Error::internal("its width is not one of Whisper's"));
        }
        Ok(Self {
            isa,
            width,
            convolutions: [file.linear("encoder/conv1")?, file.linear("encoder/conv2")?],
            encoder_positions: file.whole("encoder/position_encodings/encodings")?,
            encoder: layers("encoder")
                .par_iter()
                .map(layer)
                .collect::<Result<_>>()?,
            encoder_norm: file.norm("encoder")?,
            embeddings: file.linear("decoder/embeddings")?,
            decoder_positions: file.whole("decoder/position_encodings/encodings")?,
            decoder: layers("decoder")
                .par_iter()
                .map(|scope| Ok((layer(scope)?, across(scope)?)))
                .collect::<Result<_>>()?,
            decoder_norm,
            alignment_heads: video_mcp_core::frames::thin(
                &config.alignment_heads,
                MOST_ALIGNMENT_HEADS,
            ),
            never: config.suppress_ids.unwrap_or_default(),
            never_first: config.suppress_ids_begin.unwrap_or_default(),
        })
    }
}

#[derive(Clone)]
struct Tensor {
    shape: Vec<usize>,
    kind: u8,
    bytes: Range<u64>,
}

struct WeightFile {
    file: File,
    isa: Isa,
    tensors: HashMap<String, Tensor>,
}

impl WeightFile {
    fn open(path: &Path, isa: Isa) -> Result<Self> {
        fn number(input: &mut impl Read, bytes: usize) -> Result<usize> {
            let mut value = [0; 8];
            input.read_exact(&mut value[..bytes])?;
            Ok(usize::from_le_bytes(value))
        }
        fn string(input: &mut impl Read) -> Result<String> {
            let mut bytes = vec![0; number(input, 2)?];
            input.read_exact(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes)
                .trim_end_matches('\0')
                .to_owned())
        }
        let input = &mut BufReader::with_capacity(512, File::open(path)?);
        let (_version, spec, _revision) = (number(input, 4)?, string(input)?, number(input, 4)?);
        if spec != "WhisperSpec" {
            return Err(Error::internal("it is not a Whisper model"));
        }
        let mut tensors = HashMap::new();
        for _ in 0..number(input, 4)? {
            let name = string(input)?;
            let shape = (0..number(input, 1)?)
                .map(|_| number(input, 4))
                .collect::<Result<_>>()?;
            let (kind, length, start) = (
                number(input, 1)? as u8,
                number(input, 4)?,
                input.stream_position()?,
            );
            input.seek_relative(length as i64)?;
            tensors.insert(
                name,
                Tensor {
                    shape,
                    kind,
                    bytes: start..start + length as u64,
                },
            );
        }
        for _ in 0..number(input, 4)? {
            let (alias, name) = (string(input)?, string(input)?);
            for suffix in ["", "_scale"] {
                tensors.extend(
                    tensors
                        .get(&format!("{name}{suffix}"))
                        .cloned()
                        .map(|tensor| (format!("{alias}{suffix}"), tensor)),
                );
            }
        }
        Ok(Self {
            file: File::open(path)?,
            isa,
            tensors,
        })
    }

    fn tensor(&self, name: &str) -> Result<&Tensor> {
        let is_usable = |tensor: &&Tensor| !tensor.shape.is_empty() && !tensor.shape.contains(&0);
        self.tensors
            .get(name)
            .filter(is_usable)
            .ok_or_else(|| Error::internal(format!("it has no {name}")))
    }

    /// Part of the first axis, as floats.
    fn rows(&self, name: &str, rows: Range<usize>) -> Result<Vec<f32>> {
        let Tensor { shape, kind, bytes } = self.tensor(name)?;
        let row_bytes = (bytes.end - bytes.start) as usize / shape[0];
        let mut raw = vec![0; rows.len() * row_bytes];
        self.file
            .read_exact_at(&mut raw, bytes.start + (rows.start * row_bytes) as u64)?;
        Ok(match kind {
            0 => raw
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes))
                .collect(),
            1 => {
                let scales = self.rows(&format!("{name}_scale"), rows)?;
                raw.chunks(row_bytes.max(1))
                    .zip(scales)
                    .flat_map(|(row, scale)| {
                        row.iter().map(move |&byte| f32::from(byte as i8) / scale)
                    })
                    .collect()
            }
            4 => {
                let halves: Vec<f16> = raw
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&bytes| f16::from_le_bytes(bytes))
                    .collect();
                let mut floats = vec![0.0; halves.len()];
                halves.convert_to_f32_slice(&mut floats);
                floats
            }
            5 => raw
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| bf16::from_le_bytes(bytes).to_f32())
                .collect(),
            _ => {
                return Err(Error::internal(
                    "its weights are of a type that only WHISPER_COMPUTE=float32 reads",
                ));
            }
        })
    }

    fn whole(&self, name: &str) -> Result<Vec<f32>> {
        self.rows(name, 0..self.tensor(name)?.shape[0])
    }

    fn norm(&self, scope: &str) -> Result<LayerNorm> {
        Ok(LayerNorm {
            gain: self.whole(&format!("{scope}/layer_norm/gamma"))?,
            shift: self.whole(&format!("{scope}/layer_norm/beta"))?,
        })
    }

    fn block(&self, scope: &str, output: usize) -> Result<Block> {
        Ok(Block {
            norm: self.norm(scope)?,
            input: self.linear(&format!("{scope}/linear_0"))?,
            output: self.linear(&format!("{scope}/linear_{output}"))?,
        })
    }

    fn linear(&self, scope: &str) -> Result<Packed> {
        let name = format!("{scope}/weight");
        let shape = &self.tensor(&name)?.shape;
        let (depth, taps): (usize, usize) = (
            shape[1..].iter().product(),
            shape.get(2).copied().unwrap_or(1),
        );
        let slab = |first: usize| {
            let mut values = self.rows(&name, first..shape[0].min(first + SLAB))?;
            // A convolution's taps come last in the file, and first in our inputs.
            for column in values.chunks_mut(depth).filter(|_| taps > 1) {
                let reordered: Vec<f32> = (0..taps)
                    .flat_map(|tap| column[tap..].iter().step_by(taps).copied())
                    .collect();
                column.copy_from_slice(&reordered);
            }
            Ok(Packed::from_columns(self.isa, &values, depth))
        };
        let slabs = (0..shape[0])
            .into_par_iter()
            .step_by(SLAB)
            .map(slab)
            .collect::<Result<_>>()?;
        let mut packed =
            Packed::joined(slabs).ok_or_else(|| Error::internal(format!("{name} is empty")))?;
        if self.tensors.contains_key(&format!("{scope}/bias")) {
            super::vector::add(&mut packed.bias, &self.whole(&format!("{scope}/bias"))?);
        }
        Ok(packed)
    }
}

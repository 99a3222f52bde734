//! Rewrites a Hugging Face Whisper checkpoint as a CTranslate2 model, one tensor at a time.
//!
//! Weights are stored as float16, the precision they were trained in. Loading quantises them.

use half::{bf16, f16, slice::HalfFloatSliceExt};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use video_mcp_core::{Error, Result, error};

const BINARY_VERSION: u32 = 6;
const SPEC_REVISION: u32 = 3;
const INT8: u8 = 1;
const INT16: u8 = 2;
const FLOAT16: u8 = 4;
const GELU: u8 = 3;
const MAX_HEADER_BYTES: u64 = 16 << 20;

enum Variable {
    Byte(u8),
    Short(i16),
    /// Tensors of the checkpoint, stacked along their first axis.
    Stacked(Vec<String>),
}

/// Reads the JSON files in `source` and the `weights`, and fills the folder `model`.
pub fn convert(source: &Path, weights: &[PathBuf], model: &Path) -> Result<()> {
    let read = |name: &str| {
        serde_json::from_slice::<Value>(&std::fs::read(source.join(name))?).map_err(malformed)
    };
    let (config, generation) = (read("config.json")?, read("generation_config.json")?);
    let count = |key: &str| {
        config[key]
            .as_u64()
            .filter(|&count| count < 1 << 17)
            .ok_or_else(|| malformed(key))
    };
    let (layers, heads) = (count("decoder_layers")?, count("decoder_attention_heads")?);
    let variables = variables(
        [count("encoder_layers")?, layers],
        [count("encoder_attention_heads")?, heads],
    );
    write_weights(
        &Checkpoint::open(weights)?,
        &variables,
        &model.join(super::WEIGHTS),
    )?;

    let tokens = vocabulary(&read("tokenizer.json")?, count("vocab_size")? as usize);
    std::fs::write(model.join("vocabulary.json"), serde_json::to_vec(&tokens)?)?;
    std::fs::copy(source.join("tokenizer.json"), model.join("tokenizer.json"))?;

    let languages = generation["lang_to_id"].as_object().into_iter().flatten();
    let mut languages: Vec<u64> = languages.filter_map(|(_, id)| id.as_u64()).collect();
    languages.sort_unstable();
    let exists = |head: &Value| head[0].as_u64().is_some_and(|layer| layer < layers);
    let alignment_heads = match generation["alignment_heads"]
        .as_array()
        .filter(|listed| listed.iter().all(exists))
    {
        Some(listed) => listed.clone(),
        None => (layers / 2..layers)
            .flat_map(|layer| (0..heads).map(move |head| json!([layer, head])))
            .collect(),
    };
    let settings = json!({
        "alignment_heads": alignment_heads,
        "lang_ids": languages,
        "suppress_ids": generation["suppress_tokens"],
        "suppress_ids_begin": generation["begin_suppress_tokens"],
    });
    Ok(std::fs::write(
        model.join("config.json"),
        settings.to_string(),
    )?)
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    error!(
        DownloadFailed,
        "The download is not a Whisper checkpoint that can be converted ({cause})."
    )
}

fn vocabulary(tokenizer: &Value, size: usize) -> Vec<String> {
    const TIMESTAMPS: usize = 1501;
    let timestamp = |id: usize| {
        format!(
            "<|{:.2}|>",
            (id + TIMESTAMPS).saturating_sub(size) as f64 * 0.02
        )
    };
    let mut tokens: Vec<String> = (0..size).map(timestamp).collect();
    let learnt = tokenizer["model"]["vocab"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, id)| (Some(&**name), id));
    let added = tokenizer["added_tokens"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|token| (token["content"].as_str(), &token["id"]));
    for (name, id) in learnt.chain(added) {
        if let Some((name, slot)) = name.zip(id.as_u64().and_then(|id| tokens.get_mut(id as usize)))
        {
            name.clone_into(slot);
        }
    }
    tokens
}

/// CTranslate2's name for each variable, and where its value comes from.
fn variables(layers: [u64; 2], heads: [u64; 2]) -> Vec<(String, Variable)> {
    let tensor = |name: &str| Variable::Stacked(vec![name.to_owned()]);
    let mut all = vec![
        ("decoder/activation".to_owned(), Variable::Byte(GELU)),
        ("decoder/pre_norm".to_owned(), Variable::Byte(1)),
        ("decoder/scale_embeddings".to_owned(), Variable::Byte(0)),
        (
            "decoder/embeddings/weight".to_owned(),
            tensor("model.decoder.embed_tokens.weight"),
        ),
    ];
    for (side, (layers, heads)) in ["encoder", "decoder"]
        .into_iter()
        .zip(layers.into_iter().zip(heads))
    {
        all.push((format!("{side}/num_heads"), Variable::Short(heads as i16)));
        all.push((
            format!("{side}/position_encodings/encodings"),
            tensor(&format!("model.{side}.embed_positions.weight")),
        ));
        let mut module = |ours: String, theirs: Vec<String>| {
            let names = if ours.ends_with("layer_norm") {
                ["gamma", "beta"]
            } else {
                ["weight", "bias"]
            };
            for (name, their_name) in names.into_iter().zip(["weight", "bias"]) {
                let parts = theirs
                    .iter()
                    .map(|part| format!("model.{side}.{part}.{their_name}"));
                all.push((
                    format!("{side}/{ours}/{name}"),
                    Variable::Stacked(parts.collect()),
                ));
            }
        };
        let whole: &[&str] = if side == "encoder" {
            &["layer_norm", "conv1", "conv2"]
        } else {
            &["layer_norm"]
        };
        for name in whole {
            module(name.to_string(), vec![name.to_string()]);
        }
        let modules = if side == "encoder" {
            &LAYER[..6]
        } else {
            &LAYER[..]
        };
        for (layer, (ours, theirs)) in
            (0..layers).flat_map(|layer| modules.iter().map(move |pair| (layer, pair)))
        {
            module(
                format!("layer_{layer}/{ours}"),
                theirs
                    .iter()
                    .map(|part| format!("layers.{layer}.{part}"))
                    .collect(),
            );
        }
    }
    all
}

/// The modules of a layer. The last four are the decoder's alone.
const LAYER: [(&str, &[&str]); 10] = [
    ("self_attention/layer_norm", &["self_attn_layer_norm"]),
    (
        "self_attention/linear_0",
        &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    ),
    ("self_attention/linear_1", &["self_attn.out_proj"]),
    ("ffn/layer_norm", &["final_layer_norm"]),
    ("ffn/linear_0", &["fc1"]),
    ("ffn/linear_1", &["fc2"]),
    ("attention/layer_norm", &["encoder_attn_layer_norm"]),
    ("attention/linear_0", &["encoder_attn.q_proj"]),
    (
        "attention/linear_1",
        &["encoder_attn.k_proj", "encoder_attn.v_proj"],
    ),
    ("attention/linear_2", &["encoder_attn.out_proj"]),
];

fn write_weights(
    checkpoint: &Checkpoint,
    variables: &[(String, Variable)],
    path: &Path,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 20, File::create(path)?);
    let string = |text: &str| {
        [
            &(text.len() as u16 + 1).to_le_bytes(),
            text.as_bytes(),
            &[0],
        ]
        .concat()
    };
    let number = |value: usize| {
        u32::try_from(value)
            .map(u32::to_le_bytes)
            .map_err(malformed)
    };
    out.write_all(
        &[
            &BINARY_VERSION.to_le_bytes()[..],
            &string("WhisperSpec"),
            &SPEC_REVISION.to_le_bytes(),
        ]
        .concat(),
    )?;
    out.write_all(&number(variables.len())?)?;
    for (name, variable) in variables {
        let (shape, kind, bytes) = match variable {
            Variable::Byte(value) => (Vec::new(), INT8, vec![*value]),
            Variable::Short(value) => (Vec::new(), INT16, value.to_le_bytes().to_vec()),
            Variable::Stacked(parts) => {
                let (shape, bytes) = checkpoint.stacked(parts)?;
                (shape, FLOAT16, bytes)
            }
        };
        out.write_all(&string(name))?;
        out.write_all(&[shape.len() as u8])?;
        for size in shape {
            out.write_all(&number(size)?)?;
        }
        out.write_all(&[kind])?;
        out.write_all(&number(bytes.len())?)?;
        out.write_all(&bytes)?;
    }
    // One alias: the output layer shares the embeddings.
    out.write_all(
        &[
            &number(1)?[..],
            &string("decoder/projection/weight"),
            &string("decoder/embeddings/weight"),
        ]
        .concat(),
    )?;
    Ok(out.flush()?)
}

struct Checkpoint {
    files: Vec<File>,
    /// Each tensor's file, and the offset of that file's data.
    tensors: HashMap<String, (usize, u64, TensorInfo)>,
}

impl Checkpoint {
    fn open(paths: &[PathBuf]) -> Result<Self> {
        let (mut files, mut tensors) = (Vec::new(), HashMap::new());
        for path in paths {
            let (file, mut length) = (File::open(path)?, [0; 8]);
            file.read_exact_at(&mut length, 0).map_err(malformed)?;
            let mut header = vec![0; u64::from_le_bytes(length).min(MAX_HEADER_BYTES) as usize];
            file.read_exact_at(&mut header, 8).map_err(malformed)?;
            let data = 8 + header.len() as u64;
            for (name, info) in serde_json::from_slice::<Metadata>(&header)
                .map_err(malformed)?
                .tensors()
            {
                if data.saturating_add(info.data_offsets.1 as u64) > file.metadata()?.len()
                    || info.shape.is_empty()
                {
                    return Err(malformed(format!("{name} is cut off")));
                }
                tensors.insert(name, (files.len(), data, info.clone()));
            }
            files.push(file);
        }
        Ok(Self { files, tensors })
    }

    /// The shape and float16 bytes of the tensors, one after another.
    fn stacked(&self, names: &[String]) -> Result<(Vec<usize>, Vec<u8>)> {
        let find = |name: &str| {
            self.tensors
                .get(name)
                .ok_or_else(|| malformed(format!("{name} is missing")))
        };
        let (mut shape, mut bytes) = (Vec::new(), Vec::new());
        for name in names {
            // Keys have no bias, so they get zeros of the size that the values' bias has.
            let stand_in = name
                .strip_suffix("k_proj.bias")
                .map(|attention| format!("{attention}v_proj.bias"));
            let (file, data, info) = find(stand_in.as_ref().unwrap_or(name))?;
            shape.clone_from(&info.shape);
            let start = bytes.len();
            append_as_float16(&self.files[*file], *data, info, &mut bytes)?;
            if stand_in.is_some() {
                bytes[start..].fill(0);
            }
        }
        shape[0] *= names.len();
        Ok((shape, bytes))
    }
}

fn append_as_float16(file: &File, data: u64, info: &TensorInfo, out: &mut Vec<u8>) -> Result<()> {
    const STEP: usize = 1 << 20;
    let (start, end) = info.data_offsets;
    for offset in (start..end).step_by(STEP) {
        let mut raw = vec![0; STEP.min(end - offset)];
        file.read_exact_at(&mut raw, data + offset as u64)?;
        let wide: Vec<f32> = match info.dtype {
            Dtype::F16 => {
                out.extend(raw);
                continue;
            }
            Dtype::F32 => raw
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes))
                .collect(),
            Dtype::BF16 => raw
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| bf16::from_le_bytes(bytes).to_f32())
                .collect(),
            other => return Err(malformed(format!("it holds {other:?} weights"))),
        };
        let mut halves = vec![f16::ZERO; wide.len()];
        halves.convert_from_f32_slice(&wide);
        out.extend(halves.iter().flat_map(|half| half.to_le_bytes()));
    }
    Ok(())
}

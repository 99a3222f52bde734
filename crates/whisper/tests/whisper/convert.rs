//! From a safetensors checkpoint to a weight file, and reading that file back.

use proptest::prelude::*;
use serde_json::json;
use video_mcp_core::{Code, Result};
use video_mcp_models::weight_file::{DataType, WeightIndex};
use video_mcp_models::{ModelKind, WEIGHTS_FILE};
use video_mcp_whisper::model::{WhisperModel, convert};

/// 1.5 in float16.
const HALF: [u8; 2] = [0x00, 0x3e];

/// A checkpoint with no layers, whose every tensor is this one value.
fn checkpoint(dtype: &str, value: &[u8]) -> Vec<u8> {
    let modules = [
        "encoder.conv1",
        "encoder.conv2",
        "encoder.layer_norm",
        "decoder.layer_norm",
        "encoder.embed_positions",
        "decoder.embed_positions",
        "decoder.embed_tokens",
    ];
    let mut header = serde_json::Map::new();
    let mut values = Vec::new();
    for module in modules {
        for parameter in ["weight", "bias"] {
            let offsets = [values.len(), values.len() + value.len()];
            let entry = json!({"dtype": dtype, "shape": [1], "data_offsets": offsets});
            header.insert(format!("model.{module}.{parameter}"), entry);
            values.extend(value);
        }
    }
    let header = serde_json::to_vec(&header).unwrap();
    [(header.len() as u64).to_le_bytes().to_vec(), header, values].concat()
}

fn converted(checkpoint: &[u8]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let file = |name: &str| folder.path().join(name);
    let config = json!({
        "encoder_layers": 0,
        "decoder_layers": 0,
        "encoder_attention_heads": 1,
        "decoder_attention_heads": 1,
        "vocab_size": 2,
    });
    for name in ["config.json", "generation_config.json", "tokenizer.json"] {
        std::fs::write(file(name), config.to_string())?;
    }
    std::fs::write(file("weights"), checkpoint)?;
    std::fs::create_dir(file("model"))?;
    convert(folder.path(), &[file("weights")], &file("model"))?;
    Ok(std::fs::read(file("model").join(WEIGHTS_FILE))?)
}

fn index_of(weights: &[u8]) -> Result<WeightIndex> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, weights)?;
    WeightIndex::read(file.path(), WhisperModel::SPEC)
}

#[test]
fn every_precision_converts_to_the_same_model() {
    let from_float32 = converted(&checkpoint("F32", &1.5f32.to_le_bytes())).unwrap();
    assert!(from_float32.starts_with(b"\x06\0\0\0\x0c\0WhisperSpec\0"));
    assert_eq!(converted(&checkpoint("F16", &HALF)).unwrap(), from_float32);
    let from_bfloat16 = converted(&checkpoint("BF16", &[0xc0, 0x3f]));
    assert_eq!(from_bfloat16.unwrap(), from_float32);
    let refusal = converted(&checkpoint("I16", &[1, 0])).unwrap_err();
    assert!(refusal.message.contains("I16"));
}

#[test]
fn what_is_written_is_read_back_under_its_name_and_its_alias() {
    let weights = converted(&checkpoint("F16", &HALF)).unwrap();
    let index = index_of(&weights).unwrap();
    let embeddings = index.get("decoder/embeddings/weight").unwrap();
    assert_eq!(embeddings.shape, [1]);
    assert_eq!(embeddings.data_type, DataType::Float16);
    let bytes = embeddings.bytes.start as usize..embeddings.bytes.end as usize;
    assert_eq!(weights[bytes], HALF);
    assert_eq!(index.get("decoder/projection/weight"), Some(embeddings));
}

#[test]
fn a_weight_file_that_is_cut_anywhere_is_refused() {
    let weights = converted(&checkpoint("F16", &HALF)).unwrap();
    for length in 0..weights.len() {
        let refusal = index_of(&weights[..length]).err().unwrap();
        assert!(refusal.message.ends_with("is cut short"), "at {length}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn a_damaged_checkpoint_is_converted_or_refused(
        place: prop::sample::Index,
        byte: u8,
        is_cut: bool,
    ) {
        let mut bytes = checkpoint("F16", &HALF);
        let place = place.index(bytes.len());
        if is_cut {
            bytes.truncate(place);
        } else {
            bytes[place] = byte;
        }
        match converted(&bytes) {
            Ok(_) => prop_assert!(!is_cut),
            Err(cause) => prop_assert_eq!(cause.code, Code::DownloadFailed),
        }
    }
}

use proptest::prelude::*;
use serde_json::json;
use std::path::Path;
use video_mcp_core::{Code, Result};
use video_mcp_infer::models::convert;

/// A checkpoint with no layers, whose every tensor is the one number 1.5.
fn checkpoint(dtype: &str, value: &[u8]) -> Vec<u8> {
    let names = "encoder.conv1 encoder.conv2 encoder.layer_norm decoder.layer_norm encoder.embed_positions decoder.embed_positions decoder.embed_tokens";
    let names: Vec<String> = names
        .split(' ')
        .flat_map(|name| ["weight", "bias"].map(|part| format!("model.{name}.{part}")))
        .collect();
    let entry = |(index, name): (usize, &String)| {
        (
            name.clone(),
            json!({"dtype": dtype, "shape": [1], "data_offsets": [index * value.len(), (index + 1) * value.len()]}),
        )
    };
    let header =
        serde_json::Value::Object(names.iter().enumerate().map(entry).collect()).to_string();
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        &value.repeat(names.len()),
    ]
    .concat()
}

fn converted(checkpoint: &[u8]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let file = |name: &str| folder.path().join(name);
    let config = json!({"encoder_layers": 0, "decoder_layers": 0, "encoder_attention_heads": 1, "decoder_attention_heads": 1, "vocab_size": 2});
    for name in ["config.json", "generation_config.json", "tokenizer.json"] {
        std::fs::write(file(name), config.to_string())?;
    }
    std::fs::write(file("weights"), checkpoint)?;
    std::fs::create_dir(file("model"))?;
    convert(folder.path(), &[file("weights")], &file("model"))?;
    Ok(std::fs::read(file("model").join(Path::new("model.bin")))?)
}

#[test]
fn every_precision_converts_to_the_same_model() {
    let from_float32 = converted(&checkpoint("F32", &1.5f32.to_le_bytes())).unwrap();
    assert!(from_float32.starts_with(b"\x06\0\0\0\x0c\0WhisperSpec\0"));
    assert_eq!(
        converted(&checkpoint("F16", &[0x00, 0x3e])).unwrap(),
        from_float32
    );
    assert_eq!(
        converted(&checkpoint("BF16", &[0xc0, 0x3f])).unwrap(),
        from_float32
    );
    assert!(
        converted(&checkpoint("I16", &[1, 0]))
            .unwrap_err()
            .message
            .contains("I16")
    );
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn a_damaged_checkpoint_is_converted_or_refused(place: prop::sample::Index, byte: u8, cut: bool) {
        let mut bytes = checkpoint("F16", &[0x00, 0x3e]);
        let place = place.index(bytes.len());
        if cut { bytes.truncate(place) } else { bytes[place] = byte }
        match converted(&bytes) {
            Ok(_) => prop_assert!(!cut),
            Err(cause) => prop_assert_eq!(cause.code, Code::DownloadFailed),
        }
    }
}

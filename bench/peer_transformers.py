"""Loads one of our model folders into transformers, so that it runs the very weights that we do, with no hub."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy
import torch
import transformers

from bench.model_folder import EMBEDDINGS, read_json, read_weights

# The modules of transformers that each of CTranslate2's joins. This undoes crates/whisper/src/model/convert/layout.rs.
MODULES = {
    "conv1": ["conv1"],
    "conv2": ["conv2"],
    "layer_norm": ["layer_norm"],
    "embeddings": ["embed_tokens"],
    "position_encodings": ["embed_positions"],
    "self_attention/layer_norm": ["self_attn_layer_norm"],
    "self_attention/linear_0": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self_attention/linear_1": ["self_attn.out_proj"],
    "attention/layer_norm": ["encoder_attn_layer_norm"],
    "attention/linear_0": ["encoder_attn.q_proj"],
    "attention/linear_1": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "attention/linear_2": ["encoder_attn.out_proj"],
    "ffn/layer_norm": ["final_layer_norm"],
    "ffn/linear_0": ["fc1"],
    "ffn/linear_1": ["fc2"],
}
PARAMETERS = {"weight": "weight", "gamma": "weight", "encodings": "weight", "bias": "bias", "beta": "bias"}


def checkpoint_tensors(variables: Mapping[str, numpy.ndarray]) -> Iterator[tuple[str, numpy.ndarray]]:
    yield "proj_out.weight", variables[EMBEDDINGS]
    for name, values in variables.items():
        if values.ndim == 0:
            continue
        scope, *path, parameter = name.split("/")
        if len(path) > 1:
            scope += "." + path.pop(0).replace("layer_", "layers.")
        modules = MODULES["/".join(path)]
        for module, part in zip(modules, numpy.split(values, len(modules)), strict=True):
            if not (module.endswith("k_proj") and parameter == "bias"):
                yield f"model.{scope}.{module}.{PARAMETERS[parameter]}", part


def architecture(variables: Mapping[str, numpy.ndarray]) -> dict[str, Any]:
    vocabulary_size, width = variables[EMBEDDINGS].shape
    sizes = {
        "vocab_size": vocabulary_size,
        "d_model": width,
        "num_mel_bins": variables["encoder/conv1/weight"].shape[1],
    }
    for stack in ("encoder", "decoder"):
        expansions = [name for name in variables if name.startswith(stack) and name.endswith("ffn/linear_0/bias")]
        sizes[f"{stack}_layers"] = len(expansions)
        sizes[f"{stack}_ffn_dim"] = len(variables[expansions[0]])
        sizes[f"{stack}_attention_heads"] = int(variables[f"{stack}/num_heads"])
    return sizes


def generation_config(folder: Path) -> Any:
    config, names = read_json(folder / "config.json"), read_json(folder / "vocabulary.json")
    end_of_text = names.index("<|endoftext|>")
    return transformers.GenerationConfig(
        decoder_start_token_id=names.index("<|startoftranscript|>"),
        eos_token_id=end_of_text,
        pad_token_id=end_of_text,
        no_timestamps_token_id=names.index("<|notimestamps|>"),
        is_multilingual=True,
        lang_to_id={names[token]: token for token in config["lang_ids"]},
        task_to_id={task: names.index(f"<|{task}|>") for task in ("transcribe", "translate")},
        suppress_tokens=config["suppress_ids"],
        begin_suppress_tokens=config["suppress_ids_begin"],
    )


class CountingPipeline(transformers.AutomaticSpeechRecognitionPipeline):
    """Counts each window's tokens, which cannot be told from the text once the overlaps are merged."""

    def postprocess(self, model_outputs: list[dict[str, Any]], **options: Any) -> dict[str, Any]:
        end_of_text = self.model.generation_config.eos_token_id
        token_counts = [int((output["tokens"] < end_of_text).sum()) for output in model_outputs]
        return {**super().postprocess(model_outputs, **options), "token_counts": token_counts}


def load_pipeline(folder: Path, device: str, compute: str) -> CountingPipeline:
    # Its notices about its own defaults come with every batch, and would bury the results.
    transformers.logging.set_verbosity_error()
    variables = read_weights(folder)
    config = transformers.WhisperConfig(**architecture(variables), attn_implementation="sdpa")
    # On this device no time goes into initial weights that would be thrown away.
    with torch.device("meta"):
        model = transformers.WhisperForConditionalGeneration(config)
    dtype = getattr(torch, compute)
    tensors = {name: torch.from_numpy(values).to(device, dtype) for name, values in checkpoint_tensors(variables)}
    model.load_state_dict(tensors, assign=True)
    model.generation_config = generation_config(folder)
    return CountingPipeline(
        model=model.eval(),
        feature_extractor=transformers.WhisperFeatureExtractor(feature_size=config.num_mel_bins),
        tokenizer=transformers.WhisperTokenizerFast.from_pretrained(folder, pad_token="<|endoftext|>"),
        device=device,
    )

"""Makes a model of a real Whisper's shape from random weights, for timing where the real one cannot be had.

Weights that are wholly random would babble until they ran out of tokens, and every window would be decoded again.
So the position embeddings are made far larger than all that the layers add to them, and carry two signals:

- Each decoder position holds the embedding of the token that is to follow it. The output layer shares the
  embeddings, so the model says English, then a fixed list of words, and then stops, whatever it hears.
- The first channels of both stacks hold a clock. The alignment heads compare the two clocks, which spreads the
  words evenly over 30 seconds. In a shorter window the words that are left over gather at its end.

Every matrix keeps its size, and the arithmetic for a window is that of the real model.
"""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy

from bench.model_folder import EMBEDDINGS, read_json, write_weights

# What is read from an installed model.
VOCABULARY_FILES = ("config.json", "tokenizer.json", "vocabulary.json")
# Fewer words would leave gaps that count as skipped speech, and more would count as a loop.
TOKEN_COUNTS = range(40, 220)

HEAD_WIDTH = 64
ENCODER_STEPS = 1500
DECODER_POSITIONS = 448
GELU = 3
WEIGHT_DEVIATION = 0.02
# The 32 layers of large-v3 add about a sixth of this, and float16 holds 2,000 times as much.
POSITION_DEVIATION = 32
# About the logit of the planted token. All the others together weigh as much as a logit of 13.
PLANTED_LOGIT = 40
# Longer than a window, so that its end does not look like its start.
CLOCK_PERIOD_STEPS = 1600
# More values than any layer's matrix has.
NOISE_VALUES = 1 << 23
PROMPT_AFTER_START = ("<|en|>", "<|transcribe|>", "<|notimestamps|>")


@dataclass(frozen=True)
class Shape:
    width: int
    encoder_layers: int
    decoder_layers: int
    alignment_head_count: int
    # The large-v3 models have one more language, and 128 mel bins for 80.
    is_v3: bool = False

    @property
    def heads(self) -> int:
        return self.width // HEAD_WIDTH

    @property
    def alignment_heads(self) -> list[tuple[int, int]]:
        """Layers and heads, spread over the upper half of the decoder."""
        half, count = self.decoder_layers // 2, self.alignment_head_count
        return [(half + index * half // count, index % self.heads) for index in range(count)]


SHAPES = {
    "tiny": Shape(384, 4, 4, 6),
    "base": Shape(512, 6, 6, 8),
    "small": Shape(768, 12, 12, 10),
    "large-v3-turbo": Shape(1280, 32, 4, 6, is_v3=True),
    "large-v3": Shape(1280, 32, 32, 10, is_v3=True),
}


def make_model(folder: Path, shape: Shape, vocabulary_folder: Path, token_count: int) -> list[str]:
    """Fills a new folder, and returns the words that the model says in every window. Each is one token."""
    folder.mkdir()
    names = write_vocabulary(folder, shape, vocabulary_folder)
    words = [name for name in names if re.fullmatch("Ġ[a-z]{4,}", name)][:token_count]
    said = [*PROMPT_AFTER_START, *words]
    said += ["<|endoftext|>"] * (DECODER_POSITIONS - len(said))
    tokens = {name: token for token, name in enumerate(names)}
    weights = RandomWeights(shape, len(names))
    weights.plant_text([tokens[name] for name in said])
    weights.plant_alignment(token_count)
    write_weights(folder, weights.variables)
    return [word.removeprefix("Ġ") for word in words]


def write_vocabulary(folder: Path, shape: Shape, source: Path) -> list[str]:
    """Writes every file but the weights, from those of tiny. Returns the tokens' names."""
    config, tokenizer, old_names = (read_json(source / file) for file in VOCABULARY_FILES)
    names = list(old_names)
    if shape.is_v3:
        names.insert(names.index("<|translate|>"), "<|yue|>")
        added = tokenizer["added_tokens"]
        added.append({**added[0], "content": "<|yue|>"})
    tokens = {name: token for token, name in enumerate(names)}
    for entry in tokenizer["added_tokens"]:
        entry["id"] = tokens[entry["content"]]
    tokenizer["added_tokens"].sort(key=lambda entry: entry["id"])
    for name, entry in tokenizer["post_processor"]["special_tokens"].items():
        entry["ids"] = [tokens[name]]
    config["alignment_heads"] = shape.alignment_heads
    config["lang_ids"] = list(range(tokens["<|startoftranscript|>"] + 1, tokens["<|translate|>"]))
    config["suppress_ids"] = [tokens[old_names[token]] for token in config["suppress_ids"]]
    for file, content in zip(VOCABULARY_FILES, (config, tokenizer, names), strict=True):
        (folder / file).write_text(json.dumps(content))
    return names


def clock(steps: numpy.ndarray) -> numpy.ndarray:
    """One head's width of waves for each step. The dot product of two rows peaks where their steps are equal."""
    angles = numpy.outer(steps, numpy.arange(1, HEAD_WIDTH // 2 + 1)) * 2 * math.pi / CLOCK_PERIOD_STEPS
    return math.sqrt(2) * numpy.hstack([numpy.cos(angles), numpy.sin(angles)])


class RandomWeights:
    """A model's variables, under the names that crates/whisper/src/model/convert/layout.rs gives them."""

    def __init__(self, shape: Shape, vocabulary_size: int) -> None:
        self.shape, self.random = shape, numpy.random.default_rng(0)
        # Matrices are views of this, since drawing 1.5 billion values would take longer than the benchmark.
        self.noise = self.normal(WEIGHT_DEVIATION, NOISE_VALUES)
        width = shape.width
        self.variables: dict[str, numpy.ndarray] = {
            "decoder/activation": numpy.array(GELU, "int8"),
            "decoder/pre_norm": numpy.array(1, "int8"),
            "decoder/scale_embeddings": numpy.array(0, "int8"),
            EMBEDDINGS: self.normal(PLANTED_LOGIT / width, vocabulary_size, width),
        }
        self.add_linear("encoder/conv1", width, 128 if shape.is_v3 else 80, 3)
        self.add_linear("encoder/conv2", width, width, 3)
        self.add_stack("encoder", shape.encoder_layers, ENCODER_STEPS)
        self.add_stack("decoder", shape.decoder_layers, DECODER_POSITIONS)

    def normal(self, deviation: float, *sizes: int) -> numpy.ndarray:
        return (deviation * self.random.standard_normal(sizes, numpy.float32)).astype("float16")

    def add_linear(self, scope: str, *sizes: int) -> None:
        count = math.prod(sizes)
        start = int(self.random.integers(NOISE_VALUES - count))
        self.variables[f"{scope}/weight"] = self.noise[start : start + count].reshape(sizes)
        self.variables[f"{scope}/bias"] = numpy.zeros(sizes[0], "float16")

    def add_norm(self, scope: str) -> None:
        self.variables[f"{scope}/layer_norm/gamma"] = numpy.ones(self.shape.width, "float16")
        self.variables[f"{scope}/layer_norm/beta"] = numpy.zeros(self.shape.width, "float16")

    def add_stack(self, stack: str, layers: int, positions: int) -> None:
        width = self.shape.width
        self.variables[f"{stack}/num_heads"] = numpy.array(self.shape.heads, "int16")
        self.variables[f"{stack}/position_encodings/encodings"] = self.normal(POSITION_DEVIATION, positions, width)
        self.add_norm(stack)
        # Each block's matrices, as their outputs and inputs in widths.
        blocks = {"self_attention": [(3, 1), (1, 1)], "ffn": [(4, 1), (1, 4)]}
        if stack == "decoder":
            blocks["attention"] = [(1, 1), (2, 1), (1, 1)]
        for layer in range(layers):
            for block, matrices in blocks.items():
                scope = f"{stack}/layer_{layer}/{block}"
                self.add_norm(scope)
                for index, (outputs, inputs) in enumerate(matrices):
                    self.add_linear(f"{scope}/linear_{index}", outputs * width, inputs * width)

    def positions(self, stack: str) -> numpy.ndarray:
        return self.variables[f"{stack}/position_encodings/encodings"]

    def plant_text(self, next_tokens: list[int]) -> None:
        embeddings = self.variables[EMBEDDINGS][next_tokens].astype("float32")
        self.positions("decoder")[:] = POSITION_DEVIATION * embeddings / embeddings.std(axis=1, keepdims=True)

    def plant_alignment(self, token_count: int) -> None:
        # The prompt's last position chooses the first word, and the end of the text takes a share of the time too.
        word_numbers = (numpy.arange(DECODER_POSITIONS) - len(PROMPT_AFTER_START)).clip(0, token_count)
        middles = (word_numbers + 0.5) * ENCODER_STEPS / (token_count + 1)
        self.positions("decoder")[:, :HEAD_WIDTH] = POSITION_DEVIATION * clock(middles)
        self.positions("encoder")[:, :HEAD_WIDTH] = POSITION_DEVIATION * clock(numpy.arange(ENCODER_STEPS))
        for layer, head in self.shape.alignment_heads:
            for queries_or_keys in ("linear_0", "linear_1"):
                name = f"decoder/layer_{layer}/attention/{queries_or_keys}/weight"
                matrix = self.variables[name] = self.variables[name].copy()
                matrix[head * HEAD_WIDTH : (head + 1) * HEAD_WIDTH] = numpy.eye(HEAD_WIDTH, self.shape.width)

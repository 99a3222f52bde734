//! CTranslate2's name for each of Whisper's variables, and the checkpoint's tensors that make it.

use super::Architecture;
use video_mcp_models::weight_file::Alias;

/// CTranslate2's number for this activation.
const GELU: i8 = 3;
const EMBEDDINGS: &str = "decoder/embeddings/weight";

/// The output layer shares the embeddings.
pub const ALIASES: [Alias; 1] = [Alias {
    alias: "decoder/projection/weight",
    variable: EMBEDDINGS,
}];

pub struct PlannedVariable {
    pub name: String,
    pub source: VariableSource,
}

pub enum VariableSource {
    Int8(i8),
    Int16(i16),
    /// Tensors of the checkpoint, stacked along their first axis.
    Stacked(Vec<String>),
}

/// A module with a weight and a bias: CTranslate2's name, and the checkpoint's modules that it
/// joins.
type Module = (&'static str, &'static [&'static str]);

const FINAL_NORM: Module = ("layer_norm", &["layer_norm"]);
const CONVOLUTIONS: [Module; 2] = [("conv1", &["conv1"]), ("conv2", &["conv2"])];
const SELF_ATTENTION_AND_FEED_FORWARD: [Module; 6] = [
    ("self_attention/layer_norm", &["self_attn_layer_norm"]),
    (
        "self_attention/linear_0",
        &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    ),
    ("self_attention/linear_1", &["self_attn.out_proj"]),
    ("ffn/layer_norm", &["final_layer_norm"]),
    ("ffn/linear_0", &["fc1"]),
    ("ffn/linear_1", &["fc2"]),
];
const CROSS_ATTENTION: [Module; 4] = [
    ("attention/layer_norm", &["encoder_attn_layer_norm"]),
    ("attention/linear_0", &["encoder_attn.q_proj"]),
    (
        "attention/linear_1",
        &["encoder_attn.k_proj", "encoder_attn.v_proj"],
    ),
    ("attention/linear_2", &["encoder_attn.out_proj"]),
];

/// The encoder or the decoder.
struct Stack {
    name: &'static str,
    layers: usize,
    heads: usize,
    outer_modules: Vec<Module>,
    layer_modules: Vec<Module>,
}

/// All the variables, in the order in which they are written.
pub fn variables(architecture: &Architecture) -> Vec<PlannedVariable> {
    let encoder = Stack {
        name: "encoder",
        layers: architecture.encoder_layers,
        heads: architecture.encoder_attention_heads,
        outer_modules: [&[FINAL_NORM][..], &CONVOLUTIONS].concat(),
        layer_modules: SELF_ATTENTION_AND_FEED_FORWARD.to_vec(),
    };
    let decoder = Stack {
        name: "decoder",
        layers: architecture.decoder_layers,
        heads: architecture.decoder_attention_heads,
        outer_modules: vec![FINAL_NORM],
        layer_modules: [&SELF_ATTENTION_AND_FEED_FORWARD[..], &CROSS_ATTENTION].concat(),
    };
    let mut plan = Layout::default();
    plan.add("decoder/activation", VariableSource::Int8(GELU));
    plan.add("decoder/pre_norm", VariableSource::Int8(1));
    plan.add("decoder/scale_embeddings", VariableSource::Int8(0));
    plan.add_tensor(EMBEDDINGS, "model.decoder.embed_tokens.weight");
    plan.add_stack(&encoder);
    plan.add_stack(&decoder);
    plan.0
}

#[derive(Default)]
struct Layout(Vec<PlannedVariable>);

impl Layout {
    fn add(&mut self, name: &str, source: VariableSource) {
        let name = name.to_owned();
        self.0.push(PlannedVariable { name, source });
    }

    fn add_tensor(&mut self, name: &str, tensor: &str) {
        self.add(name, VariableSource::Stacked(vec![tensor.to_owned()]));
    }

    fn add_stack(&mut self, stack: &Stack) {
        let name = stack.name;
        let heads = VariableSource::Int16(stack.heads as i16);
        self.add(&format!("{name}/num_heads"), heads);
        self.add_tensor(
            &format!("{name}/position_encodings/encodings"),
            &format!("model.{name}.embed_positions.weight"),
        );
        self.add_modules(name, &format!("model.{name}"), &stack.outer_modules);
        for layer in 0..stack.layers {
            self.add_modules(
                &format!("{name}/layer_{layer}"),
                &format!("model.{name}.layers.{layer}"),
                &stack.layer_modules,
            );
        }
    }

    fn add_modules(&mut self, scope: &str, checkpoint_scope: &str, modules: &[Module]) {
        for (module, parts) in modules {
            let parameters = if module.ends_with("layer_norm") {
                [("gamma", "weight"), ("beta", "bias")]
            } else {
                [("weight", "weight"), ("bias", "bias")]
            };
            for (parameter, checkpoint_parameter) in parameters {
                let tensor = |part| format!("{checkpoint_scope}.{part}.{checkpoint_parameter}");
                let source = VariableSource::Stacked(parts.iter().map(tensor).collect());
                self.add(&format!("{scope}/{module}/{parameter}"), source);
            }
        }
    }
}

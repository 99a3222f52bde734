//! Writes Parakeet's features and the output of each stage, for `bench/stages.py`. The arguments are the
//! model's folder, and a folder that holds 16 kHz float32 as `samples`.

#[cfg(target_arch = "x86_64")]
fn main() -> video_mcp_core::Result<()> {
    use video_mcp_int8::{kernels::Isa, parakeet::Int8Parakeet};
    use video_mcp_parakeet::{features::Features, model::ParakeetFiles};

    let paths: Vec<std::path::PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let [model, folder] = &paths[..] else {
        panic!("give the model's folder and the working folder")
    };
    let files = ParakeetFiles::open(&video_mcp_speech::ModelName::parakeet(), model)?;
    let isa = Isa::available().next().expect("this needs AVX2");
    let model = Int8Parakeet::load(&files, isa, video_mcp_core::cores())?;
    let bytes = fs_err::read(folder.join("samples"))?;
    let samples: Vec<f32> = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect();
    let features = Features::new(&samples, 1.0);
    fs_err::write(folder.join("features"), bytemuck::cast_slice(&features.0))?;
    for layers in [0, 1, 6, 12, 18, 24] {
        let states = model.states(&features, layers);
        fs_err::write(
            folder.join(format!("layers-{layers}")),
            bytemuck::cast_slice(&states),
        )?;
    }
    Ok(())
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {}

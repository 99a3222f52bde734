//! Parakeet as the scheduler sees it. Any windows can share a batch.

use crate::engine::{Emission, Engine, Model};
use crate::features::Features;
use crate::model::ParakeetFiles;
use video_mcp_core::Result;
use video_mcp_speech::scheduler::{BatchRunner, LaneSpec};
use video_mcp_speech::{SelfTest, not_numbers, test_clip};

pub struct ParakeetRunner(pub Box<dyn Engine>);

pub struct LoadedModel {
    model: Box<dyn Model>,
    pieces: Vec<String>,
}

impl BatchRunner for ParakeetRunner {
    type Files = ParakeetFiles;
    type Loaded = LoadedModel;
    type Request = Features;
    type Reply = Vec<Emission>;
    type BatchKey = ();

    fn lanes(&self) -> Vec<LaneSpec> {
        vec![self.0.lane()]
    }

    /// There is no other model to make room for.
    fn fits(&self, _: usize, _: &ParakeetFiles) -> bool {
        true
    }

    fn load(&self, _: usize, files: &ParakeetFiles) -> Result<LoadedModel> {
        Ok(LoadedModel {
            model: self.0.load(files)?,
            pieces: files.pieces.clone(),
        })
    }

    fn self_test(loaded: &LoadedModel) -> Result<SelfTest> {
        let clip = test_clip::window();
        let emissions = Self::run(loaded, &[&Features::new(clip.samples(), clip.gain())])?;
        let piece = |emission: &Emission| loaded.pieces[emission.token].as_str();
        test_clip::judge(&emissions.iter().flatten().map(piece).collect::<String>())
    }

    fn batch_size(loaded: &LoadedModel) -> Result<usize> {
        Ok(loaded.model.batch_size())
    }

    fn batch_key(_: &Features) {}

    fn slots((): &()) -> usize {
        1
    }

    fn run(loaded: &LoadedModel, windows: &[&Features]) -> Result<Vec<Vec<Emission>>> {
        let emissions = loaded.model.transcribe(windows);
        match emissions
            .iter()
            .flatten()
            .any(|one| one.log_probability.is_nan())
        {
            true => Err(not_numbers()),
            false => Ok(emissions),
        }
    }

    fn release_spare_memory(&self, _: usize) {
        self.0.release_spare_memory();
    }
}

//! A recogniser that hears one word in each window, and tells the [`World`].

use crate::world::{Fault, Heard, WINDOW, WINDOW_TIME, World};
use async_trait::async_trait;
use std::sync::Arc;
use video_mcp_core::{Result, fail};
use video_mcp_speech::{
    Device, LaneReport, ModelName, Options, Piece, Priority, Recognizer, SelfTest, Session,
    Standing, TimedWord, Usage, Window,
};

pub struct FakeRecognizer(pub Arc<World>);

struct FakeSession {
    world: Arc<World>,
    language: String,
}

impl FakeRecognizer {
    fn is_on_gpu(&self) -> bool {
        let state = self.0.state();
        let has_failed = matches!(state.gpu, Some(Standing::Failed(_)));
        state.gpu.is_some() && !(has_failed && state.has_fallback)
    }
}

#[async_trait]
impl Recognizer for FakeRecognizer {
    fn device(&self) -> Device {
        Device {
            device: if self.is_on_gpu() { "cuda" } else { "cpu" }.to_owned(),
            ..Device::default()
        }
    }

    fn lanes(&self) -> Vec<LaneReport> {
        let cpu = (!self.is_on_gpu()).then_some(("the CPU", Standing::Working(SelfTest::Passed)));
        let gpu = self.0.state().gpu.clone().map(|gpu| ("GPU 0", gpu));
        let report = |(device, standing): (&str, _)| LaneReport {
            device: device.to_owned(),
            standing,
        };
        gpu.into_iter().chain(cpu).map(report).collect()
    }

    fn default_model(&self) -> ModelName {
        match self.is_on_gpu() {
            true => ModelName::large_v3(),
            false => ModelName::small(),
        }
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    fn is_installed(&self, _: &ModelName) -> bool {
        true
    }

    fn installed_models(&self) -> Vec<ModelName> {
        ModelName::all_listed().collect()
    }

    async fn install(&self, _: &ModelName) -> Result<()> {
        Ok(())
    }

    async fn keep_loaded(&self, model: &ModelName) -> Result<()> {
        self.0.state().kept_loaded.push(model.to_string());
        self.health()
    }

    fn health(&self) -> Result<()> {
        self.0.state().device_health()
    }

    async fn check(&self, _: &Options) -> Result<()> {
        Ok(())
    }

    async fn open(&self, options: &Options, _: Priority, _: &Piece) -> Result<Box<dyn Session>> {
        let language = options.language.clone().unwrap_or("en".to_owned());
        Ok(Box::new(FakeSession {
            world: self.0.clone(),
            language,
        }))
    }
}

#[async_trait]
impl Session for FakeSession {
    async fn recognize(&self, sound: Window) -> Result<Vec<TimedWord>> {
        tokio::time::sleep(WINDOW_TIME).await;
        let mut state = self.world.state();
        state.device_health()?;
        let clip = state.clips[sound.samples()[0] as usize];
        let window = sound.start().0 / WINDOW.0;
        match state.faults.get(&clip) {
            Some(&Fault::FailAtWindow(at)) if at == window => {
                fail!(InferenceFailed, "The model failed.")
            }
            Some(&Fault::PanicAtWindow(at)) if at == window => panic!("a planted bug"),
            _ => {}
        }
        if self.language != "de" {
            let at = state.now();
            state.heard.push(Heard { clip, window, at });
        }
        let text = format!(" {}", clip.word(window));
        Ok(vec![TimedWord {
            text,
            start: sound.start(),
            end: sound.end(),
            doubtful: false,
            decoding: None,
        }])
    }

    fn language(&self) -> Option<String> {
        Some(self.language.clone())
    }

    fn windows_in_flight(&self) -> usize {
        1
    }
}

//! Figures for Prometheus. Those that others already count are read at each scrape.

use crate::Service;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use std::sync::atomic::AtomicU64;
use video_mcp_core::{Code, Error, Result};

type Labels = [(&'static str, String); 1];

#[derive(Default)]
pub struct Metrics {
    calls: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    pub audio_seconds: Counter<f64, AtomicU64>,
}

impl Service {
    pub fn count_call(&self, tool: &str) {
        self.metrics
            .calls
            .get_or_create(&[("tool", tool.to_owned())])
            .inc();
    }

    pub fn count_error(&self, code: Code) {
        self.metrics
            .errors
            .get_or_create(&[("code", code.to_string())])
            .inc();
    }

    /// In the OpenMetrics text format.
    pub fn metrics(&self) -> Result<String> {
        let mut registry = Registry::with_prefix("video_mcp");
        registry.register("calls", "Tool calls", self.metrics.calls.clone());
        registry.register(
            "errors",
            "Failed calls and jobs",
            self.metrics.errors.clone(),
        );
        registry.register(
            "audio_seconds",
            "Audio transcribed",
            self.metrics.audio_seconds.clone(),
        );
        let (queued, running) = self.jobs.counts();
        let scheduler = self.recognizer.usage();
        for (name, help, value) in [
            ("jobs_queued", "Jobs that wait for a slot", queued),
            ("jobs_running", "Jobs under way", running),
            (
                "models_loaded",
                "Models in memory, counted once for each lane",
                scheduler.resident,
            ),
        ] {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
        for (name, help, counter) in [
            ("batches", "Batches run", &scheduler.batches),
            ("batch_windows", "Windows decoded", &scheduler.windows),
            (
                "batch_slots",
                "Windows that those batches had room for",
                &scheduler.slots,
            ),
            (
                "model_loads",
                "Times that a lane loaded a model",
                &scheduler.loads,
            ),
        ] {
            registry.register(name, help, ConstCounter::new(*counter));
        }
        let (used, total) = (
            Family::<Labels, Gauge>::default(),
            Family::<Labels, Gauge>::default(),
        );
        for (index, gpu) in self.recognizer.device().gpus.iter().enumerate() {
            let labels = [("gpu", index.to_string())];
            used.get_or_create(&labels)
                .set((gpu.total_bytes - gpu.free_bytes) as i64);
            total.get_or_create(&labels).set(gpu.total_bytes as i64);
        }
        registry.register(
            "gpu_memory_used_bytes",
            "GPU memory in use by any process",
            used,
        );
        registry.register("gpu_memory_total_bytes", "GPU memory", total);
        let mut text = String::new();
        encode(&mut text, &registry).map_err(Error::internal)?;
        Ok(text)
    }
}

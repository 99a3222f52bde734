//! Figures for Prometheus. Those that other parts already count are read at each scrape.

use crate::jobs::Jobs;
use crate::metrics::{Label, Metrics};
use crate::speech::Speech;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use video_mcp_core::{Error, Result};

/// In the OpenMetrics text format.
pub fn scrape_metrics(jobs: &Jobs, metrics: &Metrics, speech: &Speech) -> Result<String> {
    let mut registry = Registry::with_prefix("video_mcp");
    registry.register("calls", "Tool calls", metrics.calls.clone());
    registry.register("errors", "Failed calls and jobs", metrics.errors.clone());
    registry.register(
        "audio_seconds",
        "Audio transcribed",
        metrics.audio_seconds.clone(),
    );

    let counts = jobs.counts();
    let usage = speech.recognizer.usage();
    for (name, help, value) in [
        ("jobs_queued", "Jobs that wait for a slot", counts.queued),
        ("jobs_running", "Jobs under way", counts.running),
        (
            "models_loaded",
            "Models in memory, counted once for each lane",
            usage.resident,
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    for (name, help, value) in [
        ("batches", "Batches run", usage.batches),
        ("batch_windows", "Windows decoded", usage.windows),
        (
            "batch_slots",
            "Windows that those batches had room for",
            usage.slots,
        ),
        (
            "model_loads",
            "Times that a lane loaded a model",
            usage.loads,
        ),
    ] {
        registry.register(name, help, ConstCounter::new(value));
    }

    let used = Family::<Label, Gauge>::default();
    let total = Family::<Label, Gauge>::default();
    for (index, gpu) in speech.device().gpus.iter().enumerate() {
        let label = [("gpu", index.to_string())];
        used.get_or_create(&label)
            .set((gpu.total_bytes - gpu.free_bytes) as i64);
        total.get_or_create(&label).set(gpu.total_bytes as i64);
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

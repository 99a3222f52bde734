//! The counters that no other part keeps.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use std::sync::atomic::AtomicU64;
use video_mcp_core::Code;

/// One label's name and value.
pub type Label = [(&'static str, String); 1];

#[derive(Default)]
pub struct Metrics {
    pub(crate) calls: Family<Label, Counter>,
    pub(crate) errors: Family<Label, Counter>,
    pub(crate) audio_seconds: Counter<f64, AtomicU64>,
}

impl Metrics {
    pub fn count_call(&self, tool: &str) {
        self.calls.get_or_create(&[("tool", tool.to_owned())]).inc();
    }

    pub fn count_error(&self, code: Code) {
        self.errors
            .get_or_create(&[("code", code.to_string())])
            .inc();
    }
}

//! Runs small ONNX models, each run on one core.

mod file;

pub use file::is_whole;

use rten::{RunOptions, ThreadPool, ValueOrView, ValueView};
use rten_tensor::TensorView;
use std::path::Path;
use std::sync::Arc;
use video_mcp_core::{Error, Result};

thread_local! {
    /// Callers spread their work over the cores, so each run keeps to one.
    static ONE_THREAD: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

/// Keeps the arithmetic that rten's crates do in `work` to one core. Blocks.
pub fn on_one_core<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    ONE_THREAD.with(|pool| pool.run(work))
}

/// A loaded model. Any number of threads may run it at once.
pub struct OnnxModel(rten::Model);

/// A tensor for one of a model's named inputs.
pub struct NamedTensor<'a> {
    name: &'a str,
    tensor: ValueOrView<'a>,
}

impl<'a> NamedTensor<'a> {
    /// Fails unless `data` has as many values as `shape` calls for.
    pub fn new<T>(name: &'a str, shape: &[usize], data: &'a [T]) -> Result<Self>
    where
        ValueView<'a>: From<TensorView<'a, T>>,
    {
        let view = ValueView::from_shape(shape, data).map_err(Error::internal)?;
        Ok(Self {
            name,
            tensor: view.into(),
        })
    }
}

impl OnnxModel {
    /// Reads a model from a file. Blocks.
    pub fn load(path: &Path) -> Result<Self> {
        let model = rten::Model::load_file(path);
        model.map(Self).map_err(Error::internal)
    }

    /// Reads a model that ships inside the binary.
    pub fn built_in(bytes: &'static [u8]) -> Result<Self> {
        let model = rten::Model::load_static_slice(bytes);
        model.map(Self).map_err(Error::internal)
    }

    /// Returns the named output, flattened. It must hold floats in `RANK` dimensions. Blocks.
    pub fn run<const RANK: usize>(
        &self,
        inputs: Vec<NamedTensor>,
        output: &str,
    ) -> Result<Vec<f32>> {
        let node = |name| self.0.node_id(name).map_err(Error::internal);
        let inputs = inputs
            .into_iter()
            .map(|input| Ok((node(input.name)?, input.tensor)))
            .collect::<Result<_>>()?;
        let options = RunOptions::default().with_thread_pool(Some(ONE_THREAD.with(Arc::clone)));
        let [value] = self
            .0
            .run_n(inputs, [node(output)?], Some(options))
            .map_err(Error::internal)?;
        let (_shape, values) = value
            .into_shape_vec::<f32, RANK>()
            .map_err(Error::internal)?;
        Ok(values)
    }
}

//! Runs small ONNX models on the calling thread's share of the CPU.

use rten::{Model, RunOptions, ThreadPool, ValueOrView};
use std::sync::Arc;
use video_mcp_core::{Error, Result};

thread_local! {
    /// The work is spread over cores by its callers, so each run keeps to one.
    static ONE_THREAD: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

/// The named output of the model, flattened.
pub fn run<const RANK: usize>(
    model: &Model,
    inputs: Vec<(&str, ValueOrView)>,
    output: &str,
) -> Result<Vec<f32>> {
    let node = |name| model.node_id(name).map_err(Error::internal);
    let inputs = inputs
        .into_iter()
        .map(|(name, value)| Ok((node(name)?, value)))
        .collect::<Result<_>>()?;
    let options = RunOptions::default().with_thread_pool(Some(ONE_THREAD.with(Arc::clone)));
    let [value] = model
        .run_n(inputs, [node(output)?], Some(options))
        .map_err(Error::internal)?;
    Ok(value
        .into_shape_vec::<f32, RANK>()
        .map_err(Error::internal)?
        .1)
}

pub fn tensor<'a, T>(shape: &[usize], data: &'a [T]) -> Result<ValueOrView<'a>>
where
    rten::ValueView<'a>: From<rten_tensor::TensorView<'a, T>>,
{
    Ok(rten::ValueView::from_shape(shape, data)
        .map_err(Error::internal)?
        .into())
}

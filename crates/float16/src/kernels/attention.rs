//! The encoder's attention.

use super::{Product, Rows, Stream, int, launch};
use cudarc::driver::PushKernelArg;
use video_mcp_core::Result;
use video_mcp_whisper::network::HEAD_WIDTH;

/// The kernel is written for these.
const THREADS: usize = 128;
const BLOCK_QUERIES: usize = 128;

impl Stream {
    /// Each row of `qkv` attends to all the `steps` rows of its own window.
    pub fn attend_within(&self, qkv: &Product, steps: usize) -> Result<Rows> {
        let (count, width) = (qkv.rows.count(), qkv.rows.width / 3);
        assert!(count.is_multiple_of(steps) && qkv.rows.width.is_multiple_of(3 * HEAD_WIDTH));
        let mut out = self.rows(count, width)?;
        let blocks = steps.div_ceil(BLOCK_QUERIES);
        let (grid, steps) = ([blocks, width / HEAD_WIDTH, count / steps], int(steps));
        let mut call = self.queue.launch_builder(&self.kernels.attend_within);
        call.arg(&qkv.rows.values).arg(qkv.bias);
        call.arg(&mut out.values).arg(&steps);
        // SAFETY: there are whole windows and whole heads.
        unsafe { launch(&mut call, grid, THREADS) }?;
        Ok(out)
    }
}

//! What happens to rows between the matrix products.

use super::{Product, Rows, Stream, int, launch};
use cudarc::driver::{CudaSlice, PushKernelArg};
use half::f16;
use video_mcp_core::Result;

const THREADS: usize = 128;
const WARP: usize = 32;
/// A convolution is over so many frames.
const TAPS: usize = 3;

/// The learnt scale and bias of each value in a row.
pub struct Norm {
    pub gamma: CudaSlice<f32>,
    pub beta: CudaSlice<f32>,
}

/// The states to which each layer adds. They are in float32, where a large one cannot overflow.
pub struct Residual<'a> {
    states: Rows<f32>,
    /// The latest layer's output, which is added when the states are next read.
    pending: Option<Product<'a>>,
}

impl<'a> Residual<'a> {
    pub fn add(&mut self, output: Product<'a>) {
        assert_eq!(output.rows.width, self.states.width);
        assert_eq!(output.rows.count(), self.states.count());
        assert!(self.pending.replace(output).is_none());
    }
}

/// How each window's values lie.
#[derive(Clone, Copy)]
pub enum Layout {
    RowPerChannel,
    RowPerFrame,
}

impl Stream {
    /// A row of each channel's three frames, for each output of a convolution.
    pub fn unfold(
        &self,
        windows: &CudaSlice<f16>,
        layout: Layout,
        [frames, channels]: [usize; 2],
        stride: usize,
    ) -> Result<Rows> {
        assert!(windows.len().is_multiple_of(frames * channels) && frames.is_multiple_of(stride));
        let count = windows.len() / channels / stride;
        let mut out = self.rows(count, TAPS * channels)?;
        let (frame_pitch, channel_pitch) = match layout {
            Layout::RowPerChannel => (1, frames),
            Layout::RowPerFrame => (channels, 1),
        };
        let sizes = [frames, channels, stride, frame_pitch, channel_pitch].map(int);
        let mut call = self.queue.launch_builder(&self.kernels.unfold);
        call.arg(windows).arg(&mut out.values);
        for size in &sizes {
            call.arg(size);
        }
        // SAFETY: there are whole windows, and a row for each block.
        unsafe { launch(&mut call, [count, 1, 1], THREADS) }?;
        Ok(out)
    }

    /// Each pick names a row of `table` and one of `positions`, whose sum is a state.
    pub fn embed<'a>(
        &self,
        table: &Rows,
        positions: &CudaSlice<f32>,
        picks: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Residual<'a>> {
        let checked = |(row, position): (usize, usize)| {
            assert!(row < table.count() && (position + 1) * table.width <= positions.len());
            [int(row), int(position)]
        };
        let picks = self.upload(&picks.flat_map(checked).collect::<Vec<_>>())?;
        let (count, width) = (picks.len() / 2, int(table.width));
        let mut states = self.rows(count, table.width)?;
        let mut call = self.queue.launch_builder(&self.kernels.embed);
        call.arg(&table.values).arg(positions).arg(&picks);
        call.arg(&mut states.values).arg(&width);
        // SAFETY: each pick was checked.
        unsafe { launch(&mut call, [count, 1, 1], THREADS) }?;
        let pending = None;
        Ok(Residual { states, pending })
    }

    pub fn gelu(&self, Product { mut rows, bias }: Product) -> Result<Rows> {
        let (count, width) = (rows.count(), int(rows.width));
        let mut call = self.queue.launch_builder(&self.kernels.gelu);
        call.arg(&mut rows.values).arg(bias).arg(&width);
        // SAFETY: a product's rows are whole vectors, and as long as its bias.
        unsafe { launch(&mut call, [count, 1, 1], THREADS) }?;
        Ok(rows)
    }

    /// Gives each state a mean of zero and a variance of one, then scales it and adds the bias.
    pub fn normalize(&self, residual: &mut Residual, norm: &Norm) -> Result<Rows> {
        const NULL: u64 = 0;
        let (count, width) = (residual.states.count(), residual.states.width);
        assert!(norm.gamma.len() == width && norm.beta.len() == width && width.is_multiple_of(4));
        let mut out = self.rows(count, width)?;
        let (pending, threads, width) = (residual.pending.take(), width / 4, int(width));
        let mut call = self.queue.launch_builder(&self.kernels.add_and_normalize);
        call.arg(&mut residual.states.values);
        match &pending {
            Some(output) => call.arg(&output.rows.values).arg(output.bias),
            None => call.arg(&NULL).arg(&NULL),
        };
        call.arg(&norm.gamma).arg(&norm.beta);
        call.arg(&mut out.values).arg(&width);
        // SAFETY: the norm was checked here, and the output when it was added.
        unsafe { launch(&mut call, [count, 1, 1], threads.next_multiple_of(WARP)) }?;
        Ok(out)
    }
}

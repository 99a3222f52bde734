//! Matrix products, which are cuBLAS's.

use super::{Rows, Stream, failure, int};
use cudarc::cublas::result::gemm_ex;
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType};
use cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut, DeviceRepr};
use half::f16;
use half::vec::HalfFloatVecExt;
use video_mcp_core::Result;

/// The tensor cores want rows of whole vectors, which the vocabulary's size would not give.
const OUTPUT_MULTIPLE: usize = 8;

/// A linear layer.
pub struct Linear {
    /// One row for each output.
    pub weights: Rows,
    pub bias: CudaSlice<f32>,
}

/// A layer's output before its bias. The kernel that reads it adds that, which saves a pass.
pub struct Product<'a, T = f16> {
    pub rows: Rows<T>,
    pub bias: &'a CudaSlice<f32>,
}

/// A type that cuBLAS can write.
pub trait Output: DeviceRepr {
    const TYPE: cudaDataType;
}

impl Output for f16 {
    const TYPE: cudaDataType = cudaDataType::CUDA_R_16F;
}

impl Output for f32 {
    const TYPE: cudaDataType = cudaDataType::CUDA_R_32F;
}

impl Stream {
    /// Each output has `inputs` weights. A bias that is too short is continued with zeros.
    pub fn linear(&self, weights: &[f32], inputs: usize, mut bias: Vec<f32>) -> Result<Linear> {
        let outputs = (weights.len() / inputs).next_multiple_of(OUTPUT_MULTIPLE);
        let mut weights = Vec::from_f32_slice(weights);
        weights.resize(outputs * inputs, f16::ZERO);
        bias.resize(outputs, 0.0);
        Ok(Linear {
            weights: Rows {
                values: self.upload(&weights)?,
                width: inputs,
            },
            bias: self.upload(&bias)?,
        })
    }

    pub fn multiply<'a, T: Output>(&self, layer: &'a Linear, by: &Rows) -> Result<Product<'a, T>> {
        let mut rows = self.rows(by.count(), layer.weights.count())?;
        self.multiply_into(layer, by, &mut rows, 0)?;
        let bias = &layer.bias;
        Ok(Product { rows, bias })
    }

    /// Writes the product, without the bias, to the rows of `out` from `first` on.
    pub fn multiply_into<T: Output>(
        &self,
        layer: &Linear,
        by: &Rows,
        out: &mut Rows<T>,
        first: usize,
    ) -> Result<()> {
        let (inputs, outputs) = (layer.weights.width, layer.weights.count());
        assert_eq!((by.width, out.width), (inputs, outputs));
        let written = first * outputs..(first + by.count()) * outputs;
        let mut out = out.values.slice_mut(written);
        let (weights, _) = layer.weights.values.device_ptr(&self.queue);
        let (input, _) = by.values.device_ptr(&self.queue);
        let (out, _) = out.device_ptr_mut(&self.queue);
        let (one, zero) = (1f32, 0f32);
        // SAFETY: the sizes were checked above. cuBLAS sees each of our rows as a column.
        let outcome = unsafe {
            gemm_ex(
                *self.blas.handle(),
                cublasOperation_t::CUBLAS_OP_T,
                cublasOperation_t::CUBLAS_OP_N,
                int(outputs),
                int(by.count()),
                int(inputs),
                (&raw const one).cast(),
                weights as _,
                f16::TYPE,
                int(inputs),
                input as _,
                f16::TYPE,
                int(inputs),
                (&raw const zero).cast(),
                out as _,
                T::TYPE,
                int(outputs),
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        };
        outcome.map_err(failure)
    }
}

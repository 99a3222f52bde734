// What happens to rows between the matrix products. Each kernel has a block for each row.
#pragma once

#include "common.cuh"

// Lays out the input of a convolution over three frames, with a frame of zeros at each end of a window.
extern "C" __global__ void unfold(const half* frames, half* out, int frame_count, int channels, int stride,
                                  int frame_pitch, int channel_pitch) {
    int outputs = frame_count / stride;
    int first_frame = blockIdx.x % outputs * stride - 1;
    frames += size_t(blockIdx.x / outputs) * frame_count * channels;
    out += size_t(blockIdx.x) * 3 * channels;
    for (int column = threadIdx.x; column < 3 * channels; column += blockDim.x) {
        int frame = first_frame + column % 3;
        bool is_inside = frame >= 0 && frame < frame_count;
        out[column] = is_inside ? frames[frame * frame_pitch + column / 3 * channel_pitch] : __float2half(0);
    }
}

// A state is a row of `table` and a row of `positions`. `picks` has those two for each state.
extern "C" __global__ void embed(const half* table, const float* positions, const int2* picks, float* states,
                                 int width) {
    int2 pick = picks[blockIdx.x];
    for (int column = threadIdx.x; column < width; column += blockDim.x) {
        float position = positions[pick.y * width + column];
        states[size_t(blockIdx.x) * width + column] = __half2float(table[size_t(pick.x) * width + column]) + position;
    }
}

__device__ inline float gelu_of(float value) { return 0.5f * value * (1 + erff(value * 0.70710678f)); }

extern "C" __global__ void gelu(half* rows, const float2* bias, int width) {
    half* row = rows + size_t(blockIdx.x) * width;
    for (int column = threadIdx.x * VECTOR; column < width; column += blockDim.x * VECTOR) {
        Halves values = load_halves(row + column);
#pragma unroll
        for (int pair = 0; pair < VECTOR / 2; pair++) {
            float2 value = __half22float2(values.pairs[pair]), added = bias[column / 2 + pair];
            values.pairs[pair] = __floats2half2_rn(gelu_of(value.x + added.x), gelu_of(value.y + added.y));
        }
        store_halves(row + column, values);
    }
}

struct alignas(8) FourHalves {
    half2 low, high;
};

// Adds a layer's output and its bias to the states, unless those are null, and normalises the states into `out`.
// Each thread has four values.
extern "C" __global__ void add_and_normalize(float4* states, const FourHalves* output, const float4* bias,
                                             const float4* gamma, const float4* beta, FourHalves* out, int width) {
    constexpr float EPSILON = 1e-5f;
    bool is_inside = threadIdx.x < width / 4;
    size_t place = size_t(blockIdx.x) * (width / 4) + threadIdx.x;
    float4 x = is_inside ? states[place] : float4{};
    if (is_inside && output) {
        FourHalves added = output[place];
        float2 low = __half22float2(added.low), high = __half22float2(added.high);
        float4 b = bias[threadIdx.x];
        x = {x.x + low.x + b.x, x.y + low.y + b.y, x.z + high.x + b.z, x.w + high.y + b.w};
        states[place] = x;
    }
    float mean = across_block(x.x + x.y + x.z + x.w, Sum{}) / width;
    if (is_inside) x = {x.x - mean, x.y - mean, x.z - mean, x.w - mean};
    float variance = across_block(x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w, Sum{}) / width;
    if (!is_inside) return;
    float scale = rsqrtf(variance + EPSILON);
    float4 g = gamma[threadIdx.x], b = beta[threadIdx.x];
    out[place] = {__floats2half2_rn(x.x * scale * g.x + b.x, x.y * scale * g.y + b.y),
                  __floats2half2_rn(x.z * scale * g.z + b.z, x.w * scale * g.w + b.w)};
}

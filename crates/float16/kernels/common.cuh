// What the kernels share.
#pragma once

#include <cuda_fp16.h>

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;
constexpr int HEAD_WIDTH = 64;
// One over the root of a head's width, and the change from powers of e to powers of two.
constexpr float SCORE_SCALE = 0.125f * 1.44269504f;
// So many halves are loaded at once.
constexpr int VECTOR = 8;

struct alignas(16) Halves {
    half2 pairs[VECTOR / 2];
};

// The detour through uint4 makes it one instruction.
__device__ inline Halves load_halves(const half* address) {
    uint4 bits = *reinterpret_cast<const uint4*>(address);
    return reinterpret_cast<Halves&>(bits);
}

__device__ inline void store_halves(half* address, Halves halves) {
    *reinterpret_cast<uint4*>(address) = reinterpret_cast<uint4&>(halves);
}

__device__ inline float power_of_two(float power) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
    return result;
}

struct Sum {
    __device__ float operator()(float one, float other) const { return one + other; }
};

struct Greatest {
    template <typename T>
    __device__ T operator()(T one, T other) const {
        return max(one, other);
    }
};

// Joins the values of each LANES neighbouring threads, and gives all of them the result.
template <int LANES, typename T, typename Join>
__device__ T across_lanes(T value, Join join) {
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value = join(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    }
    return value;
}

// The same for a block of whole warps. It is also a barrier.
template <typename T, typename Join>
__device__ T across_block(T value, Join join) {
    __shared__ T of_warps[WARP];
    value = across_lanes<WARP>(value, join);
    // An earlier call may still be reading.
    __syncthreads();
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warps[0];
    for (int warp = 1; warp < blockDim.x / WARP; warp++) value = join(value, of_warps[warp]);
    return value;
}

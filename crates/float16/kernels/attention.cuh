// The encoder's attention, fused: the scores never leave the registers.
//
// A block takes one head of 128 queries through all the keys, a tile at a time, and rescales what it has summed
// whenever a greater score turns up. The layouts are those of PTX's mma.m16n8k16. There lane 4g + t holds the
// columns 2t and 2t + 1 of the rows g and g + 8, in each fragment of 16 by 8.
#pragma once

#include "common.cuh"

constexpr int ATTENTION_THREADS = 128;
// Each warp has so many bands of 16 queries.
constexpr int BANDS = 2;
constexpr int BLOCK_QUERIES = ATTENTION_THREADS / WARP * BANDS * 16;
constexpr int TILE_KEYS = 64;
// The padding puts eight neighbouring rows in different banks.
using Tile = half[TILE_KEYS][HEAD_WIDTH + VECTOR];

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Begins to copy a tile. Rows past the end repeat the last.
__device__ inline void fetch_tile(Tile& tile, const half* rows, int pitch, int first, int count) {
    constexpr int LANES = HEAD_WIDTH / VECTOR;
    int column = threadIdx.x % LANES * VECTOR;
#pragma unroll
    for (int base = 0; base < TILE_KEYS; base += ATTENTION_THREADS / LANES) {
        int row = base + threadIdx.x / LANES;
        const half* source = rows + min(first + row, count - 1) * pitch + column;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&tile[row][column])), "l"(source)
                     : "memory");
    }
}

// Four matrices of 8 by 8. Each lane names one row of one of them.
__device__ inline uint4 load_matrices(const half* row) {
    uint4 m;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(shared_address(row)));
    return m;
}

__device__ inline uint4 load_matrices_transposed(const half* row) {
    uint4 m;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(shared_address(row)));
    return m;
}

// Adds the product of 16 by 16 and 16 by 8.
__device__ inline void multiply_add(float (&sums)[4], const unsigned (&left)[4], unsigned top, unsigned bottom) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(top), "r"(bottom));
}

__device__ inline unsigned packed(float low, float high) {
    half2 pair = __floats2half2_rn(low, high);
    return reinterpret_cast<unsigned&>(pair);
}

// A lane's share of 16 queries.
struct Band {
    unsigned queries[HEAD_WIDTH / 16][4];
    float scores[TILE_KEYS / 8][4];
    float sums[HEAD_WIDTH / 8][4] = {};
    // For each of the lane's two rows.
    float greatest[2] = {-INFINITY, -INFINITY};
    float total[2] = {};

    // Turns the scores into weights.
    __device__ void exponentiate() {
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float top = greatest[row];
#pragma unroll
            for (auto& score : scores) top = fmaxf(top, fmaxf(score[2 * row], score[2 * row + 1]));
            top = across_lanes<4>(top, Greatest{});
            float shrink = power_of_two((greatest[row] - top) * SCORE_SCALE);
            greatest[row] = top;
            total[row] *= shrink;
#pragma unroll
            for (int place = 2 * row; place < 2 * row + 2; place++) {
#pragma unroll
                for (auto& sum : sums) sum[place] *= shrink;
#pragma unroll
                for (auto& score : scores) {
                    score[place] = power_of_two(fmaf(score[place], SCORE_SCALE, -top * SCORE_SCALE));
                    total[row] += score[place];
                }
            }
        }
    }
};

__device__ inline void score_keys(Band (&bands)[BANDS], const Tile& keys, int key_count) {
    int lane = threadIdx.x % WARP;
#pragma unroll
    for (int group = 0; group < TILE_KEYS / 8; group++) {
        const half* row = &keys[8 * group + lane % 8][lane / 8 * 8];
        uint4 front = load_matrices(row), back = load_matrices(row + HEAD_WIDTH / 2);
#pragma unroll
        for (Band& band : bands) {
            float(&score)[4] = band.scores[group];
            score[0] = score[1] = score[2] = score[3] = 0;
            multiply_add(score, band.queries[0], front.x, front.y);
            multiply_add(score, band.queries[1], front.z, front.w);
            multiply_add(score, band.queries[2], back.x, back.y);
            multiply_add(score, band.queries[3], back.z, back.w);
        }
    }
    if (key_count >= TILE_KEYS) return;
#pragma unroll
    for (int place = 0; place < TILE_KEYS / 2; place++) {
        if (place / 4 * 8 + lane % 4 * 2 + place % 2 < key_count) continue;
#pragma unroll
        for (Band& band : bands) band.scores[place / 4][place % 4] = -INFINITY;
    }
}

__device__ inline void add_values(Band (&bands)[BANDS], const Tile& values) {
    int lane = threadIdx.x % WARP;
#pragma unroll
    for (int group = 0; group < TILE_KEYS / 16; group++) {
        unsigned weights[BANDS][4];
#pragma unroll
        for (int place = 0; place < 4 * BANDS; place++) {
            const float* pair = &bands[place / 4].scores[2 * group + place % 4 / 2][place % 2 * 2];
            weights[place / 4][place % 4] = packed(pair[0], pair[1]);
        }
#pragma unroll
        for (int part = 0; part < HEAD_WIDTH / 16; part++) {
            uint4 m = load_matrices_transposed(&values[16 * group + lane % 16][16 * part + lane / 16 * 8]);
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                multiply_add(bands[band].sums[2 * part], weights[band], m.x, m.y);
                multiply_add(bands[band].sums[2 * part + 1], weights[band], m.z, m.w);
            }
        }
    }
}

// The grid is blocks of queries, by heads, by windows. Each row of `qkv` has the queries, keys and values of all
// heads. The keys' bias is left out, since it adds the same to all of a query's scores.
extern "C" __global__ void __launch_bounds__(ATTENTION_THREADS)
    attend_within(const half* qkv, const float* bias, half* out, int steps) {
    __shared__ __align__(16) Tile keys[2], values[2];
    int width = gridDim.y * HEAD_WIDTH, pitch = 3 * width, lane = threadIdx.x % WARP;
    qkv += size_t(blockIdx.z) * steps * pitch + blockIdx.y * HEAD_WIDTH;
    out += size_t(blockIdx.z) * steps * width + blockIdx.y * HEAD_WIDTH;
    bias += blockIdx.y * HEAD_WIDTH;
    auto fetch = [&](int tile) {
        fetch_tile(keys[tile % 2], qkv + width, pitch, tile * TILE_KEYS, steps);
        fetch_tile(values[tile % 2], qkv + 2 * width, pitch, tile * TILE_KEYS, steps);
    };
    fetch(0);

    int first_row = blockIdx.x * BLOCK_QUERIES + threadIdx.x / WARP * BANDS * 16 + lane / 4;
    Band bands[BANDS];
#pragma unroll
    for (int row = 0; row < 2 * BANDS; row++) {
        const half* query = qkv + min(first_row + 8 * row, steps - 1) * pitch;
#pragma unroll
        for (int part = 0; part < HEAD_WIDTH / 8; part++) {
            int column = 8 * part + lane % 4 * 2;
            float2 pair = __half22float2(*reinterpret_cast<const half2*>(query + column));
            bands[row / 2].queries[part / 2][part % 2 * 2 + row % 2] =
                packed(pair.x + bias[column], pair.y + bias[column + 1]);
        }
    }

    for (int tile = 0; tile * TILE_KEYS < steps; tile++) {
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        if ((tile + 1) * TILE_KEYS < steps) fetch(tile + 1);
        score_keys(bands, keys[tile % 2], steps - tile * TILE_KEYS);
#pragma unroll
        for (Band& band : bands) band.exponentiate();
        add_values(bands, values[tile % 2]);
    }

    // The weights sum to one, so the values' bias can be added last.
    bias += 2 * width;
#pragma unroll
    for (int row = 0; row < 2 * BANDS; row++) {
        float scale = 1 / across_lanes<4>(bands[row / 2].total[row % 2], Sum{});
        if (first_row + 8 * row >= steps) continue;
#pragma unroll
        for (int part = 0; part < HEAD_WIDTH / 8; part++) {
            int column = 8 * part + lane % 4 * 2;
            const float* pair = &bands[row / 2].sums[part][row % 2 * 2];
            *reinterpret_cast<unsigned*>(out + (first_row + 8 * row) * width + column) =
                packed(pair[0] * scale + bias[column], pair[1] * scale + bias[column + 1]);
        }
    }
}

// The decoder's own kernels: attention for one new token, the choice of the next, and the tokens' times.
#pragma once

#include "common.cuh"

constexpr int DECODING_THREADS = 256;
constexpr int MAX_KEYS = 1500;
// So many neighbouring threads share a key, and the block reads so many keys side by side.
constexpr int KEY_LANES = HEAD_WIDTH / VECTOR;
constexpr int KEY_GROUPS = DECODING_THREADS / KEY_LANES;
// Reading memory is nearly all of the work, so each thread keeps several loads under way.
constexpr int LOADS = 6;

// Gives `use` this thread's part of every key or value that is its group's. Past the end it repeats the last.
template <typename Locate, typename Use>
__device__ void for_each_entry(int count, Locate locate, Use use) {
    for (int base = 0; base < count; base += LOADS * KEY_GROUPS) {
        int first = base + threadIdx.x / KEY_LANES;
        Halves entries[LOADS];
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            const half* entry = locate(min(first + load * KEY_GROUPS, count - 1));
            entries[load] = load_halves(entry + threadIdx.x % KEY_LANES * VECTOR);
        }
#pragma unroll
        for (int load = 0; load < LOADS; load++) use(first + load * KEY_GROUPS, entries[load]);
    }
}

// A block attends with one head of one query. `key` says where each key lies, and its value lies `width` later.
// Returns the weights, which do not yet sum to one.
template <typename Locate>
__device__ const float* attend(const half* query, const float* query_bias, int count, Locate key, int width,
                               const float* value_bias, half* out) {
    __shared__ float weights[MAX_KEYS];
    __shared__ float of_groups[KEY_GROUPS][HEAD_WIDTH];
    int column = threadIdx.x % KEY_LANES * VECTOR;
    float scaled[VECTOR], sums[VECTOR] = {};
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        scaled[i] = (__half2float(query[column + i]) + query_bias[column + i]) * SCORE_SCALE;
    }

    float greatest = -INFINITY;
    for_each_entry(count, key, [&](int index, const Halves& entry) {
        float score = 0;
#pragma unroll
        for (int pair = 0; pair < VECTOR / 2; pair++) {
            float2 part = __half22float2(entry.pairs[pair]);
            score = fmaf(part.y, scaled[2 * pair + 1], fmaf(part.x, scaled[2 * pair], score));
        }
        score = across_lanes<KEY_LANES>(score, Sum{});
        greatest = fmaxf(greatest, score);
        if (index < count && column == 0) weights[index] = score;
    });
    greatest = across_block(greatest, Greatest{});
    float total = 0;
    for (int index = threadIdx.x; index < count; index += DECODING_THREADS) {
        total += weights[index] = power_of_two(weights[index] - greatest);
    }
    total = across_block(total, Sum{});

    auto value = [&](int index) { return key(index) + width; };
    for_each_entry(count, value, [&](int index, const Halves& entry) {
        float weight = index < count ? weights[index] : 0;
#pragma unroll
        for (int pair = 0; pair < VECTOR / 2; pair++) {
            float2 part = __half22float2(entry.pairs[pair]);
            sums[2 * pair] += weight * part.x;
            sums[2 * pair + 1] += weight * part.y;
        }
    });
#pragma unroll
    for (int i = 0; i < VECTOR; i++) of_groups[threadIdx.x / KEY_LANES][column + i] = sums[i];
    __syncthreads();
    if (threadIdx.x < HEAD_WIDTH) {
        float sum = 0;
        for (int group = 0; group < KEY_GROUPS; group++) sum += of_groups[group][threadIdx.x];
        out[threadIdx.x] = __float2half(sum / total + value_bias[threadIdx.x]);
    }
    return weights;
}

// The grid is heads by sequences. Each sequence has `length` slots of the cache, and its new key and value go in the
// last of them.
extern "C" __global__ void __launch_bounds__(DECODING_THREADS)
    attend_to_past(const half* qkv, const float* bias, half* cache, const int* slots, int length, half* out) {
    int width = gridDim.x * HEAD_WIDTH, head = blockIdx.x * HEAD_WIDTH;
    qkv += blockIdx.y * 3 * width + head;
    slots += blockIdx.y * length;
    auto key = [&](int index) { return cache + size_t(slots[index]) * 2 * width + head; };
    if (threadIdx.x < 2 * HEAD_WIDTH) {
        int place = threadIdx.x / HEAD_WIDTH * width + threadIdx.x % HEAD_WIDTH;
        key(length - 1)[place] = qkv[width + place];
    }
    __syncthreads();
    attend(qkv, bias + head, length, key, width, bias + 2 * width + head, out + blockIdx.y * width + head);
}

struct Listener {
    int window, filled_steps, slot;
};

// The grid is heads by sequences. A head whose rank is not negative is one of `ranked_heads` that align, and leaves
// its weights in the sequence's slot of `trace`.
extern "C" __global__ void __launch_bounds__(DECODING_THREADS)
    attend_to_sound(const half* queries, const float* query_bias, const half* kv, const float* kv_bias, int steps,
                    const Listener* listeners, const int* ranks, int ranked_heads, float* trace, half* out) {
    int width = gridDim.x * HEAD_WIDTH, head = blockIdx.x * HEAD_WIDTH, row = blockIdx.y * width + head;
    Listener listener = listeners[blockIdx.y];
    kv += size_t(listener.window) * steps * 2 * width + head;
    auto key = [&](int step) { return kv + step * 2 * width; };
    const float* weights =
        attend(queries + row, query_bias + head, steps, key, width, kv_bias + width + head, out + row);

    int rank = ranks[blockIdx.x];
    if (rank < 0) return;
    trace += (size_t(listener.slot) * ranked_heads + rank) * steps;
    float total = 1e-37f;
    for (int step = threadIdx.x; step < listener.filled_steps; step += DECODING_THREADS) total += weights[step];
    total = across_block(total, Sum{});
    for (int step = threadIdx.x; step < listener.filled_steps; step += DECODING_THREADS) {
        trace[step] = weights[step] / total;
    }
}

struct Text {
    int first_slot, tokens, filled_steps, first_value;
};

// The grid is blocks of steps by texts. `out` begins as zeros.
extern "C" __global__ void affinity(const float* __restrict__ trace, int ranked_heads, int steps, const Text* texts,
                                    const int* __restrict__ slots, float* __restrict__ out) {
    constexpr float MIN_VARIANCE = 1e-20f;
    Text text = texts[blockIdx.y];
    int step = blockIdx.x * blockDim.x + threadIdx.x;
    if (step >= text.filled_steps) return;
    for (int rank = 0; rank < ranked_heads; rank++) {
        auto weight = [&](int token) {
            return trace[(size_t(slots[text.first_slot + token]) * ranked_heads + rank) * steps + step];
        };
        float mean = 0, variance = 0;
        for (int token = 0; token < text.tokens; token++) mean += weight(token);
        mean /= text.tokens;
        for (int token = 0; token < text.tokens; token++) variance += (weight(token) - mean) * (weight(token) - mean);
        float scale = rsqrtf(fmaxf(variance / text.tokens, MIN_VARIANCE));
        for (int token = 0; token < text.tokens; token++) {
            out[text.first_value + token * text.filled_steps + step] += (weight(token) - mean) * scale;
        }
    }
}

struct Choice {
    int token;
    float log_probability;
};

// A number that orders tokens by their logits, and equal ones by their places.
__device__ inline unsigned long long standing(float logit, int token) {
    unsigned bits = __float_as_uint(logit);
    unsigned long long ordered = bits >> 31 ? ~bits : bits | 1u << 31;
    return ordered << 32 | ~unsigned(token);
}

// A block finds the `count` best of a row's first `tokens`, of which there must be as many.
extern "C" __global__ void likeliest(const float* logits, int pitch, const float* penalties, int tokens, int count,
                                     Choice* out) {
    logits += size_t(blockIdx.x) * pitch;
    auto logit = [&](int token) { return logits[token] + penalties[token]; };
    unsigned long long ceiling = ~0ull;
    float log_total;
    for (int rank = 0; rank < count; rank++) {
        unsigned long long best = 0;
        for (int token = threadIdx.x; token < tokens; token += blockDim.x) {
            unsigned long long own = standing(logit(token), token);
            if (rank == 0 || own < ceiling) best = max(best, own);
        }
        ceiling = across_block(best, Greatest{});
        int chosen = ~unsigned(ceiling);
        if (rank == 0) {
            float greatest = logit(chosen), total = 0;
            for (int token = threadIdx.x; token < tokens; token += blockDim.x) total += __expf(logit(token) - greatest);
            log_total = greatest + logf(across_block(total, Sum{}));
        }
        if (threadIdx.x == 0) out[blockIdx.x * count + rank] = {chosen, logit(chosen) - log_total};
    }
}

# Two targets: `cuda`, the default, which falls back to the CPU, and the smaller `cpu`.
ARG RUST_IMAGE=docker.io/library/rust:1.100-slim-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim
ARG CUDA_IMAGE=docker.io/nvidia/cuda:12.8.1-devel-ubuntu22.04

FROM ${BASE_IMAGE} AS runtime
# ffmpeg's package pulls in graphics drivers that it never loads. socat is for compose.tailscale.yaml.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates ffmpeg libgomp1 python3-venv socat tesseract-ocr \
    && dpkg --purge --force-depends libgl1-mesa-dri libllvm15 libz3-4 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && python3 -m venv /opt/yt-dlp \
    && /opt/yt-dlp/bin/pip install --no-cache-dir 'yt-dlp[default,curl-cffi,deno]' \
    && install -d -o 1000 -g 1000 -m 700 /data
COPY scripts/upgrade-yt-dlp /usr/local/bin/
COPY LICENSE crates/speech/assets/silero-vad.LICENSE /usr/share/doc/video-mcp/
ENV PATH=/data/yt-dlp/bin:/usr/local/bin:/usr/bin:/bin:/opt/yt-dlp/bin \
    HOME=/data \
    VIDEO_MCP_DATA_DIR=/data \
    VIDEO_MCP_BIND=0.0.0.0:8765
USER 1000:1000
EXPOSE 8765
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["python3", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["video-mcp"]
CMD ["serve"]

FROM ${RUST_IMAGE} AS source
RUN apt-get update \
    && apt-get install -y --no-install-recommends cmake g++ make \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY .cargo .cargo
COPY Cargo.toml Cargo.lock ./
COPY crates crates
# The build is kept in a cache mount, so an upgrade does not repeat the C++.
ENV CARGO_TARGET_DIR=/build/target CARGO_HOME=/build/cargo

FROM source AS build-cpu
# ct2 brings float32, Arm, and CPUs without AVX2. Where none of those is needed, an empty value skips the C++.
ARG CPU_FEATURES=ct2
RUN --mount=type=cache,id=video-mcp-cpu,target=/build,sharing=locked \
    cargo build --release --locked --features "${CPU_FEATURES}" \
    && strip -o /video-mcp /build/target/release/video-mcp

FROM runtime AS cpu
COPY --from=build-cpu /video-mcp /usr/local/bin/

# All of CUDA comes last, since the classic builder runs every stage that stands before its target.
FROM ${CUDA_IMAGE} AS cuda-toolkit

FROM source AS build-cuda
# Pascal and every later card. Naming only your own, such as 8.6, makes the build several times faster.
ARG CUDA_ARCH_LIST=all
COPY scripts/build-cuda scripts/
RUN --mount=type=bind,from=cuda-toolkit,source=/usr/local/cuda-12.8,target=/usr/local/cuda \
    --mount=type=cache,id=video-mcp-cuda,target=/build,sharing=locked \
    PATH=$PATH:/usr/local/cuda/bin scripts/build-cuda \
    && strip -o /video-mcp /build/target/release/video-mcp \
    && mkdir /cublas \
    && cp -L /usr/local/cuda/lib64/libcublas.so.12 /usr/local/cuda/lib64/libcublasLt.so.12 /cublas

FROM runtime AS cuda
# The driver comes from the host. cuBLAS is the only other library that is loaded.
COPY --from=build-cuda /cublas /usr/lib/
COPY --from=build-cuda /video-mcp /usr/local/bin/
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# compose.yaml takes the one that ACCELERATOR names.
services:
  cuda:
    image: video-mcp:cuda
    build:
      target: cuda
    devices:
      - ${GPU_DEVICE:-nvidia.com/gpu=all}
  cpu:
    image: video-mcp:cpu
    build:
      target: cpu

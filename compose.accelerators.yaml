# compose.yaml takes the one that ACCELERATOR names. scripts/up finds out which works on this machine.
services:
  # The card through CDI.
  cuda:
    build:
      target: cuda
    devices:
      - ${GPU_DEVICE:-nvidia.com/gpu=all}
  # The card as `docker run --gpus` gives it, for Docker Desktop and for engines without CDI.
  gpus:
    build:
      target: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${GPU_ID:-all}"]
              capabilities: [gpu]
  cpu:
    build:
      target: cpu

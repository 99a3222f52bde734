# scripts/up fits this to the machine and starts it. Settings go in .env; see .env.example.
name: video-mcp

services:
  video-mcp:
    extends:
      file: compose.accelerators.yaml
      service: ${ACCELERATOR:-cuda}
    image: ${COMPOSE_PROJECT_NAME:-video-mcp}:${ACCELERATOR:-cuda}
    build:
      context: .
      # Each keeps the Dockerfile's default unless it is set. scripts/up passes the same ones.
      args: [BASE_IMAGE, RUST_IMAGE, CUDA_IMAGE, CPU_FEATURES, CUDA_ARCH_LIST]
    restart: unless-stopped
    init: true
    user: ${PUID:-1000}:${PGID:-1000}
    env_file:
      - path: .env
        required: false
    environment:
      VIDEO_MCP_BIND: 0.0.0.0:8765
      VIDEO_MCP_DATA_DIR: /data
      VIDEO_MCP_ALLOW_DIRS: /media
      # This vouches for connections by the 127.0.0.1 just below. Never widen that without removing this.
      VIDEO_MCP_PUBLISHED_ON_LOOPBACK: "1"
    ports:
      - 127.0.0.1:${HOST_PORT:-8765}:8765
    volumes:
      - ./data:/data:z
      - ${MEDIA_DIR:-./media}:/media:ro,z
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      data-owner:
        condition: service_completed_successfully

  # Docker makes a missing ./data or ./media as root. This gives them to the daemon's user, and exits.
  # ./media changes hands only while it is empty, and a MEDIA_DIR never does.
  data-owner:
    image: ${BASE_IMAGE:-docker.io/library/debian:bookworm-slim}
    command:
      - sh
      - -c
      - |
        find /media -maxdepth 0 -empty -exec chown "$$0" {} +
        [ "$$(stat -c %u:%g /data)" = "$$0" ] || chown -R "$$0" /data
      - ${PUID:-1000}:${PGID:-1000}
    volumes:
      - ./data:/data:z
      - ./media:/media:z
    network_mode: none
    cap_drop: [ALL]
    cap_add: [CHOWN, DAC_OVERRIDE]

  # COMPOSE_PROFILES=remote starts this too; see docs/remote-access.md.
  cloudflared:
    image: docker.io/cloudflare/cloudflared:latest
    profiles: [remote]
    command: [tunnel, --no-autoupdate, --config, /etc/cloudflared/config.yml, run]
    restart: unless-stopped
    user: ${PUID:-1000}:${PGID:-1000}
    volumes:
      - ./cloudflared:/etc/cloudflared:ro,z
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      video-mcp:
        condition: service_healthy

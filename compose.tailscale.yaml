# Also serves on this host's Tailscale address. Every request then needs a token.
#
# Docker gives up on a container whose address is missing at boot, and Tailscale's often comes late. So where it can,
# scripts/up sets TAILSCALE_RELAY to a second loopback address. The daemon is then published there, and a relay, which
# can listen before its address exists, passes connections on.
services:
  video-mcp:
    environment:
      VIDEO_MCP_PUBLISHED_ON_LOOPBACK: ""
      MCP_ALLOWED_HOSTS: ${TAILSCALE_IP:?set TAILSCALE_IP in .env to the output of tailscale ip -4},${MCP_ALLOWED_HOSTS:-}
    ports:
      - ${TAILSCALE_RELAY:-${TAILSCALE_IP:-}}:${HOST_PORT:-8765}:8765

  tailscale-relay:
    # One if TAILSCALE_RELAY is set, and otherwise none.
    scale: 0${TAILSCALE_RELAY:+1}
    image: ${COMPOSE_PROJECT_NAME:-video-mcp}:${ACCELERATOR:-cuda}
    pull_policy: never
    entrypoint: [socat]
    command:
      - TCP4-LISTEN:${HOST_PORT:-8765},bind=${TAILSCALE_IP:-},ip-freebind,reuseaddr,fork,backlog=128,nodelay,keepalive
      # Never 127.0.0.1: a relay that outlived this file would then lead to a daemon that asks for no token.
      - TCP4:${TAILSCALE_RELAY:-}:${HOST_PORT:-8765},nodelay
    network_mode: host
    restart: unless-stopped
    init: true
    healthcheck:
      disable: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on: [video-mcp]

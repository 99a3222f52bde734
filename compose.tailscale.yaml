# Also publishes the daemon on this host's Tailscale address. Every request then needs a token.
services:
  video-mcp:
    environment:
      VIDEO_MCP_PUBLISHED_ON_LOOPBACK: ""
      MCP_ALLOWED_HOSTS: ${TAILSCALE_IP:-},${MCP_ALLOWED_HOSTS:-}
    ports:
      - ${TAILSCALE_IP:?set TAILSCALE_IP in .env to the output of tailscale ip -4}:${HOST_PORT:-8765}:8765

"""Who can reach the daemon: the host, other containers, other machines, Tailscale and a tunnel."""

import os
import sys

from container_support import HEALTH, METRICS, python_in_container, replies, start, statuses, wait_until_it_answers
from support import eventually
from test_access import ROUTES

from rig.deployment import docker, free_port

WITH_TAILSCALE = "compose.yaml:compose.tailscale.yaml:compose.override.yaml"
GUARDED = [*ROUTES, ("GET", "/login"), ("GET", "/videos/abcdefghijk/0123456789ab/txt")]
NGINX = """
pid /tmp/nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    client_max_body_size 0;
    client_body_temp_path /tmp/body;
    proxy_temp_path /tmp/proxy;
    fastcgi_temp_path /tmp/fastcgi;
    scgi_temp_path /tmp/scgi;
    uwsgi_temp_path /tmp/uwsgi;
    proxy_http_version 1.1;
    proxy_buffering off;
    server {
        listen 8080;
        location / {
            proxy_pass http://video-mcp:8765;
            proxy_set_header Host video.example.org;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto https;
        }
        # A proxy at its worst: it claims to be local, and adds no header.
        location /bare/ {
            proxy_pass http://video-mcp:8765/;
            proxy_set_header Host localhost;
        }
    }
}
"""


def test_the_host_needs_no_token(first):
    assert not {None, 401, 403} & statuses([sys.executable], "127.0.0.1", first.port, GUARDED)
    assert not (first.data / "token").exists()


def test_a_second_container_gets_only_the_health_check(first):
    python = python_in_container(first, f"{first.project}_default")
    assert statuses(python, "video-mcp", 8765, HEALTH, Host="localhost") == {200}
    assert statuses(python, "video-mcp", 8765, GUARDED, Host="localhost") == {401}
    assert statuses(python, "video-mcp", 8765, GUARDED) == {403}
    ((_, refusal),) = replies(python, "video-mcp", 8765, METRICS, Host="localhost")
    assert "VIDEO_MCP_TOKEN" in refusal


def test_a_container_cannot_pass_for_the_host_by_going_through_it(first):
    gateway = first.inspect()["NetworkSettings"]["Networks"][f"{first.project}_default"]["Gateway"]
    for network in (f"{first.project}_default", "bridge"):
        python = python_in_container(first, network)
        assert statuses(python, gateway, first.port, METRICS, Host="localhost") == {None}
        assert statuses(python, first.address, 8765, METRICS, Host="localhost") <= {None, 401}


def test_a_second_container_gets_in_with_a_token(deploy):
    box = start(deploy(VIDEO_MCP_TOKEN="let-me-in", MCP_ALLOWED_HOSTS="video-mcp"))
    python = python_in_container(box, f"{box.project}_default")
    assert statuses(python, "video-mcp", 8765, METRICS) == {401}
    assert statuses(python, "video-mcp", 8765, METRICS, Authorization="Bearer let-me-in") == {200}
    assert "ok   doctor is content" in box.run("scripts/smoke").stdout


def test_another_machine_that_routes_to_the_container_gets_only_the_health_check(first, neighbour):
    python = [*neighbour.prefix, sys.executable]
    assert statuses(python, neighbour.host_address, first.port, HEALTH, Host="localhost") == {None}
    # From 28 on, the engine drops such packets itself.
    is_routed = statuses(python, first.address, 8765, HEALTH, Host="localhost") == {200}
    assert is_routed or int(docker("version", "--format", "{{.Server.Version}}").split(".")[0]) >= 28
    assert statuses(python, first.address, 8765, GUARDED, Host="localhost") == {401 if is_routed else None}


def assert_serves_with_a_token_only(box, neighbour, address):
    python = [*neighbour.prefix, sys.executable]
    eventually(lambda: statuses(python, address, box.port, HEALTH) == {200})
    for host in (address, "localhost"):
        assert statuses(python, address, box.port, GUARDED, Host=host) == {401}
    assert statuses(python, address, box.port, METRICS, Authorization=f"Bearer {box.token}") == {200}
    assert box.status("/metrics") == 401
    assert "ok   doctor is content" in box.run("scripts/smoke", f"http://{address}:{box.port}").stdout


def test_tailscale_by_plain_compose(deploy, neighbour):
    box = start(deploy(COMPOSE_FILE=WITH_TAILSCALE, TAILSCALE_IP=neighbour.host_address))
    assert_serves_with_a_token_only(box, neighbour, neighbour.host_address)
    assert box.compose("ps", "--services").stdout.split() == ["video-mcp"]


def test_tailscale_comes_back_from_a_boot_at_which_its_address_is_late(deploy, neighbour):
    box = deploy(COMPOSE_FILE=WITH_TAILSCALE, TAILSCALE_IP=neighbour.late_address)
    output = box.run("scripts/up").stdout
    assert f"http://{neighbour.late_address}:{box.port}/mcp" in output and "data/token" in output

    # At boot the engine starts these by itself, in any order, and only once.
    services = ["tailscale-relay", "video-mcp"]
    assert {box.inspect(service)["HostConfig"]["RestartPolicy"]["Name"] for service in services} == {"unless-stopped"}
    docker("stop", *map(box.container, services))
    docker("start", *map(box.container, services))
    wait_until_it_answers(box)
    neighbour.give_host_late_address()
    assert_serves_with_a_token_only(box, neighbour, neighbour.late_address)
    python = [*neighbour.prefix, sys.executable]
    assert statuses(python, neighbour.host_address, box.port, HEALTH, Host="localhost") == {None}

    # Compose leaves the relay running when its file is dropped, and the daemon then asks the host for no token.
    box.write_env(ACCELERATOR="cpu")
    assert start(box).status("/metrics") == 200 and box.inspect("tailscale-relay")["State"]["Running"]
    assert statuses(python, neighbour.late_address, box.port, METRICS, Host="localhost") == {None}


def test_the_remote_profile_behind_a_reverse_proxy(deploy):
    box = deploy(PUBLIC_HOSTNAME="video.example.org")
    (box.folder / "cloudflared").mkdir()
    (box.folder / "cloudflared/nginx.conf").write_text(NGINX)
    image, port = "video-mcp-stand-in-proxy", free_port()
    recipe = f"FROM {os.environ['BASE_IMAGE']}\nRUN apt-get update && apt-get install -y --no-install-recommends nginx"
    docker("build", "--quiet", "--tag", image, "-", input=recipe)
    command = ["nginx", "-e", "stderr", "-c", "/etc/cloudflared/nginx.conf", "-g", "daemon off;"]
    box.override({"cloudflared": {"image": image, "command": command, "ports": [f"127.0.0.1:{port}:8080"]}})
    url = f"http://127.0.0.1:{port}"

    assert start(box).compose("ps", "--services").stdout.split() == ["video-mcp"]
    box.compose("--profile", "remote", "up", "--detach")
    eventually(lambda: box.status("/healthz", url) == 200)
    assert statuses([sys.executable], "127.0.0.1", port, GUARDED) == {401}
    assert box.status("/bare/metrics", url) == 401
    assert "ok   doctor is content" in box.run("scripts/smoke", url).stdout
    with box.client(url, box.token) as client:
        assert client.call("list_transcripts")["total"] == 0

    # An upgrade leaves the tunnel running. Without a public name there is no token, and still no way in.
    box.write_env(ACCELERATOR="cpu")
    box.run("scripts/up")
    box.compose("--profile", "remote", "restart", "--no-deps", "cloudflared")
    eventually(lambda: box.status("/bare/healthz", url) == 200)
    assert (box.status("/metrics"), box.status("/bare/metrics", url), box.status("/metrics", url)) == (200, 401, 403)

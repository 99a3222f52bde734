"""The guard: hosts, origins, tokens and Cloudflare Access."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from support import eventually

from rig.daemon import Daemon

ROUTES = [
    *(("POST", path) for path in ("/mcp", "/v1/call", "/v1/videos", "/v1/audio/transcriptions", "/add")),
    *(
        ("GET", path)
        for path in ("/", "/metrics", "/v1/models", "/jobs", "/videos/abcdefghijk", "/page.js", "/unknown")
    ),
]


def statuses(daemon, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return {daemon.http(method, path, headers=headers).status_code for method, path in ROUTES}


def test_foreign_hosts_and_origins_are_refused_on_every_route(daemon):
    for host in ("example.org", "localhost.example.org", "127.0.0.1@example.org"):
        assert statuses(daemon, Host=host) == {403}
    for origin in ("https://example.org", "null", "http://localhost.example.org"):
        assert statuses(daemon, Origin=origin) == {403}
    assert daemon.http("GET", "/healthz", headers={"Host": "example.org"}).status_code == 403
    assert not {401, 403} & statuses(daemon, Origin=daemon.url)
    assert daemon.http("POST", "/add", headers={"Origin": "http://localhost:3000"}).status_code == 403
    assert (
        daemon.http(
            "GET", "/metrics", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}
        ).status_code
        == 403
    )


@pytest.mark.parametrize("header", ["Forwarded", "X_Forwarded_For", "Cf_Connecting_Ip", "Tailscale_User_Login"])
def test_a_proxied_request_needs_a_token_even_on_loopback(daemon, header):
    assert statuses(daemon, **{header: "x"}) == {401}


@pytest.mark.parametrize(
    "settings",
    [
        {"VIDEO_MCP_BIND": "0.0.0.0:0"},
        {"PUBLIC_HOSTNAME": "video.example.org"},
        {"MCP_ALLOWED_HOSTS": "box:*, other", "VIDEO_MCP_PUBLISHED_ON_LOOPBACK": "1"},
    ],
)
def test_an_exposed_daemon_makes_itself_a_token(tmp_path, settings):
    with Daemon(tmp_path, **settings) as daemon:
        file = daemon.data / "token"
        token = file.read_text().strip()
        assert str(file) in daemon.log and token not in daemon.log and file.stat().st_mode & 0o077 == 0
        assert statuses(daemon) == {401} and daemon.http("GET", "/healthz").status_code == 200
        daemon.stop()
        daemon.start()
        with daemon.client(token=token) as client:
            assert client.call("list_transcripts")["total"] == 0


def test_a_container_published_on_loopback_needs_none(tmp_path):
    with Daemon(tmp_path, VIDEO_MCP_BIND="0.0.0.0:0", VIDEO_MCP_PUBLISHED_ON_LOOPBACK="true") as daemon:
        assert 401 not in statuses(daemon) and statuses(daemon, X_Forwarded_For="x") == {401}


def test_tokens(tmp_path):
    with Daemon(
        tmp_path, VIDEO_MCP_TOKEN="first-token, second-token,\r", PUBLIC_HOSTNAME="https://Video.Example.org/"
    ) as daemon:
        for wrong in ("Bearer", "Bearer first", "Bearer first-token2", "Basic first-token"):
            assert statuses(daemon, Authorization=wrong) == {401}
        assert daemon.http("GET", "/metrics?token=first-token").status_code == 401
        remote = {"Host": "video.example.org", "Origin": "https://video.example.org", "X_Forwarded_For": "x"}
        assert not {401, 403} & statuses(daemon, Authorization="bearer second-token", **remote)
        assert (
            "first-token"
            not in daemon.command("doctor", "--json").stdout + daemon.command("--help").stdout + daemon.log
        )


def test_a_request_past_the_limit_is_refused(daemon):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    assert daemon.http("POST", "/mcp", content=b" " * (2**20 + 1), headers=headers).status_code == 413


def test_cloudflare_access_with_rotating_keys(tmp_path):
    keys = {name: rsa.generate_private_key(65537, 2048) for name in ("old", "new")}
    published, fetches = ["old"], []

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            fetches.append(self.path)
            self.send_response(200)
            self.end_headers()
            listed = [
                jwt.algorithms.RSAAlgorithm.to_jwk(keys[name].public_key(), as_dict=True) | {"kid": name}
                for name in published
            ]
            self.wfile.write(json.dumps({"keys": listed}).encode())

    server = HTTPServer(("127.0.0.1", 0), Keys)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    issuer = f"http://127.0.0.1:{server.server_port}"
    with Daemon(
        tmp_path, VIDEO_MCP_ACCESS_TEAM=issuer, VIDEO_MCP_ACCESS_AUD="tag", PUBLIC_HOSTNAME="video.example.org"
    ) as daemon:

        def status(kid="old", key=None, algorithm="RS256", **changes):
            claims = {
                "iss": issuer,
                "aud": ["tag"],
                "exp": int(time.time()) + 60,
                "sub": "",
                "common_name": "service",
            } | changes
            token = jwt.encode(
                {name: value for name, value in claims.items() if value is not None},
                keys[kid] if key is None else key,
                algorithm,
                {"kid": kid},
            )
            return daemon.http("GET", "/metrics", headers={"Cf-Access-Jwt-Assertion": token}).status_code

        assert status() == 200 and statuses(daemon) == {401}
        for wrong in (
            {"aud": ["other"]},
            {"aud": None},
            {"iss": "x"},
            {"exp": 1},
            {"exp": None},
            {"key": keys["new"]},
            {"key": "", "algorithm": "none"},
            {"key": "k" * 32, "algorithm": "HS256"},
        ):
            assert status(**wrong) == 401, wrong
        assert {status(f"made-up-{n}", keys["old"]) for n in range(20)} == {401} and len(fetches) <= 3
        published[:] = ["new"]
        eventually(lambda: status("new") == 200, 10)
        assert status("old") == 401 and set(fetches) == {"/cdn-cgi/access/certs"}
    server.shutdown()

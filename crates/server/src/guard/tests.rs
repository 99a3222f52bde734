use super::*;
use axum::http::Request;
use video_mcp_core::Code::{self, Forbidden, InvalidArgument, Unauthorized};

type Verdict = Result<(), Code>;

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn local() -> Settings {
    Settings {
        bind: "127.0.0.1:8765".parse().unwrap(),
        hosts: Vec::new(),
        origins: Vec::new(),
        tokens: Vec::new(),
        access: None,
        published_on_loopback: false,
    }
}

fn with_tokens() -> Guard {
    let tokens = strings(&["old", "new"]);
    Guard::new(Settings { tokens, ..local() }).unwrap()
}

/// `request` is a method and a path, then a header on each line. The host is localhost unless
/// given.
async fn ask(guard: &Guard, request: &str) -> Verdict {
    let verdict = ask_from(Some(peer("127.0.0.1")), guard, request).await;
    verdict.map_err(|cause| cause.code)
}

async fn ask_from(peer: Option<Peer>, guard: &Guard, request: &str) -> Result<()> {
    let mut lines = request.lines();
    let (method, path) = lines.next().unwrap().split_once(' ').unwrap();
    let mut builder = Request::builder().method(method).uri(path);
    for (name, value) in lines.map(|line| line.split_once(": ").unwrap()) {
        builder = builder.header(name, value);
    }
    let (mut parts, ()) = builder.body(()).unwrap().into_parts();
    let localhost = "localhost:8765".parse().unwrap();
    parts.headers.entry("host").or_insert(localhost);
    if let Some(peer) = peer {
        parts.extensions.insert(peer);
    }
    guard.check(&parts).await
}

/// A connection to a container whose address is 172.18.0.2.
fn peer(remote: &str) -> Peer {
    Peer {
        remote: remote.parse().unwrap(),
        local: "172.18.0.2".parse().unwrap(),
    }
}

async fn assert_verdicts(guard: &Guard, verdict: Verdict, start: &str, endings: &[&str]) {
    for ending in endings {
        let request = format!("{start}{ending}");
        assert_eq!(ask(guard, &request).await, verdict, "{request}");
    }
}

#[tokio::test]
async fn only_listed_hosts_are_served_even_on_open_routes() {
    let hosts = strings(&[
        "Video.Example.com",
        "box:8765",
        "https://proxy.test:443/",
        "fd00::1",
    ]);
    let guard = Guard::new(Settings { hosts, ..local() }).unwrap();
    let start = "GET /healthz\nHost: ";
    let loopback = ["localhost", "127.0.0.1:1", "[::1]:8765"];
    let listed = [
        "VIDEO.example.com.:8443",
        "box:8765",
        "proxy.test",
        "[fd00::1]:80",
    ];
    let alike = [
        "localhost.evil.test",
        "a.video.example.com",
        "box",
        "box:8766",
    ];
    let malformed = ["", "evil.test@localhost", "http://localhost", "localhost:x"];
    assert_verdicts(&guard, Ok(()), start, &loopback).await;
    assert_verdicts(&guard, Ok(()), start, &listed).await;
    assert_verdicts(&guard, Err(Forbidden), start, &alike).await;
    assert_verdicts(&guard, Err(Forbidden), start, &malformed).await;
}

#[test]
fn wildcards_and_paths_are_refused_at_start_up() {
    for name in ["*", "*.example.com", "example.com/mcp", "user@example.com"] {
        let hosts = strings(&[name]);
        let origins = hosts.clone();
        for settings in [
            Settings { hosts, ..local() },
            Settings { origins, ..local() },
        ] {
            let code = Guard::new(settings).err().map(|cause| cause.code);
            assert_eq!(code, Some(InvalidArgument), "{name}");
        }
    }
}

#[tokio::test]
async fn a_page_must_be_our_own_or_listed() {
    let origins = strings(&["https://app.test"]);
    let guard = Guard::new(Settings { origins, ..local() }).unwrap();
    let allowed = ["http://localhost:8765", "https://app.test"];
    let refused = [
        "http://app.test",
        "https://evil.test",
        "null",
        "localhost:8765",
    ];
    let other_port = ["http://localhost:3000"];
    for start in ["POST /add\nOrigin: ", "POST /mcp\nOrigin: "] {
        assert_verdicts(&guard, Ok(()), start, &allowed).await;
        assert_verdicts(&guard, Err(Forbidden), start, &refused).await;
    }
    assert_verdicts(&guard, Ok(()), "POST /mcp\nOrigin: ", &other_port).await;
    assert_verdicts(&guard, Err(Forbidden), "POST /add\nOrigin: ", &other_port).await;
}

#[tokio::test]
async fn other_sites_may_link_here_but_load_nothing() {
    let guard = Guard::new(local()).unwrap();
    for (method, site, mode, verdict) in [
        ("GET", "cross-site", "navigate", Ok(())),
        ("GET", "same-origin", "no-cors", Ok(())),
        ("GET", "cross-site", "no-cors", Err(Forbidden)),
        ("GET", "same-site", "cors", Err(Forbidden)),
        ("POST", "cross-site", "navigate", Err(Forbidden)),
    ] {
        let request = format!("{method} /\nSec-Fetch-Site: {site}\nSec-Fetch-Mode: {mode}");
        assert_eq!(ask(&guard, &request).await, verdict, "{request}");
    }
}

#[tokio::test]
async fn a_proxys_header_makes_a_local_request_need_a_token() {
    let guard = Guard::new(local()).unwrap();
    let proxied = [
        "Forwarded: for=a",
        "X-Forwarded-For: 127.0.0.1",
        "X-Real-IP: a",
        "Via: 1.1 a",
        "CF-Ray: a",
        "Tailscale-User-Login: a",
        "Via: 1.1 a\nAuthorization: Bearer ",
    ];
    assert_verdicts(&guard, Ok(()), "GET /\n", &["Accept: */*"]).await;
    assert_verdicts(&guard, Err(Unauthorized), "GET /\n", &proxied).await;
}

#[tokio::test]
async fn any_listed_token_opens_every_route_and_two_routes_need_none() {
    let guard = with_tokens();
    let start = "POST /mcp\nAuthorization: ";
    let wrong = ["Bearer ne", "Bearer newer", "Bearer ", "Basic new", "new"];
    assert_verdicts(&guard, Ok(()), start, &["Bearer old", "bearer new"]).await;
    assert_verdicts(&guard, Err(Unauthorized), start, &wrong).await;
    let closed = [
        "GET /",
        "GET /login",
        "GET /healthz/",
        "GET /metrics?/healthz",
    ];
    assert_verdicts(&guard, Ok(()), "", &["GET /healthz", "POST /login"]).await;
    assert_verdicts(&guard, Err(Unauthorized), "", &closed).await;
}

#[tokio::test]
async fn a_cookie_stands_for_a_token_until_that_is_withdrawn() {
    let guard = with_tokens();
    assert_eq!(guard.tokens.sign_in("wrong", false), None);
    let set_cookie = guard.tokens.sign_in(" old\n", false).unwrap();
    let (cookie, attributes) = set_cookie.split_once("; ").unwrap();
    assert_eq!(
        attributes,
        "Path=/; Max-Age=31536000; HttpOnly; SameSite=Strict"
    );
    let over_https = guard.tokens.sign_in("old", true);
    assert_eq!(over_https, Some(format!("{set_cookie}; Secure")));

    let start = "GET /\nCookie: theme=dark; ";
    let renamed = format!("other_{cookie}");
    assert_verdicts(&guard, Ok(()), start, &[cookie]).await;
    assert_verdicts(
        &guard,
        Err(Unauthorized),
        start,
        &["video_mcp=old", &renamed],
    )
    .await;
    let tokens = strings(&["new"]);
    let rotated = Guard::new(Settings { tokens, ..local() }).unwrap();
    assert_verdicts(&rotated, Err(Unauthorized), start, &[cookie]).await;
}

#[tokio::test]
async fn an_exposed_daemon_lets_nobody_in_unasked() {
    for (bind, host, published_on_loopback, exposed) in [
        ("127.0.0.1:1", "localhost:9", false, false),
        ("[::1]:1", "::1", false, false),
        ("0.0.0.0:1", "localhost", true, false),
        ("0.0.0.0:1", "localhost", false, true),
        ("127.0.0.1:1", "video.example.com", false, true),
        ("0.0.0.0:1", "video.example.com", true, true),
    ] {
        let settings = Settings {
            bind: bind.parse().unwrap(),
            hosts: strings(&[host]),
            published_on_loopback,
            ..local()
        };
        assert_eq!(settings.is_exposed(), exposed, "{settings:?}");
        let verdict = ask(&Guard::new(settings).unwrap(), "GET /").await;
        assert_eq!(verdict.err(), exposed.then_some(Unauthorized));
    }
}

#[test]
fn a_containers_host_is_its_default_gateway_or_itself() {
    let hex = |address| format!("{:08X}", u32::from_ne_bytes(address));
    let route = |destination, gateway, mask| {
        let [destination, gateway, mask] = [destination, gateway, mask].map(hex);
        format!("eth0\t{destination}\t{gateway}\t0003\t0\t0\t0\t{mask}\t0\t0\t0\n")
    };
    let routes = [
        "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
            .into(),
        route([0; 4], [172, 18, 0, 1], [0; 4]),
        route([0; 4], [172, 18, 0, 8], [128, 0, 0, 0]),
        route([10, 0, 0, 0], [172, 18, 0, 9], [255, 0, 0, 0]),
        route([172, 18, 0, 0], [0; 4], [255, 255, 0, 0]),
    ];
    let is_host = |remote| peer(remote).is_host_given(|| routes.concat());
    for host in [
        "127.0.0.1",
        "::1",
        "172.18.0.1",
        "::ffff:172.18.0.1",
        "172.18.0.2",
    ] {
        assert!(is_host(host), "{host}");
    }
    for other in [
        "172.18.0.3",
        "172.18.0.8",
        "172.18.0.9",
        "1.0.18.172",
        "fd00::1",
    ] {
        assert!(!is_host(other), "{other}");
    }
    assert!(!peer("172.18.0.1").is_host_given(String::new));
}

#[tokio::test]
async fn a_containers_neighbour_gets_only_the_health_check_without_a_token() {
    let container = Settings {
        bind: "0.0.0.0:8765".parse().unwrap(),
        published_on_loopback: true,
        ..local()
    };
    let neighbour = Some(peer("203.0.113.7"));
    let guard = Guard::new(container.clone()).unwrap();
    assert!(ask_from(neighbour, &guard, "GET /healthz").await.is_ok());
    assert!(ask_from(None, &guard, "POST /mcp").await.is_err());
    let refusal = ask_from(neighbour, &guard, "POST /mcp").await.unwrap_err();
    assert_eq!(refusal.code, Unauthorized);
    for hint in ["203.0.113.7", "VIDEO_MCP_TOKEN"] {
        assert!(refusal.to_string().contains(hint), "{refusal}");
    }

    let tokens = strings(&["new"]);
    let guard = Guard::new(Settings {
        tokens,
        ..container
    })
    .unwrap();
    let request = "POST /mcp\nAuthorization: Bearer new";
    assert!(ask_from(neighbour, &guard, request).await.is_ok());
}

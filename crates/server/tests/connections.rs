//! Which connections are closed, on a paused clock.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use futures::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use video_mcp_server::routes::serve;

const HUGE: usize = 64 << 20;
/// One test takes away the descriptors of the whole process.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

struct Server {
    address: SocketAddr,
    stopping: CancellationToken,
    serving: JoinHandle<io::Result<()>>,
}

async fn pause(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

fn router() -> Router {
    let long_call = async || {
        pause(300).await;
        "done"
    };
    let progress = async || {
        let events = stream::iter(["one", "two"]).then(async |event| {
            pause(100).await;
            io::Result::Ok(event)
        });
        Body::from_stream(events)
    };
    Router::new()
        .route("/", get(async || "hello"))
        .route("/long", get(long_call))
        .route("/progress", get(progress))
        .route("/huge", get(async || vec![b'a'; HUGE]))
        .route("/echo", post(async |body: Bytes| body))
}

/// The runtime is made in the test's turn, since it needs descriptors too.
fn with_server(test: impl AsyncFnOnce(Server)) {
    let _turn = ONE_AT_A_TIME.lock();
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().start_paused(true).build().unwrap();
    runtime.block_on(async { test(Server::start().await).await });
}

impl Server {
    async fn start() -> Self {
        // A paused clock jumps to the next timer even if bytes are on their way, so keep one near.
        tokio::spawn(async {
            loop {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stopping = CancellationToken::new();
        Self {
            address: listener.local_addr().unwrap(),
            serving: tokio::spawn(serve(listener, router(), stopping.clone())),
            stopping,
        }
    }

    async fn send(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).await.unwrap();
        socket.write_all(text.as_bytes()).await.unwrap();
        socket
    }
}

/// All that the server sends until it closes the connection.
async fn rest(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).await.unwrap();
    text
}

#[test]
fn a_quiet_client_is_dropped_after_half_a_minute() {
    with_server(async |server| {
        for sent in [
            "",
            "GET / HTTP/1.1\r\nHo",
            "GET / HTTP/1.1\r\n\r\n",
            "POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf",
            "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
        ] {
            let started = Instant::now();
            rest(server.send(sent).await).await;
            assert_eq!(started.elapsed().as_secs() / 10, 3, "{sent:?}");
        }
    });
}

#[test]
fn a_client_that_stops_reading_is_dropped() {
    with_server(async |server| {
        let socket = server.send("GET /huge HTTP/1.1\r\n\r\n").await;
        pause(120).await;
        assert!((1..HUGE).contains(&rest(socket).await.len()));
    });
}

#[test]
fn long_calls_streams_and_slow_uploads_are_not_cut() {
    with_server(async |server| {
        let call = server.send("GET /long HTTP/1.1\r\n\r\n").await;
        let progress = server.send("GET /progress HTTP/1.1\r\n\r\n").await;
        let mut upload = server
            .send("POST /echo HTTP/1.1\r\nContent-Length: 6\r\n\r\n")
            .await;
        for byte in b"slowly" {
            pause(25).await;
            upload.write_u8(*byte).await.unwrap();
        }
        assert!(rest(upload).await.ends_with("slowly"));
        assert!(rest(progress).await.ends_with("two\r\n0\r\n\r\n"));
        assert!(rest(call).await.ends_with("done"));
    });
}

#[test]
fn a_stop_closes_idle_connections_and_lets_calls_finish() {
    with_server(async |server| {
        let idle = server.send("").await;
        let call = server.send("GET /long HTTP/1.1\r\n\r\n").await;
        pause(5).await;
        let stopped = Instant::now();
        server.stopping.cancel();
        assert_eq!(rest(idle).await, "");
        assert!(stopped.elapsed().as_secs() < 10 && !server.serving.is_finished());
        assert!(rest(call).await.ends_with("done"));
        server.serving.await.unwrap().unwrap();
    });
}

#[test]
fn a_lack_of_descriptors_only_delays_a_connection() {
    with_server(async |server| {
        // This connects without giving the server a turn.
        let socket = std::net::TcpStream::connect(server.address).unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut socket = TcpStream::from_std(socket).unwrap();
        let usual = getrlimit(Resource::Nofile);
        let current = Some(0);
        setrlimit(Resource::Nofile, Rlimit { current, ..usual }).unwrap();
        socket.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        // The clock advances only while every task sleeps, so a loop that spins would hang here.
        pause(60).await;
        let early = socket.try_read(&mut [0]).map_err(|cause| cause.kind());
        setrlimit(Resource::Nofile, usual).unwrap();
        assert_eq!(early, Err(io::ErrorKind::WouldBlock));
        assert!(rest(socket).await.ends_with("hello"));
    });
}

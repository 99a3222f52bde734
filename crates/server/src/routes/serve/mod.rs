//! Accepts connections, and closes those on which the client has gone quiet.
//!
//! Only waits for the client are timed. A call may take, and a reply may stream, for any length of
//! time.

mod stall;

use crate::guard::Peer;
use axum::Router;
use axum::serve::Listener;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use stall::{TimedBody, TimedWrites};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// How long a client may take over a request's head, counted from when the connection fell idle,
/// and how long it may pause in sending a body or in reading a reply.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves until `stopping`, and then until the requests in progress are answered.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    stopping: CancellationToken,
) -> std::io::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(CLIENT_TIMEOUT);
    let router = TowerToHyperService::new(router);
    let connections = GracefulShutdown::new();
    // axum's `accept` pauses and tries again after an error, such as a lack of descriptors.
    while let Some((socket, remote)) = stopping
        .run_until_cancelled(Listener::accept(&mut listener))
        .await
    {
        let Ok(local) = socket.local_addr() else {
            continue;
        };
        let peer = Peer {
            remote: remote.ip(),
            local: local.ip(),
        };
        let router = router.clone();
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            router.call(request.map(|body| TimedBody::new(body, CLIENT_TIMEOUT)))
        });
        // Otherwise a reply that is written in two parts waits 40 ms for the client's
        // acknowledgement.
        let _ = socket.set_nodelay(true);
        let socket = TokioIo::new(TimedWrites::new(socket, CLIENT_TIMEOUT));
        tokio::spawn(connections.watch(http.serve_connection(socket, service)));
    }
    drop(listener);
    connections.shutdown().await;
    Ok(())
}

//! `serve`: takes the data folder, starts the service, and listens until told to stop.

use crate::backend;
use crate::settings::{DeviceChoice, Settings};
use anyhow::{Context, Result, bail};
use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};
use video_mcp_core::random_hex;
use video_mcp_server::guard::{self, Guard};
use video_mcp_server::{routes, socket};
use video_mcp_service::Service;
use video_mcp_store::{Lock, write_atomically};

const ON_DEMAND_LINGER: Duration = Duration::from_secs(300);
/// How long open HTTP requests get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(2);

pub async fn run(settings: &Settings, on_demand: bool) -> Result<()> {
    start_logging(settings.log_level);
    raise_open_file_limit();
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let recognizer = backend::recognizer(settings)?;
    let device = recognizer.device();
    let service_settings = settings.service()?;
    let (data_dir, mut access) = (service_settings.data_dir.clone(), settings.guard());
    let lock = match Lock::try_acquire(&data_dir)? {
        Some(lock) => lock,
        None if on_demand => return Ok(()),
        None => take_over(&data_dir).await?,
    };
    let http = if on_demand {
        None
    } else {
        provide_token(&mut access, &data_dir)?;
        let guard = Arc::new(Guard::new(access.clone())?);
        let bound = tokio::net::TcpListener::bind(access.bind).await;
        Some((
            guard,
            bound.with_context(|| format!("cannot listen on {} (VIDEO_MCP_BIND)", access.bind))?,
        ))
    };
    let service = Service::start(service_settings, lock, recognizer, None).await?;
    let socket = socket::Listener::bind(service.clone())?;

    let stopping = CancellationToken::new();
    let mut address = data_dir.join("daemon.sock").display().to_string();
    let mut http_server = None;
    if let Some((guard, listener)) = http {
        tracing::info!("allowed hosts: {}", guard.allowed_hosts());
        service
            .clips
            .set_origin(local_origin(listener.local_addr()?));
        address = format!("http://{}/mcp", listener.local_addr()?);
        let router = routes::router(
            service.clone(),
            guard,
            settings.max_request_bytes,
            stopping.clone(),
        );
        http_server = Some(tokio::spawn(routes::serve(
            listener,
            router,
            stopping.clone(),
        )));
    }
    let (model, compute) = (service.speech.resident(), device.compute);
    tracing::info!(
        "listening on {address} model={model} device={} compute={compute} ({})",
        device.device,
        device.reason
    );

    let needs_gpu = settings.device == DeviceChoice::Cuda;
    let gpu_failure = tokio::select! {
        () = socket.serve(on_demand.then_some(ON_DEMAND_LINGER)) => None,
        _ = terminate.recv() => None,
        _ = interrupt.recv() => None,
        cause = service.speech.device_failure(), if needs_gpu => Some(cause),
    };
    tracing::info!("stopping; unfinished jobs go on at the next start");
    service.shut_down().await;
    stopping.cancel();
    if let Some(server) = http_server {
        let _ = tokio::time::timeout(DRAIN, server).await;
    }
    match gpu_failure {
        Some(cause) => bail!("VIDEO_MCP_DEVICE is cuda, but every GPU has failed. {cause}"),
        None => Ok(()),
    }
}

/// Where a client on this machine reaches a daemon that listens at `address`.
fn local_origin(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

/// A daemon that a client started gives way. Another `serve` does not.
async fn take_over(data_dir: &Path) -> Result<Lock> {
    for _ in 0..300 {
        if socket::ask_for_folder(data_dir).await == Some(false) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(30)).await;
        if let Some(lock) = Lock::try_acquire(data_dir)? {
            return Ok(lock);
        }
    }
    bail!(
        "Another daemon owns {}. Stop it, or set VIDEO_MCP_DATA_DIR to another folder.",
        data_dir.display()
    )
}

/// A daemon that others can reach is never left open.
fn provide_token(access: &mut guard::Settings, data_dir: &Path) -> Result<()> {
    if !access.is_exposed() || access.has_credentials() {
        return Ok(());
    }
    let path = data_dir.join("token");
    let saved = std::fs::read_to_string(&path).unwrap_or_default();
    let mut token = saved.trim_start_matches('\u{feff}').trim().to_owned();
    if token.is_empty() {
        token = random_hex() + &random_hex();
        write_atomically(&path, format!("{token}\n").as_bytes(), data_dir)?;
    }
    tracing::warn!(
        "other machines can reach this daemon, so every request needs the bearer token in {}",
        path.display()
    );
    access.tokens.push(token);
    Ok(())
}

/// Libraries log only warnings: below that, theirs would hold requests and signed addresses.
fn start_logging(level: LevelFilter) {
    let targets = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("video_mcp", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry()
        .with(lines.with_target(false))
        .with(targets)
        .init();
}

/// A waiting job holds its file and sidecars open, and the usual limit is only 1,024.
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: current.map(|now| now.max(maximum.unwrap_or(10_240).min(65_536))),
            maximum,
        },
    );
}

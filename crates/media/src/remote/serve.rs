//! Answers ffmpeg's range requests from the cache, fetching what is absent.

use super::Shared;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::tcp::WriteHalf;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use video_mcp_core::{Result, fail};

const SMALLEST_FETCH: u64 = 64 << 10;
const SMALLEST_FETCH_OF_A_LONG_READ: u64 = 1 << 20;
/// YouTube throttles requests for more than 10 MB.
const LARGEST_FETCH: u64 = 8 << 20;
const MAX_REQUEST_BYTES: u64 = 8 << 10;
/// Only the request is timed. ffmpeg may rightly stop reading the reply for hours.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const BEYOND_THE_END: &str = "HTTP/1.1 416 Range Not Satisfiable\r\nContent-Length: 0\r\n\r\n";

pub async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        match listener.accept().await {
            Ok((socket, _)) => drop(connections.spawn(answer(socket, shared.clone()))),
            // Descriptors have run out, most likely. The connection waits in the backlog.
            Err(_) => sleep(ACCEPT_RETRY).await,
        }
    }
}

async fn answer(mut socket: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (reader, mut writer) = socket.split();
    let mut lines = BufReader::new(reader.take(MAX_REQUEST_BYTES)).lines();
    let request = timeout(REQUEST_TIMEOUT, first_byte(&mut lines, &shared.secret));
    let Some(start) = request.await?? else {
        return Ok(());
    };
    let size = shared.blocks.size;
    if start >= size {
        return writer.write_all(BEYOND_THE_END.as_bytes()).await;
    }
    let head = format!(
        "HTTP/1.1 206 Partial Content\r\nContent-Range: bytes {start}-{}/{size}\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n",
        size - 1,
        size - start
    );
    writer.write_all(head.as_bytes()).await?;
    tokio::select! {
        // ffmpeg hangs up in order to seek.
        _ = lines.next_line() => {}
        // Recorded before the socket closes, so that it is known by the time ffmpeg sees an end.
        Err(failure) = send(&mut writer, &shared, start) => *shared.failure.lock() = Some(failure),
    }
    Ok(())
}

/// Reads a request, and returns where its range starts. `None` if it lacks the secret.
async fn first_byte(
    lines: &mut Lines<impl AsyncBufRead + Unpin>,
    secret: &str,
) -> io::Result<Option<u64>> {
    let request = lines.next_line().await?.unwrap_or_default();
    let path = request.split(' ').nth(1);
    if path.and_then(|path| path.strip_prefix('/')) != Some(secret) {
        return Ok(None);
    }
    let mut start = 0;
    while let Some(header) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        let range = header.strip_prefix("Range: bytes=");
        let first = range.and_then(|range| range.split('-').next()?.parse().ok());
        start = first.unwrap_or(start);
    }
    Ok(Some(start))
}

async fn send(writer: &mut WriteHalf<'_>, shared: &Arc<Shared>, start: u64) -> Result<()> {
    let smallest = match shared.reads_are_long.load(Relaxed) {
        true => SMALLEST_FETCH_OF_A_LONG_READ,
        false => SMALLEST_FETCH,
    };
    let mut offset = start;
    while offset < shared.blocks.size {
        // Requests grow with what has been read, so a seek wastes little and a long read asks
        // seldom.
        let most = ((offset - start) / 6).clamp(smallest, LARGEST_FETCH);
        if let Some(gap) = shared.blocks.gap(offset, most) {
            shared.verify()?;
            let fetched = shared.fetcher.get(gap.clone()).await?;
            if fetched.stream_size != shared.blocks.size {
                fail!(
                    SourceChanged,
                    "YouTube replaced the stream during the download. Ask again."
                );
            }
            let shared = shared.clone();
            crate::blocking(move || shared.blocks.write(gap.start, &fetched.bytes)).await?;
        }
        let bytes = shared.blocks.read(offset)?;
        if writer.write_all(&bytes).await.is_err() {
            break;
        }
        offset += bytes.len() as u64;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::{RemoteStream, blocks::Blocks};
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_connection_that_does_not_finish_its_request_is_closed() {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("audio");
        Blocks::create(&cache, 10).unwrap();
        let locate = Box::new(|_| unreachable!("nothing is fetched"));
        let stream = RemoteStream::open(reqwest::Client::new(), locate, &cache, 10);
        let stream = stream.await.unwrap();
        let half = format!("GET /{} HTTP/1.1\r\nRan", stream.shared.secret);
        for sent in ["", &half] {
            let mut socket = TcpStream::connect(("127.0.0.1", stream.port()))
                .await
                .unwrap();
            socket.write_all(sent.as_bytes()).await.unwrap();
            assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
        }
    }
}

//! Answers ffmpeg's range requests from the cache, fetching what is absent.

use super::Shared;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::WriteHalf;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use video_mcp_core::{Result, fail};

const SMALLEST_FETCH: u64 = 64 << 10;
/// YouTube throttles requests for more than 10 MB.
const LARGEST_FETCH: u64 = 8 << 20;

pub async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(answer(socket, shared.clone()));
    }
}

async fn answer(mut socket: TcpStream, shared: Arc<Shared>) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    let (reader, mut writer) = socket.split();
    let mut lines = BufReader::new(reader.take(8 << 10)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    if request
        .split(' ')
        .nth(1)
        .and_then(|path| path.strip_prefix('/'))
        != Some(&shared.secret)
    {
        return Ok(());
    }
    let mut start = 0;
    while let Some(header) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        let first_byte = header
            .strip_prefix("Range: bytes=")
            .and_then(|range| range.split('-').next()?.parse().ok());
        start = first_byte.unwrap_or(start);
    }
    let size = shared.blocks.size;
    if start >= size {
        return writer
            .write_all(b"HTTP/1.1 416 Range Not Satisfiable\r\nContent-Length: 0\r\n\r\n")
            .await;
    }
    let head = format!(
        "HTTP/1.1 206 Partial Content\r\nContent-Range: bytes {start}-{}/{size}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        size - 1,
        size - start
    );
    writer.write_all(head.as_bytes()).await?;
    tokio::select! {
        // ffmpeg hangs up in order to seek.
        _ = lines.next_line() => {}
        Err(failure) = send(&mut writer, &shared, start) => *shared.failure.lock() = Some(failure),
    }
    Ok(())
}

async fn send(writer: &mut WriteHalf<'_>, shared: &Arc<Shared>, start: u64) -> Result<()> {
    let mut offset = start;
    while offset < shared.blocks.size {
        // Requests grow with what has been read, so a seek wastes little and a long read asks seldom.
        let most = ((offset - start) / 6).clamp(SMALLEST_FETCH, LARGEST_FETCH);
        if let Some(gap) = shared.blocks.gap(offset, most) {
            shared.failure.lock().clone().map_or(Ok(()), Err)?;
            let (bytes, size) = shared.fetcher.get(gap.clone()).await?;
            if size != shared.blocks.size {
                fail!(
                    SourceChanged,
                    "YouTube replaced the stream during the download. Ask again."
                );
            }
            let shared = shared.clone();
            crate::blocking(move || shared.blocks.write(gap.start, &bytes)).await?;
        }
        let bytes = shared.blocks.read(offset)?;
        if writer.write_all(&bytes).await.is_err() {
            break;
        }
        offset += bytes.len() as u64;
    }
    Ok(())
}

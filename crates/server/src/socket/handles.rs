//! Passes open files over a Unix socket.

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use tokio::io::Interest;
use tokio::net::UnixStream;
use video_mcp_service::MAX_SIDECARS;

const SPACE: usize = rustix::cmsg_space!(ScmRights(MAX_SIDECARS + 1));
#[cfg(target_os = "linux")]
const NOT_INHERITED: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const NOT_INHERITED: RecvFlags = RecvFlags::empty();

pub async fn send(socket: &UnixStream, files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let attempt = || {
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            attached.push(SendAncillaryMessage::ScmRights(files));
        }
        Ok(sendmsg(
            socket,
            &[IoSlice::new(b"!")],
            &mut attached,
            SendFlags::empty(),
        )?)
    };
    socket.async_io(Interest::WRITABLE, attempt).await.map(drop)
}

pub async fn receive(socket: &UnixStream) -> io::Result<Vec<File>> {
    let attempt = || {
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut attached,
            NOT_INHERITED,
        )?;
        let handles = attached.drain().filter_map(|message| match message {
            RecvAncillaryMessage::ScmRights(handles) => Some(handles),
            _ => None,
        });
        Ok(handles.flatten().map(File::from).collect())
    };
    socket.async_io(Interest::READABLE, attempt).await
}

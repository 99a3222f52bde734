//! Something that ffmpeg can read: an open file, or a stream that we fetch for it.

use crate::local::LocalFile;
use crate::process::{Exit, Program, Tool};
use crate::remote::RemoteStream;
use std::sync::Arc;
use video_mcp_core::{Error, Result, fail};

/// No playlist or pattern format is here: each could make ffmpeg open other files.
const DEMUXERS: &str = "mov,matroska,avi,flv,mpegts,mpeg,mpegvideo,asf,ogg,mxf,nut,dv,rm,ivf,gif,\
    mp3,wav,w64,flac,aac,ac3,eac3,dts,aiff,caf,amr,au,wv,ape,ass";

#[derive(Clone)]
pub enum Input {
    File(Arc<LocalFile>),
    Remote(Arc<RemoteStream>),
}

impl Input {
    /// A quiet ffmpeg, ready for the options that come before its input.
    pub(crate) fn ffmpeg() -> Tool {
        let mut tool = Tool::new(Program::Ffmpeg);
        tool.flags("-nostdin -hide_banner -nostats -v warning");
        tool
    }

    /// Adds this input to the command.
    pub(crate) fn open_in<'a>(&self, tool: &'a mut Tool) -> &'a mut Tool {
        let address = match self {
            Self::File(local) => tool
                .flags("-protocol_whitelist file")
                .grant_file(local.handle()),
            Self::Remote(stream) => {
                // A large socket buffer would draw bytes from YouTube that are never read.
                tool.flags("-protocol_whitelist http,tcp -recv_buffer_size 65536")
                    .grant_port(stream.port());
                stream.address()
            }
        };
        tool.args(["-format_whitelist", DEMUXERS, "-i", &address])
    }

    /// Fails if what a child read cannot be trusted, whatever the child said.
    pub(crate) fn verify(&self) -> Result<()> {
        match self {
            Self::File(local) => local.verify_unchanged(),
            Self::Remote(stream) => stream.verify(),
        }
    }

    /// Fails unless decoding in a more careful way could get past `cause`.
    pub(crate) fn allow_fallback(&self, cause: Error) -> Result<()> {
        self.verify()?;
        if cause.is_transient() {
            return Err(cause);
        }
        tracing::debug!("the quick way of decoding failed: {cause}");
        Ok(())
    }

    /// Fails unless the child read this input and succeeded.
    pub(crate) fn judge(&self, exit: &Exit) -> Result<()> {
        self.verify()?;
        if exit.log.contains("not on whitelist") {
            fail!(
                InvalidMedia,
                "This is not a video or audio file. Playlists and images are not read: give the \
                 media file itself."
            );
        }
        if !exit.success {
            fail!(
                InvalidMedia,
                "ffmpeg could not read the media ({}). Check that it is a whole video or audio \
                 file.",
                exit.reason()
            );
        }
        Ok(())
    }
}

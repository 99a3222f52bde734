//! The library's transcripts, and the latest few in parsed form.

use crate::Settings;
use crate::tasks::{blocking, blocking_on};
use hashlink::LruCache;
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Lineage, Meta, Segment, Transcript, render_named};
use video_mcp_core::video::Video;
use video_mcp_core::{Result, TimeRange, TranscriptId, VideoId, fail};
use video_mcp_store::{Library, Store};

/// A reader asks for page after page, and parsing a long transcript costs more than paging it.
const PARSED_KEPT: usize = 4;

/// A transcript, in the library or not.
#[derive(Clone)]
pub struct TranscriptRef {
    pub meta: Meta,
    /// Its words, if the library does not hold them.
    pub unstored: Option<Arc<Transcript>>,
}

impl TranscriptRef {
    pub fn stored(meta: Meta) -> Self {
        Self {
            meta,
            unstored: None,
        }
    }
}

pub struct Transcripts {
    library: Arc<Library>,
    parsed: Mutex<LruCache<(VideoId, TranscriptId), Arc<Transcript>>>,
    /// Corrections take turns, so that each starts from the one before.
    pub(crate) edits: tokio::sync::Mutex<()>,
    /// The size of a page for which the caller gave none.
    pub(crate) default_page_chars: usize,
}

impl Transcripts {
    pub(crate) fn new(settings: &Settings, store: &Store) -> Self {
        Self {
            library: store.library.clone(),
            parsed: Mutex::new(LruCache::new(PARSED_KEPT)),
            edits: tokio::sync::Mutex::default(),
            default_page_chars: settings.return_chars,
        }
    }

    /// The video's transcripts, its default first.
    pub(crate) async fn of_video(&self, id: &VideoId) -> Result<Vec<Meta>> {
        let id = id.clone();
        blocking_on(&self.library, move |library| library.transcripts(&id)).await
    }

    /// The transcript that was stored under this [`Meta::key`].
    pub(crate) async fn find(&self, id: &VideoId, key: &str) -> Result<Option<Meta>> {
        let id = id.clone();
        let key = key.to_owned();
        blocking_on(&self.library, move |library| library.find(&id, &key)).await
    }

    /// The newest correction of a transcript, or else that transcript.
    pub(crate) async fn corrected(&self, transcript: TranscriptRef) -> Result<TranscriptRef> {
        if transcript.unstored.is_some() {
            return Ok(transcript);
        }
        let all = self.of_video(&transcript.meta.video_id).await?;
        Ok(TranscriptRef::stored(
            Lineage(&all).corrected(&transcript.meta).clone(),
        ))
    }

    /// Stores the transcript and its video, in place of any transcript with the same key.
    pub(crate) async fn put(
        &self,
        video: Arc<Video>,
        meta: Meta,
        transcript: Arc<Transcript>,
    ) -> Result<()> {
        blocking_on(&self.library, move |library| {
            library.put_transcript(&video, &meta, &transcript)
        })
        .await
    }

    pub(crate) async fn words(&self, transcript: &TranscriptRef) -> Result<Arc<Transcript>> {
        let meta = transcript.meta.clone();
        let name = (meta.video_id.clone(), meta.transcript_id.clone());
        let cached = || self.parsed.lock().get(&name).cloned();
        if let Some(words) = transcript.unstored.clone().or_else(cached) {
            return Ok(words);
        }
        let words = blocking_on(&self.library, move |library| library.transcript(&meta)).await?;
        let words = Arc::new(words);
        self.parsed.lock().insert(name, words.clone());
        Ok(words)
    }

    /// The segments that overlap `range`, written in `format`.
    pub(crate) async fn text(
        &self,
        transcript: &TranscriptRef,
        format: Format,
        range: TimeRange,
    ) -> Result<String> {
        let is_whole = range == TimeRange::ALL;
        if is_whole && transcript.unstored.is_none() && Format::STORED.contains(&format) {
            let meta = transcript.meta.clone();
            return blocking_on(&self.library, move |library| library.text(&meta, format)).await;
        }
        let words = self.words(transcript).await?;
        if !words.segments.is_empty() && format == Format::Words && !words.has_words() {
            fail!(
                InvalidArgument,
                "This transcript has no times for its words, since it is captions or from an earlier \
                 release. transcribe_video makes one that has, with force if need be."
            );
        }
        if !words.segments.is_empty() && format == Format::Rttm && !words.has_speakers() {
            fail!(
                InvalidArgument,
                "This transcript has no speakers. Call transcribe_video with speakers: true."
            );
        }
        let id = transcript.meta.video_id.clone();
        blocking(move || match is_whole {
            true => Ok(render_named(&words, format, id.as_str())),
            false => Ok(render_named(&words.during(range), format, id.as_str())),
        })
        .await
    }

    pub(crate) fn path(&self, meta: &Meta, format: Format) -> PathBuf {
        self.library.path(meta, format)
    }

    pub(crate) async fn screen_text(&self, id: &VideoId) -> Result<Vec<Segment>> {
        let id = id.clone();
        blocking_on(&self.library, move |library| library.screen_text(&id)).await
    }

    /// Removes the video from the library. Returns whether it was there.
    pub(crate) async fn delete_video(&self, id: &VideoId) -> Result<bool> {
        let id = id.clone();
        let existed = blocking_on(&self.library, move |library| library.delete(&id)).await;
        self.parsed.lock().clear();
        existed
    }
}

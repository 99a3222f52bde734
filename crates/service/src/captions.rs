//! Gets a video's captions from the library, or from their source.

use crate::media::Media;
use crate::sources::{Source, Sources};
use crate::tasks::{Tasks, blocking};
use crate::transcripts::{TranscriptRef, Transcripts};
use std::sync::Arc;
use video_mcp_core::captions::{self, Location, Track};
use video_mcp_core::transcript::{Meta, Transcript};
use video_mcp_core::{Error, Result, SourceKind, TranscriptId, digest, error};
use video_mcp_store::now_ms;
use video_mcp_store::records::TrackRecord;

/// YouTube adds automatic captions some time after an upload.
const RECHECK_ABSENT_AFTER_SEC: i64 = 3600;

pub struct Captions {
    sources: Arc<Sources>,
    transcripts: Arc<Transcripts>,
    media: Arc<dyn Media>,
    tasks: Tasks,
}

pub struct Captioned {
    pub transcript: TranscriptRef,
    /// The library had them already.
    pub cached: bool,
}

impl Captions {
    pub(crate) fn new(
        sources: &Arc<Sources>,
        transcripts: &Arc<Transcripts>,
        media: &Arc<dyn Media>,
        tasks: &Tasks,
    ) -> Self {
        Self {
            sources: sources.clone(),
            transcripts: transcripts.clone(),
            media: media.clone(),
            tasks: tasks.clone(),
        }
    }

    /// The best track in `language` that `accept` allows. If there is none and what is known of
    /// the video is old, `source` is renewed first.
    pub(crate) async fn choose_track(
        &self,
        source: &mut Source,
        language: Option<&str>,
        accept: fn(&Track) -> bool,
    ) -> Option<Track> {
        let age_sec = now_ms() / 1000 - source.video.details.fetched_at;
        let may_have_more = match source.id().kind() {
            SourceKind::Youtube => age_sec > RECHECK_ABSENT_AFTER_SEC,
            SourceKind::File => false,
        };
        if may_have_more
            && best_track(source, language, accept).is_none()
            && let Ok(renewed) = self.sources.fetch(source.id()).await
        {
            *source = renewed;
        }
        best_track(source, language, accept)
    }

    /// The track's words. Unless the library has them, they are added to it if `keep` is set.
    pub(crate) async fn get(
        &self,
        source: &Source,
        track: &Track,
        keep: bool,
    ) -> Result<Captioned> {
        let key = digest(serde_json::to_vec(&(
            source.id(),
            TrackRecord::from(track),
        ))?);
        // A sidecar's transcript follows its content. Without the file, the stored one serves.
        let sidecar = match source.sidecar(track) {
            Some(_) => Some(self.media.captions(source, track).await?),
            None => None,
        };
        let transcript_id = TranscriptId::from_digest(&match &sidecar {
            Some(bytes) => digest([key.as_bytes(), bytes].concat()),
            None => key.clone(),
        })?;
        let is_current = |meta: &Meta| sidecar.is_none() || meta.transcript_id == transcript_id;
        let stored = self.transcripts.find(source.id(), &key).await?;
        if let Some(meta) = stored.filter(is_current) {
            let transcript = TranscriptRef::stored(meta);
            return Ok(Captioned {
                transcript,
                cached: true,
            });
        }

        let bytes = match sidecar {
            Some(bytes) => bytes,
            None => self.media.captions(source, track).await?,
        };
        let parsed = blocking(move || captions::parse(&bytes)).await;
        let words = Arc::new(Transcript {
            language: track.language.clone(),
            segments: parsed.map_err(|cause| unreadable(track, cause))?,
        });
        let meta = Meta {
            transcript_id,
            video_id: source.id().clone(),
            key,
            source: track.kind.into(),
            model: None,
            language: track.language.clone(),
            translated: track.is_translation(source.video.details.language.as_deref()),
            range: None,
            partial: false,
            created_at_ms: now_ms(),
        };
        if keep {
            let video = source.video.clone();
            self.transcripts
                .put(video, meta.clone(), words.clone())
                .await?;
        }
        let unstored = (!keep).then_some(words);
        Ok(Captioned {
            transcript: TranscriptRef { meta, unstored },
            cached: false,
        })
    }

    /// Gets and keeps the track's words in a task of its own, so that a repeat finds them stored
    /// even if this caller stops waiting.
    pub(crate) async fn store(self: &Arc<Self>, source: Source, track: Track) -> Result<Captioned> {
        let captions = self.clone();
        let task = self
            .tasks
            .spawn(async move { captions.get(&source, &track, true).await });
        let stopped = || error!(Cancelled, "The server is stopping. Make the call again.");
        task.await.map_err(Error::internal)?.ok_or_else(stopped)?
    }
}

fn best_track(
    source: &Source,
    language: Option<&str>,
    accept: fn(&Track) -> bool,
) -> Option<Track> {
    let details = &source.video.details;
    let mut tracks = details.tracks.clone();
    tracks.retain(accept);
    let chosen = captions::choose(&tracks, language, details.language.as_deref());
    match source.id().kind() {
        // A container's language tag is often just a default, so it rules nothing out.
        SourceKind::File => chosen.or_else(|| captions::choose(&tracks, language, None)),
        SourceKind::Youtube => chosen,
    }
    .cloned()
}

fn unreadable(track: &Track, cause: Error) -> Error {
    match &track.location {
        Location::Youtube(_) => {
            error!(CaptionsUnavailable, "YouTube's reply held no captions.").caused_by(cause)
        }
        Location::Sidecar(name) => error!(InvalidCaptions, "{name}: {cause}"),
        Location::Embedded(_) => cause,
    }
}

//! Gets a video's captions from the library, or from their source.

use crate::Service;
use crate::source::{Source, gone};
use std::sync::Arc;
use video_mcp_core::captions::{self, Location, Track};
use video_mcp_core::transcript::{Meta, Transcript};
use video_mcp_core::{Result, TranscriptId, digest, error};
use video_mcp_media::{blocking, subtitles};
use video_mcp_store::now_ms;

/// YouTube adds automatic captions some time after an upload.
const RECHECK_ABSENT_AFTER_SEC: i64 = 3600;

/// A transcript, and its words if it is not in the library.
#[derive(Clone)]
pub struct Obtained {
    pub meta: Meta,
    pub unstored: Option<Arc<Transcript>>,
}

impl Service {
    /// The best track that `accept` allows. If there is none, old knowledge of the video is renewed.
    pub(crate) async fn choose_track(
        self: &Arc<Self>,
        source: &mut Source,
        wanted: Option<&str>,
        accept: fn(&Track) -> bool,
    ) -> Option<Track> {
        let choose = |source: &Source| {
            let details = &source.video.details;
            let tracks: Vec<Track> = details
                .tracks
                .iter()
                .filter(|track| accept(track))
                .cloned()
                .collect();
            match captions::choose(&tracks, wanted, details.language.as_deref()) {
                // A container's language tag is often just a default, so it rules nothing out.
                None if source.id().is_local() && wanted.is_none() => {
                    captions::choose(&tracks, None, None).cloned()
                }
                track => track.cloned(),
            }
        };
        let is_old = now_ms() / 1000 - source.video.details.fetched_at > RECHECK_ABSENT_AFTER_SEC;
        if choose(source).is_none()
            && is_old
            && !source.id().is_local()
            && let Ok(renewed) = self.extract(source.id()).await
        {
            *source = renewed;
        }
        choose(source)
    }

    /// Also returns whether the library had them. Otherwise they are added to it if `keep` is set.
    pub(crate) async fn captions(
        self: &Arc<Self>,
        source: &Source,
        track: &Track,
        keep: bool,
    ) -> Result<(Obtained, bool)> {
        let sidecar = source
            .open_file()
            .and_then(|file| file.sidecars.iter().find(|(beside, _)| beside == track));
        let sidecar = match sidecar {
            Some((_, file)) => Some(subtitles::sidecar(file.clone()).await?),
            None => None,
        };
        // A sidecar's transcript is replaced when its content changes. Without the file, the stored one serves.
        let key = digest(serde_json::to_vec(&(source.id(), track))?);
        let content = sidecar
            .as_ref()
            .map(|bytes| digest([key.as_bytes(), bytes].concat())[..12].parse::<TranscriptId>())
            .transpose()?;
        let (id, wanted) = (source.id().clone(), key.clone());
        let stored = self
            .blocking(move |service| service.store.library.find(&id, &wanted))
            .await?;
        if let Some(meta) = stored.filter(|meta| {
            content
                .as_ref()
                .is_none_or(|content| *content == meta.transcript_id)
        }) {
            return Ok((
                Obtained {
                    meta,
                    unstored: None,
                },
                true,
            ));
        }
        let bytes = match sidecar {
            Some(bytes) => bytes,
            None => self.fetch_track(source, track).await?,
        };
        let segments =
            blocking(move || captions::parse(&bytes))
                .await
                .map_err(|cause| match &track.location {
                    Location::Youtube(_) => {
                        error!(CaptionsUnavailable, "YouTube's reply held no captions.")
                    }
                    Location::Sidecar(name) => error!(InvalidCaptions, "{name}: {cause}"),
                    Location::Embedded(_) => cause,
                })?;
        let transcript = Arc::new(Transcript {
            language: track.language.clone(),
            segments,
        });
        let meta = Meta {
            transcript_id: content.map_or_else(|| key[..12].parse(), Ok)?,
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
        if !keep {
            return Ok((
                Obtained {
                    meta,
                    unstored: Some(transcript),
                },
                false,
            ));
        }
        let (video, stored) = (source.video.clone(), meta.clone());
        self.blocking(move |service| {
            service
                .store
                .library
                .put_transcript(&video, &stored, &transcript)
        })
        .await?;
        Ok((
            Obtained {
                meta,
                unstored: None,
            },
            false,
        ))
    }

    async fn fetch_track(self: &Arc<Self>, source: &Source, track: &Track) -> Result<Vec<u8>> {
        match track.location {
            Location::Youtube(_) => {
                let extraction = self.youtube.extract(source.id()).await?;
                self.youtube.ytdlp.captions(&extraction, track).await
            }
            Location::Embedded(index) => {
                subtitles::embedded(source.open_file().ok_or_else(gone)?.clone(), index).await
            }
            Location::Sidecar(_) => Err(gone()),
        }
    }

    pub(crate) async fn words_of(self: &Arc<Self>, obtained: &Obtained) -> Result<Arc<Transcript>> {
        let Obtained { meta, unstored } = obtained.clone();
        self.blocking(move |service| unstored.map_or_else(|| service.parsed(&meta), Ok))
            .await
    }
}

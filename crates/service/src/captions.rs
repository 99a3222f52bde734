//! Gets a video's captions from the library, or from their source.

use crate::media::Media;
use crate::sources::{Source, Sources};
use crate::tasks::{Tasks, blocking};
use crate::transcripts::{TranscriptRef, Transcripts};
use std::sync::Arc;
use video_mcp_core::captions::{self, Kind, Location, Track};
use video_mcp_core::transcript::{Meta, Transcript};
use video_mcp_core::{Error, Result, SourceKind, TranscriptId, digest, error, language};
use video_mcp_store::now_ms;
use video_mcp_store::records::TrackRecord;

/// YouTube adds automatic captions some time after an upload.
const RECHECK_ABSENT_AFTER_SEC: i64 = 3600;
/// A track with lines in this share of the video is taken without a look at the others.
const AMPLE_COVERAGE: f64 = 0.3;
const MOST_ALTERNATIVES: usize = 4;

pub struct Captions {
    sources: Arc<Sources>,
    transcripts: Arc<Transcripts>,
    media: Arc<dyn Media>,
    tasks: Tasks,
}

pub struct Captioned {
    pub transcript: TranscriptRef,
    pub kind: Kind,
    /// The library had them already.
    pub cached: bool,
}

/// The tracks that could answer a request.
pub struct Candidates {
    best: Track,
    /// In the same language, in case the best turns out to hold only a few lines.
    others: Vec<Track>,
    /// The language that was asked for.
    wanted: Option<String>,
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

    /// The tracks in `language` that `accept` allows. If there are none and what is known of
    /// the video is old, `source` is renewed first.
    pub(crate) async fn candidates(
        &self,
        source: &mut Source,
        language: Option<&str>,
        accept: fn(&Track) -> bool,
    ) -> Option<Candidates> {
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
        let best = best_track(source, language, accept)?;
        let is_alternative = |track: &&Track| {
            let languages = track.language.as_deref().zip(best.language.as_deref());
            **track != best
                && accept(track)
                && languages.is_none_or(|(one, other)| language::same(one, other))
        };
        let tracks = source.video.details.tracks.iter();
        let others = match source.id().kind() {
            SourceKind::File => tracks
                .filter(is_alternative)
                .take(MOST_ALTERNATIVES)
                .cloned()
                .collect(),
            SourceKind::Youtube => Vec::new(),
        };
        Some(Candidates {
            best,
            others,
            wanted: language.map(str::to_owned),
        })
    }

    /// The words of the best candidate, or of one that has far more. Unless the library has them,
    /// they are added to it if `keep` is set.
    pub(crate) async fn get(
        &self,
        source: &Source,
        candidates: &Candidates,
        keep: bool,
    ) -> Result<Captioned> {
        let wanted = candidates.wanted.as_deref();
        let mut chosen = self.read(source, &candidates.best, wanted).await?;
        if !candidates.others.is_empty() {
            let coverage = async |captioned: &Captioned| {
                let words = self.transcripts.words(&captioned.transcript).await?;
                Result::<f64>::Ok(captions::coverage(&words.segments, source.video.duration))
            };
            let mut covered = coverage(&chosen).await?;
            for track in &candidates.others {
                if covered >= AMPLE_COVERAGE && !chosen.transcript.meta.partial {
                    break;
                }
                // One that cannot be read is no better.
                let Ok(other) = self.read(source, track, wanted).await else {
                    continue;
                };
                let more = coverage(&other).await?;
                if more > 1.5 * covered {
                    (chosen, covered) = (other, more);
                }
            }
        }
        if let Some(words) = chosen.transcript.unstored.take_if(|_| keep) {
            let (video, meta) = (source.video.clone(), chosen.transcript.meta.clone());
            self.transcripts.put(video, meta, words).await?;
        }
        if chosen.cached {
            chosen.transcript = self.transcripts.corrected(chosen.transcript).await?;
        }
        Ok(chosen)
    }

    /// The track's words from the library, or else from their source, in the script of `wanted`.
    async fn read(
        &self,
        source: &Source,
        track: &Track,
        wanted: Option<&str>,
    ) -> Result<Captioned> {
        let mut key = digest(serde_json::to_vec(&(
            source.id(),
            TrackRecord::from(track),
        ))?);
        let script = wanted.and_then(|wanted| track.conversion_for(wanted));
        let mut language = track.language.clone();
        if script.is_some() {
            language = wanted.map(language::tidy);
            key = digest(serde_json::to_vec(&(key, &language))?);
        }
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
                kind: track.kind,
                cached: true,
            });
        }

        let bytes = match sidecar {
            Some(bytes) => bytes,
            None => self.media.captions(source, track).await?,
        };
        let parse = move || {
            let mut segments = captions::parse(&bytes)?;
            if let Some(script) = script {
                segments
                    .iter_mut()
                    .for_each(|segment| script.rewrite(segment));
            }
            Ok(segments)
        };
        let segments = blocking(parse)
            .await
            .map_err(|cause| unreadable(track, cause))?;
        // YouTube has no forced tracks.
        let is_file = source.id().kind() == SourceKind::File;
        let meta = Meta {
            transcript_id,
            video_id: source.id().clone(),
            key,
            source: track.kind.into(),
            model: None,
            language: language.clone(),
            translated: track.is_translation(source.video.details.language.as_deref()),
            range: None,
            partial: is_file && captions::is_partial(&segments, source.video.duration),
            created_at_ms: now_ms(),
            made_from: None,
            edited: false,
            speakers: None,
        };
        let unstored = Some(Arc::new(Transcript::new(language, segments)));
        Ok(Captioned {
            transcript: TranscriptRef { meta, unstored },
            kind: track.kind,
            cached: false,
        })
    }

    /// Gets and keeps the words in a task of its own, so that a repeat finds them stored
    /// even if this caller stops waiting.
    pub(crate) async fn store(
        self: &Arc<Self>,
        source: Source,
        candidates: Candidates,
    ) -> Result<Captioned> {
        let captions = self.clone();
        let task = self
            .tasks
            .spawn(async move { captions.get(&source, &candidates, true).await });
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

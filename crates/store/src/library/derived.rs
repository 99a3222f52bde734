//! What is made from `transcript.json` and can be made again: the other formats, and the links to
//! the default transcript's files.

use super::recovery::set_aside;
use super::verified::Version;
use super::{Library, META, file_name};
use crate::files;
use crate::records::{self, Stored};
use std::path::Path;
use video_mcp_core::transcript::{Format, Meta, Transcript, render};
use video_mcp_core::{Result, VideoId, captions, text};

impl Library {
    /// A whole transcript in a format. Files of it that are missing, or that do not say what
    /// `transcript.json` says, are made again.
    pub fn text(&self, meta: &Meta, format: Format) -> Result<String> {
        let path = self.path(meta, format);
        let version = Version::of(&path);
        if Format::STORED.contains(&format)
            && self.rendered.contains(&version)
            && self.has_every_file(meta)
            && let Stored::Sound(text) = records::read_text(&path)?
        {
            return Ok(text);
        }
        let transcript = self.transcript(meta)?;
        let mut text = render(&transcript, format);
        // An earlier release may have laid the cues out otherwise, and its files stay as they are.
        if matches!(format, Format::Srt | Format::Vtt)
            && let Stored::Sound(stored) = records::read_text(&path)?
            && stored.trim_end() != text.trim_end()
            && have_same_words(&stored, &text)
        {
            text = stored;
        }
        if let Err(cause) = self.mend(meta, &transcript, format, &text) {
            tracing::warn!(video_id = %meta.video_id, "files could not be made again: {cause}");
        }
        Ok(text)
    }

    /// Checks the file of the format that was asked for, and that the other files exist.
    fn mend(&self, meta: &Meta, transcript: &Transcript, asked: Format, text: &str) -> Result<()> {
        let path = self.path(meta, asked);
        let version = Version::of(&path);
        let stored = records::read_text(&path)?.sound();
        if stored.as_deref() == Some(text) {
            self.rendered.insert(version);
        }
        // The JSON has just been parsed, so its layout is free. Editors vary in their last newline.
        let is_sound = asked == Format::Json
            || !Format::STORED.contains(&asked)
            || stored.is_some_and(|stored| stored.trim_end() == text.trim_end());
        if is_sound && self.has_every_file(meta) {
            return Ok(());
        }
        let _writing = self.writing.lock();
        if !self.transcript_folder(meta).exists() {
            return Ok(());
        }
        for format in Format::STORED {
            let path = self.path(meta, format);
            if !path.exists() || (format == asked && !is_sound) {
                tracing::warn!(
                    "{} is missing or damaged, and is made again",
                    path.display()
                );
                self.repair(&path, &render(transcript, format));
            }
        }
        let metas = self.scan(&meta.video_id)?.into_metas();
        self.link(&meta.video_id, metas.first())
    }

    /// Whether the transcript has all its files, and the video all its links.
    fn has_every_file(&self, meta: &Meta) -> bool {
        let own = self.transcript_folder(meta);
        let video = self.folder(&meta.video_id);
        linked_names().all(|name| {
            let link = video.join(&name);
            own.join(&name).exists() && link.is_symlink() && link.exists()
        })
    }

    /// Points the links in a video's folder at its default transcript, if it has one.
    pub(super) fn link(&self, id: &VideoId, default: Option<&Meta>) -> Result<()> {
        let Some(default) = default else {
            return Ok(());
        };
        let folder = self.folder(id);
        for name in linked_names() {
            let target = Path::new(default.transcript_id.as_str()).join(&name);
            let link = folder.join(&name);
            if link.read_link().is_ok_and(|current| current == target) {
                continue;
            }
            // An editor or a backup may have put a file in the link's place.
            if !link.is_symlink() && !files::are_equal(&link, &folder.join(&target)) {
                set_aside(&link)?;
            }
            self.staging.symlink(&target, &link)?;
        }
        Ok(())
    }
}

fn have_same_words(subtitles: &str, other: &str) -> bool {
    let letters = |subtitles: &str| {
        let cues = captions::parse(subtitles.as_bytes()).ok()?;
        Some(
            cues.iter()
                .map(|cue| text::letters(&cue.text))
                .collect::<String>(),
        )
    };
    letters(subtitles).is_some_and(|own| Some(own) == letters(other))
}

/// The files of a transcript, each of which has a link in the video's folder.
fn linked_names() -> impl Iterator<Item = String> {
    let formats = Format::STORED.into_iter().map(file_name);
    formats.chain([META.to_owned()])
}

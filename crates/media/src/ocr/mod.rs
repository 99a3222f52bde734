//! Reads the text in a picture. The lines are found here, and tesseract names their letters.

mod blobs;
mod cells;
mod ink;
mod phrases;
mod plane;
mod strips;
mod titles;
mod verdict;
mod wording;

use crate::picture::Picture;
use crate::process::{Program, Tool};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use video_mcp_core::frames::Size;
use video_mcp_core::{Result, fail};

/// Below this mean confidence a phrase is likely texture that was taken for letters. A caller who
/// is looking at the picture gets the doubtful ones too.
const CONFIDENT: f32 = 60.0;
const PLAUSIBLE: f32 = 45.0;

pub struct Reader {
    pub languages: String,
    pub scratch: PathBuf,
    /// Nobody is waiting for the result.
    pub background: bool,
}

fn find_phrases(picture: &Picture) -> Vec<phrases::Phrase> {
    let Size { width, height } = picture.size();
    let (width, height, rgb) = (width as usize, height as usize, picture.rgb());
    let reach = (width.max(height) / 64).max(phrases::LEAST_REACH);
    let mut found = phrases::find_strokes(width, height, rgb, reach);
    titles::add_bright(&mut found, width, height, rgb, reach);
    titles::add_huge(&mut found, width, height, rgb, reach);
    found
}

impl Reader {
    /// The lines from top to bottom, indented as they are in the picture.
    pub async fn read(&self, picture: Picture) -> Result<Vec<String>> {
        let scratch = self.scratch.clone();
        let (lines, strips, file) = crate::blocking(move || {
            let lines = strips::lines(find_phrases(&picture));
            let strips = strips::set(&lines);
            let mut file = tempfile::NamedTempFile::new_in(scratch)?;
            file.write_all(&strips::to_tiff(&strips))?;
            Ok((lines, strips, file))
        })
        .await?;
        if strips.is_empty() {
            // A missing tesseract is reported for a blank picture too.
            Program::Tesseract.locate()?;
            return Ok(Vec::new());
        }
        let tsv = self.recognise(&file).await?;
        let least_confidence = if self.background {
            CONFIDENT
        } else {
            PLAUSIBLE
        };
        crate::blocking(move || {
            let words = strips::words(&strips, &lines, &tsv);
            Ok(wording::write(&lines, &words, least_confidence))
        })
        .await
    }

    /// tesseract's table of words. Each page is one line, and none is light on dark.
    async fn recognise(&self, file: &tempfile::NamedTempFile) -> Result<String> {
        let mut tool = Tool::new(Program::Tesseract);
        let path = tool
            .inherit(&["TESSDATA_PREFIX"])
            .env("OMP_THREAD_LIMIT", "1")
            .grant_file(Arc::new(file.reopen()?));
        tool.args([&path, "stdout", "-l", &self.languages])
            .flags("--psm 7 --dpi 150 -c tessedit_do_invert=0 -c tessedit_create_tsv=1");
        if self.background {
            tool.in_background()
                .patience(std::time::Duration::from_secs(3600));
        }
        let (tsv, exit) = tool.output(16 << 20).await?;
        if !exit.success {
            fail!(
                ToolMissing,
                "tesseract failed ({}). Check that it has the languages in \
                 VIDEO_MCP_OCR_LANGUAGES.",
                exit.reason()
            );
        }
        Ok(String::from_utf8_lossy(&tsv).into_owned())
    }
}

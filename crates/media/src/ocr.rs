//! Reads the text in a picture with tesseract.

use crate::picture::Picture;
use crate::process::{Program, Tool};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use video_mcp_core::frames::Size;
use video_mcp_core::{Result, fail, text};

/// Below this mean confidence a line is likely texture that was taken for letters. Code scores low,
/// so a caller who is looking at the picture gets the doubtful lines too.
const CONFIDENT: f32 = 50.0;
const PLAUSIBLE: f32 = 15.0;
/// tesseract misreads small letters, so a smaller picture is enlarged towards this.
const COMFORTABLE: Size = Size {
    width: 1920,
    height: 1920,
};

pub struct Reader {
    pub languages: String,
    pub scratch: PathBuf,
    /// Nobody is waiting for the result.
    pub background: bool,
}

struct Word<'a> {
    line: &'a str,
    left: f32,
    width: f32,
    confidence: f32,
    text: &'a str,
}

impl Reader {
    /// The lines from top to bottom, indented as they are in the picture.
    pub async fn read(&self, picture: Picture) -> Result<Vec<String>> {
        let scratch = self.scratch.clone();
        let file = crate::blocking(move || {
            let size = picture.size();
            let enlarged = size.fitted(COMFORTABLE, true).fitted(
                Size {
                    width: size.width * 2,
                    height: size.height * 2,
                },
                false,
            );
            let picture = if enlarged.width > size.width {
                picture.resized(enlarged)?
            } else {
                picture
            };
            let grey = |pixel: &[u8; 3]| {
                ((77 * u32::from(pixel[0]) + 150 * u32::from(pixel[1]) + 29 * u32::from(pixel[2]))
                    >> 8) as u8
            };
            let mut file = tempfile::NamedTempFile::new_in(scratch)?;
            writeln!(
                file,
                "P5 {} {} 255",
                picture.size().width,
                picture.size().height
            )?;
            file.write_all(
                &picture
                    .rgb()
                    .as_chunks()
                    .0
                    .iter()
                    .map(grey)
                    .collect::<Vec<u8>>(),
            )?;
            Ok(file)
        })
        .await?;
        // Rows of any size find a toast among slide text. A small crop may have no layout to find,
        // only one block.
        let rows = self.recognise(&file, "4").await?;
        if rows.is_empty() && !self.background {
            self.recognise(&file, "6").await
        } else {
            Ok(rows)
        }
    }

    async fn recognise(&self, file: &tempfile::NamedTempFile, layout: &str) -> Result<Vec<String>> {
        let mut tool = Tool::new(Program::Tesseract);
        let path = tool
            .inherit(&["TESSDATA_PREFIX"])
            .env("OMP_THREAD_LIMIT", "1")
            .grant_file(Arc::new(file.reopen()?));
        tool.args([&path, "stdout", "-l", &self.languages, "--psm", layout])
            .flags("--dpi 150 -c tessedit_create_tsv=1");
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
        Ok(lines(
            &String::from_utf8_lossy(&tsv),
            if self.background {
                CONFIDENT
            } else {
                PLAUSIBLE
            },
        ))
    }
}

fn lines(tsv: &str, least_confidence: f32) -> Vec<String> {
    fn word(row: &str) -> Option<Word<'_>> {
        let cells: Vec<&str> = row.split('\t').collect();
        let [level, _, _, _, _, _, left, _, width, _, confidence, text] = cells[..] else {
            return None;
        };
        // The first five cells number the page, block, paragraph and line.
        let line = &row[..cells[..5].iter().map(|cell| cell.len() + 1).sum()];
        let word = Word {
            line,
            left: left.parse().ok()?,
            width: width.parse().ok()?,
            confidence: confidence.parse().ok()?,
            text: text.trim(),
        };
        (level == "5" && !word.text.is_empty()).then_some(word)
    }
    let words: Vec<Word> = tsv.lines().filter_map(word).collect();
    let letters = |words: &[Word]| {
        words
            .iter()
            .map(|word| word.text.chars().count())
            .sum::<usize>() as f32
    };
    // The distance from one character to the next, which for code is the same everywhere.
    let advance = |pair: &[Word]| {
        (pair[0].line == pair[1].line)
            .then(|| (pair[1].left - pair[0].left) / (letters(&pair[..1]) + 1.0))
    };
    let mut advances: Vec<f32> = words.windows(2).filter_map(advance).collect();
    advances.sort_by(f32::total_cmp);
    let pitch = advances
        .get(advances.len() / 2)
        .copied()
        .unwrap_or(f32::MAX);
    let is_text = |run: &&[Word]| {
        let confidence = run
            .iter()
            .map(|word| word.confidence * word.text.chars().count() as f32)
            .sum::<f32>()
            / letters(run);
        confidence >= least_confidence + if letters(run) < 4.0 { 35.0 } else { 0.0 }
    };
    let mut lines: Vec<(f32, String)> = Vec::new();
    for line in words.chunk_by(|one, next| one.line == next.line) {
        // A wide gap parts a line from whatever is beside it, such as a presenter.
        let runs = line.chunk_by(|one, next| next.left - one.left - one.width < 8.0 * pitch);
        let kept: Vec<&Word> = runs.filter(is_text).flatten().collect();
        let mut joined = String::new();
        kept.iter()
            .for_each(|word| text::append(&mut joined, word.text));
        lines.extend(
            kept.first()
                .map(|first| (first.left, text::one_line(&joined))),
        );
    }
    let margin = lines
        .iter()
        .map(|(left, ..)| *left)
        .fold(f32::MAX, f32::min);
    lines
        .into_iter()
        .map(|(left, text)| {
            " ".repeat((((left - margin) / pitch).round() as usize).min(40)) + &text
        })
        .collect()
}

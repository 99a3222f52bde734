//! Writes results into the user's folder, and never over something else.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::io;
use std::path::Path;
use video_mcp_core::VideoId;
use video_mcp_service::RETAINED_SOURCE;
use video_mcp_service::operations::JobSummary;
use video_mcp_store::shelf::is_shelf_file;

/// The names that one command has given out.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// A file's own name, or else the video's id. If another source has that, the id is added. If
    /// it is not free, the language is added, or else a number.
    pub fn take(
        &mut self,
        source: &str,
        job: &JobSummary,
        language: Option<&str>,
        is_free: impl Fn(&str) -> bool,
    ) -> String {
        let id = job
            .video_id
            .as_ref()
            .map(VideoId::to_string)
            .unwrap_or_default();
        let stem = Path::new(source)
            .file_stem()
            .filter(|_| Path::new(source).exists());
        let mut name = stem.map_or(id.clone(), |stem| stem.to_string_lossy().into_owned());
        if self.0.contains(&name.to_lowercase()) {
            name = format!("{name}.{id}");
        }
        let in_language = language.map(|tag| format!("{name}.{tag}"));
        let fullest = in_language.as_ref().unwrap_or(&name);
        let numbered = (2..).map(|number| format!("{fullest}.{number}"));
        let mut names = [name.clone()]
            .into_iter()
            .chain(in_language.clone())
            .chain(numbered);
        let free = names.find(|name| is_free(name) && self.0.insert(name.to_lowercase()));
        free.expect("the numbers never end")
    }
}

/// Whether nothing is there, or just these bytes.
pub fn is_free_for(path: &Path, bytes: &[u8]) -> bool {
    path.symlink_metadata().is_err() || std::fs::read(path).is_ok_and(|found| found == bytes)
}

/// Whether a copy of the folder would replace no file that differs.
pub fn is_free_for_copy(from: &Path, to: &Path) -> bool {
    let is_free = |entry: &DirEntry| {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        match from.is_dir() {
            true => is_free_for_copy(&from, &to),
            false => std::fs::read(from).is_ok_and(|bytes| is_free_for(&to, &bytes)),
        }
    };
    // The copy itself reports a folder that cannot be read.
    !to.exists() || (to.is_dir() && results_in(from).unwrap_or_default().iter().all(is_free))
}

/// The copies get the user's usual permissions, and not the daemon's private ones.
pub fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in results_in(from)? {
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &copy)?;
        } else {
            std::fs::write(copy, std::fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

fn results_in(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| {
        let name = entry.file_name();
        !name.to_str().is_some_and(is_shelf_file) && name != RETAINED_SOURCE
    });
    Ok(entries)
}

//! A query's terms as FTS5 reads them, in each script that they may be written in.

use crate::database::value;
use rusqlite::Connection;
use video_mcp_core::search::separated;
use video_mcp_core::{Result, language};

pub struct Speller {
    /// In other languages, looking in both of Serbian's scripts finds wrong words.
    has_serbian: bool,
}

impl Speller {
    pub fn of(db: &Connection) -> Result<Self> {
        let any = r#"SELECT EXISTS (SELECT 1 FROM transcripts INDEXED BY serbian_transcripts
            WHERE meta LIKE '%"language":"sr%')"#;
        let has_serbian = value(db, any, [])?;
        Ok(Self { has_serbian })
    }

    /// Inside quotes FTS5 reads no operator, so a user's text stays text.
    pub fn quoted<'a>(&self, terms: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let quote = |spelling: String| format!("\"{}\"", separated(&spelling).replace('"', "\"\""));
        let any_spelling = |term: &String| {
            let serbian = self.has_serbian.then(|| language::serbian_spelling(term));
            let spellings = language::chinese_spellings(term).into_iter();
            let spellings: Vec<String> = spellings.chain(serbian.flatten()).map(quote).collect();
            format!("({})", spellings.join(" OR "))
        };
        terms.into_iter().map(any_spelling).collect()
    }
}

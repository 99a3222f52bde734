CREATE TABLE videos (
    video_id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    -- Title, uploader and id in lower case, for the list's filter.
    filter TEXT NOT NULL,
    duration_ms INTEGER NOT NULL,
    -- Set while the video's files may be ahead of this index.
    stale INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX stale_videos ON videos (video_id) WHERE stale;

CREATE TABLE transcripts (
    transcript_id TEXT NOT NULL,
    video_id TEXT NOT NULL,
    created_at_ms INTEGER NOT NULL,
    meta TEXT NOT NULL,
    PRIMARY KEY (video_id, transcript_id)
);
CREATE INDEX transcripts_by_age ON transcripts (created_at_ms, video_id);

CREATE TABLE passages (
    -- Never reused, since vectors in memory refer to it.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    video_id TEXT NOT NULL,
    -- A transcript's id, or a digest of other content. Passages change only by changing owner.
    owner TEXT NOT NULL,
    kind INTEGER NOT NULL,
    -- The start of each line of `body`, as a JSON array.
    starts_ms TEXT NOT NULL,
    end_ms INTEGER NOT NULL,
    body TEXT NOT NULL,
    -- The video and the kind as words, so that filters use the full-text index.
    scope TEXT NOT NULL
);
CREATE INDEX passages_by_owner ON passages (video_id, owner);

CREATE VIRTUAL TABLE words USING fts5 (
    body, scope, content = passages, content_rowid = id,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);

-- A deleted video's words leave the file at once, and not at some later merge.
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

CREATE TABLE vectors (
    passage INTEGER PRIMARY KEY,
    vector BLOB NOT NULL
);

CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    INSERT INTO words (words, rowid, body, scope) VALUES ('delete', old.id, old.body, old.scope);
    DELETE FROM vectors WHERE passage = old.id;
END;

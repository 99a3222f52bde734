-- The version of the records in `spec` and `ending`.
ALTER TABLE jobs ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
-- Null for a playlist.
ALTER TABLE jobs ADD COLUMN video_id TEXT;
ALTER TABLE jobs ADD COLUMN ended_at_ms INTEGER;
UPDATE jobs SET ended_at_ms = created_at_ms WHERE ending IS NOT NULL;
UPDATE jobs SET video_id = coalesce(
    spec ->> '$.transcribe.source.video_id',
    spec ->> '$.prepare.source.video_id'
) WHERE json_valid(spec);
DROP INDEX jobs_by_age;
CREATE INDEX jobs_by_end ON jobs (ended_at_ms);
CREATE INDEX jobs_by_video ON jobs (video_id);

ALTER TABLE checkpoints ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE checkpoints ADD COLUMN video_id TEXT;
ALTER TABLE checkpoints ADD COLUMN saved_at_ms INTEGER NOT NULL DEFAULT 0;
UPDATE checkpoints SET saved_at_ms = unixepoch() * 1000;
-- These keys are a kind, a video's id and a digest of 32 characters, with hyphens between.
UPDATE checkpoints SET video_id = substr(
    work_key,
    instr(work_key, '-') + 1,
    length(work_key) - instr(work_key, '-') - 33
) WHERE work_key GLOB 'speech-*' OR work_key GLOB 'passing-*';
CREATE INDEX checkpoints_by_age ON checkpoints (work_key, saved_at_ms);

CREATE TABLE file_hashes (
    -- Which file it is, whatever its name.
    file_key TEXT PRIMARY KEY,
    -- Changes whenever the file is written to.
    state_key TEXT NOT NULL,
    sha256 BLOB NOT NULL
);

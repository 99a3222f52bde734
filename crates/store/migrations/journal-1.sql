CREATE TABLE jobs (
    job_id TEXT PRIMARY KEY,
    -- Jobs with the same key share their work.
    work_key TEXT NOT NULL,
    spec TEXT NOT NULL,
    -- Null until the job ends.
    ending TEXT,
    created_at_ms INTEGER NOT NULL
);
CREATE INDEX jobs_by_work ON jobs (work_key);
CREATE INDEX jobs_by_age ON jobs (created_at_ms);
CREATE INDEX unfinished_jobs ON jobs (created_at_ms) WHERE ending IS NULL;

CREATE TABLE attempts (
    work_key TEXT PRIMARY KEY,
    -- Runs in a row that ended with the daemon and got no further than `furthest`.
    strikes INTEGER NOT NULL,
    furthest REAL NOT NULL
);

CREATE TABLE checkpoints (
    work_key TEXT NOT NULL,
    position INTEGER NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (work_key, position)
);

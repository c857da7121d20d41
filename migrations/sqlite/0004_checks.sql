-- A run's flags and writes, as JSON. Opening the store fills this in for the runs that were stored before.
ALTER TABLE runs ADD COLUMN checks TEXT;
CREATE INDEX runs_unchecked ON runs (project) WHERE checks IS NULL;

-- Expected calls that came in a label. `subject` is a hash of its run id, task id and version.
CREATE TABLE expectations (
    project TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (project, subject)
) WITHOUT ROWID;

-- The keys of a marked finding's runs, joined by spaces, so that the mark can follow them.
ALTER TABLE marks ADD COLUMN runs TEXT NOT NULL DEFAULT '';

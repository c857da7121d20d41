-- What each write changed, as a JSON list, until the census has counted it. store/census.py names the subjects.
CREATE TABLE changes (
    project TEXT NOT NULL,
    revision INTEGER NOT NULL,
    subjects TEXT NOT NULL,
    PRIMARY KEY (project, revision)
);

-- The counts of a large project, in blocks. The row named 'head' lists them. All of it derives from the runs.
CREATE TABLE census (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (project, name)
);

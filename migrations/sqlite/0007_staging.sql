-- In states, wordings and runs, `project` now names a graph. `graph` is the one in use, `staged` the one that a rebuild
-- is making, and `retired` one that is being removed. `rebuild` says how far that rebuild has come.
ALTER TABLE projects ADD COLUMN graph TEXT;
ALTER TABLE projects ADD COLUMN staged TEXT;
ALTER TABLE projects ADD COLUMN retired TEXT;
ALTER TABLE projects ADD COLUMN rebuild TEXT;
UPDATE projects SET graph = name;

-- The runs that were put or deleted during a rebuild, until it has caught up on them.
CREATE TABLE waiting (
    project TEXT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (project, key)
) WITHOUT ROWID;

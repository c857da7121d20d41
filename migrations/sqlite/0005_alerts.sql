-- Which findings the webhook has been told of. No other sender takes `subject` before the time `held_until`.
CREATE TABLE alerts (
    project TEXT NOT NULL,
    subject TEXT NOT NULL,
    held_until REAL NOT NULL,
    PRIMARY KEY (project, subject)
) WITHOUT ROWID;

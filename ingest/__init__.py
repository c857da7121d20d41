"""Files and spans to runs, and the one pipeline: read, redact, reduce, merge."""

"""Spans to runs: each span is normalised alone (`conventions`), then all are put together (`assemble`)."""

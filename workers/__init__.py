"""Celery tasks: thin callers of the pipeline."""

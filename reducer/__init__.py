"""Decisions to states: gists, embedders and FAISS."""

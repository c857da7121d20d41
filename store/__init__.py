"""The store protocol, opening a store, and SQLite."""

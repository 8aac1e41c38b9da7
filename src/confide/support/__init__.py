"""Plumbing that every other package uses: errors, extras, safe writes, progress and threads."""

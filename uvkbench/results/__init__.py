"""The row schema, the run folder, and loading into pandas."""

"""What every other package builds on: records, errors, text, masking and paths."""

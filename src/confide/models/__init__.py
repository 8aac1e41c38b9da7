"""Models at work: raw rows in, the model file, and export."""

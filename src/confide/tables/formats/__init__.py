"""File formats. Each is recognised by its content, never by the file's name, and gives batches of cells."""

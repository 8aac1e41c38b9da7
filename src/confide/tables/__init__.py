"""Tables: reading files, column roles, fitted preprocessing and splits."""

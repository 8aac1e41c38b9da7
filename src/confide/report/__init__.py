"""Results as HTML, plots and terminal text."""

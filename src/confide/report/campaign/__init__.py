"""The report of a campaign: its findings as tables, plots and one page."""

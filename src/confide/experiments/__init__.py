"""The study and the campaign, on one trial runner."""

"""The statistics of matches and tournaments."""

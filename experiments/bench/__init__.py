"""Speed, always beside a peer that is timed in the same run."""

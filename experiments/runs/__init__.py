"""What every kind of run shares: its folder, and the reading of stored files."""

"""Short tournament scripts to copy and edit. Each takes --games, --workers and --out."""

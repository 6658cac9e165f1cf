"""The agent `ladder`: frozen opponents of known strength."""

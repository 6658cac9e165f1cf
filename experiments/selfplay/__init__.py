"""AlphaZero-style training of the agent `net`."""

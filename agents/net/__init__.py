"""The agent `net`, which searches with a network learnt by self-play, without PyTorch."""

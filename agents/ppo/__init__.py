"""The agent `ppo`, which plays a trained policy without PyTorch."""

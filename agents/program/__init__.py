"""Agents that are programs in any language, and our own agents offered as such programs."""

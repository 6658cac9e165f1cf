"""The weights that come with Cornered, each beside the record of its training."""

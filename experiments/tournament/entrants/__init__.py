"""Who takes part: labels, the files behind each agent, and the digests of agent objects."""

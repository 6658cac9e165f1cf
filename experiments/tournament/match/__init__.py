"""One game between agents: its settings, its referee, and the instances that take its seats."""

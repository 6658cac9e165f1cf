"""TrapMove: hidden chips that move like chess pieces."""

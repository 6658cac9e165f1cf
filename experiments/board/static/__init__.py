"""The pages of the browser board. They need no build step, and nothing from the internet."""

"""The work behind `cornered analyse`."""

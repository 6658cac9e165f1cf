"""The layer between Cornered and Numba: compiling, caching, records and bit operations."""

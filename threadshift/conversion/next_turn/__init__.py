"""Whether a thread can take its next turn. Follows ai@6.0.357 and the providers pinned in tests/continue."""

"""What a host should have, what was seen on it, and the pure rules that compare the two."""

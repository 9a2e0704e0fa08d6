"""Each tenant's mesh certificate authority, and the join tokens and certificates that it issues."""

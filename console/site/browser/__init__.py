"""Lists and changes any kind that a cluster serves. It acts as the user, and stores nothing."""

"""Shows what runs in a cluster. It is read from the API server as the user, each time that a page is shown."""

"""A host's logs and its terminal. They are here because a tenant's platform turns the terminal on."""

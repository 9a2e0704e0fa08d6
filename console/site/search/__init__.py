"""Search, which reaches objects, pages, actions and addresses."""

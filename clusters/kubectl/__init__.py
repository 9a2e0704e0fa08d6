"""The kubectl proxy: the console forwards a user's requests to a cluster, and impersonates that user."""

"""Values below the models: addresses, endpoints, and the rules between them."""

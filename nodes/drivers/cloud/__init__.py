"""What the built-in cloud drivers share."""

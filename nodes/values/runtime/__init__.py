"""containerd's settings, as a template gives them."""

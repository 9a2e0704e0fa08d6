"""containerd: the settings that a template gives it, and what it makes of them on a host."""

"""Real helm, in the sandbox. It is given a chart as a file, and never a cluster's credential."""

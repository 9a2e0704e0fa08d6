"""One highly available cluster that is patched, and has its keys rotated. The files run in order."""

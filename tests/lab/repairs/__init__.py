"""One cluster whose hosts are damaged in many ways. The files run in the order of their numbers."""

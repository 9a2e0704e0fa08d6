"""An object as people read and edit it: its YAML, its hidden values, and the merge after a conflict."""

"""One cluster with default settings, which is built, grown, upgraded, used, restored and deleted, in file order."""

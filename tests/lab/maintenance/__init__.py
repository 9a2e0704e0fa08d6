"""One cluster whose alerts, DNS, settings, certificates and ownership are tested, in file order."""

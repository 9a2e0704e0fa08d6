"""Load balancers: the rules for their address, their part of a pass, and which of them holds the address."""

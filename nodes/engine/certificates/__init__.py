"""What certificates the hosts have, and their renewal."""

"""Reading the hosts' certificates, and renewing them."""

"""The inventory of physical hosts, and the driver that lends them to pools."""

"""The driver `inventory`: allocates the inventory's hosts to nodes, and wipes them afterwards."""

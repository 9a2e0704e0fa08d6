"""Public endpoints: node ports, load balancers, host ports and Ingresses."""

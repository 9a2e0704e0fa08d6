"""Add-ons: the Helm charts and manifests that Moorage installs in a cluster."""

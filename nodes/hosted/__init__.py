"""GKE and AKS clusters. Each cloud has its own settings, API calls and plan, and they share one life cycle."""

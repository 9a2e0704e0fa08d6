"""Quota totals and input checks. The rules of what fits are in `tenancy.values.quota_rules`, below the models."""

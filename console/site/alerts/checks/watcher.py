from console.site.alerts.findings import Finding

from . import run_checks


def findings() -> list[Finding]:
    return [finding for finding in run_checks() if finding.alert.aspect == "watching"]

from . import run_checks


class Survey:
    findings = staticmethod(run_checks)

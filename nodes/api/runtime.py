from console.core.api.serializers import ReconciledStatus


class RuntimeStatus(ReconciledStatus):
    pass

"""`extraConfig`: the keys of a KubeletConfiguration that Moorage passes on without knowing their values."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator

from console.core.values.problems import suggestion

from .kubelet import KubeletSettings

MAX_LENGTH = 16_000
#: The kubelet ignores a key that it does not know. Those that Moorage relies on are not here.
_KEYS = """
address authentication authorization cgroupRoot cgroupsPerQOS clusterDNS configMapAndSecretChangeDetectionStrategy
containerLogMaxWorkers containerLogMonitorInterval contentType cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicyOptions
cpuManagerReconcilePeriod crashLoopBackOff defaultPodSysctls enableContentionProfiling enableControllerAttachDetach
enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableSystemLogHandler enableSystemLogQuery
enforceNodeAllocatable eventBurst eventRecordQPS evictionMaxPodGracePeriod evictionMinimumReclaim
evictionPressureTransitionPeriod evictionSoft evictionSoftGracePeriod failCgroupV1 failSwapOn featureGates
fileCheckFrequency hairpinMode healthzBindAddress healthzPort httpCheckFrequency imageMaximumGCAge imageMinimumGCAge
imagePullCredentialsVerificationPolicy kernelMemcgNotification kubeAPIBurst kubeAPIQPS kubeReservedCgroup kubeletCgroups
localStorageCapacityIsolation logging makeIPTablesUtilChains maxOpenFiles maxParallelImagePulls memoryManagerPolicy
memoryReservationPolicy memorySwap memoryThrottlingFactor mergeDefaultEvictionSettings nodeLeaseDurationSeconds
nodeStatusMaxImages nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podsPerCore
preloadedImagesVerificationAllowlist protectKernelDefaults qosReserved readOnlyPort registryBurst registryPullQPS
reservedMemory reservedSystemCPUs resolvConf runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodByPodPriority
shutdownGracePeriodCriticalPods singleProcessOOMKill staticPodPath streamingConnectionIdleTimeout syncFrequency
systemCgroups systemReservedCgroup tlsCipherSuites tlsCurvePreferences tlsMinVersion topologyManagerPolicyOptions
topologyManagerScope tracing userNamespaces volumePluginDir volumeStatsAggPeriod
"""
KEYS = frozenset(_KEYS.split())
NUMBERS_AS_TEXT = ("reservedSystemCPUs",)
INNER_NUMBERS = (
    "verbosity",
    "priority",
    "shutdownGracePeriodSeconds",
    "numaNode",
    "samplingRatePerMillion",
    "idsPerPod",
)


def _extra_config(given: object) -> dict[str, Any] | None:
    if not isinstance(given, dict):
        raise ValueError('Give keys with their values, such as {"shutdownGracePeriod": "30s"}.')
    if len(json.dumps(given, default=str)) > MAX_LENGTH:
        raise ValueError(f"It may have at most {MAX_LENGTH} characters.")
    for key in given:
        if key in KubeletSettings.declared():
            raise ValueError(f"Set {key} in config, where it is checked.")
        if key not in KEYS:
            raise ValueError(f"'{key[:80]}' is not a key of the kubelet that can be set.{suggestion(key, KEYS)}")
    values = {key: value for key, value in given.items() if value is not None}
    return {key: str(value) if key in NUMBERS_AS_TEXT else _typed(value) for key, value in values.items()} or None


def _typed(value: Any) -> Any:
    """A form and a YAML file give every value as text, which the kubelet refuses for a number or a switch."""
    if isinstance(value, list):
        return [_typed(item) if isinstance(item, dict) else item for item in value]
    if isinstance(value, dict):
        return {key: _typed(item) if key in INNER_NUMBERS else item for key, item in value.items()}
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


ExtraConfig = Annotated[dict[str, Any] | None, BeforeValidator(_extra_config)]

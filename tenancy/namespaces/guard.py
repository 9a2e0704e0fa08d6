"""The one admission policy of a cluster: no `externalIPs`, by which a Service could take any address's traffic."""

import asyncio

from lightkube import ApiError, codecs, operators
from lightkube.resources import core_v1
from lightkube.resources.admissionregistration_v1 import ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding

from clusters.client import Api, status_code
from console.core.reconcile.outcomes import Retry

from . import calls
from .manifests import CLAIM

NAME = "moorage-no-external-ips"
KINDS = (ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding)
LOAD_SECONDS = 15

# An adopted namespace may have such Services already, and their other fields stay editable.
ALLOWED = (
    "!has(object.spec.externalIPs) || object.spec.externalIPs.all(address, "
    "oldObject != null && has(oldObject.spec.externalIPs) && address in oldObject.spec.externalIPs)"
)
SERVICES = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["services"]}
SPECS = (
    {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [SERVICES],
            "namespaceSelector": {"matchExpressions": [{"key": CLAIM, "operator": "Exists"}]},
        },
        "validations": [
            {"expression": ALLOWED, "reason": "Forbidden", "message": "A project's Service cannot claim externalIPs."}
        ],
    },
    {"policyName": NAME, "validationActions": ["Deny"]},
)


async def install(api: Api) -> None:
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": NAME}}
    try:
        for kind, spec in zip(KINDS, SPECS, strict=True):
            await calls.put(api, codecs.from_dict({**head, "kind": kind.__name__, "spec": spec}))
    except ApiError as error:
        if status_code(error) == 404:
            cause = "Sharing a cluster needs the admission policies of Kubernetes 1.30 or later."
            raise Retry("ClusterTooOld", cause) from error
        if status_code(error) != 409:  # another namespace's run has made it just now
            raise
        await install(api)


async def prove(api: Api, namespace: str) -> None:
    """An API server loads a policy a moment after it is written, so ask until a dry run is turned away."""
    spec = {"ports": [{"port": 80}], "externalIPs": ["192.0.2.1"]}
    attempt = {"metadata": {"generateName": "moorage-probe-"}, "spec": spec}
    for _ in range(LOAD_SECONDS * 4):
        answer = await api.http.post(f"api/v1/namespaces/{namespace}/services?dryRun=All", json=attempt)
        if answer.is_client_error and "externalips" in answer.text.lower().replace(" ", ""):
            return
        await asyncio.sleep(0.25)
    raise Retry("PolicyNotEnforced", f"The cluster does not enforce the ValidatingAdmissionPolicy {NAME}.")


async def remove_if_unused(api: Api) -> None:
    if not [each async for each in api.list(core_v1.Namespace, labels={CLAIM: operators.exists()})]:
        for kind in reversed(KINDS):
            await api.discard(kind, NAME)

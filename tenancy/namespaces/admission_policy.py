"""The admission policy that forbids `externalIPs`, with which a Service could take the traffic for any address."""

import asyncio
import re
import time

from lightkube import ApiError, codecs, operators
from lightkube.resources import core_v1
from lightkube.resources.admissionregistration_v1 import ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding

from clusters.kube import ownership
from clusters.kube.client import Api, status_code
from console.core.outcomes import Retry

from . import calls
from .manifests import CLAIM

NAME = "moorage-no-external-ips"
KINDS = (ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding)
VERIFY_TIMEOUT_SECONDS = 15

# Existing addresses stay allowed, so that such Services in an adopted namespace can still be edited.
CEL_RULE = (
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
            {
                "expression": CEL_RULE,
                "reason": "Forbidden",
                "message": "A project's Service cannot claim externalIPs.",
            }
        ],
    },
    {"policyName": NAME, "validationActions": ["Deny"]},
)


async def install(api: Api) -> None:
    metadata = {"name": NAME, "labels": {ownership.LABEL: ownership.VALUE}}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": metadata}
    try:
        for kind, spec in zip(KINDS, SPECS, strict=True):
            existing = await api.find(kind, NAME)
            if existing and not ownership.is_ours(existing):
                remedy = f"Delete it, or hand it over with the label {ownership.LABEL}={ownership.VALUE}."
                raise Retry("NotOurs", f"The {ownership.describe(existing)} was not made by Moorage. {remedy}")
            await calls.put(api, codecs.from_dict({**head, "kind": kind.__name__, "spec": spec}))
    except ApiError as error:
        if status_code(error) == 404:
            cause = "Sharing a cluster needs the admission policies of Kubernetes 1.30 or later."
            raise Retry("ClusterTooOld", cause) from error
        if status_code(error) != 409:  # another namespace's reconciler has just created it
            raise
        await install(api)


async def verify(api: Api, namespace: str) -> None:
    """Waits until a dry run with `externalIPs` is denied. An API server loads a new policy after a short delay."""
    spec = {"ports": [{"port": 80}], "externalIPs": ["192.0.2.1"]}
    service = {"metadata": {"generateName": "moorage-probe-"}, "spec": spec}
    deadline = time.monotonic() + VERIFY_TIMEOUT_SECONDS
    while True:
        response = await api.http.post(f"api/v1/namespaces/{namespace}/services?dryRun=All", json=service)
        if response.is_client_error and "externalips" in response.text.lower().replace(" ", ""):
            return
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(0.25)
    if response.is_success:
        raise Retry("PolicyNotEnforced", f"The cluster does not enforce the ValidatingAdmissionPolicy {NAME}.")
    # The dry run failed for another reason, so it is not known whether the policy works.
    try:
        cause = str(response.json()["message"])[:500]
    except (ValueError, LookupError, TypeError):
        cause = f"It answered {response.status_code}."
    trial = "the test Service with which Moorage checks a new namespace"
    if webhook := re.search(r'webhook "([^"]+)"', cause):
        raise Retry("WebhookFailed", f"The admission webhook {webhook[1]} blocks {trial}. {cause}")
    raise Retry("ProbeRefused", f"The cluster refuses {trial}. {cause}")


async def remove_if_unused(api: Api) -> None:
    if not [namespace async for namespace in api.list(core_v1.Namespace, labels={CLAIM: operators.exists()})]:
        for kind in reversed(KINDS):
            await ownership.delete(api, kind, NAME)

"""Applies a manifest's CustomResourceDefinitions apart from helm, which needs them first and must not delete them."""

from typing import Any

from lightkube.resources.apiextensions_v1 import CustomResourceDefinition
from lightkube.types import PatchType

from clusters.kube import ownership
from clusters.kube.client import FIELD_MANAGER, Api
from console.core.outcomes import Failed
from nodes.values.addons.manifests import Document

ROUTE = "apis/apiextensions.k8s.io/v1/customresourcedefinitions"


async def apply(api: Api, document: Document, *, adopt: bool) -> None:
    found = await api.find(CustomResourceDefinition, document.name)
    if found and not (adopt or ownership.is_ours(found)):
        present = (await api.http.get(f"{ROUTE}/{document.name}")).raise_for_status().json()
        if (await _send(api, document, dryRun="All"))["spec"] == present["spec"]:
            return
        raise Failed(
            "NotOurs",
            f"The cluster has another CustomResourceDefinition {document.name}, which Moorage did not make. "
            "Take it out of the manifest, or turn on adopt to replace it.",
        )
    await _send(api, document)
    marked = {"metadata": {"labels": {ownership.LABEL: ownership.VALUE}}}
    await api.patch(CustomResourceDefinition, document.name, marked, patch_type=PatchType.MERGE)


async def _send(api: Api, document: Document, **options: str) -> Any:
    answer = await api.http.patch(
        f"{ROUTE}/{document.name}",
        content=document.text,
        params={"fieldManager": FIELD_MANAGER, "force": "true", **options},
        headers={"Content-Type": "application/apply-patch+yaml"},
    )
    if answer.status_code in (400, 413, 422):
        raise Failed("BadManifest", f"The definition {document.name} was refused: {answer.json().get('message')}")
    return answer.raise_for_status().json()

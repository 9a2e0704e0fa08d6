"""boto3's EC2 client, isolated from the console's own AWS settings."""

import os
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

from nodes.drivers.base import Account
from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import Api, ProviderError

REASONS = {
    **dict.fromkeys(
        ("AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken", "RequestExpired"),
        api.CREDENTIAL_REFUSED,
    ),
    "UnauthorizedOperation": api.FORBIDDEN,
    **dict.fromkeys(("RequestLimitExceeded", "Throttling", "ThrottlingException", "429"), api.RATE_LIMITED),
    **dict.fromkeys(("InsufficientInstanceCapacity", "InsufficientCapacity"), api.NO_CAPACITY),
    **dict.fromkeys(
        ("IncorrectInstanceState", "IncorrectState", "DependencyViolation", "ConcurrentTagAccess"), api.BUSY
    ),
    # EC2 is eventually consistent, so a new resource may not be found yet.
    **dict.fromkeys(("InvalidInstanceID.NotFound", "InvalidGroup.NotFound", "IdempotentParameterMismatch"), api.BUSY),
}
PAGE_SIZE = 100
#: These paginate before they filter, so small pages would walk through every public image or instance.
NO_PAGE_SIZE = ("describe_images", "describe_instances")

_session_lock = threading.Lock()


@cache
def _session() -> Any:
    """Returns a session with no credentials, which is shared because loading EC2's service model is slow."""
    import boto3
    import botocore.session
    from botocore import configprovider, loaders

    core = botocore.session.Session()
    defaults = {name: default for name, (_, _, default, _) in core.SESSION_VARIABLES.items()}
    defaults |= {"config_file": os.devnull, "credentials_file": os.devnull, "ignore_configured_endpoint_urls": True}
    constants = {name: configprovider.ConstantProvider(value) for name, value in defaults.items()}
    core.register_component("config_store", configprovider.ConfigValueStore(constants))
    models = loaders.Loader([loaders.Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    core.register_component("data_loader", models)
    return boto3.Session(botocore_session=core)


class Ec2(Api):
    provider = "EC2"
    client: Any

    def __init__(self, account: Account, region: str = "") -> None:
        super().__init__(account, region)
        self.region = region or self.credential.default_region

    def open(self) -> None:
        from botocore.config import Config

        options = Config(
            connect_timeout=api.CONNECT_SECONDS,
            read_timeout=api.READ_SECONDS,
            retries={"mode": "standard", "total_max_attempts": 1},
            proxies={},
            user_agent_appid="moorage",
        )
        with _session_lock:
            self.client = _session().client(
                "ec2",
                self.region,
                aws_access_key_id=self.credential.access_key,
                aws_secret_access_key=self.credential.secret_key,
                aws_session_token=self.credential.session_token or None,
                endpoint_url=self.credential.endpoint or None,
                verify=True,
                config=options,
            )

    def close(self) -> None:
        self.client.close()

    def explain(self, error: Exception) -> ProviderError | None:
        from botocore import exceptions, parsers

        if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
            return api.unreachable(error)
        if isinstance(error, parsers.ResponseParserError):
            return ProviderError(api.BUSY, "", "something that is not XML")
        if not isinstance(error, exceptions.ClientError):
            return None
        body, metadata = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
        code, status = str(body.get("Code") or ""), metadata.get("HTTPStatusCode", 0)
        client_error = api.QUOTA if code.endswith("LimitExceeded") else api.REFUSED
        fallback = api.BUSY if status >= 500 else client_error
        message = str(body.get("Message") or f"status {status}").partition(" Encoded authorization failure")[0]
        wait = api.retry_after(metadata.get("HTTPHeaders", {}).get("retry-after"))
        return ProviderError(REASONS.get(code, fallback), code, message, wait)

    async def describe(self, operation: str, key: str, filters: Mapping[str, Any], **options: Any) -> list[Any]:
        """Returns the items of all pages. Filters, unlike IDs, yield an empty list for what does not exist."""
        if terms := {name: [value] if isinstance(value, str) else value for name, value in filters.items() if value}:
            options["Filters"] = [{"Name": name, "Values": list(values)} for name, values in terms.items()]
        if self.client.can_paginate(operation) and operation not in NO_PAGE_SIZE:
            options["MaxResults"] = PAGE_SIZE
        items = []
        while True:
            page = await self.call(getattr(self.client, operation), **options)
            items += page.get(key, [])
            if not page.get("NextToken"):
                return items
            options["NextToken"] = page["NextToken"]

    async def instances(self, filters: Mapping[str, Any]) -> list[Any]:
        reservations = await self.describe("describe_instances", "Reservations", filters)
        return [instance for reservation in reservations for instance in reservation["Instances"]]


def tag_filters(tags: Mapping[str, str]) -> dict[str, str]:
    return {f"tag:{key}": value for key, value in tags.items()}


def tag_specs(tags: Mapping[str, str], *kinds: str) -> list[dict[str, Any]]:
    """Returns TagSpecifications, which tag a resource as it is created so that it never exists untagged."""
    pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
    return [{"ResourceType": kind, "Tags": pairs} for kind in kinds]


def tags_of(resource: Mapping[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in resource.get("Tags", [])}

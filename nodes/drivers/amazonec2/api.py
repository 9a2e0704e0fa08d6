"""boto3's EC2 client, cut off from the console's own AWS settings."""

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
    # What has just been made is not known everywhere at once.
    **dict.fromkeys(("InvalidInstanceID.NotFound", "InvalidGroup.NotFound", "IdempotentParameterMismatch"), api.BUSY),
}
PAGE_SIZE = 100
#: Here a page is cut before it is filtered, so small pages would walk through every public image or instance.
UNSIZED = ("describe_images", "describe_instances")

_session_lock = threading.Lock()


@cache
def _session() -> Any:
    """It holds no credential, and is shared because reading EC2's model takes a while."""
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
        answer, facts = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
        code, status = str(answer.get("Code") or ""), facts.get("HTTPStatusCode", 0)
        other = api.BUSY if status >= 500 else api.QUOTA if code.endswith("LimitExceeded") else api.REFUSED
        words = str(answer.get("Message") or f"status {status}").partition(" Encoded authorization failure")[0]
        wait = api.retry_after(facts.get("HTTPHeaders", {}).get("retry-after"))
        return ProviderError(REASONS.get(code, other), code, words, wait)

    async def listed(self, operation: str, key: str, filters: Mapping[str, Any], **options: Any) -> list[Any]:
        """From all pages. Filters, unlike IDs, give an empty list for what does not exist."""
        if terms := {name: [value] if isinstance(value, str) else value for name, value in filters.items() if value}:
            options["Filters"] = [{"Name": name, "Values": list(values)} for name, values in terms.items()]
        if self.client.can_paginate(operation) and operation not in UNSIZED:
            options["MaxResults"] = PAGE_SIZE
        found = []
        while True:
            page = await self.call(getattr(self.client, operation), **options)
            found += page.get(key, [])
            if not page.get("NextToken"):
                return found
            options["NextToken"] = page["NextToken"]

    async def instances(self, filters: Mapping[str, Any]) -> list[Any]:
        reservations = await self.listed("describe_instances", "Reservations", filters)
        return [instance for each in reservations for instance in each["Instances"]]


def having(tags: Mapping[str, str]) -> dict[str, str]:
    return {f"tag:{key}": value for key, value in tags.items()}


def tagging(tags: Mapping[str, str], *kinds: str) -> list[dict[str, Any]]:
    """Given with the request that makes a thing, so that it never exists without them."""
    pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
    return [{"ResourceType": kind, "Tags": pairs} for kind in kinds]


def tags_of(thing: Mapping[str, Any]) -> dict[str, str]:
    return {each["Key"]: each["Value"] for each in thing.get("Tags", [])}

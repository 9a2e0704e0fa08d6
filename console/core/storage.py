"""Where snapshots and the console's own backups are stored: a folder of the home, or an S3 bucket."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files.storage import FileSystemStorage, Storage

from console.core.outcomes import Failed, Outcome, Retry
from console.environment import private_folder

DISK = "disk"
MAX_IN_MEMORY_BYTES = 16 << 20
KEYS_REMEDY = "Check MOORAGE_S3_ACCESS_KEY and MOORAGE_S3_SECRET_KEY, and that they may list, read, write and delete."
BUCKET_REMEDY = "Check that the bucket exists at MOORAGE_S3_ENDPOINT."
#: By S3's error code. The answer to a HEAD has no body, so its code is only the status.
REMEDIES = {
    **dict.fromkeys(("403", "InvalidAccessKeyId", "SignatureDoesNotMatch"), KEYS_REMEDY),
    "NoSuchBucket": BUCKET_REMEDY,
    "AccessDenied": f"{KEYS_REMEDY} {BUCKET_REMEDY}",  # SeaweedFS says this of an upload to a missing bucket
}


def current_location() -> str:
    """Return DISK, or a bucket and prefix as an s3:// URL."""
    bucket = settings.MOORAGE.backups
    return f"s3://{bucket.name}/{bucket.prefix}".rstrip("/") if bucket else DISK


def describe(location: str, folder: Path) -> str:
    return str(folder) if location == DISK else location


@contextmanager
def opened(location: str, folder: Path) -> Iterator[Storage]:
    """`folder` is what DISK stands for. Any error in the block is raised as an Outcome."""
    try:
        if location == DISK:
            yield FileSystemStorage(private_folder(folder), file_permissions_mode=0o600, allow_overwrite=True)
        else:
            yield _bucket(location)
    except Outcome:
        raise
    except Exception as error:  # each backend has errors of its own
        cause = str(error)[:400].rstrip(".")
        message = f"Cannot use {describe(location, folder)}: {cause}. {REMEDIES.get(_s3_code(error), '')}"
        raise Retry("StorageFailed", message.rstrip()) from error


def _s3_code(error: Exception) -> str:
    response = getattr(error, "response", None)
    return str(response.get("Error", {}).get("Code")) if isinstance(response, dict) else ""


def _bucket(location: str) -> Storage:
    bucket = settings.MOORAGE.backups
    if not bucket:
        raise Failed("StorageFailed", f"The file is in {location}. Set MOORAGE_BACKUPS and its keys to reach that.")
    try:
        from botocore.config import Config
        from storages.backends.s3 import S3Storage
    except ImportError:
        raise Failed("StorageFailed", "S3 needs an extra. Install it: pip install 'moorage[s3]'") from None

    class BucketStorage(S3Storage):
        def exists(self, name: str) -> bool:
            """Asks with GET, since the answer to a HEAD does not tell a missing bucket from a missing file."""
            client = self.connection.meta.client
            try:
                client.get_object(Bucket=self.bucket_name, Key=self._normalize_name(name))["Body"].close()
            except client.exceptions.NoSuchKey:
                return False
            return True

    name, _, prefix = location.removeprefix("s3://").partition("/")
    # Some stores refuse boto3's default checksums, or keep their framing in the file. Decryption detects damage anyway.
    checksums = "when_required" if bucket.endpoint else "when_supported"
    return BucketStorage(
        bucket_name=name,
        location=prefix,
        endpoint_url=bucket.endpoint or None,
        region_name=bucket.region,
        access_key=bucket.access_key,
        secret_key=bucket.secret_key,
        security_token=None,
        session_profile=None,
        max_memory_size=MAX_IN_MEMORY_BYTES,
        client_config=Config(
            connect_timeout=10,
            read_timeout=60,
            retries={"max_attempts": 2},
            request_checksum_calculation=checksums,
            response_checksum_validation=checksums,
        ),
    )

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
        raise Retry("StorageFailed", f"Cannot use {describe(location, folder)}: {cause}.") from error


def _bucket(location: str) -> Storage:
    bucket = settings.MOORAGE.backups
    if not bucket:
        raise Failed("StorageFailed", f"The file is in {location}. Set MOORAGE_BACKUPS and its keys to reach that.")
    try:
        from botocore.config import Config
        from storages.backends.s3 import S3Storage
    except ImportError:
        raise Failed("StorageFailed", "S3 needs an extra. Install it: pip install 'moorage[s3]'") from None
    name, _, prefix = location.removeprefix("s3://").partition("/")
    # Some stores refuse boto3's default checksums, or keep their framing in the file. Decryption detects damage anyway.
    checksums = "when_required" if bucket.endpoint else "when_supported"
    return S3Storage(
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

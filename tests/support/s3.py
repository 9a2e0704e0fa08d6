"""S3 stores on loopback: what tests ask of one, and a stand-in that is moto behind the checks of real stores."""

import re
from contextlib import contextmanager

from werkzeug import Request, Response

from console.environment import Bucket

from .loopback import LoopbackService

ACCESS_KEY, SECRET_KEY, REGION = "console", "a+secret/key", "us-east-1"


class Store:
    port = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def client(self, access_key="admin"):
        import boto3
        from botocore.config import Config

        checksums = dict.fromkeys(("request_checksum_calculation", "response_checksum_validation"), "when_required")
        config = Config(retries={"max_attempts": 0}, **checksums)
        keys = {"aws_access_key_id": access_key, "aws_secret_access_key": SECRET_KEY}
        return boto3.client("s3", REGION, endpoint_url=self.url, config=config, **keys)

    def bucket(self, name, prefix=""):
        """Creates a bucket, and returns the console's settings for it."""
        self.client().create_bucket(Bucket=name)
        return Bucket(name, prefix, self.url, REGION, ACCESS_KEY, SECRET_KEY)

    def keys(self, name):
        return [item["Key"] for item in self.client().list_objects_v2(Bucket=name).get("Contents", [])]


class StrictStore(LoopbackService, Store):
    """It checks keys and signatures, which moto does not, and refuses the checksums that boto3 sends by default."""

    def __init__(self):
        from moto.server import create_backend_app

        self.app = create_backend_app("s3")

    def __call__(self, environ, start_response):
        if refusal := self._refusal(Request(environ)):
            status, code, message = refusal
            body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
            return Response(body, status, mimetype="application/xml")(environ, start_response)
        return self.app(environ, start_response)

    def _refusal(self, request):
        given = re.search(r"Credential=(\w+)/.*SignedHeaders=(.+), Signature=(\w+)", request.headers["Authorization"])
        if given[1] not in ("admin", ACCESS_KEY):
            return 403, "InvalidAccessKeyId", "No such access key"
        if given[3] != _signature(request, given[2].split(";")):
            return 403, "SignatureDoesNotMatch", "Wrong signature"
        if any(name.lower().startswith("x-amz-") and "checksum" in name.lower() for name, _ in request.headers):
            return 400, "InvalidArgument", "Unsupported header"
        if given[1] == ACCESS_KEY and request.method in ("PUT", "POST"):
            buckets = [each["Name"] for each in self.client().list_buckets()["Buckets"]]
            if request.path.split("/")[1] not in buckets:
                return 403, "AccessDenied", "Access Denied"  # as SeaweedFS, where Amazon says NoSuchBucket
        return None


def _signature(request, header_names):
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    url = f"http://{request.host}{request.environ['RAW_URI']}"
    signed = AWSRequest(request.method, url, {name: request.headers[name] for name in header_names})
    signed.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = S3SigV4Auth(Credentials("", SECRET_KEY), "s3", REGION)
    return signer.signature(signer.string_to_sign(signed, signer.canonical_request(signed)), signed)


@contextmanager
def bucket(name, prefix):
    """Yields the console's settings for a new bucket of the stand-in, and a function that lists its keys."""
    with StrictStore() as store:
        yield store.bucket(name, prefix), lambda: store.keys(name)

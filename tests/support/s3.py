"""moto's S3, on loopback."""

from contextlib import contextmanager

from console.environment import Bucket


@contextmanager
def bucket(name, prefix):
    """Yields the console's settings for a new bucket, and a function that lists its keys."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        client = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id="id", aws_secret_access_key="key")
        client.create_bucket(Bucket=name)

        def keys():
            return [item["Key"] for item in client.list_objects_v2(Bucket=name).get("Contents", [])]

        yield Bucket(name, prefix, url, "us-east-1", "id", "key"), keys
    finally:
        server.stop()

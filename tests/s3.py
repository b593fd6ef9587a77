"""An S3 server on loopback, with dummy keys."""

import fsspec
import pytest
from zarr.core.sync import sync


@pytest.fixture(scope="module")
def bucket():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "dummy")
        name = f"results-{server.get_host_and_port()[1]}"
        fsspec.filesystem("s3").mkdir(name)
        yield f"s3://{name}"
    s3 = fsspec.get_filesystem_class("s3")
    for opened in s3._cache.values():
        if opened.asynchronous and opened._s3:  # by zarr, which never closes it
            sync(opened._s3.close())
    s3.clear_instance_cache()
    server.stop()

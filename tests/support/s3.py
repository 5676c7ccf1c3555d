"""A real S3 server on loopback."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import boto3
import pytest

from analysis.files import cache_folder
from tests.support.commands import free_port, listening, running, wait_until


@contextmanager
def s3_server():
    """Give the server's process. Meanwhile, the environment's variables lead every client to it."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", port]
    variables = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    variables |= {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_DEFAULT_REGION": "us-east-1"}
    with pytest.MonkeyPatch.context() as patch, running(command, stderr=subprocess.DEVNULL) as server:
        for name, value in variables.items():
            patch.setenv(name, value)
        wait_until(lambda: listening(port))
        yield server


def new_bucket(name):
    return boto3.resource("s3").create_bucket(Bucket=name)


def address(name):
    return f"s3://key:secret@sweeps/{name}?endpoint_override={os.environ['AWS_ENDPOINT_URL']}"


def on_another_machine():
    for name in ("written", "read"):
        shutil.rmtree(cache_folder() / name, ignore_errors=True)

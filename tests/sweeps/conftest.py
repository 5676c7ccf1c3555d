import pytest


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """Give the bucket that `tests.support.s3.address` names."""
    from tests.support.s3 import new_bucket, s3_server

    with s3_server(), pytest.MonkeyPatch.context() as patch:
        # `on_another_machine` empties the cache of mirrored folders, so no other worker may be using it.
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield new_bucket("sweeps")

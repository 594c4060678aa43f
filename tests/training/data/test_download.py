import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from sagerec_index.schema.errors import DataError
from sagerec_training.data.movielens import download

ARCHIVE = bytes(range(256)) * 1000
CHECKSUM = hashlib.md5(ARCHIVE).hexdigest()


@pytest.fixture
def site(tmp_path):
    """The folder of a local server that stands in for GroupLens, and a way to download from it."""
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "ml-1m.zip").write_bytes(ARCHIVE)
    (folder / "ml-1m.zip.md5").write_text(f"MD5 (ml-1m.zip) = {CHECKSUM}\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield (
            folder,
            partial(download, folder=tmp_path / "data", base_url=f"http://127.0.0.1:{server.server_port}"),
        )
        server.shutdown()


@pytest.mark.parametrize("form", ["MD5 (ml-1m.zip) = {}\n", "{}  ml-1m.zip\n"])
def test_downloads_with_progress(site, form, tmp_path, capsys):
    folder, fetch = site
    (folder / "ml-1m.zip.md5").write_text(form.format(CHECKSUM))
    path = fetch("ml-1m")
    assert path.read_bytes() == ARCHIVE
    assert list((tmp_path / "data").iterdir()) == [path]
    assert "100%" in capsys.readouterr().err


def test_a_sound_copy_is_kept_and_a_damaged_one_replaced(site):
    folder, fetch = site
    fetch("ml-1m").write_bytes(b"damaged")
    assert fetch("ml-1m").read_bytes() == ARCHIVE
    (folder / "ml-1m.zip").unlink()
    assert fetch("ml-1m").read_bytes() == ARCHIVE


def test_a_cut_download_leaves_nothing(site, tmp_path):
    folder, fetch = site
    (folder / "ml-1m.zip").write_bytes(ARCHIVE[:1000])
    with pytest.raises(DataError, match="arrived damaged"):
        fetch("ml-1m")
    assert not list((tmp_path / "data").iterdir())


@pytest.mark.parametrize(
    ("name", "message"), [("ml-2m", "Choose from .*ml-1m"), ("ml-20m", "ml-20m.zip.*404")]
)
def test_failures_name_their_cause(site, name, message):
    with pytest.raises(DataError, match=message):
        site[1](name)


@pytest.fixture
def zip_in_place(tmp_path):
    (tmp_path / "data").mkdir()
    with ZipFile(tmp_path / "data/ml-1m.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("ml-1m/ratings.dat", "".join(f"{user}::1::5::0\n" for user in range(1000)))
    return tmp_path / "data/ml-1m.zip"


@pytest.fixture
def offline(tmp_path):
    """Downloads from a port that is ours, and refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield partial(
            download, folder=tmp_path / "data", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}"
        )


def test_offline_a_good_zip_is_used(offline, zip_in_place):
    before = zip_in_place.read_bytes()
    assert offline("ml-1m") == zip_in_place
    assert zip_in_place.read_bytes() == before


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-100], lambda data: data[:500] + bytes(50) + data[550:]]
)
def test_offline_a_damaged_zip_is_not_used(offline, zip_in_place, damage):
    zip_in_place.write_bytes(damage(zip_in_place.read_bytes()))
    with pytest.raises(DataError, match=r"Can't download.*refused"):
        offline("ml-1m")


def test_a_good_zip_is_used_when_the_site_gives_no_checksum(site, zip_in_place):
    folder, fetch = site
    before = zip_in_place.read_bytes()
    (folder / "ml-1m.zip.md5").write_text("<html>Sign in to use this network</html>")
    assert fetch("ml-1m").read_bytes() == before
    (folder / "ml-1m.zip.md5").unlink()
    assert fetch("ml-1m").read_bytes() == before


def test_online_an_outdated_zip_is_replaced(site, zip_in_place):
    assert site[1]("ml-1m").read_bytes() == ARCHIVE

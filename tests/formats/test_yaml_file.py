import yaml

from hangdoc.formats.yaml_file import LOADER, load_own
from tests.support.jobs import ROOT


def test_hangdocs_own_files_load_as_any_yaml_does():
    paths = list((ROOT / "hangdoc").rglob("*.yaml"))

    assert paths
    for path in paths:
        assert load_own(path, object) == yaml.load(path.read_bytes(), Loader=LOADER), path

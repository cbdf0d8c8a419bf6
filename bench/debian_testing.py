"""Packages from Debian testing, which moves. Each is downloaded once, and kept outside the checkout."""

import getpass
import tempfile
from pathlib import Path

from corpus import PEERS
from measure import output

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def unpacked(name: str) -> Path:
    """The directory that holds a package's files."""
    return fetch(name, ["download", name])


def with_dependencies(*names: str) -> Path:
    """The same for several packages and all that they need, down to the C library."""
    return fetch("+".join(names), ["install", "-y", "--download-only", "--no-install-recommends", *names])


def fetch(label: str, arguments: list[str]) -> Path:
    folder = PEERS / "corpus" / "testing" / label
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    mirror = output(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]).split()[0]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        Path(scratch, "lists/partial").mkdir(parents=True)
        Path(scratch, "archives/partial").mkdir(parents=True)
        Path(scratch, "sources").write_text(f"deb [signed-by={KEYRING}] {mirror} forky main\n")
        # An apt that knows only testing, on this system's mirror.
        Path(scratch, "apt.conf").write_text(
            f'''Dir::Etc {{ SourceList "{scratch}/sources"; SourceParts "/dev/null"; }};
            Dir::State "{scratch}" {{ Status "/dev/null"; }};
            Dir::Cache "{scratch}";
            APT::Sandbox::User "{getpass.getuser()}";
            #clear APT::Update;
            '''
        )
        apt = ["env", "-C", scratch, "apt-get", "-qq", "-c", "apt.conf"]
        output([*apt, "update", "--error-on=any"])
        output([*apt, *arguments])
        for package in sorted(Path(scratch).rglob("*.deb")):
            output(["dpkg", "-x", package, Path(scratch, "tree")])
        Path(scratch, "tree").rename(folder)
    return folder

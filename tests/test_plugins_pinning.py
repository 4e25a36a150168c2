"""Pins, rivet.lock, mirrors and the store."""

import base64
import io
import json
import os
import shutil
import signal
import ssl
import tarfile
from pathlib import Path

import pytest
from support.gate import Gate
from support.mirrors import PLATFORM, REPO, call, serve, sha256
from support.outputs import latest_parts, manifest, sorted_values
from support.processes import wait_until
from support.project import BIN, RIVET, Project
from support.servers import PASSWORD

BINARY = "rivet-plugin-squares"


@pytest.fixture(scope="module")
def builds(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Two versions of a plugin in VERSION/, and both in mirror/, also for Windows."""
    root = tmp_path_factory.mktemp("builds")
    for version in "1.0.0", "2.0.0":
        binary, flags = root / version / BINARY, f"-s -w -X github.com/rivet-export/rivet/sdk.version={version}"
        call("go", "build", "-ldflags", flags, "-o", binary, "./examples/squares", cwd=REPO / "sdk")
        call(RIVET, "plugin", "package", binary, "-o", root / "mirror")
        foreign = binary.with_suffix(".exe")
        foreign.write_text(f"for Windows, {version}")
        call(RIVET, "plugin", "package", foreign, version, "--platform", "windows_arm64", "-o", root / "mirror")
    return root


@pytest.fixture
def mirror(builds: Path, tmp_path: Path) -> Path:
    return shutil.copytree(builds / "mirror", tmp_path / "mirror")


@pytest.fixture
def store(tmp_path: Path) -> Path:
    return tmp_path / "store"


@pytest.fixture
def pinned(project: Project, mirror: Path, store: Path) -> Project:
    project.source = {"type": "squares", "squares": {"count": 3}}
    project.env["RIVET_PLUGIN_DIR"] = str(store)
    pin(project)
    return project


def pin(project: Project, version: str = "1.0.0", mirror: str = "../mirror") -> None:
    project.configure({"table": "t"}, plugins={"squares": {"version": version, "mirror": mirror}})


def lock_entries(project: Project) -> list[list[str]]:
    return [line.split() for line in (project.dir / "rivet.lock").read_text().splitlines()[2:]]


def installed(store: Path) -> list[str]:
    return sorted(str(path.relative_to(store)) for path in store.rglob("[!.]*") if path.is_file())


def status(project: Project) -> str:
    return str(project.rivet("plugin", "list", "--json").json()[0]["status"])


def impostor(path: Path) -> Path:
    """Writes a program that leaves the returned file behind if it is started."""
    trace = path.with_name("started")
    path.write_text(f"#!/bin/sh\ntouch '{trace}'\n")
    path.chmod(0o755)
    return trace


def republish(mirror: Path, version: str, files: dict[str, bytes]) -> None:
    archive = mirror / f"{BINARY}_{version}_{PLATFORM}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    archive.with_suffix(".gz.sha256").write_text(sha256(archive))


def test_a_run_never_downloads_and_names_the_next_command(pinned: Project, builds: Path, mirror: Path) -> None:
    with serve(mirror) as server:
        pin(pinned, mirror=server.url)
        assert "`rivet plugin lock`" in pinned.run(code=1).stderr
        assert "NOT_LOCKED" in pinned.rivet("plugin", "install", "--locked", code=1).stderr
        assert status(pinned) == "pinned, not locked"
        assert server.authorizations == []
        pinned.rivet("plugin", "lock")
        requests = len(server.authorizations)
        assert "`rivet plugin install`" in pinned.run(code=1).stderr
        assert status(pinned) == "pinned, not installed"
        assert len(server.authorizations) == requests
        pinned.rivet("plugin", "install", "--locked")
    pinned.rivet("plugin", "verify")
    pinned.run()

    digest = sha256(builds / "1.0.0" / BINARY)
    assert lock_entries(pinned) == [
        ["squares", "1.0.0", PLATFORM, f"sha256:{digest}"],
        ["squares", "1.0.0", "windows_arm64", f"sha256:{sha256(builds / '1.0.0' / f'{BINARY}.exe')}"],
    ]
    build = {"name": "squares", "version": "1.0.0", "sha256": digest}
    assert manifest(pinned.out)["source"]["plugin"] == build
    journal = json.loads(pinned.state("SELECT journal_json FROM run_journal")[0]["journal_json"])
    assert journal["entries"][-1]["event"]["RunCompleted"]["plugin"] == build
    assert sorted_values(latest_parts(pinned.out), "square") == [0, 1, 4]


def test_a_bundled_plugin_needs_no_lock_and_is_recorded(pg: Project) -> None:
    pg.export(query="SELECT 1 AS id")
    version = call(RIVET, "--version").split()[1]
    build = {"name": "postgres", "version": version, "sha256": sha256(BIN / "rivet-plugin-postgres")}
    assert manifest(pg.out)["source"]["plugin"] == build


def test_a_misspelt_pin_gives_a_warning(pg: Project) -> None:
    pg.configure({"query": "SELECT 1 AS id"}, plugins={"postgress": {"version": "1.0.0", "mirror": "m"}})
    assert "the pin of postgress has no effect" in pg.run().stderr


def test_a_changed_binary_is_refused_before_it_starts(pinned: Project, store: Path) -> None:
    pinned.rivet("plugin", "install")
    trace = impostor(store / installed(store)[0])
    assert "RIVET_PLUGIN_HASH_MISMATCH" in pinned.run(code=5).stderr
    pinned.rivet("plugin", "verify", code=5)
    assert status(pinned) == "pinned, modified"
    assert not trace.exists()
    pinned.rivet("plugin", "install")
    pinned.run()


def test_a_restart_checks_the_binary_again(pg: Project, gate: Gate, tmp_path: Path, store: Path) -> None:
    call(RIVET, "plugin", "package", BIN / "rivet-plugin-postgres", "-o", tmp_path)
    version = next(tmp_path.glob("*.tar.gz")).name.split("_")[1]
    pg.env["RIVET_PLUGIN_DIR"] = str(store)
    pg.configure({"table": "gated"}, plugins={"postgres": {"version": version, "mirror": ".."}})
    pg.rivet("plugin", "install")
    host = pg.start("run")
    gate.reader()
    binary = store / installed(store)[0]
    binary.unlink()
    trace = impostor(binary)
    host.plugin().kill()
    assert "RIVET_PLUGIN_HASH_MISMATCH" in host.wait(5).stderr
    assert not trace.exists()


def test_a_binary_that_reports_another_version_is_refused(pinned: Project, builds: Path, mirror: Path) -> None:
    other = builds / "2.0.0" / BINARY
    assert '"2.0.0", not 1.0.0' in call(RIVET, "plugin", "package", other, "1.0.0", "-o", mirror, code=1)
    republish(mirror, "1.0.0", {BINARY: other.read_bytes()})
    pinned.rivet("plugin", "install")
    assert "RIVET_PLUGIN_VERSION_MISMATCH" in pinned.run(code=5).stderr


def test_a_release_that_changed_is_refused(pinned: Project, mirror: Path, store: Path) -> None:
    pinned.rivet("plugin", "lock", "--platform", PLATFORM)
    before = lock_entries(pinned)
    republish(mirror, "1.0.0", {BINARY: b"something else"})
    for command in "install", "lock":
        assert "RIVET_PLUGIN_HASH_MISMATCH" in pinned.rivet("plugin", command, code=5).stderr
    assert (lock_entries(pinned), installed(store)) == (before, [])


def test_an_unsafe_archive_leaves_nothing(pinned: Project, mirror: Path, store: Path) -> None:
    republish(mirror, "1.0.0", {BINARY: b"program", "../escaped": b""})
    assert "RIVET_PLUGIN_ARCHIVE_INVALID" in pinned.rivet("plugin", "install", code=1).stderr
    assert os.listdir(store) == [".guard"]
    assert not (pinned.dir / "rivet.lock").exists()


def test_neither_the_working_directory_nor_path_is_searched(pinned: Project) -> None:
    trace = impostor(pinned.dir / BINARY)
    pinned.env["PATH"] = f"{pinned.dir}:.:{pinned.env['PATH']}"
    pinned.rivet("plugin", "lock")
    assert "RIVET_PLUGIN_NOT_INSTALLED" in pinned.run(code=1).stderr
    assert "relative path" in pinned.run(code=1, env={"RIVET_PLUGIN_DIR": "."}).stderr
    pinned.configure({"table": "t"})
    assert "RIVET_PLUGIN_NOT_FOUND" in pinned.run(code=1).stderr
    assert not trace.exists()


def test_two_configs_install_two_versions_at_once(pinned: Project, store: Path) -> None:
    pinned.write("new.yaml", pinned.config.read_text().replace("1.0.0", "2.0.0"))
    versions = {"rivet.yaml": "1.0.0", "new.yaml": "2.0.0"}
    for host in [pinned.start("plugin", "install", "-c", config) for config in [*versions] * 2]:
        host.wait()
    assert installed(store) == [f"squares/{version}/{PLATFORM}/{BINARY}" for version in versions.values()]
    for config, version in versions.items():
        pinned.run("-c", config)
        assert manifest(pinned.out)["source"]["plugin"]["version"] == version


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 2), (signal.SIGKILL, -9)])
def test_an_interrupted_install_installs_nothing(
    pinned: Project, mirror: Path, store: Path, how: int, code: int
) -> None:
    draft = store / ".draft"
    with serve(mirror) as server:
        pin(pinned, mirror=server.url)
        server.flowing.clear()
        host = pinned.start("plugin", "install")
        wait_until(lambda: draft.exists() and draft.stat().st_size, "half of the binary")
        host.process.send_signal(how)
        host.wait(code)
        assert installed(store) == []
        assert not (pinned.dir / "rivet.lock").exists()
        server.flowing.set()
        pinned.rivet("plugin", "install")
    assert not draft.exists()
    pinned.run()


def test_an_upgrade_keeps_the_platforms_or_changes_nothing(pinned: Project, mirror: Path) -> None:
    pinned.rivet("plugin", "lock")
    config, entries = pinned.config.read_text(), lock_entries(pinned)
    foreign = mirror / f"{BINARY}_2.0.0_windows_arm64.tar.gz"
    hidden = foreign.rename(mirror / "hidden")
    assert foreign.name in pinned.rivet("plugin", "upgrade", "squares", "2.0.0", code=1).stderr
    assert (pinned.config.read_text(), lock_entries(pinned)) == (config, entries)
    hidden.rename(foreign)
    pinned.rivet("plugin", "upgrade", "squares", "2.0.0")
    assert pinned.config.read_text() == config.replace("1.0.0", "2.0.0")
    assert [entry[1:3] for entry in lock_entries(pinned)[2:]] == [["2.0.0", PLATFORM], ["2.0.0", "windows_arm64"]]


def test_an_https_mirror_with_a_password(pinned: Project, mirror: Path, tmp_path: Path) -> None:
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mirror -addext subjectAltName=IP:127.0.0.1"
    call("openssl", *request.split(), "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    env = {"TOKEN": PASSWORD}
    with serve(mirror, tls) as secure, serve(mirror) as plain:
        pin(pinned, mirror=secure.url.replace("//", "//ci:${TOKEN}@"))
        assert "${TOKEN} is not defined" in pinned.rivet("plugin", "install", code=1).stderr
        assert "certificate" in pinned.rivet("plugin", "install", code=1, env=env).stderr
        env["SSL_CERT_FILE"] = str(certificate)
        secure.redirect_to = plain.url
        assert "RIVET_PLUGIN_MIRROR_INSECURE" in pinned.rivet("plugin", "install", code=1, env=env).stderr
        assert plain.authorizations == []
        secure.redirect_to = ""
        pinned.rivet("plugin", "install", env=env)
        assert set(secure.authorizations) == {"Basic " + base64.b64encode(f"ci:{PASSWORD}".encode()).decode()}
    pinned.run()

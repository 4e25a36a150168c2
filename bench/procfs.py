"""Reads facts about a process from /proc. One that has ended has no parent and uses nothing."""

import os


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def read(pid: int, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _stat(pid: int) -> list[str]:
    """The fields after the command name, which may hold spaces."""
    return read(pid, "stat").rpartition(")")[2].split()


def parent(pid: int) -> int | None:
    fields = _stat(pid)
    return int(fields[1]) if fields else None


def cpu_seconds(pid: int) -> float:
    """User and system time of the process, and of the children that it has waited for."""
    return sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_rss_mib(pid: int) -> float:
    _, found, rest = read(pid, "status").partition("VmHWM:")
    return int(rest.split(maxsplit=1)[0]) / 1024 if found else 0

"""The macOS sandbox. In a profile, the last rule that matches decides."""

from collections.abc import Sequence
from pathlib import Path

from noircode.workspace.process import Launch
from noircode.workspace.reaper import Family
from noircode.workspace.sandbox.contract import Policy

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow mach-lookup (global-name
  "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.system.notification_center" "com.apple.system.logger" "com.apple.logd"
  "com.apple.bsd.dirhelper" "com.apple.FSEvents"))
(allow system-socket)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""

_NETWORK = """\
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.networkd" "com.apple.trustd" "com.apple.trustd.agent" "com.apple.ocspd"))"""


class Seatbelt:
    async def confine(self, launch: Launch, policy: Policy) -> Launch:
        text, paths = profile(policy)
        argv = ["/usr/bin/sandbox-exec", "-p", text, *(f"-D{name}={path}" for path, name in paths.items())]
        environment = {**launch.environment, "TMPDIR": str(policy.temp)}
        return Launch([*argv, "--", *launch.argv], launch.cwd, environment)

    async def connect(self, families: Sequence[Family]) -> None:
        """Loopback is the host's, so they can be reached already."""

    async def close(self) -> None:
        """Nothing outlasts a command."""


def profile(policy: Policy) -> tuple[str, dict[Path, str]]:
    """The rules, and the parameter that stands for each path: no file name becomes part of the text."""
    names: dict[Path, str] = {}

    def at(path: Path, reach: str = "subpath") -> str:
        return f'({reach} (param "{names.setdefault(path, f"P{len(names)}")}"))'

    rules = [_BASE, *([_NETWORK] if policy.network else [])]
    grants = [(path, "allow file-read-data") for path in policy.shown]
    grants += [(path, "allow file-read-data file-write*") for path in policy.writable]
    grants += [(path, "deny file-read-data file-write*") for path in policy.hidden]
    for path, rule in sorted(grants, key=lambda grant: len(grant[0].parts)):
        rules.append(f"({rule} {at(path)})")
    rules += [f"(deny file-write* {at(path)})" for path in policy.protected]
    ancestors = dict.fromkeys(parent for path in policy.hidden for parent in path.parents)
    rules += [f"(deny file-write-unlink {at(path, 'literal')})" for path in ancestors]
    if policy.protected_names:
        pattern = "|".join(map(_any_case, policy.protected_names))
        rules.append(f'(deny file-write* (require-all {at(policy.writable[0])} (regex #"/({pattern})(/|$)")))')
    rules.append(f"(allow network-bind network-inbound network-outbound {at(policy.temp)})")
    return "\n".join(rules), names


def _any_case(name: str) -> str:
    return "".join(f"[{letter.lower()}{letter.upper()}]" for letter in name)

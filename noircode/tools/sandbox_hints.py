"""What the model is told when a command hits a wall of the sandbox."""

import os
import re

from noircode.tools.confinement import private_temp
from noircode.tools.job import Job
from noircode.tools.scope import Scope

_IN_TEMP = re.compile(r"(?<![\w.])/tmp/[\w./-]+")
_UNWRITABLE = re.compile(r"Read-only file system|EROFS|Device or resource busy|readonly database")
_QUIET_WRITER = re.compile(r"\bgit stash\b")  # it fails without a word
_OFFLINE = re.compile(
    r"Network is unreachable|ENETUNREACH|Could not resolve|name resolution|EAI_AGAIN|ENOTFOUND|dns error"
    r"|Name or service not known|nodename nor servname|Failed to connect|Connection refused|ECONNREFUSED"
    r"|no such host|UnknownHost|^(curl|wget) ",
    re.IGNORECASE,
)
_OUT_OF_REACH = re.compile(
    r"docker\.sock|Docker daemon|\.ssh\b|publickey|Host key verification|authentication agent|open display"
    r"|connect to bus|no new privileges|^sudo:|Operation not permitted|\.s\.PGSQL",
    re.MULTILINE,
)


def explain(scope: Scope, job: Job, output: str) -> str | None:
    """Whether the sandbox seems to be what stopped a command, and what to ask for if so."""
    if job.access == "full":
        missed = job.exit and "/tmp/" in job.command and "No such file" in output
        return f"Sandbox: the /tmp of confined commands is {private_temp(scope)} here." if missed else None
    if _UNWRITABLE.search(output) or (job.exit and not output and _QUIET_WRITER.search(job.command)):
        if scope.guard.read_only:
            return "Sandbox: nothing but /tmp can be changed while planning."
        where = "/tmp, as the project is a home folder" if scope.guard.paths.too_wide else "the project and /tmp"
        return (
            f"Sandbox: commands write only to {where}; .git and NoirCode's config are read-only. "
            'If this write is needed, run it again with access="full".'
        )
    failed = job.exit or job.status == "timeout"
    if not job.access and (failed or "|" in job.command) and _OFFLINE.search(output or job.command):  # as in `| tail`
        return (
            "Sandbox: there is no network, and localhost has only this session's servers. "
            'If that is the cause, run it again with access="network".'
        )
    if not failed:
        return None
    if output.startswith(("bwrap: ", "nsenter: ")):
        return 'Sandbox: it could not start this command. If the cause cannot be mended, use access="full".'
    if "No such file" in output and any(map(os.path.exists, _IN_TEMP.findall(output))):
        return 'Sandbox: it has its own /tmp. For a file in the host\'s, use the read tool or access="full".'
    if "Permission denied" in output and os.geteuid() == 0 and not _OUT_OF_REACH.search(output):
        return 'Sandbox: root cannot change other users\' files in it. If that is the cause, use access="full".'
    if _OUT_OF_REACH.search(output):
        return (
            "Sandbox: credentials, sudo and the host's sockets (docker, ssh-agent) are out of reach. "
            'If that is the cause, run it again with access="full".'
        )
    return None

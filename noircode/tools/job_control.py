"""`jobs`, `jobs %N`, `wait %N` and `kill %N`: each command has a new shell, so these are answered here."""

import re

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult
from noircode.tools.job import Job
from noircode.tools.scope import Context
lazy from noircode.tools.sandbox_hints import explain

_REQUEST = re.compile(r"\s*(?:(jobs|wait|fg|kill)(?: +-(?:9|15|INT|TERM|KILL))? +%(\d{1,9})|jobs(?: +-l)?)\s*")
USAGE = "Run one of these alone: `jobs %{0}` for new output, `wait %{0}`, `kill %{0}`."


def is_job_control(command: str) -> bool:
    return bool(_REQUEST.fullmatch(command))


async def control_jobs(command: str, seconds: float, context: Context) -> ToolResult:
    verb, number = next(_REQUEST.finditer(command)).groups()
    jobs = context.deps.shells.jobs(context.deps.session_id)
    if not verb:
        return ToolResult("\n".join(map(_describe, jobs)) or "No jobs.", {"status": "exited", "exit": 0})
    job = next((job for job in jobs if job.number == int(number)), None)
    if job is None:
        raise ToolError(f"There is no job %{number}. `jobs` lists them; they end when the server does.")
    if verb == "kill":
        await job.stop()
    elif verb != "jobs":
        await job.follow(job.process.gone, seconds, context.progress)
    output = unseen_output(job)
    lines = [output or "(no new output)", _describe(job), *sandbox_remarks(context, job, output)]
    return ToolResult("\n".join(lines), {"status": "exited", "exit": 0, "job": job.number})


def unseen_output(job: Job) -> str:
    text, job.seen = job.output.text(job.seen), job.output.size
    return text.rstrip("\n")


def sandbox_remarks(context: Context, job: Job, output: str) -> list[str]:
    if not context.deps.guard.sandboxed:
        return []
    return [f"[{cause}]"] if (cause := explain(context.deps, job, output)) else []


def news(context: Context) -> list[str]:
    """A line for each job that has ended since the model last heard of it, and for what the sandbox has done."""
    shells, session_id = context.deps.shells, context.deps.session_id
    ended = [_describe(job) for job in shells.jobs(session_id) if not job.running and not job.announced]
    return [*ended, *(f"[{notice}]" for notice in shells.notices(session_id))]


def _describe(job: Job) -> str:
    job.announced = not job.running
    state = f"exited with code {job.exit}" if job.status == "exited" else job.status
    return f"[Job %{job.number} {state}: {' '.join(job.command.split())[:80]}]"

"""The `shell` tool."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult, tool
from noircode.tools.job import Job
from noircode.tools.job_control import USAGE, control_jobs, is_job_control, news, sandbox_remarks, unseen_output
from noircode.tools.scope import Context
from noircode.tools.shells import MAX_JOBS

TIMEOUT, MAX_TIMEOUT = 120, 3600
START_UP = 1  # seconds that a background command gets to fail or to print its address


class ShellInput(BaseModel):
    command: str
    timeout: float | None = Field(None, description=f"Seconds, default {TIMEOUT}")
    workdir: str | None = None
    background: bool | None = None
    access: Literal["network", "full"] | None = None

    @field_validator("command")
    @classmethod
    def _runnable(cls, command: str) -> str:
        if not command.strip() or "\0" in command:
            raise ValueError("it must not be empty or hold a NUL character")
        return command

    @field_validator("timeout")
    @classmethod
    def _in_seconds(cls, timeout: float | None) -> float | None:
        if timeout and not 0 < timeout <= MAX_TIMEOUT:
            raise ValueError(f"it is in seconds, {MAX_TIMEOUT} at most; run longer commands in the background")
        return timeout


def _workdir(input: ShellInput, context: Context) -> Path:
    return context.deps.resolve(input.workdir or ".")


async def _check(input: ShellInput, context: Context) -> None:
    scope, workdir = context.deps, _workdir(input, context)
    if is_job_control(input.command):
        return
    if not os.path.isdir(workdir):
        raise ToolError(f"The working directory {workdir} does not exist or is not a folder.")
    if input.background and sum(job.running for job in scope.shells.jobs(scope.session_id)) >= MAX_JOBS:
        raise ToolError(f"{MAX_JOBS} jobs are running already. List them with `jobs` and stop some.")
    scope.guard.permit_command(context, input.command, workdir, input.access)


@tool(retry="never", check=_check)
async def shell(input: ShellInput, context: Context) -> ToolResult:
    """Run a command in a fresh bash, without stdin. Use background for servers, then `jobs %N` (new output),
    `wait %N` or `kill %N`. If sandboxed, it writes only to the project and a private /tmp, offline. Set
    access, which asks the user: network for installs or a server the user will open, full for git writes
    or outside files.
    """
    scope, seconds = context.deps, input.timeout or TIMEOUT
    if is_job_control(input.command):
        return await control_jobs(input.command, seconds, context)
    workdir, source = _workdir(input, context), {"callID": context.call_id}
    async with scope.shells.run(context, input.command, workdir, input.access, source) as job:
        if input.background:
            await job.follow(job.process.gone, min(START_UP, seconds), context.progress)
        else:
            await job.finish(seconds, context.progress)
    output = unseen_output(job)
    lines = [output or "(no output)", *_remarks(job, seconds, output), *sandbox_remarks(context, job, output)]
    lines += news(context)
    return ToolResult("\n".join(lines), job.outcome() | ({"job": job.number} if job.number else {}))


def _remarks(job: Job, seconds: float, output: str) -> list[str]:
    remarks = [f"[Exit code {job.exit}]"] if job.exit else []
    if job.status == "timeout":
        remarks.append(f"[Stopped after {seconds:g} s. Raise timeout, or use background.]")
    if job.number:
        state = "Running as" if job.exit is None else "It left processes running, now"
        remarks.append(f"[{state} job %{job.number}. {USAGE.format(job.number)}]")
        if not job.access:
            remarks.append('[Only sandboxed commands can reach it. To let the user in, use access="network".]')
    if "no such job" in output and "%" in job.command:
        remarks.append(f"[{USAGE.format('N')}]")
    return remarks

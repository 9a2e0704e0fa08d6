import asyncio


async def finish(process: asyncio.subprocess.Process, seconds: float) -> tuple[bytes, bytes]:
    """Wait for a process, and return its stdout and stderr. On a timeout or a cancellation, it is killed."""
    try:
        return await asyncio.wait_for(process.communicate(), seconds)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()

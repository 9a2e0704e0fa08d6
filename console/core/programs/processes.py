import asyncio


async def finish(process: asyncio.subprocess.Process, seconds: float) -> tuple[bytes, bytes]:
    """Its output and its errors. A process that is cancelled, or that raises TimeoutError, is killed."""
    try:
        return await asyncio.wait_for(process.communicate(), seconds)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()

"""Every phase that an object can be in, by its tone."""

# fmt: off
GOOD = (
    "Ready", "Active", "Done", "Available", "Finished", "Valid", "Free", "InUse", "Up", "Leader", "Passed", "Approved",
)
IDLE = ("Waiting", "Pending", "Unknown", "Skipped", "AwaitingApproval", "Paused")
BAD = (
    "Failed", "Unavailable", "NotReady", "Degraded", "Expiring", "Superseded", "Down", "Silent", "Stopped", "Refused",
)
OFF = (
    "Disabled", "Declined", "Expired", "Inactive", "PoweredOff", "Cordoned", "Drained", "Locked", "Released",
    "NotAvailable",
)
BUSY = (
    "Connecting", "Draining", "Installing", "Joining", "NewOneCreated", "OldOneDetached", "OldOneLocked",
    "OldOneTerminating", "Planning", "Provisioning", "Removing", "Restoring", "Running", "Saving", "Soaking",
    "Starting", "Stopping", "Terminating", "Testing", "Updating", "Verifying", "Wiping",
)
# fmt: on
SETTLED = (*GOOD, *IDLE, *BAD, *OFF)
ALL = (*SETTLED, *BUSY)

"""The API's view of a host's diagnosis and logs."""

from rest_framework import serializers

from console.core.api.serializers import Flag, Number, StrictSerializer, Text, TextList, Time
from nodes.support.journal import DEFAULT_LINES, DEFAULT_UNIT, MAX_LINES

SUPPORT_BUNDLE = {(200, "application/gzip"): bytes}


class JournalInput(StrictSerializer):
    unit = Text(help_text=f"By default, {DEFAULT_UNIT}.")
    lines = Number(min_value=1, max_value=MAX_LINES, help_text=f"By default, {DEFAULT_LINES}.")


class Journal(StrictSerializer):
    text = Text()


class HostFinding(StrictSerializer):
    reason = Text()
    cause = Text()
    evidence = Text()
    remedy = Text(help_text="What a person can do.")
    repair = Text(source="repair.summary", default="", help_text="What `repair/` would do. Empty if it cannot help.")


class HostRepair(StrictSerializer):
    at = Time()
    by = serializers.ChoiceField(["host", "console", "request"])
    message = Text()


class HostSystem(StrictSerializer):
    name = Text()
    kernel = Text()
    pendingUpdates = Number(source="update_count", allow_null=True, help_text="Null if the host cannot say.")
    packages = TextList(help_text="The first 200 of them.")
    needsReboot = Flag(source="needs_reboot")
    packageListsAt = Time(source="listed_at", help_text="The count is only as new as this.")
    readAt = Time(source="read_at")


class Diagnosis(StrictSerializer):
    examinedAt = Time(source="examined_at")
    findings = HostFinding(many=True, source="diagnosis")
    repairs = HostRepair(many=True, source="repair_history", help_text="The last 50, oldest first.")
    repairsPaused = Flag(source="is_paused", help_text="The host has the file /run/moorage/pause.")
    repairPending = Flag(source="is_repair_asked")
    repairFailure = Text(source="repair_failure", help_text="Why the last repair failed, if it did.")
    system = HostSystem(source="operating_system")

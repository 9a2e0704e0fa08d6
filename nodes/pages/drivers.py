from typing import Any

from console.core.models import User
from nodes.models import NodeDriver


def settings(user: User, driver: NodeDriver) -> dict[str, Any]:
    """How the plug-in's flags were understood, since annotations can correct that."""
    return {"plugin_settings": driver.plugin(driver.release).settings}

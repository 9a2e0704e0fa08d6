from typing import Any

from console.core.models import User

from ..models import NodeTemplate


def template_details(user: User, template: NodeTemplate) -> dict[str, Any]:
    settings = template.settings
    return {
        "settings": [(info.title, getattr(settings, name)) for name, info in type(settings).model_fields.items()],
        "pools": template.pools.for_user(user).for_display(),
    }

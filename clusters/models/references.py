from console.core.models import Change, TenantResource
from console.core.values.problems import no_such


def refuse_foreign(obj: TenantResource, change: Change, *fields: str) -> None:
    """Refuse references to another tenant's objects, which the admin's forms offer to a superuser."""
    for field in fields:
        uid = obj.serializable_value(field)
        if uid and change.is_sound(field) and not (change.old and change.old.serializable_value(field) == uid):
            target = getattr(obj, field)
            if target.tenant_id != obj.tenant_id:
                change.refuse(field, no_such(target.noun(), target))
